//! Runs commands that have been put off for too long: the program may be watching memory for them.

use std::time::Duration;

use ze_validate::checker::Alarm;
use ze_validate::layer::stalls;

use super::{progress, threads};
use crate::host::{self, sightings};
use crate::scheduling::Demand;
use crate::settings::Schedule;
use crate::simulator::Call;

const SHORTEST_PERIOD: Duration = Duration::from_micros(100);

/// Starts the thread, if one is needed and there is none.
#[inline]
pub(super) fn serve(call: &mut Call) {
    let driver = &call.driver;
    if driver.settings.longest_delay.is_some()
        && !driver.threads.has_watchdog
        && driver.settings.schedule != Schedule::Manual
        && has_work(call)
        && !call.is_lost
    {
        call.driver.threads.has_watchdog = threads::spawn(call, watch);
    }
}

fn has_work(call: &Call) -> bool {
    !call.driver.scheduler.is_idle()
        || call.driver.host.as_ref().is_some_and(|it| it.is_holding_back())
}

fn watch(call: &mut Call) {
    let period = (call.driver.settings.longest_delay.unwrap_or_default() / 2).max(SHORTEST_PERIOD);
    while has_work(call) && !call.is_lost {
        let looked = call.tracker.tick();
        call.sleep(Alarm::Driver("watchdog"), period);
        let scheduler = &mut call.driver.scheduler;
        if scheduler.runs_unasked() && scheduler.has_ready_since(looked) {
            scheduler.want_all(Demand::default());
            progress::start(call);
        }
        sightings::deliver(call, looked);
        host::settle(call);
        stalls::tell_of_threads(call);
    }
    call.driver.threads.has_watchdog = false;
}
