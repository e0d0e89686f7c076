//! The types that images are made of, and their formats.

use bytemuck::{Pod, Zeroable};
use level_zero_sys::*;

/// What an [`Image`](crate::Image) is made of: `u8`, `u16`, `u32`, `i8`, `i16`, `i32`, `f32` or a
/// [`Normalized`] integer, alone or as an array of 2 or 4 channels.
pub trait Pixel: Pod + sealed::Sealed {}

/// A channel of 8 or 16 bits that kernels see as a float: from 0 to 1, or from -1 if it is signed.
/// Only floats and these can be read with [`Filter::Linear`](crate::Filter::Linear).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Normalized<T>(pub T);

// SAFETY: it is transparent over `T`.
unsafe impl<T: Zeroable> Zeroable for Normalized<T> {}
// SAFETY: it is transparent over `T`.
unsafe impl<T: Pod> Pod for Normalized<T> {}

mod sealed {
    #[doc(hidden)]
    pub trait Sealed {
        const TYPE: level_zero_sys::ze_image_format_type_t;
        const CHANNELS: usize;
    }
}

macro_rules! channels {
    ($($type:ident: $($channel:ty),*;)*) => {$($(
        channels!(@pixel $channel, 1, $type);
        channels!(@pixel [$channel; 2], 2, $type);
        channels!(@pixel [$channel; 4], 4, $type);
    )*)*};
    (@pixel $pixel:ty, $channels:literal, $type:ident) => {
        impl Pixel for $pixel {}
        impl sealed::Sealed for $pixel {
            const TYPE: ze_image_format_type_t = $type;
            const CHANNELS: usize = $channels;
        }
    };
}

channels! {
    ZE_IMAGE_FORMAT_TYPE_UINT: u8, u16, u32;
    ZE_IMAGE_FORMAT_TYPE_SINT: i8, i16, i32;
    ZE_IMAGE_FORMAT_TYPE_UNORM: Normalized<u8>, Normalized<u16>;
    ZE_IMAGE_FORMAT_TYPE_SNORM: Normalized<i8>, Normalized<i16>;
    ZE_IMAGE_FORMAT_TYPE_FLOAT: f32;
}

/// For channels of 1, 2 and 4 bytes: the layouts of 1, 2 and 4 of them.
const LAYOUTS: [[ze_image_format_layout_t; 3]; 3] = [
    [ZE_IMAGE_FORMAT_LAYOUT_8, ZE_IMAGE_FORMAT_LAYOUT_8_8, ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8],
    [ZE_IMAGE_FORMAT_LAYOUT_16, ZE_IMAGE_FORMAT_LAYOUT_16_16, ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16],
    [ZE_IMAGE_FORMAT_LAYOUT_32, ZE_IMAGE_FORMAT_LAYOUT_32_32, ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32],
];

pub(super) fn format_of<P: Pixel>() -> ze_image_format_t {
    let channel = |index, present, absent| if index < P::CHANNELS { present } else { absent };
    ze_image_format_t {
        layout: LAYOUTS[(size_of::<P>() / P::CHANNELS).ilog2() as usize]
            [P::CHANNELS.ilog2() as usize],
        type_: P::TYPE,
        x: ZE_IMAGE_FORMAT_SWIZZLE_R,
        y: channel(1, ZE_IMAGE_FORMAT_SWIZZLE_G, ZE_IMAGE_FORMAT_SWIZZLE_0),
        z: channel(2, ZE_IMAGE_FORMAT_SWIZZLE_B, ZE_IMAGE_FORMAT_SWIZZLE_0),
        w: channel(3, ZE_IMAGE_FORMAT_SWIZZLE_A, ZE_IMAGE_FORMAT_SWIZZLE_1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_type_gives_the_format() {
        let rgba = format_of::<[Normalized<u8>; 4]>();
        assert_eq!(
            (rgba.layout, rgba.type_),
            (ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8, ZE_IMAGE_FORMAT_TYPE_UNORM)
        );
        assert_eq!(rgba.w, ZE_IMAGE_FORMAT_SWIZZLE_A);
        let pair = format_of::<[i32; 2]>();
        assert_eq!(
            (pair.layout, pair.type_),
            (ZE_IMAGE_FORMAT_LAYOUT_32_32, ZE_IMAGE_FORMAT_TYPE_SINT)
        );
        assert_eq!([pair.y, pair.z], [ZE_IMAGE_FORMAT_SWIZZLE_G, ZE_IMAGE_FORMAT_SWIZZLE_0]);
        assert_eq!(format_of::<u16>().layout, ZE_IMAGE_FORMAT_LAYOUT_16);
    }
}
