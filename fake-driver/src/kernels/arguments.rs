//! A launch's arguments, as the executor takes them.

use level_zero_sys::*;
use ze_spirv::{Addressing, Channel, Encoding};
use ze_validate::tracker::{Argument, Image, Sampler, Shape};

pub(super) fn convert(argument: &Argument) -> ze_spirv::Argument {
    match *argument {
        Argument::Pointer(address) => ze_spirv::Argument::Pointer(address as u64),
        Argument::Local(size) => ze_spirv::Argument::Local(size as u64),
        Argument::Value(ref bytes) => ze_spirv::Argument::Value(bytes.to_vec()),
        Argument::Image(ref it) => match **it {
            Image { shape: Some(shape), base, .. } => ze_spirv::Argument::Image(image(shape, base)),
            // The simulator makes no image without a shape.
            Image { shape: None, .. } => ze_spirv::Argument::Pointer(0),
        },
        Argument::Sampler(it) => ze_spirv::Argument::Sampler(sampler(it)),
    }
}

fn image(shape: Shape, base: usize) -> ze_spirv::Image {
    let format = shape.format;
    let encoding = match format.type_ {
        ZE_IMAGE_FORMAT_TYPE_UINT => Encoding::Unsigned,
        ZE_IMAGE_FORMAT_TYPE_SINT => Encoding::Signed,
        ZE_IMAGE_FORMAT_TYPE_UNORM => Encoding::UnsignedNormalized,
        ZE_IMAGE_FORMAT_TYPE_SNORM => Encoding::SignedNormalized,
        _ => Encoding::Float,
    };
    let swizzle = [format.x, format.y, format.z, format.w].map(|source| match source {
        ZE_IMAGE_FORMAT_SWIZZLE_R | ZE_IMAGE_FORMAT_SWIZZLE_D => Channel::R,
        ZE_IMAGE_FORMAT_SWIZZLE_G => Channel::G,
        ZE_IMAGE_FORMAT_SWIZZLE_B => Channel::B,
        ZE_IMAGE_FORMAT_SWIZZLE_A => Channel::A,
        ZE_IMAGE_FORMAT_SWIZZLE_1 => Channel::One,
        _ => Channel::Zero,
    });
    // A layout is named after the widths of its channels. One for video has none.
    let name = format.layout.name().unwrap_or_default();
    let mut widths = name.split('_').filter_map(|word| word.parse().ok());
    let bits = [(); 4].map(|()| widths.next().unwrap_or(0));
    let extent = shape.extent.map(|size| size as u32);
    ze_spirv::Image::new(base as u64, extent, bits, encoding).swizzle(swizzle)
}

fn sampler(sampler: Sampler) -> ze_spirv::Sampler {
    let addressing = match sampler.address_mode {
        ZE_SAMPLER_ADDRESS_MODE_CLAMP => Addressing::Edge,
        ZE_SAMPLER_ADDRESS_MODE_REPEAT => Addressing::Repeat,
        ZE_SAMPLER_ADDRESS_MODE_MIRROR => Addressing::Mirror,
        _ => Addressing::Border,
    };
    let linear = sampler.filter_mode == ZE_SAMPLER_FILTER_MODE_LINEAR;
    ze_spirv::Sampler::new(addressing).normalized(sampler.is_normalized).linear(linear)
}
