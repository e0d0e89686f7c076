//! The parts of global memory that a launch has met, and what it did to each.

use std::collections::BTreeMap;

use super::backing::{Global, Part};
use super::setup::Setup;
use crate::batch::{AccessSets, Batch, Rectangle};
use crate::bytes::Bulk;
use crate::checks::undefined::RegionMarks;
use crate::code::Site;
use crate::{Access, Allocation, FaultKind, Resolved, SharedMemory, Space, Touched};

const PROVEN_ORIGINS: usize = 32;

/// One of the caller's allocations, or one variable in a module's data block.
pub(super) struct Region<'a> {
    pub(super) allocation: Allocation,
    pub(super) base: u64,
    pub(super) size: u64,
    space: Space,
    /// The latest pointer into the region through which it was accessed, and by which group.
    proven_origin: (u64, u64),
    pub(super) bytes: Box<dyn Bulk + 'a>,
    pub(super) accessed: AccessSets,
    pub(super) marks: Option<RegionMarks>,
}

/// What one thread accessed of the region at `base`.
pub(super) struct Accessed {
    pub(super) base: u64,
    pub(super) sets: AccessSets,
}

impl Accessed {
    /// Whether any access but an atomic update came to the bytes that `other` updated.
    pub(super) fn sees_updates_of(&self, other: &Self) -> bool {
        let updated = &other.sets[Access::AtomicWrite as usize];
        let others = [Access::Read, Access::Write, Access::AtomicRead];
        others.into_iter().any(|access| self.sets[access as usize].overlaps(updated))
    }

    pub(super) fn conflicts_with(&self, other: &AccessSets) -> bool {
        Access::ALL.into_iter().any(|ours| {
            let overlaps =
                |theirs: Access| self.sets[ours as usize].overlaps(&other[theirs as usize]);
            Access::ALL.into_iter().any(|theirs| ours.conflicts_with(theirs) && overlaps(theirs))
        })
    }
}

impl Region<'_> {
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
    memory: Global<'a>,
    setup: &'a Setup<'a>,
    pub(super) list: Vec<Region<'a>>,
    /// The number of the group that is running.
    pub(super) group: u64,
    /// The first pointers into the middle of a region that group 0 used there. Other groups add
    /// none, since what a group finds must not depend on which others ran on its thread.
    pub(super) proven_origins: Vec<u64>,
    /// Whether stores must be saved for undoing. One that cannot be is then a fault, which ends the try.
    pub(super) is_trying: bool,
    by_base: BTreeMap<u64, usize>,
    /// The region that each site reached last.
    recent: Vec<u32>,
    /// By site, bytes that are not yet in their region's set, with that region and the kind of access.
    deferred: Vec<Option<(usize, Access, Rectangle)>>,
    /// The latest address that turned out to be in no region.
    unmapped: Option<u64>,
}

impl<'a> Regions<'a> {
    pub(super) fn new(memory: Global<'a>, setup: &'a Setup<'a>) -> Self {
        Self {
            memory,
            setup,
            list: Vec::new(),
            group: 0,
            proven_origins: Vec::new(),
            is_trying: false,
            by_base: BTreeMap::new(),
            recent: vec![0; setup.code.sites.len()],
            deferred: Vec::new(),
            unmapped: None,
        }
    }

