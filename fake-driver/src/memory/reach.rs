//! The address space as one launch of a kernel sees it.

use std::ops::Range;
use std::{iter, ptr, slice};

use ze_spirv::{Access, Allocation, Memory};

use super::{AddressSpace, Region};

/// It sees the regions that had not been freed when it was submitted, however late it runs.
pub(crate) struct Reach<'a> {
    space: &'a mut AddressSpace,
    submitted: u64,
    is_resident: &'a dyn Fn(&Region) -> bool,
    /// What it has resolved, by key.
    ranges: Vec<Range<usize>>,
}

impl<'a> Reach<'a> {
    pub(crate) fn new(
        space: &'a mut AddressSpace,
        submitted: u64,
        is_resident: &'a dyn Fn(&Region) -> bool,
    ) -> Self {
        Self { space, submitted, is_resident, ranges: Vec::new() }
    }

    fn region(&self, address: usize) -> Option<&Region> {
        self.space.at(address).filter(|region| {
            address < region.end()
                && region.protection.allows(Access::Read)
                && region.freed.is_none_or(|freed| freed.tick > self.submitted)
        })
    }

    /// `region` and, for as long as `next` gives an address in one, the like mappings beside it.
    fn run_of<'r>(
        &'r self,
        region: &'r Region,
        next: fn(&Region) -> usize,
    ) -> impl Iterator<Item = &'r Region> {
        iter::successors(Some(region), move |last| {
            let is_alike =
                |it: &&Region| it.block.is_borrowed() && it.protection == last.protection;
            self.region(next(last)).filter(is_alike).filter(|_| last.block.is_borrowed())
        })
    }
}

impl Memory for Reach<'_> {
    fn resolve(&mut self, address: u64) -> Option<Allocation> {
        let region = self.region(usize::try_from(address).ok()?)?;
        let first = self.run_of(region, |it| it.base() - 1).last()?;
        let range = first.base()..self.run_of(region, Region::end).last()?.end();
        let allocation = Allocation::new(self.ranges.len(), range.start as u64, range.len() as u64)
            .resident(self.run_of(first, Region::end).any(self.is_resident))
            .writable(region.protection.allows(Access::Write));
        self.ranges.push(range);
        Some(allocation)
    }

    fn bytes(&mut self, key: usize) -> &mut [u8] {
        let range = &self.ranges[key];
        // SAFETY: the range is made of blocks of the space, which is ours alone while this lives.
        unsafe {
            slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(range.start), range.len())
        }
    }
}
