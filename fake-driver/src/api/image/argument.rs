//! Images and samplers as a kernel sees them.

use ze_spirv::{Addressing, Argument, Channel, Encoding};

use super::{Image, Sampler};
use crate::api::prelude::*;

impl Image {
    pub(crate) fn argument(&self) -> Argument {
        let format = self.shape.format;
        let encoding = match format.type_ {
            ZE_IMAGE_FORMAT_TYPE_UINT => Encoding::Unsigned,
            ZE_IMAGE_FORMAT_TYPE_SINT => Encoding::Signed,
            ZE_IMAGE_FORMAT_TYPE_UNORM => Encoding::UnsignedNormalized,
            ZE_IMAGE_FORMAT_TYPE_SNORM => Encoding::SignedNormalized,
            _ => Encoding::Float,
        };
        let swizzle = [format.x, format.y, format.z, format.w].map(|source| match source {
            ZE_IMAGE_FORMAT_SWIZZLE_R => Channel::R,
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
        let extent = self.shape.extent.map(|size| size as u32);
        Argument::Image(
            ze_spirv::Image::new(self.base as u64, extent, bits, encoding).swizzle(swizzle),
        )
    }
}

impl Sampler {
    pub(super) fn new(desc: &ze_sampler_desc_t) -> Self {
        let addressing = match desc.addressMode {
            ZE_SAMPLER_ADDRESS_MODE_CLAMP => Addressing::Edge,
            ZE_SAMPLER_ADDRESS_MODE_REPEAT => Addressing::Repeat,
            ZE_SAMPLER_ADDRESS_MODE_MIRROR => Addressing::Mirror,
            _ => Addressing::Border,
        };
        let linear = desc.filterMode == ZE_SAMPLER_FILTER_MODE_LINEAR;
        Self(ze_spirv::Sampler::new(addressing).normalized(desc.isNormalized != 0).linear(linear))
    }

    pub(crate) fn argument(&self) -> Argument {
        Argument::Sampler(self.0)
    }
}