    /// The index of the region in which `attempt` may be made.
    #[inline(always)]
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
            region.proven_origin = (attempt.origin, self.group);
            if self.group == 0
                && attempt.origin != region.base
                && self.proven_origins.len() < PROVEN_ORIGINS
                && !self.proven_origins.contains(&attempt.origin)
            {
                self.proven_origins.push(attempt.origin);
            }
        } else if let Some(home) = self.home(attempt.origin) {
            return Err(self.list[home].left(attempt));
        }
        Ok(index)
    }

    /// Adds a batch to the bytes accessed, by the time of the next [`flush`](Self::flush).
    ///
    /// An instruction mostly goes on where it left off, so that its rectangle need only grow.
    #[inline]
    pub(super) fn defer(&mut self, batch: &Batch<'_>) {
        let (index, access, site) = (batch.window.index, batch.access, batch.point.site as usize);
        let Some(area) = batch.footprint.area() else {
            self.list[index].accessed[access as usize].insert_footprint(&batch.footprint);
            return;
        };
        if self.deferred.len() <= site {
            self.deferred.resize(site + 1, None);
        }
        if let Some((known_index, known_access, known)) = &mut self.deferred[site]
            && (*known_index, *known_access) == (index, access)
            && known.absorb(&area)
        {
            return;
        }
        if let Some((index, access, area)) = self.deferred[site].replace((index, access, area)) {
            self.list[index].accessed[access as usize].insert_rectangle(&area);
        }
    }

    pub(super) fn flush(&mut self) {
        for (index, access, area) in self.deferred.drain(..).flatten() {
            self.list[index].accessed[access as usize].insert_rectangle(&area);
        }
    }

    /// The region that a pointer is bound to.
    ///
    /// OpenMP passes an array section as its address less its first index, and that may fall in
    /// any other allocation. So a pointer into the middle of one counts only once it has been used there.
    #[inline(never)]
    fn home(&mut self, origin: u64) -> Option<usize> {
        self.find(origin).filter(|&index| {
            let region = &self.list[index];
            origin == region.base
                || (origin, self.group) == region.proven_origin
                || self.proven_origins.contains(&origin)
        })
    }

    #[cold]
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

    pub(super) fn find(&mut self, address: u64) -> Option<usize> {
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

    fn resolve(&mut self, address: u64) -> Option<Region<'a>> {
        let Resolved { mut allocation, mut bytes } = self.memory.resolve(address)?;
        let unwritten = bytes.unwritten();
        let (mut base, mut size, mut space) = (allocation.base, allocation.size, Space::Global);
        for (module, &block) in self.setup.linked.modules.iter().zip(&self.setup.launch.data) {
            let offset = address.wrapping_sub(block);
            if offset < module.data_size() {
                let extent = module.contents().extent_at(offset)?;
                base = block + extent.offset;
                size = extent
                    .size
                    .min(allocation.size.checked_sub(base.checked_sub(allocation.base)?)?);
                space = if extent.writable { Space::Global } else { Space::Constant };
                allocation = allocation.resident(true).writable(extent.writable);
                bytes = Box::new(Part { whole: bytes, start: base - allocation.base });
                break;
            }
        }
        allocation.writable &= allocation.read_ahead || !self.is_trying;
        let launch = std::ptr::from_ref(self.setup).addr();
        let marks = unwritten.map(|it| RegionMarks::new(it, base - allocation.base, launch));
        let accessed = AccessSets::default();
        Some(Region {
            allocation,
            base,
            size,
            space,
            proven_origin: (base, 0),
            bytes,
            accessed,
            marks,
        })
    }

    #[inline]
    pub(super) fn shared(&self) -> Option<&'a dyn SharedMemory> {
        if let Global::Shared(memory) = self.memory { Some(memory) } else { None }
    }

    pub(super) fn into_accessed(mut self) -> Vec<Accessed> {
        self.flush();
        self.list
            .into_iter()
            .map(|region| Accessed { base: region.base, sets: region.accessed })
            .collect()
    }

    /// Adds another thread's accesses to a region that has been found.
    pub(super) fn absorb(&mut self, index: usize, sets: AccessSets) {
        self.list[index]
            .accessed
            .iter_mut()
            .zip(sets)
            .for_each(|(ours, theirs)| ours.absorb(theirs));
    }

    /// Tells the allocations which of their bytes were written.
    pub(super) fn publish_writes(&self) {
        for region in &self.list {
            region.marks.iter().for_each(|marks| marks.finish(&region.accessed));
        }
    }

    pub(super) fn touched(&self) -> Vec<Touched> {
        let mut all: Vec<Touched> = Vec::new();
        for access in Access::ALL {
            for region in self.by_base.values().map(|&index| &self.list[index]) {
                let Allocation { key, base, .. } = region.allocation;
                let ranges = region.accessed[access as usize].ranges(region.base);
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
