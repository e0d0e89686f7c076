//! Between the bytes of a pixel and the four components that a kernel sees.
//!
//! A component is an `f64` here, which holds every channel exactly.

use spirv::{ImageChannelDataType as DataType, ImageChannelOrder as Order};

use crate::{Channel, Encoding, Image, ops};

impl Image {
    pub(super) fn is_valid(&self) -> bool {
        let fits = |&bits: &u8| {
            if self.encoding == Encoding::Float { matches!(bits, 0 | 16 | 32) } else { bits <= 32 }
        };
        self.bits.iter().all(fits)
            && self.pixel_bits() > 0
            && self.pixel_bits().is_multiple_of(8)
            && !self.extent.contains(&0)
    }

    fn pixel_bits(&self) -> u32 {
        self.bits.iter().map(|&bits| u32::from(bits)).sum()
    }

    pub(super) fn pixel_size(&self) -> u64 {
        (self.pixel_bits() / 8).into()
    }

    /// The address of a pixel, if it is inside.
    pub(super) fn locate(&self, at: [i64; 3]) -> Option<u64> {
        let index = (0..3).try_rfold(0_u64, |outer, axis| {
            let extent = u64::from(self.extent[axis]);
            let within = u64::try_from(at[axis]).ok().filter(|&within| within < extent)?;
            Some(outer.wrapping_mul(extent).wrapping_add(within))
        })?;
        Some(self.address.wrapping_add(index.wrapping_mul(self.pixel_size())))
    }

    /// Takes the pixel's bytes as one little-endian number.
    pub(super) fn decode(&self, pixel: u128, component: usize) -> f64 {
        let channel = match self.swizzle[component] {
            Channel::Zero => return 0.0,
            Channel::One => return 1.0,
            channel => channel as usize,
        };
        let bits = self.bits[channel];
        if bits == 0 {
            return if channel == Channel::A as usize { 1.0 } else { 0.0 };
        }
        let raw = (pixel >> self.bits[..channel].iter().sum::<u8>()) as u64 & ops::mask(bits);
        match self.encoding {
            Encoding::Unsigned => raw as f64,
            Encoding::Signed => ops::signed(raw, bits) as f64,
            Encoding::UnsignedNormalized => raw as f64 / ops::mask(bits) as f64,
            Encoding::SignedNormalized => {
                (ops::signed(raw, bits) as f64 / (ops::mask(bits) >> 1) as f64).max(-1.0)
            }
            Encoding::Float => ops::decode(raw, bits),
        }
    }

    pub(super) fn encode(&self, components: [f64; 4]) -> u128 {
        let channels = self.bits.into_iter().enumerate().filter(|&(_, bits)| bits != 0);
        channels.rfold(0, |above, (channel, bits)| {
            let source = self.swizzle.iter().position(|&from| from as usize == channel);
            let value = components[source.unwrap_or(channel)];
            let (most, most_signed) = (ops::mask(bits) as f64, (ops::mask(bits) >> 1) as f64);
            let raw = match self.encoding {
                Encoding::Unsigned => value.clamp(0.0, most) as i64,
                Encoding::Signed => value.clamp(-most_signed - 1.0, most_signed) as i64,
                Encoding::UnsignedNormalized => {
                    (value.clamp(0.0, 1.0) * most).round_ties_even() as i64
                }
                Encoding::SignedNormalized => {
                    (value.clamp(-1.0, 1.0) * most_signed).round_ties_even() as i64
                }
                Encoding::Float => ops::encode(value, bits).cast_signed(),
            };
            above << bits | u128::from(raw.cast_unsigned() & ops::mask(bits))
        })
    }

    /// Which components of a written vector reach a channel.
    pub(super) fn stored_components(&self) -> [bool; 4] {
        self.swizzle.map(|channel| self.bits.get(channel as usize).is_some_and(|&bits| bits != 0))
    }

    pub(super) fn data_type(&self) -> DataType {
        use Encoding::{Float, Signed, SignedNormalized, Unsigned, UnsignedNormalized};
        match (self.encoding, self.bits) {
            (Float, [16, ..]) => DataType::HalfFloat,
            (Float, _) => DataType::Float,
            (Unsigned, [..=8, ..]) => DataType::UnsignedInt8,
            (Unsigned, [..=16, ..]) => DataType::UnsignedInt16,
            (Unsigned, _) => DataType::UnsignedInt32,
            (Signed, [..=8, ..]) => DataType::SignedInt8,
            (Signed, [..=16, ..]) => DataType::SignedInt16,
            (Signed, _) => DataType::SignedInt32,
            (SignedNormalized, [..=8, ..]) => DataType::SnormInt8,
            (SignedNormalized, _) => DataType::SnormInt16,
            (UnsignedNormalized, [5, 6, ..]) => DataType::UnormShort565,
            (UnsignedNormalized, [5, ..]) => DataType::UnormShort555,
            (UnsignedNormalized, [10, ..]) => DataType::UnormInt101010_2,
            (UnsignedNormalized, [..=8, ..]) => DataType::UnormInt8,
            (UnsignedNormalized, _) => DataType::UnormInt16,
        }
    }

    pub(super) fn order(&self) -> Order {
        match (self.bits, self.swizzle) {
            ([_, 0, ..], _) => Order::R,
            ([_, _, 0, _], _) => Order::RG,
            ([.., 0], _) => Order::RGB,
            (_, [Channel::B, Channel::G, Channel::R, _]) => Order::BGRA,
            _ => Order::RGBA,
        }
    }
}
