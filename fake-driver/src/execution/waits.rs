//! Runs what the host's waits and polls ask for.

use level_zero_sys::ZE_RESULT_ERROR_DEVICE_LOST;
use ze_validate::checker::{Alarm, Outcome};
use ze_validate::layer::Deadline;
use ze_validate::order::{Goal, Signal, Target, Targets};

use super::{background, early, host_functions, progress};
use crate::scheduling::Demand;
use crate::simulator::Call;

/// Gives the commands that the host has seen, or `None` if `goal` is not reached.
pub(crate) fn wait(call: &mut Call, goal: &Goal, deadline: Deadline) -> Outcome<Option<Targets>> {
    if let (Goal::Signal(event), Deadline::Now) = (goal, deadline) {
        see_resets(call, event);
    }
    let targets = call.tracker.order.resolve(goal).or_else(|_| {
        // Another thread may be watching memory for the work that can be done.
        if deadline != Deadline::Now && call.driver.scheduler.runs_unasked() {
            call.driver.scheduler.want_all(Demand::default());
        }
        host_functions::hurry(call);
        background::serve(call);
        call.tracker.order.resolve(goal)
    });
    let seen = targets.ok().filter(|targets| run_until(call, targets, deadline));
    if call.is_lost {
        return Err(call.fail(ZE_RESULT_ERROR_DEVICE_LOST, "the device was lost"));
    }
    Ok(seen)
}

/// Until it has seen an event down, the host cannot tell a signal before a reset from one after.
fn see_resets(call: &mut Call, event: &Signal) {
    while let Some(reset) = event.state.unseen_reset(call.tracker.order.host())
        && event.state.times().is_none()
        && run_until(call, &[Target::alone(&reset)], Deadline::Now)
    {
        call.tracker.order.learn(&Target::alone(&reset));
    }
}

fn have_run(call: &Call, targets: &[Target]) -> bool {
    // The signal of a fence is seen with the last command before it, whether it has run or not.
    let is_implied = |it: &Target| {
        it.prefix < it.work.position && it.work.has_finished_for(call.tracker.order.host())
    };
    targets.iter().all(|it| call.driver.scheduler.still_to_run(it).is_none() || is_implied(it))
}

/// Whether `targets`, which are ordered, have run by the deadline.
///
/// A poll answers with what has run so far, and then runs what it asked about. So a loop of polls
/// ends, while a program that ignores the answer has learnt nothing.
fn run_until(call: &mut Call, targets: &[Target], deadline: Deadline) -> bool {
    if deadline == Deadline::Never {
        return targets.iter().all(|target| progress::finish(call, target));
    }
    let is_too_soon = early::fails_first_poll(call, targets) && deadline == Deadline::Now;
    if have_run(call, targets) {
        return !is_too_soon;
    }
    let scheduler = &mut call.driver.scheduler;
    if scheduler.is_stopped() || (deadline == Deadline::Now && !scheduler.runs_unasked()) {
        return false;
    }
    targets.iter().for_each(|target| scheduler.want(target, Demand::default()));
    loop {
        progress::start(call);
        if deadline != Deadline::Now && have_run(call, targets) {
            return true;
        }
        match deadline.remaining().filter(|_| !call.driver.scheduler.is_stopped()) {
            None => return false,
            Some(_) if progress::can_start_more(call) => {}
            Some(left) => _ = call.sleep(Alarm::Device, left),
        }
    }
}
