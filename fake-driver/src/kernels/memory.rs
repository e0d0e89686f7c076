//! Memory as one launch of a kernel sees it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{iter, panic};

use ze_spirv::{Allocation, Memory};
use ze_validate::checker::Checker;
use ze_validate::order::Access;
use ze_validate::tracker::{Launch, Region, Regions};

use crate::memory::Block;
use crate::simulator::{Call, Simulator};

/// What a launch unwinds with when the device is lost under it.
pub(super) struct Cancelled;

/// It sees the regions that had not been freed when it was submitted, however late it runs.
///
/// The launch runs without the instance's lock. This takes it once for each allocation.
pub(super) struct KernelMemory<'a> {
    checker: &'a Checker<Simulator>,
    launch: &'a Launch,
    submitted: u64,
    is_cancelled: Arc<AtomicBool>,
    /// What it has resolved, by key.
    resolved: Vec<(Arc<Block>, Range<usize>)>,
}

impl<'a> KernelMemory<'a> {
    pub(super) fn new(call: &Call<'a>, launch: &'a Launch, submitted: u64) -> Self {
        let is_cancelled = Arc::clone(&call.driver.is_cancelled);
        Self { checker: call.checker(), launch, submitted, is_cancelled, resolved: Vec::new() }
    }

    fn region<'r>(&self, regions: &'r Regions, address: usize) -> Option<&'r Region> {
        regions.at(address).filter(|region| {
            address < region.range.end
                && region.protection.allows(Access::Read)
                && region.freed.is_none_or(|freed| freed.tick > self.submitted)
        })
    }

    /// `region` and, for as long as `next` gives an address in one, the like mappings beside it.
    fn run_of<'r>(
        &self,
        regions: &'r Regions,
        region: &'r Region,
        next: fn(&Region) -> usize,
    ) -> impl Iterator<Item = &'r Region> {
        iter::successors(Some(region), move |last| {
            let is_alike = |it: &&Region| it.is_reserved && it.protection == last.protection;
            last.is_reserved.then(|| self.region(regions, next(last)))?.filter(is_alike)
        })
    }
}

impl Memory for KernelMemory<'_> {
    fn resolve(&mut self, address: u64) -> Option<Allocation> {
        let state = self.checker.lock();
        let regions = &state.tracker.regions;
        let region = self.region(regions, usize::try_from(address).ok()?)?;
        let block = Arc::clone(state.driver.memory.block_of(&state.tracker, region)?);
        let first = self.run_of(regions, region, |it| it.base() - 1).last()?;
        let all = || self.run_of(regions, first, |it| it.range.end);
        let range = match region.is_reserved {
            true => first.base()..all().last()?.range.end,
            false => state.tracker.reach(region, address as usize, self.launch.appended),
        };
        let allocation =
            Allocation::new(self.resolved.len(), range.start as u64, range.len() as u64)
                .resident(all().any(|it| self.launch.may_reach(it, self.submitted)))
                .writable(region.protection.allows(Access::Write));
        self.resolved.push((block, range));
        Some(allocation)
    }

    fn bytes(&mut self, key: usize) -> &mut [u8] {
        if self.is_cancelled.load(Ordering::Relaxed) {
            panic::resume_unwind(Box::new(Cancelled));
        }
        let (block, range) = &self.resolved[key];
        // SAFETY: the block stays mapped while this holds it, and the loan lasts one instruction.
        // Whoever else touches those bytes meanwhile has a race that can spoil only them.
        unsafe { block.bytes(range.clone()).as_mut() }
    }
}
