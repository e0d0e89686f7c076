//! The GPUs and drivers that the fake can pose as.

mod families;
mod properties;

use std::fmt;
use std::str::FromStr;

pub(crate) use properties::c_text;
use ze_validate::tracker::QueueGroup;

/// A GPU family with a release of Intel's driver, whose properties and limits the fake takes on.
///
/// ```
/// use ze_fake::Profile;
///
/// assert_eq!("pvc".parse(), Ok(Profile::Pvc));
/// assert_eq!(Profile::default().name(), "bmg");
/// ```
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Profile {
    /// Arc A-series (Alchemist) on driver 26.27. It has no `double`.
    Dg2,
    /// Data Center GPU Max (Ponte Vecchio) on driver 26.27. It has no images or samplers.
    Pvc,
    /// Arc B-series (Battlemage) on driver 26.27.
    #[default]
    Bmg,
    /// Lunar Lake's integrated GPU on driver 26.27.
    Lnl,
    /// Tiger Lake's integrated GPU on driver 22.43, which has no in-order lists, list
    /// synchronisation, deferred free or counter-based events.
    Tgllp,
}

impl Profile {
    /// Every profile.
    pub const ALL: &[Self] = &[Self::Dg2, Self::Pvc, Self::Bmg, Self::Lnl, Self::Tgllp];

    /// The name that [`FromStr`] accepts.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Dg2 => "dg2",
            Self::Pvc => "pvc",
            Self::Bmg => "bmg",
            Self::Lnl => "lnl",
            Self::Tgllp => "tgllp-22.43",
        }
    }

    pub(crate) const fn spec(self) -> &'static Spec {
        match self {
            Self::Dg2 => &families::DG2,
            Self::Pvc => &families::PVC,
            Self::Bmg => &families::BMG,
            Self::Lnl => &families::LNL,
            Self::Tgllp => &families::TGLLP,
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Profile {
    type Err = UnknownProfile;

    fn from_str(name: &str) -> Result<Self, UnknownProfile> {
        let found = Self::ALL.iter().find(|profile| profile.name().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| UnknownProfile(name.to_owned()))
    }
}

/// A name that no [`Profile`] has.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct UnknownProfile(String);

impl fmt::Display for UnknownProfile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known: Vec<_> = Profile::ALL.iter().map(|profile| profile.name()).collect();
        write!(f, "unknown profile `{}`: expected one of {}", self.0, known.join(", "))
    }
}

impl std::error::Error for UnknownProfile {}

/// What Intel's driver reports for one GPU family.
#[derive(Debug)]
pub(crate) struct Spec {
    pub driver: DriverVersion,
    pub device_id: u32,
    pub ip_version: u32,
    /// `ze_device_property_flags_t`.
    pub flags: u32,
    pub slices: u32,
    pub subslices_per_slice: u32,
    pub eus_per_subslice: u32,
    pub threads_per_eu: u32,
    pub simd_width: u32,
    pub timestamp_bits: u32,
    pub kernel_timestamp_bits: u32,
    /// The most work-items in a group, in total and along each axis.
    pub max_group_size: u32,
    /// Bytes of local memory for one group.
    pub local_memory: u32,
    /// In rising order.
    pub sub_group_sizes: &'static [u32],
    pub has_fp64: bool,
    /// Whether what the GPU writes to the host's memory stays in its cache until that is flushed.
    pub needs_flush: bool,
    /// Whether images and samplers exist.
    pub has_images: bool,
    pub has_host_atomics: bool,
    /// Bytes of device memory.
    pub memory: u64,
    pub max_allocation: u64,
    /// Indexed by ordinal.
    pub queue_groups: &'static [QueueGroup],
}

impl Spec {
    /// The top frequency of the GPU and of its memory.
    pub(crate) const CLOCK_MHZ: u32 = 1000;
    /// Nanoseconds for each tick of the device's timer.
    pub(crate) const TIMER_RESOLUTION: u64 = 83;
    /// The granule of virtual and physical memory, in bytes.
    pub(crate) const PAGE_SIZE: usize = 64 << 10;
    /// The most bytes of arguments that a kernel can take.
    pub(crate) const MAX_ARGUMENTS_SIZE: u32 = 2048;

    /// Whether kernels address a buffer by 32-bit offsets, unless they are built not to. The driver
    /// then keeps ordinary allocations below 4 GiB.
    pub(crate) fn has_short_offsets(&self) -> bool {
        self.max_allocation <= u32::MAX.into()
    }
}

/// A release of Intel's driver.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum DriverVersion {
    V22_43,
    V26_27,
}
