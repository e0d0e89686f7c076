//! What ends some of the checks for good: a lost device, or a step that the checker could not follow.

use ze_report::Rule;

use super::driver::Driver;
use crate::checker::Call;
use crate::diagnostics::FindingBuilder;
use crate::names::Site;

/// Loses every device for good. The program cannot see its work end, so none counts as in flight.
pub fn lose_device<D: Driver>(call: &mut Call<D>) {
    call.is_lost = true;
    call.tracker.forgive(u64::MAX);
    call.sleepers.wake_all();
    D::lose(call);
}

/// Gives up the rules that need the order of commands, since the program has done something that may
/// have changed it unseen. Going on would accuse correct programs.
pub(crate) fn lose_track<D>(call: &mut Call<D>, cause: &str) {
    if !call.tracker.has_lost_track() {
        stop_checking(call, cause, "work in flight, races and deadlocks");
    }
}

/// Like [`lose_track`], for a call that may also have made objects unseen.
pub(super) fn lose_objects<D>(call: &mut Call<D>, cause: &str) {
    if !std::mem::replace(&mut call.tracker.misses_objects, true) {
        stop_checking(call, cause, "destroyed objects, work in flight, races and deadlocks");
    }
}

fn stop_checking<D>(call: &mut Call<D>, cause: &str, what: &str) {
    call.tracker.lose_track();
    call.sleepers.wake_all();
    let finding = FindingBuilder::new(Rule::Incomplete, cause)
        .site("called at", Site::THIS_CALL)
        .note(format!("from here on, {what} are not checked"));
    call.note(finding);
}
