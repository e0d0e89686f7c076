//! Memory as one launch of a kernel sees it.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use ze_spirv::{Allocation, Fault, Resolved, SharedMemory, Unwritten};
use ze_validate::checker::Checker;
use ze_validate::layer::provisional::Provisional;
use ze_validate::order::{Access, Work};
use ze_validate::system::threads::with_signals_blocked;
use ze_validate::tracker::{Argument, Launch, MemoryKind, Region, Regions};

use super::bytes::BlockBytes;
use super::faults;
use super::program_memory::ProgramMemory;
use crate::host::claims;
use crate::memory::Block;
use crate::modules::Code;
use crate::simulator::{Call, Simulator};

/// What a 32-bit offset reaches.
const SHORT_OFFSETS: u64 = 1 << 32;

/// A launch tells of its faults in advance once it has run for this long, and no more often.
const TELLING_PERIOD: Duration = Duration::from_millis(100);

/// It sees the regions that had not been freed when it was submitted, however late it runs.
///
/// The launch runs without the instance's lock. This takes it once for each allocation.
pub(super) struct KernelMemory<'a> {
    checker: &'a Checker<Simulator>,
    work: &'a Work,
    launch: &'a Launch,
    /// When the launch began or last told of its faults, and those that it told of.
    told: Mutex<(Instant, Provisional)>,
    is_cancelled: Arc<AtomicBool>,
    /// By address, so that every thread gets the same answer. It is locked before the instance.
    found: Mutex<BTreeMap<usize, Found>>,
}

#[derive(Clone)]
struct Found {
    range: Range<usize>,
    allocation: Allocation,
    /// `None` for the program's own memory.
    block: Option<Arc<Block>>,
    unwritten: Option<Arc<Unwritten>>,
}

impl<'a> KernelMemory<'a> {
    pub(super) fn new(call: &Call<'a>, work: &'a Work, launch: &'a Launch) -> Self {
        let is_cancelled = Arc::clone(&call.driver.is_cancelled);
        let told = Mutex::new((Instant::now(), Provisional::default()));
        Self { checker: call.checker(), work, launch, told, is_cancelled, found: Mutex::default() }
    }

    pub(super) fn into_provisional(self) -> Provisional {
        self.told.into_inner().unwrap_or_else(PoisonError::into_inner).1
    }

    fn find(&self, address: usize) -> Option<Found> {
        let mut state = self.checker.lock();
        if let Some(ProgramMemory { range, is_writable }) = ProgramMemory::at(&mut state, address) {
            claims::expose(&mut state, self.work.submitted, range.clone());
            // A sanitizer would object to a read of what lies between the program's objects.
            let allocation = Allocation::new(0, range.start as u64, range.len() as u64)
                .writable(is_writable)
                .read_ahead(false);
            return Some(Found { range, allocation, block: None, unwritten: None });
        }
        let (regions, spec) = (&state.tracker.regions, state.driver.spec());
        let region = self.region(regions, address)?;
        let block = Arc::clone(state.driver.memory.block_of(&state.tracker, region)?);
        let first = self.run_of(regions, region, |it| it.base() - 1).last()?;
        let all = || self.run_of(regions, first, |it| it.range.end);
        let range = match region.is_reserved {
            true => first.base()..all().last()?.range.end,
            false => state.tracker.bounds_at(region, address, self.launch.appended),
        };
        let limit = spec.has_short_offsets().then(|| self.addressable_bytes(&range)).flatten();
        let has_atomics = region.kind != MemoryKind::Host || spec.has_host_atomics;
        let allocation = Allocation::new(0, range.start as u64, range.len() as u64)
            .resident(all().any(|it| self.launch.may_reach(it, self.work.submitted)))
            .writable(region.protection.allows(Access::Write))
            .atomics(has_atomics && !state.tracker.forbids_device_atomics(region))
            .addressable(limit.unwrap_or(u64::MAX));
        let unwritten = state.driver.memory.unwritten(&state.tracker, range.clone()).map(|it| it.0);
        claims::expose(&mut state, self.work.submitted, range.clone());
        Some(Found { range, allocation, block: Some(block), unwritten })
    }

    /// How far into `range` 32-bit offsets from the kernel's arguments get, if it is built with those.
    /// A pointer that it loads from memory has no such limit.
    fn addressable_bytes(&self, range: &Range<usize>) -> Option<u64> {
        let parts = &Code::of(&self.launch.signature).linkage.parts;
        let offsets = self.launch.arguments.iter().filter_map(|argument| match argument {
            Argument::Pointer(pointer) if range.contains(pointer) => Some(pointer - range.start),
            _ => None,
        });
        let is_short = parts.iter().all(|part| !part.allows_huge_buffers);
        offsets.max().filter(|_| is_short).map(|offset| offset as u64 + SHORT_OFFSETS)
    }

    fn region<'r>(&self, regions: &'r Regions, address: usize) -> Option<&'r Region> {
        regions.at(address).filter(|region| {
            address < region.range.end
                && region.protection.allows(Access::Read)
                && region.freed.is_none_or(|freed| freed.tick > self.work.submitted)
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

impl SharedMemory for KernelMemory<'_> {
    fn resolve(&self, address: u64) -> Option<Resolved<'_>> {
        let address = usize::try_from(address).ok()?;
        let mut all = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        let Found { range, allocation, block, unwritten } = match all.range(..=address).next_back()
        {
            Some((_, found)) if found.range.contains(&address) => found.clone(),
            _ => self.find(address).inspect(|it| _ = all.insert(it.range.start, it.clone()))?,
        };
        Some(Resolved::new(allocation, BlockBytes::new(block, range, unwritten)))
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    fn wants_faults(&self) -> bool {
        self.told.lock().unwrap_or_else(PoisonError::into_inner).0.elapsed() >= TELLING_PERIOD
    }

    fn faults_so_far(&self, all: &[Fault]) {
        let (time, provisional) = &mut *self.told.lock().unwrap_or_else(PoisonError::into_inner);
        let mut state = self.checker.lock();
        let finding = |fault| faults::finding(&state.tracker, fault, self.work, self.launch);
        let findings = all.iter().map(finding).collect();
        provisional.replace(&mut state, findings);
        *time = Instant::now();
    }

    fn start_threads(&self, start: &mut dyn FnMut()) {
        with_signals_blocked(start);
    }
}
