//! A range of addresses that the device can reach.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::memory::Access;
use level_zero_sys::*;

use super::{Block, Mapping, SharedFile};
use crate::findings::{Bytes, Site};
use crate::objects::{Device, Id};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum MemoryKind {
    Host,
    Device,
    Shared,
}

impl MemoryKind {
    pub(super) const ALL: [Self; 3] = [Self::Host, Self::Device, Self::Shared];

    /// The flag with which a kernel says that it may reach any memory of this kind.
    pub(crate) fn indirect_flag(self) -> u32 {
        match self {
            Self::Host => ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST,
            Self::Device => ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE,
            Self::Shared => ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED,
        }
    }

    pub(crate) fn memory_type(self) -> ze_memory_type_t {
        match self {
            Self::Host => ZE_MEMORY_TYPE_HOST,
            Self::Device => ZE_MEMORY_TYPE_DEVICE,
            Self::Shared => ZE_MEMORY_TYPE_SHARED,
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
pub(crate) enum Protection {
    None,
    ReadOnly,
    ReadWrite,
}

impl Protection {
    pub(crate) fn allows(self, access: Access) -> bool {
        let is_read = !access.writes();
        self >= if is_read { Self::ReadOnly } else { Self::ReadWrite }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Freed {
    pub tick: u64,
    pub site: Site,
    /// Whether its users are settled: a free policy covers them, or one has been reported.
    pub is_settled: bool,
}

pub(crate) struct Region {
    /// The object whose life it shares, and which records its uses.
    pub owner: Id,
    pub block: Block,
    pub kind: MemoryKind,
    pub device: Option<Device>,
    pub protection: Protection,
    pub allocated: Site,
    /// The tick of its creation.
    pub born: u64,
    /// The ticks between which it is resident.
    pub resident: Range<u64>,
    pub freed: Option<Freed>,
    /// What backs it, if it is shared with other processes or other addresses.
    pub file: Option<Arc<SharedFile>>,
    pub mapping: Option<Mapping>,
}

impl Region {
    pub(crate) fn base(&self) -> usize {
        self.block.base()
    }

    pub(crate) fn end(&self) -> usize {
        self.base() + self.block.size()
    }

    /// Shortens pages of a reservation to end at `address`, and returns the rest.
    pub(super) fn split_off(&mut self, address: usize) -> Self {
        let (block, resident) = (self.block.split_off(address), self.resident.clone());
        Self { block, resident, file: self.file.clone(), mapping: self.mapping.clone(), ..*self }
    }

    /// Up to `size` bytes from `address`. `None` if that is past the end, or may not be accessed so.
    pub(crate) fn bytes_for(
        &mut self,
        access: Access,
        address: usize,
        size: usize,
    ) -> Option<&mut [u8]> {
        let range = address - self.base()..(address + size).min(self.end()) - self.base();
        let is_allowed = self.protection.allows(access) && !range.is_empty();
        is_allowed.then(|| &mut self.block.bytes()[range])
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} memory", Bytes(self.block.size()), self.kind)
    }
}
