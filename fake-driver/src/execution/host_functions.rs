//! Calls the program's host functions on a thread of the instance, as a driver would.
//!
//! The thread waits for the command before a function as any host thread would, calls the function,
//! and signals what the command after it waits for.

use std::ptr;

use ze_validate::checker::Alarm;
use ze_validate::layer::ordering;
use ze_validate::order::Target;
use ze_validate::tracker::HostFunction;

use super::{early, progress, threads};
use crate::host::{self, process, sightings};
use crate::scheduling::{HostFunctions, PendingCall};
use crate::simulator::Call;

const HURRIED: Alarm = Alarm::Driver("host functions");

/// Notes that the host is waiting, perhaps for a host function.
pub(super) fn hurry(call: &mut Call) {
    let tick = call.tracker.tick();
    call.driver.host_functions.hurry(tick);
    call.sleepers.wake(HURRIED);
}

/// Starts the thread, if one is needed and there is none.
#[inline]
pub(super) fn serve(call: &mut Call) {
    if call.driver.host_functions.has_waiting()
        && !call.driver.threads.has_host_functions
        && !call.is_lost
    {
        call.driver.threads.has_host_functions = threads::spawn(call, call_all);
    }
}

fn call_all(call: &mut Call) {
    while call.driver.host_functions.has_waiting() && !call.is_lost {
        let is_stopped = call.driver.scheduler.is_stopped();
        if let Some(pending) = call.driver.host_functions.begin_call(is_stopped) {
            let postponed = (!call_one(call, &pending)).then_some(pending);
            call.driver.host_functions.end_call(postponed);
            early::serve(call);
            progress::start(call);
            host::settle(call);
        } else {
            call.sleep(HURRIED, HostFunctions::DELAY / 4);
        }
    }
    call.driver.threads.has_host_functions = false;
}

/// Says whether it could: the device may be stopped before the function's turn.
fn call_one(call: &mut Call, PendingCall { function, start, .. }: &PendingCall) -> bool {
    let target = Target::alone(start);
    if !progress::finish(call, &target) || call.is_lost {
        return false;
    }
    call.tracker.order.learn(&target);
    sightings::flushed(call);
    host::settle(call);
    let HostFunction { function, data, returned } = function;
    call.unlocked(|| {
        process::set_inside(false);
        // SAFETY: the program gave this function and its data to be called on a driver's thread.
        unsafe { function(ptr::with_exposed_provenance_mut(*data)) };
        process::set_inside(true);
    });
    let now = call.driver.clock.now();
    returned.iter().for_each(|signal| ordering::signal(call, signal, now..now));
    true
}
