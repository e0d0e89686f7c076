//! Keeps freed memory for the commands that still use it, and retires it after the last.

use ze_validate::checker::State;
use ze_validate::layer::Ended;

use crate::scheduling::Demand;
use crate::simulator::Call;

/// Past this much the device stops being lazy, so that deferred frees do not pile up.
const MOST_BYTES: usize = 256 << 20;

/// Takes back memory that the program has freed.
pub(crate) fn release(call: &mut Call, free: Ended) {
    defer_or_retire(call, free);
    if call.driver.deferred_frees.bytes() > MOST_BYTES && call.driver.scheduler.runs_unasked() {
        call.driver.scheduler.want_all(Demand::default());
    }
}

/// Lets go of what was kept for the command that was submitted at `tick`, which has run.
#[inline]
pub(super) fn release_after(call: &mut Call, tick: u64) {
    if !call.driver.deferred_frees.is_empty() {
        let frees = call.driver.deferred_frees.take(tick);
        frees.into_iter().for_each(|free| defer_or_retire(call, free));
    }
}

/// Lets go of everything, once the device is lost.
pub(super) fn release_all(call: &mut Call) {
    let frees = call.driver.deferred_frees.take_all();
    frees.into_iter().for_each(|free| defer_or_retire(call, free));
}

fn defer_or_retire(call: &mut Call, mut free: Ended) {
    let State { driver, tracker, is_lost, .. } = &mut **call;
    let scheduler = &driver.scheduler;
    while free.users.pop_if(|user| scheduler.still_to_run(user).is_none()).is_some() {}
    let user = free.users.last().and_then(|user| scheduler.still_to_run(user));
    match user.or_else(|| scheduler.kernel_to_run(free.reachable.clone())).filter(|_| !*is_lost) {
        Some(tick) => driver.deferred_frees.add(tick, free),
        None => {
            driver.memory.retire(free.range.start, &mut tracker.regions);
            tracker.races.forget(free.range);
        }
    }
}
