//! Keeps the device going between calls, and stops it.

use std::sync::atomic::Ordering;
use std::time::Duration;

use ze_validate::checker::Alarm;

use super::{early, frees, host_functions, ipc_events, progress, watchdog};
use crate::simulator::{Call, Simulator};

/// Runs what the schedule asks for, and starts the threads that are needed. It may give up the lock.
#[inline]
pub(crate) fn serve(call: &mut Call) {
    early::serve(call);
    if let Some(demand) = call.driver.scheduler.want_surplus() {
        progress::run_surplus(call, demand);
    }
    if call.driver.scheduler.has_wanted() {
        progress::start(call);
    }
    ipc_events::serve(call);
    watchdog::serve(call);
    host_functions::serve(call);
}

/// Lets a held device go on.
pub(crate) fn resume(call: &mut Call) {
    call.driver.scheduler.resume();
    call.tracker.next_tick();
    call.sleepers.wake(Alarm::Device);
    serve(call);
}

pub(crate) fn lose(call: &mut Call) {
    call.driver.scheduler.lose();
    call.driver.is_cancelled.store(true, Ordering::Relaxed);
    frees::release_all(call);
}

/// Whether a host function or a long kernel is under way, after which a thread may go on.
pub(crate) fn is_busy(Simulator { scheduler, host_functions, .. }: &Simulator) -> bool {
    // Another thread's stream of short kernels is no reason to put off a verdict.
    const LONG: Duration = Duration::from_millis(1);
    host_functions.is_calling()
        || (host_functions.has_waiting() && !scheduler.is_stopped())
        || scheduler.running().iter().any(|it| it.processor_time() > LONG)
}

/// How many of the instance's threads will do nothing unless the program does, while it is not busy.
pub(crate) fn idle_threads(Simulator { threads, .. }: &Simulator) -> usize {
    threads.idle_workers
        + usize::from(threads.has_watchdog)
        + usize::from(threads.has_host_functions)
}
