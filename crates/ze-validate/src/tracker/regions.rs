//! The ranges of addresses that a device can reach, live and lately freed.
//!
//! Regions tile a reservation of virtual memory from end to end, mapped or not, and the reservation
//! owns them all. A command finds its pages when it is submitted, so a recorded list survives a
//! remapping.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use level_zero_sys::*;
use ze_report::ObjectKind;

use crate::names::{Bytes, Id, Site};
use crate::order::{Access, Uses};

/// A root device, or one of its sub-devices.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Device {
    pub handle: usize,
    /// The handle of its root, or its own if it is one. `None` if the driver does not tell.
    pub root: Option<usize>,
}

impl Device {
    /// Whether the two may be parts of one root device.
    #[inline]
    pub(crate) fn is_related_to(self, other: Self) -> bool {
        self.root.zip(other.root).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum MemoryKind {
    Host,
    Device,
    Shared,
}

impl MemoryKind {
    pub(super) const ALL: [Self; 3] = [Self::Host, Self::Device, Self::Shared];

    /// The flag with which a kernel says that it may reach any memory of this kind.
    pub(super) fn indirect_flag(self) -> u32 {
        match self {
            Self::Host => ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST,
            Self::Device => ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE,
            Self::Shared => ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED,
        }
    }
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Host => "host",
            Self::Device => "device",
            Self::Shared => "shared",
        })
    }
}

/// What the device may do with a region.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Protection {
    None,
    ReadOnly,
    ReadWrite,
}

impl Protection {
    /// Each with its name in the API.
    pub const ATTRIBUTES: [(ze_memory_access_attribute_t, Self); 3] = [
        (ZE_MEMORY_ACCESS_ATTRIBUTE_NONE, Self::None),
        (ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY, Self::ReadOnly),
        (ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE, Self::ReadWrite),
    ];

    pub fn allows(self, access: Access) -> bool {
        self >= if access.writes() { Self::ReadWrite } else { Self::ReadOnly }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Freed {
    pub tick: u64,
    pub site: Site,
    /// Whether its users are settled: a free policy covers them, or one has been reported.
    pub is_settled: bool,
}

/// The part of a region that only mapped pages of a reservation have.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub physical: Id,
    /// The bytes of it that the call mapped, of which a region that was split since shows only some.
    pub part: Range<usize>,
    /// The commands that use these pages. Their owner, the reservation, has those of all its pages.
    pub(crate) uses: Uses,
}

#[derive(Clone, Debug)]
pub struct Region {
    /// The object whose life it shares, and which records its uses.
    pub owner: Id,
    pub range: Range<usize>,
    /// The end of the unused addresses after it. A pointer there was meant for this region.
    pub gap_end: usize,
    pub kind: MemoryKind,
    pub device: Option<Device>,
    pub protection: Protection,
    pub allocated: Site,
    /// The tick of its creation.
    pub born: u64,
    /// The ticks between which it is resident.
    pub resident: Range<u64>,
    pub freed: Option<Freed>,
    /// Whether it is pages of a live reservation.
    pub is_reserved: bool,
    pub mapping: Option<Mapping>,
}

impl Region {
    #[inline]
    pub fn base(&self) -> usize {
        self.range.start
    }

    /// Whether it is live, was resident, and no longer is.
    pub(crate) fn is_evicted(&self) -> bool {
        self.freed.is_none() && !self.resident.is_empty() && self.resident.end < u64::MAX
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} memory", Bytes(self.range.len()), self.kind)
    }
}

/// Every region by its address. The driver says how long a freed one stays.
#[derive(Debug, Default)]
pub struct Regions(BTreeMap<usize, Box<Region>>);

impl Regions {
    /// The region, live or freed, that holds `address` or has it in the gap behind it.
    #[inline]
    pub fn at(&self, address: usize) -> Option<&Region> {
        self.overlapping(address..address.checked_add(1)?)
    }

    pub(crate) fn at_mut(&mut self, address: usize) -> Option<&mut Region> {
        let (_, region) = self.0.range_mut(..=address).next_back()?;
        (address < region.gap_end).then_some(&mut **region)
    }

    /// The region that `address` is in or closest to, if that is close enough for it to be meant.
    pub fn nearest(&self, address: usize) -> Option<&Region> {
        const CLOSE: usize = 64 << 10;
        let distance = |it: &&Region| {
            it.base().saturating_sub(address) + (address + 1).saturating_sub(it.range.end)
        };
        self.touching(address.saturating_sub(CLOSE)..address.checked_add(CLOSE)?)
            .min_by_key(distance)
    }

    /// The live region that holds `address`.
    pub fn live_at(&self, address: usize) -> Option<&Region> {
        self.at(address).filter(|region| region.freed.is_none() && address < region.range.end)
    }

    /// The region, live or freed, that holds `address` and belongs to an object of `kind`.
    pub(crate) fn of_kind_at(&self, kind: ObjectKind, address: usize) -> Option<&Region> {
        let holds = |region: &Region| address < region.range.end || address == region.base();
        self.at(address).filter(|region| region.owner.kind() == kind && holds(region))
    }

    /// The last region that overlaps `range`.
    #[inline]
    pub fn overlapping(&self, range: Range<usize>) -> Option<&Region> {
        let (_, region) = self.0.range(..range.end).next_back()?;
        (region.gap_end > range.start).then_some(region)
    }

    /// The regions that overlap `range`, in order.
    pub fn touching(&self, range: Range<usize>) -> impl Iterator<Item = &Region> {
        let start = self.at(range.start).map_or(range.start, Region::base);
        self.0.range(start..range.end).map(|(_, region)| &**region)
    }

    pub(crate) fn touching_mut(
        &mut self,
        range: Range<usize>,
    ) -> impl Iterator<Item = &mut Region> {
        let start = self.at(range.start).map_or(range.start, Region::base);
        self.0.range_mut(start..range.end).map(|(_, region)| &mut **region)
    }

    /// Splits the regions of a reservation so that none crosses an end of `range`.
    pub(crate) fn split_around(&mut self, range: Range<usize>) {
        for address in [range.start, range.end] {
            if let Some(first) =
                self.at_mut(address).filter(|it| it.is_reserved && it.base() < address)
            {
                let rest = Region { range: address..first.range.end, ..first.clone() };
                (first.range.end, first.gap_end) = (address, address);
                self.0.insert(address, Box::new(rest));
            }
        }
    }

    /// Adds a region in place of those that were at its addresses.
    pub(crate) fn insert(&mut self, region: Region) {
        let range = region.base()..region.gap_end;
        if self.overlapping(range.clone()).is_some() {
            self.split_around(range.clone());
            let start = self.at(range.start).map_or(range.start, Region::base);
            self.0.extract_if(start..range.end, |_, _| true).for_each(drop);
        }
        self.0.insert(range.start, Box::new(region));
    }

    /// Forgets the region at `base` if it is freed, since its addresses may come to mean other memory.
    pub fn forget(&mut self, base: usize) {
        if self.0.get(&base).is_some_and(|region| region.freed.is_some()) {
            self.0.remove(&base);
        }
    }
}
