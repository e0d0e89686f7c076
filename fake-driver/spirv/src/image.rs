//! Images and samplers, as arguments of a launch.

/// Pixels in the caller's [`Memory`](crate::Memory), packed in rows and the rows in slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    pub(crate) address: u64,
    pub(crate) extent: [u32; 3],
    pub(crate) bits: [u8; 4],
    pub(crate) encoding: Encoding,
    pub(crate) swizzle: [Channel; 4],
}

impl Image {
    /// An image at `address`. The layers of an array lie along the first axis that it has to spare.
    ///
    /// `bits` has the width of each channel from the lowest bits of a pixel up, and 0 for one that
    /// is absent. A channel has at most 32 bits, a float 16 or 32, and a pixel whole bytes.
    pub fn new(address: u64, extent: [u32; 3], bits: [u8; 4], encoding: Encoding) -> Self {
        let swizzle = [Channel::R, Channel::G, Channel::B, Channel::A];
        Self { address, extent, bits, encoding, swizzle }
    }

    /// Where each component of a kernel's vector comes from.
    #[must_use]
    pub fn swizzle(self, swizzle: [Channel; 4]) -> Self {
        Self { swizzle, ..self }
    }

    /// The address of its first pixel.
    pub fn address(&self) -> u64 {
        self.address
    }
}

/// What the bits of a channel mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// An unsigned integer.
    Unsigned,
    /// A signed integer.
    Signed,
    /// A fraction from 0 to 1.
    UnsignedNormalized,
    /// A fraction from -1 to 1.
    SignedNormalized,
    /// A half or a float.
    Float,
}

/// A channel of a pixel, or a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Channel {
    /// The first.
    R,
    /// The second.
    G,
    /// The third.
    B,
    /// The fourth, which is 1 if absent. The others are then 0.
    A,
    /// Always 0.
    Zero,
    /// Always 1.
    One,
}

/// How a kernel's coordinates pick pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampler {
    pub(crate) addressing: Addressing,
    pub(crate) normalized: bool,
    pub(crate) linear: bool,
}

impl Sampler {
    /// A sampler that takes the nearest pixel, with coordinates in pixels.
    pub fn new(addressing: Addressing) -> Self {
        Self { addressing, ..Self::default() }
    }

    /// Whether coordinates run from 0 to 1.
    #[must_use]
    pub fn normalized(self, normalized: bool) -> Self {
        Self { normalized, ..self }
    }

    /// Whether it blends the pixels around a point.
    #[must_use]
    pub fn linear(self, linear: bool) -> Self {
        Self { linear, ..self }
    }

    /// Its value in a register, which fits in 32 bits.
    pub(crate) fn to_bits(self) -> u64 {
        (self.addressing as u64) << 2 | u64::from(self.normalized) << 1 | u64::from(self.linear)
    }

    pub(crate) fn from_bits(bits: u64) -> Self {
        let modes = [Addressing::Border, Addressing::Edge, Addressing::Repeat, Addressing::Mirror];
        Self {
            addressing: modes[(bits >> 2 & 3) as usize],
            normalized: bits & 2 != 0,
            linear: bits & 1 != 0,
        }
    }
}

/// What lies outside an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Addressing {
    /// Pixels of all zeros.
    #[default]
    Border,
    /// The nearest pixel.
    Edge,
    /// The image again.
    Repeat,
    /// The image again, mirrored each time.
    Mirror,
}
