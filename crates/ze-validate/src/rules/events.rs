//! `event-slot-in-use`, `signal-without-reset`, and commands that reset or query an event in no
//! order with its other uses.

use ze_report::Rule;

use super::scene::{Scene, Then};
use super::step::Step;
use crate::diagnostics::FindingBuilder;
use crate::names::{Id, a};
use crate::order::{Hazard, Work};

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    match *step {
        Step::CreateEvent { pool, index } => {
            if let Some(holder) = scene.tracker.objects[pool].holder(index) {
                slot_in_use(scene, pool.id, index, holder);
            }
        }
        Step::Hazard(hazard) if !scene.tracker.has_lost_track() => report_hazard(scene, hazard),
        Step::EarlyQuery(query) if !scene.tracker.has_lost_track() => early_query(scene, query),
        _ => {}
    }
}

#[cold]
fn slot_in_use(scene: &mut Scene, pool: Id, index: u32, holder: Id) {
    let finding = scene
        .misuse_of(holder, Rule::EventSlotInUse, "a live event already has this index")
        .object(pool)
        .note(format!("{holder} has index {index} of {pool}; the two share one state"))
        .help("destroy that event first, or take a free index");
    scene.report(finding, Then::Proceed);
}

#[cold]
fn early_query(scene: &mut Scene, query: &Work) {
    let message =
        "a query reads the timestamps of an event, and nothing orders it after the signal";
    let finding = FindingBuilder::new(Rule::DataRace, message).origin(&query.origin);
    scene.report(finding.help("put the event in the query's wait list"), Then::Proceed);
}

fn report_hazard(scene: &mut Scene, hazard: &Hazard) {
    let finding = match hazard {
        Hazard::SignalledTwice { signal, first, second } => {
            let message = format!("{} was signalled again without a reset", a(signal.id.noun()));
            FindingBuilder::new(Rule::SignalWithoutReset, message)
                .object(signal.id)
                .site("signalled again at", *second)
                .site("signalled at", *first)
                .site("created at", signal.created)
                .note("a wait for it returns at once, and proves nothing about the later work")
                .help("reset it before each new signal")
        }
        Hazard::UnorderedReset { signal, reset, other, is_wait } => {
            let use_ = if *is_wait { "a wait" } else { "a signal" };
            let message = format!("the device resets an event in no order with {use_} of it");
            FindingBuilder::new(Rule::ResetInFlight, message)
                .object(signal.id)
                .site("reset at", reset.origin.appended_at)
                .site("used at", *other)
                .site("created at", signal.created)
                .help("order the two with a barrier, another event or a wait on the host")
        }
    };
    scene.report(finding, Then::Proceed);
}
