//! Giving blocks back to a driver while kernels with indirect access run.
//!
//! The driver makes such a kernel refer to every block that exists at its launch, used or not, in
//! any context. So a block is freed only while the whole driver has none in flight, and this state
//! is shared by all the contexts of a driver in the process.
//!
//! The policies of `zeMemFreeExt` are no way round that. A blocking free has no limit. Intel's
//! deferred free returns nothing until some later free, and makes `zeContextDestroy` of any context
//! wait for the kernel. They are used all the same, for the kernels of native code.

use std::sync::{Arc, Weak};

use crate::deadline::Deadline;
use crate::progress::{PendingHostEvents, QueueSet, Ticket};
use crate::raw::{DriverFacts, FreeCall, PerDriver, RawBlock};
use crate::sync::atomic::{AtomicBool, Ordering::Relaxed};
use crate::sync::{self, Mutex};

/// Launches that began just before a drain may need a few rounds to reach their queues.
const DRAIN_ROUNDS: usize = 16;

#[derive(Debug)]
pub(super) struct Reclaimer {
    pub(super) pending_host_events: Arc<PendingHostEvents>,
    /// New launches wait for the old ones first, or a busy driver would never be idle.
    is_draining: AtomicBool,
    /// Held across a free, so that no launch begins during it.
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// The `zeMemFreeExt` policies that the driver claims and has not refused.
    policies: u32,
    launches: usize,
    /// Filled by `park` and `release`; freed by whoever ends the last launch.
    parked: Vec<RawBlock>,
    contexts: Vec<Weak<QueueSet>>,
}

impl Reclaimer {
    /// The one reclaimer of a driver, even if several backends have loaded it.
    pub(super) fn of(driver: &DriverFacts) -> Arc<Self> {
        static ALL: PerDriver<Reclaimer> = PerDriver::new();
        let new = Self::new(driver.free_policies);
        ALL.get_or_make(driver.handle, || new)
    }

    fn new(policies: u32) -> Self {
        let state = Mutex::new(State { policies, ..State::default() });
        Self { pending_host_events: Arc::default(), is_draining: AtomicBool::new(false), state }
    }

    pub(super) fn watch(&self, queues: &Arc<QueueSet>) {
        let contexts = &mut self.state.lock().contexts;
        contexts.retain(|context| context.strong_count() > 0);
        contexts.push(Arc::downgrade(queues));
    }

    /// Frees a block that nothing uses. With a `deadline` it waits for the launches in flight, and
    /// otherwise it gives the block back if there are any.
    pub(super) fn release(&self, block: RawBlock, deadline: Option<Deadline>) -> Option<RawBlock> {
        let deadline =
            deadline.filter(|it| !it.has_passed() && self.pending_host_events.is_empty());
        let mut state = self.state.lock();
        if state.launches > 0 && deadline.is_none() {
            return Some(block);
        }
        state.parked.push(block);
        if state.launches == 0 {
            state.free_parked(deadline.is_some());
        } else {
            drop(state);
            self.drain_if(deadline, |_| true);
        }
        None
    }

    pub(super) fn park(&self, block: RawBlock) {
        self.update(|state| state.parked.push(block));
    }

    pub(super) fn parked(&self) -> usize {
        self.state.lock().parked.len()
    }

    /// If a parked block is wanted, holds new launches back, and waits for the old ones until
    /// `deadline`. Says whether one was.
    pub(super) fn drain_if(
        &self,
        deadline: Option<Deadline>,
        is_wanted: impl Fn(&RawBlock) -> bool,
    ) -> bool {
        let state = self.state.lock();
        if !state.parked.iter().any(is_wanted) {
            return false;
        }
        self.is_draining.store(true, Relaxed);
        drop(state);
        deadline.into_iter().for_each(|deadline| self.drain(deadline));
        true
    }

    /// The last launch with indirect access of each queue of the driver.
    pub(super) fn launches(&self) -> Vec<Ticket> {
        let mut launches = Vec::new();
        self.all_launches(|launch| {
            launches.push(launch);
            true
        });
        launches
    }

    /// Whether `visit` accepts each of those. Only here may another context's launch be waited for.
    fn all_launches(&self, mut visit: impl FnMut(Ticket) -> bool) -> bool {
        let contexts = Vec::from_iter(self.state.lock().contexts.iter().filter_map(Weak::upgrade));
        contexts.iter().all(|context| context.visit_launches(&mut visit))
    }

    /// The caller must hold no lock, because this may wait.
    #[inline]
    pub(super) fn yield_to_drain(&self) {
        if self.is_draining.load(Relaxed) && self.pending_host_events.is_empty() {
            self.drain(Deadline::bounded());
        }
    }

    /// Helps a drain without waiting, and says whether it has nothing left to wait for.
    pub(super) fn try_drain(&self) -> bool {
        let has_ended = |launch: Ticket| launch.try_retire().unwrap_or(true);
        !self.is_draining.load(Relaxed) || self.all_launches(has_ended)
    }

    pub(super) fn begin_launch(&self) {
        self.state.lock().launches += 1;
    }

    pub(super) fn end_launch(&self) {
        self.update(|state| state.launches -= 1);
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        if state.launches == 0 && !state.parked.is_empty() {
            state.free_parked(
                self.is_draining.swap(false, Relaxed) && self.pending_host_events.is_empty(),
            );
        }
    }

    /// Waits for the launches of every context. Retiring the last one frees the parked blocks.
    fn drain(&self, deadline: Deadline) {
        for _ in 0..DRAIN_ROUNDS {
            if !self.is_draining.load(Relaxed) {
                break;
            }
            // A context that fails is poisoned, and tells its own user.
            if !self.all_launches(|launch| launch.retire(deadline).unwrap_or(false)) {
                break;
            }
            sync::yield_now();
        }
        // Another thread may still be freeing them.
        let _state = self.state.lock();
        self.is_draining.store(false, Relaxed);
    }
}

impl State {
    /// Frees each by the first way that the driver has.
    fn free_parked(&mut self, may_block: bool) {
        debug_assert_eq!(self.launches, 0);
        let policies = [Some(FreeCall::Deferred), may_block.then_some(FreeCall::Blocking)];
        while let Some(block) = self.parked.pop() {
            let mut offered =
                policies.into_iter().flatten().filter(|it| self.policies & it.flag() != 0);
            let how = offered.next().unwrap_or(FreeCall::Plain);
            // SAFETY: no command names a parked block. No launch is in flight, and none can begin
            // while this state is borrowed.
            if let Some(refused) = unsafe { block.free(how) } {
                self.policies &= !how.flag();
                self.parked.push(refused);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A drain that finds nothing to wait for gives up, which shows that it ran.
    #[test]
    fn a_launch_helps_a_drain_unless_a_host_event_is_pending() {
        for is_pending in [false, true] {
            let reclaimer = Reclaimer::new(0);
            let _event = is_pending.then(|| reclaimer.pending_host_events.add());
            reclaimer.is_draining.store(true, Relaxed);
            reclaimer.yield_to_drain();
            assert_eq!(reclaimer.is_draining.load(Relaxed), is_pending);
        }
    }
}
