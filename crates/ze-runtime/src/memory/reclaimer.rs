//! Giving blocks back to a driver while kernels with indirect access run.
//!
//! The driver makes such a kernel refer to every block that exists at its launch, used or not, in
//! any context. So `zeMemFree` is safe only while the whole driver has none in flight, and this
//! state is shared by all the contexts of a driver in the process.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

use crate::deadline::Deadline;
use crate::queue::QueueSet;
use crate::raw::{DriverFacts, FreeCall, RawBlock, RawContext};
use crate::sync::{self, Mutex};

/// Launches that began just before a drain may need a few rounds to reach their queues.
const DRAIN_ROUNDS: usize = 16;

#[derive(Debug)]
pub(crate) struct Reclaimer {
    /// The `zeMemFreeExt` policies that the driver claims and has not refused.
    policies: AtomicU32,
    /// Held across a plain free, so that no launch begins during it.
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
        use level_zero_sys::ze_driver_handle_t;
        static ALL: parking_lot::Mutex<Vec<(ze_driver_handle_t, Weak<Reclaimer>)>> =
            parking_lot::Mutex::new(Vec::new());

        let mut all = ALL.lock();
        all.retain(|(_, reclaimer)| reclaimer.strong_count() > 0);
        let known = all.iter().find(|(handle, _)| *handle == driver.handle);
        known.and_then(|(_, reclaimer)| reclaimer.upgrade()).unwrap_or_else(|| {
            let policies = AtomicU32::new(driver.free_policies);
            let reclaimer = Arc::new(Self { policies, state: Mutex::default() });
            all.push((driver.handle, Arc::downgrade(&reclaimer)));
            reclaimer
        })
    }

    pub(crate) fn watch(&self, queues: &Arc<QueueSet>) {
        let contexts = &mut self.state.lock().contexts;
        contexts.retain(|context| context.strong_count() > 0);
        contexts.push(Arc::downgrade(queues));
    }

    /// Frees a block that nothing uses by the first way that is safe, or gives it back.
    pub(super) fn release(&self, block: RawBlock, patience: Option<Deadline>) -> Option<RawBlock> {
        let mut block = self.free_by_policy(block, FreeCall::Deferred)?;
        let patience = patience.filter(|deadline| !deadline.has_passed() && self.may_wait());
        if patience.is_some() {
            block = self.free_by_policy(block, FreeCall::Blocking)?;
        }
        let mut state = self.state.lock();
        if state.launches == 0 {
            // SAFETY: no launch is in flight, and none can begin while the lock is held.
            return unsafe { block.free(FreeCall::Plain) };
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
        let mut state = self.state.lock();
        if state.parked.iter().any(|block| Arc::ptr_eq(block.context(), context)) {
            state.is_draining = true;
            drop(state);
            self.drain(deadline);
        }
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

    fn has(&self, policy: FreeCall) -> bool {
        self.policies.load(Ordering::Relaxed) & policy.flag() != 0
    }

    fn free_by_policy(&self, block: RawBlock, policy: FreeCall) -> Option<RawBlock> {
        if !self.has(policy) {
            return Some(block);
        }
        // SAFETY: no command names the block, and with a policy the driver minds indirect access.
        let refused = unsafe { block.free(policy) }?;
        self.policies.fetch_and(!policy.flag(), Ordering::Relaxed);
        Some(refused)
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        if state.launches == 0 {
            state.is_draining = false;
            for block in state.parked.drain(..) {
                // SAFETY: no launch is in flight, and none can begin while the lock is held.
                unsafe { block.free(FreeCall::Plain) };
            }
        }
    }

    /// Waits for the launches of every context. Retiring the last one frees the parked blocks.
    fn drain(&self, deadline: Deadline) {
        for _ in 0..DRAIN_ROUNDS {
            let state = self.state.lock();
            if !state.is_draining {
                return;
            }
            let contexts = Vec::from_iter(state.contexts.iter().filter_map(Weak::upgrade));
            drop(state);
            // A context that fails is poisoned, and tells its own user.
            let mut launches = contexts.iter().flat_map(|context| context.last_indirect());
            if !launches.all(|launch| launch.retire(deadline).unwrap_or(false)) {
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
