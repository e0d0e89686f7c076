//! The parts of global memory that a launch has met, and what it did to each.

use std::collections::BTreeMap;

use super::touched::ByteSet;
use crate::code::Site;
use crate::program::Linked;
use crate::{Access, Allocation, FaultKind, Memory, Space, Touched};

/// One of the caller's allocations, or one variable in a module's data block.
pub(super) struct Region {
    pub(super) allocation: Allocation,
    pub(super) base: u64,
    pub(super) size: u64,
    space: Space,
    /// The latest pointer into the region through which it was accessed.
    proven_origin: u64,
    pub(super) touched: [ByteSet; Access::ALL.len()],
}

impl Region {
    #[inline]
    fn holds(&self, address: u64, size: u64) -> bool {
        let offset = address.wrapping_sub(self.base);
        offset < self.size && size <= self.size - offset
    }

    fn left(&self, Attempt { access, address, size, .. }: Attempt) -> FaultKind {
        FaultKind::OutOfBounds {
            access,
            address,
            size,
            space: self.space,
            base: self.base,
            extent: self.size,
        }
    }
}

/// An access by one work-item.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub(super) access: Access,
    pub(super) address: u64,
    pub(super) size: u64,
    pub(super) origin: u64,
}

pub(super) struct Regions<'a> {
    pub(super) memory: &'a mut dyn Memory,
    pub(super) list: Vec<Region>,
    linked: &'a Linked,
    /// The address of each module's data block.
    data: &'a [u64],
    by_base: BTreeMap<u64, usize>,
    /// The region that each site reached last.
    recent: Vec<u32>,
    /// The latest address that turned out to be in no region.
    unmapped: Option<u64>,
}

impl<'a> Regions<'a> {
    pub(super) fn new(
        memory: &'a mut dyn Memory,
        linked: &'a Linked,
        data: &'a [u64],
        sites: usize,
    ) -> Self {
        Self {
            memory,
            list: Vec::new(),
            linked,
            data,
            by_base: BTreeMap::new(),
            recent: vec![0; sites],
            unmapped: None,
        }
    }

    /// The index of the region in which `attempt` may be made.
    #[inline]
    pub(super) fn check(&mut self, attempt: Attempt, site: Site) -> Result<usize, FaultKind> {
        let mut index = self.recent[site as usize] as usize;
        if !self.list.get(index).is_some_and(|region| region.holds(attempt.address, attempt.size)) {
            index = self.search(attempt)?;
            self.recent[site as usize] = index as u32;
        }
        let region = &mut self.list[index];
        if attempt.access.writes() && !region.allocation.writable {
            return Err(FaultKind::ReadOnly { address: attempt.address });
        }
        if attempt.origin.wrapping_sub(region.base) <= region.size {
            region.proven_origin = attempt.origin;
        } else if let Some(home) = self.home(attempt.origin) {
            return Err(self.list[home].left(attempt));
        }
        Ok(index)
    }

    /// The region that a pointer is bound to.
    ///
    /// OpenMP passes an array section as its address less its first index, and that may fall in
    /// any other allocation. So a pointer into the middle of one counts only once it has been used there.
    fn home(&mut self, origin: u64) -> Option<usize> {
        self.find(origin).filter(|&index| {
            origin == self.list[index].base || origin == self.list[index].proven_origin
        })
    }

    fn search(&mut self, attempt: Attempt) -> Result<usize, FaultKind> {
        let Attempt { access, address, size, origin } = attempt;
        let found = self.find(address);
        if let Some(index) = found.filter(|&index| self.list[index].holds(address, size)) {
            return Ok(index);
        }
        Err(match self.home(origin).or(found).or_else(|| self.find(origin)) {
            Some(index) => self.list[index].left(attempt),
            None => FaultKind::Unmapped { access, address, size, origin },
        })
    }

    fn find(&mut self, address: u64) -> Option<usize> {
        if let Some((_, &index)) = self.by_base.range(..=address).next_back()
            && self.list[index].holds(address, 1)
        {
            return Some(index);
        }
        if self.unmapped == Some(address) {
            return None;
        }
        let Some(region) = self.resolve(address).filter(|region| region.holds(address, 1)) else {
            self.unmapped = Some(address);
            return None;
        };
        self.by_base.insert(region.base, self.list.len());
        self.list.push(region);
        Some(self.list.len() - 1)
    }

    fn resolve(&mut self, address: u64) -> Option<Region> {
        let mut allocation = self.memory.resolve(address)?;
        allocation.size = allocation.size.min(self.memory.bytes(allocation.key).len() as u64);
        let (mut base, mut size, mut space) = (allocation.base, allocation.size, Space::Global);
        for (module, &block) in self.linked.modules.iter().zip(self.data) {
            let offset = address.wrapping_sub(block);
            if offset < module.data_size() {
                let extents = &module.contents().extents;
                let extent =
                    extents[..extents.partition_point(|extent| extent.offset <= offset)].last()?;
                base = block + extent.offset;
                size = extent
                    .size
                    .min(allocation.size.checked_sub(base.checked_sub(allocation.base)?)?);
                space = if extent.writable { Space::Global } else { Space::Constant };
                allocation = allocation.resident(true).writable(extent.writable);
            }
        }
        Some(Region {
            allocation,
            base,
            size,
            space,
            proven_origin: base,
            touched: Default::default(),
        })
    }

    pub(super) fn finish(self) -> Vec<Touched> {
        let mut all: Vec<Touched> = Vec::new();
        for access in Access::ALL {
            for region in self.by_base.values().map(|&index| &self.list[index]) {
                let Allocation { key, base, .. } = region.allocation;
                let ranges = region.touched[access as usize].ranges(region.base);
                match all.last_mut() {
                    _ if ranges.is_empty() => {}
                    Some(last) if (last.base, last.access) == (base, access) => {
                        last.ranges.extend(ranges);
                    }
                    _ => all.push(Touched { key, base, access, ranges }),
                }
            }
        }
        all
    }
}
