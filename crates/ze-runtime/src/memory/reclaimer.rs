//! Giving blocks back to a driver while kernels with indirect access run.
//!
//! The driver makes such a kernel refer to every block that exists at its launch, used or not, in
//! any context. So a block is freed only while the whole driver has none in flight, and this state
//! is shared by all the contexts of a driver in the process.
//!
//! The policies of `zeMemFreeExt` are no way round that. A blocking free has no limit. Intel's
//! deferred free returns nothing until some later free, and makes `zeContextDestroy` of any context
//! wait for the kernel. They are used all the same, for the kernels of native code.

use std::mem;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

use crate::deadline::Deadline;
use crate::queue::{QueueSet, Ticket};
use crate::raw::{DriverFacts, FreeCall, PerDriver, RawBlock, RawContext};
use crate::sync::{self, Mutex};

/// Launches that began just before a drain may need a few rounds to reach their queues.
const DRAIN_ROUNDS: usize = 16;

#[derive(Debug)]
pub(crate) struct Reclaimer {
    /// The `zeMemFreeExt` policies that the driver claims and has not refused.
    policies: AtomicU32,
    /// Held across a free, so that no launch begins during it.
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    launches: usize,
    closed_gates: usize,
    /// Filled by `park`; freed by whoever ends the last launch.
    parked: Vec<RawBlock>,
    /// New launches wait for the old ones first, or a busy driver would never be idle.
    is_draining: bool,
    contexts: Vec<Weak<QueueSet>>,
}

/// While one exists, the device may be waiting for the host, so the runtime avoids waiting for it.
#[derive(Debug)]
pub(crate) struct ClosedGate(Arc<Reclaimer>);

impl Reclaimer {
    /// The one reclaimer of a driver, even if several backends have loaded it.
    pub(crate) fn of(driver: &DriverFacts) -> Arc<Self> {
        static ALL: PerDriver<Reclaimer> = PerDriver::new();
        let policies = AtomicU32::new(driver.free_policies);
        ALL.get_or_make(driver.handle, || Self { policies, state: Mutex::default() })
    }

    pub(crate) fn watch(&self, queues: &Arc<QueueSet>) {
        let contexts = &mut self.state.lock().contexts;
        contexts.retain(|context| context.strong_count() > 0);
        contexts.push(Arc::downgrade(queues));
    }

    /// Frees a block that nothing uses. With `patience` it waits for the launches in flight, and
    /// otherwise it gives the block back if there are any.
    pub(super) fn release(&self, block: RawBlock, patience: Option<Deadline>) -> Option<RawBlock> {
        let mut state = self.state.lock();
        let patience = patience.filter(|it| !it.has_passed() && state.closed_gates == 0);
        if state.launches == 0 {
            // SAFETY: no launch is in flight, and none can begin while the lock is held.
            unsafe { self.free(block, patience.is_some()) };
            return None;
        }
        let Some(deadline) = patience else { return Some(block) };
        state.parked.push(block);
        state.is_draining = true;
        drop(state);
        self.drain(deadline);
        None
    }

    pub(super) fn park(&self, block: RawBlock) {
        self.update(|state| state.parked.push(block));
    }

    /// Waits for the blocks that `context` has parked, even behind a gate: its owner may be another
    /// thread, and the wait is bounded.
    pub(super) fn drain_for(&self, context: &Arc<RawContext>, deadline: Deadline) {
        self.drain_if(deadline, |block| Arc::ptr_eq(block.context(), context));
    }

    fn drain_if(&self, deadline: Deadline, is_wanted: impl Fn(&RawBlock) -> bool) {
        let mut state = self.state.lock();
        if state.parked.iter().any(is_wanted) {
            state.is_draining = true;
            drop(state);
            self.drain(deadline);
        }
    }

    /// The last launch with indirect access of each queue of the driver.
    pub(super) fn launches(&self) -> Vec<Ticket> {
        let contexts = Vec::from_iter(self.state.lock().contexts.iter().filter_map(Weak::upgrade));
        contexts.iter().flat_map(|context| context.last_indirect()).collect()
    }

    /// Whether blocks are waiting for the launches in flight.
    pub(super) fn has_parked(&self) -> bool {
        !self.state.lock().parked.is_empty()
    }

    /// Waits for the launches that keep blocks parked.
    pub(super) fn drain_parked(&self, deadline: Deadline) {
        self.drain_if(deadline, |_| true);
    }

    pub(super) fn may_wait(&self) -> bool {
        self.state.lock().closed_gates == 0
    }

    pub(super) fn close_gate(self: &Arc<Self>) -> ClosedGate {
        self.state.lock().closed_gates += 1;
        ClosedGate(Arc::clone(self))
    }

    /// The caller must hold no lock, because this may wait.
    pub(super) fn begin_launch(&self) {
        let mut state = self.state.lock();
        if state.is_draining && state.closed_gates == 0 {
            drop(state);
            self.drain(Deadline::patience());
            state = self.state.lock();
        }
        state.launches += 1;
    }

    pub(super) fn end_launches(&self, count: usize) {
        self.update(|state| state.launches -= count);
    }

    /// Frees by the first way that the driver has.
    ///
    /// # Safety
    ///
    /// No command may name the block, and no launch of the runtime be in flight.
    unsafe fn free(&self, mut block: RawBlock, may_block: bool) {
        let policies =
            [FreeCall::Deferred].into_iter().chain(may_block.then_some(FreeCall::Blocking));
        let offered =
            |policy: &FreeCall| self.policies.load(Ordering::Relaxed) & policy.flag() != 0;
        for how in policies.filter(offered).chain([FreeCall::Plain]) {
            // SAFETY: the caller's promise.
            let Some(refused) = (unsafe { block.free(how) }) else { return };
            self.policies.fetch_and(!how.flag(), Ordering::Relaxed);
            block = refused;
        }
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        if state.launches == 0 {
            let may_block = mem::take(&mut state.is_draining) && state.closed_gates == 0;
            for block in state.parked.drain(..) {
                // SAFETY: no launch is in flight, and none can begin while the lock is held.
                unsafe { self.free(block, may_block) };
            }
        }
    }

    /// Waits for the launches of every context. Retiring the last one frees the parked blocks.
    fn drain(&self, deadline: Deadline) {
        for _ in 0..DRAIN_ROUNDS {
            if !self.state.lock().is_draining {
                return;
            }
            // A context that fails is poisoned, and tells its own user.
            if !self.launches().iter().all(|launch| launch.retire(deadline).unwrap_or(false)) {
                break;
            }
            sync::yield_now();
        }
        self.state.lock().is_draining = false;
    }
}

impl Drop for ClosedGate {
    fn drop(&mut self) {
        self.0.state.lock().closed_gates -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A drain that finds nothing to wait for gives up, which shows that it ran.
    #[test]
    fn a_launch_helps_a_drain_unless_a_gate_is_closed() {
        for (closed_gates, helps) in [(0, true), (1, false)] {
            let state = State { launches: 1, closed_gates, is_draining: true, ..State::default() };
            let reclaimer = Reclaimer { policies: AtomicU32::new(0), state: Mutex::new(state) };
            reclaimer.begin_launch();
            let state = reclaimer.state.lock();
            assert_eq!((state.is_draining, state.launches), (!helps, 2));
        }
    }
}
