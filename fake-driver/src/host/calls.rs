//! What the start and the end of a call do for the host's checks.

use ze_guard::Home;

use super::{accesses, claims, findings, overruns, process, sightings};
use crate::simulator::Call;

#[inline]
pub(crate) fn begin_call(call: &mut Call) {
    if let Some(host) = &mut call.driver.host {
        process::set_inside(true);
        host.opened.drain(..).for_each(|(block, pages)| block.close(pages));
        accesses::check_stack(call);
    }
}

#[inline]
pub(crate) fn end_call(call: &mut Call) {
    if call.driver.host.is_some() {
        if call.entry().name == "zeContextSystemBarrier" {
            sightings::flushed(call);
        }
        process::judge_deferred(call);
        settle(call);
        process::set_inside(false);
    }
}

/// Brings the shield up to date. It has to come between a sighting and the host's acting on it.
pub(crate) fn settle(call: &mut Call) {
    claims::admit(call);
    sightings::update(call, process::frees_are_seen());
    call.driver.host.iter_mut().for_each(|host| host.watch.settle());
    findings::changes(call);
}

/// Makes the checks that are still owed, since the program may be ending.
pub(crate) fn wind_down(call: &mut Call) {
    let Some(host) = &mut call.driver.host else { return };
    // By now `main` may have returned, and what it never waited for does no harm.
    host.watch.end(|claim| claim.home() == Home::Stack);
    host.watch.take_changes();
    host.watch.revise(|_| true, |_| {});
    findings::changes(call);
    overruns::check_all(call);
}
