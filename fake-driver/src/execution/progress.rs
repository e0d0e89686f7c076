//! Runs wanted commands: until something has finished, or for as long as a call may take.
//!
//! Every function here may give up the lock.

use std::time::Duration;

use ze_validate::checker::Alarm;
use ze_validate::order::Target;

use super::run::run;
use super::workers;
use crate::scheduling::{Demand, Job};
use crate::simulator::Call;

/// A call that must not block still gives its kernels this much processor time. So a run whose
/// kernels are short is the same every time, however busy the machine is.
const PATIENCE: Duration = Duration::from_millis(25);
/// The same by the wall clock, for a kernel whose thread sleeps.
const LONGEST_PATIENCE: Duration = Duration::from_millis(500);
/// Past this many kernels at once, the rest wait for one to end.
const MOST_RUNNING: usize = 16;

/// Sets the wanted commands going, and waits only for kernels that are short.
#[inline]
pub(super) fn start(call: &mut Call) {
    let mut limit = None;
    while call.driver.scheduler.running().len() < MOST_RUNNING
        && let Some(job) = call.driver.scheduler.next()
    {
        if !job.is_kernel() {
            run(call, &job);
            continue;
        }
        let limit = *limit.get_or_insert_with(|| call.driver.scheduler.processor_time() + PATIENCE);
        if !run_on_worker(call, job, limit) {
            return;
        }
    }
}

/// Hands `kernel` over, and waits while what runs is short. Says `false` if it has stopped waiting
/// because all kernels together have taken `limit`.
fn run_on_worker(call: &mut Call, kernel: Job, limit: Duration) -> bool {
    workers::hand_over(call, kernel);
    while has_short_kernel(call) {
        if call.driver.scheduler.processor_time() >= limit {
            return false;
        }
        call.sleep(Alarm::Device, PATIENCE / 8);
    }
    true
}

/// Like [`start`] for every command that is ready, if the schedule runs any unasked.
pub(crate) fn start_ready(call: &mut Call) {
    if call.driver.scheduler.runs_unasked() {
        call.driver.scheduler.want_all(Demand::default());
        start(call);
    }
}

fn has_short_kernel(call: &Call) -> bool {
    let mut running = call.driver.scheduler.running().iter();
    !call.is_lost
        && running.any(|it| it.processor_time() < PATIENCE && it.since.elapsed() < LONGEST_PATIENCE)
}

/// Whether [`start`] has run out of patience with commands left that it could set going.
pub(super) fn can_start_more(call: &Call) -> bool {
    call.driver.scheduler.has_wanted() && call.driver.scheduler.running().len() < MOST_RUNNING
}

/// Runs the commands that a timeline had too many of.
///
/// The program is not waiting, and a kernel may be waiting for the program. So this thread runs
/// only those that were short the last time, which spares most launches a hand-over.
pub(super) fn run_surplus(call: &mut Call, demand: Demand) {
    let is_own =
        |call: &Call, job: &Job| job.demand == demand && call.driver.scheduler.was_short(&job.work);
    while advance(call, is_own) {}
}

/// Runs one wanted command: here, unless it is a kernel for which `is_own` does not hold.
#[inline]
fn advance(call: &mut Call, is_own: impl Fn(&Call, &Job) -> bool) -> bool {
    match call.driver.scheduler.next() {
        Some(job) if job.is_kernel() && !is_own(call, &job) => {
            run_on_worker(call, job, call.driver.scheduler.processor_time() + PATIENCE);
        }
        Some(job) => run(call, &job),
        None => return false,
    }
    true
}

/// Runs `target`, which is ordered, and says whether it has finished: a stopped device does not.
pub(crate) fn finish(call: &mut Call, target: &Target) -> bool {
    if call.driver.scheduler.is_stopped() {
        return call.driver.scheduler.still_to_run(target).is_none();
    }
    let demand = call.driver.scheduler.demand();
    call.driver.scheduler.want(target, demand);
    await_end(call, target, demand)
}

/// Runs every command that is ready, unless the device is stopped.
///
/// If the program `is_winding_down`, that is for their findings alone.
pub(crate) fn finish_all(call: &mut Call, is_winding_down: bool) {
    if !call.driver.scheduler.is_stopped() {
        let mut demand = call.driver.scheduler.demand();
        demand.is_winding_down = is_winding_down;
        for target in call.driver.scheduler.want_all(demand) {
            await_end(call, &target, demand);
        }
    }
}

fn await_end(call: &mut Call, target: &Target, demand: Demand) -> bool {
    while call.driver.scheduler.still_to_run(target).is_some() {
        if !advance(call, |_, job| job.demand == demand) {
            let scheduler = &call.driver.scheduler;
            // A signal's handler may end the program in the middle of this thread's own kernel.
            if scheduler.is_stopped() || scheduler.running().iter().any(|it| it.is_on_this_thread())
            {
                return false;
            }
            call.sleep(Alarm::Device, LONGEST_PATIENCE);
        }
    }
    true
}

/// Runs the command that was ordered first, and says whether there was one.
pub(crate) fn step(call: &mut Call) -> bool {
    loop {
        if let Some(job) = call.driver.scheduler.oldest() {
            run(call, &job);
            return true;
        }
        if call.is_lost || call.driver.scheduler.running().is_empty() {
            return false;
        }
        call.sleep(Alarm::Device, LONGEST_PATIENCE);
    }
}
