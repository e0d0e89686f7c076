//! `missing-scope`: the host relies on an event that promises it nothing.
//!
//! A command that has finished may have left its writes in a cache of the GPU's. The host gets to
//! see them only after an event with host scope, or a wait for a whole queue, list or fence.

use level_zero_sys::ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
use ze_report::Rule;

use super::scene::{Scene, Then};
use super::step::{HostAccess, HostStep, Staleness, Step};
use super::wording::with_host_access;
use crate::diagnostics::FindingBuilder;
use crate::order::Work;
use crate::tracker::{Event, Key, Pool};

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    match *step {
        Step::Host(access, HostStep::Unflushed { work, staleness })
            if !scene.tracker.is_forgiven(work) =>
        {
            unflushed(scene, access, work, staleness);
        }
        Step::Await(event) => awaited(scene, event),
        _ => {}
    }
}

fn unflushed(scene: &mut Scene, access: &HostAccess, work: &Work, staleness: Staleness) {
    let cause = match staleness {
        Staleness::NoScope | Staleness::NoScopeTolerated => "no event made",
        Staleness::OnlyQueried => "a query did not make",
        Staleness::OnlyWaitScope => "a wait scope did not make",
    };
    let message = format!("the host reads what {} wrote, and {cause} it visible", work.origin.what);
    let finding = FindingBuilder::new(Rule::MissingScope, message);
    let finding = with_host_access(finding, access, &work.origin, &scene.tracker.regions);
    let unscoped = |finding: FindingBuilder| {
        finding
            .note("the host saw it finish only through events with no host scope")
            .help("create the event with `signal = ZE_EVENT_SCOPE_FLAG_HOST`")
    };
    let finding = match staleness {
        Staleness::NoScope => unscoped(finding),
        Staleness::NoScopeTolerated => {
            unscoped(finding).note("this GPU tolerates that, but dg2 and lnl do not")
        }
        Staleness::OnlyWaitScope => finding
            .warning()
            .note("on this GPU an event with no signal scope flushes no cache")
            .help("create the event with `signal = ZE_EVENT_SCOPE_FLAG_HOST`"),
        Staleness::OnlyQueried => finding
            .warning()
            .note(
                "on this GPU a query of a counter-based event flushes no cache, whatever its scope",
            )
            .help("call zeEventHostSynchronize before the read"),
    };
    scene.report(finding, Then::Proceed);
}

#[inline]
fn awaited(scene: &mut Scene, event: Key<Event>) {
    let objects = &scene.tracker.objects;
    if let Some((pool, _)) = objects[event].slot
        && objects
            .body::<Pool>(pool)
            .is_some_and(|it| it.flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE == 0)
    {
        let finding = scene
            .misuse_of(pool, Rule::MissingScope, "the event's pool is not visible to the host")
            .warning()
            .note("Intel's driver tolerates that today")
            .help("create the pool with ZE_EVENT_POOL_FLAG_HOST_VISIBLE");
        scene.report(finding, Then::Proceed);
    }
}
