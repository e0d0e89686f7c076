//! `destroy-in-flight`, `reset-in-flight` and `free-in-flight`.
//!
//! They ask whether the host has seen every use finish, never whether it has finished.

use std::fmt::Display;

use ze_report::{ObjectKind, Rule};

use super::scene::{Scene, Then};
use super::step::{Release, Step};
use crate::diagnostics::FindingBuilder;
use crate::names::{Id, Site, a};
use crate::order::Use;
use crate::tracker::{Region, RegionUser, Tracker};

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    match *step {
        Step::Destroy(id) => {
            if let Some(user) = unseen_user_of(scene.tracker, id) {
                busy(scene, id, Rule::DestroyInFlight, user);
            }
        }
        Step::Reset(id) => {
            if let Some(user) = scene.tracker.unseen_use(id) {
                busy(scene, id, Rule::ResetInFlight, user);
            }
        }
        Step::Release { base, how, counts_only_touches } => {
            released(scene, base, how, counts_only_touches);
        }
        Step::Touch { user, base } => touched(scene, user, base),
        Step::DestroyMapped { physical, base } => mapped(scene, physical, base),
        Step::EvictImage(image) => evicted_image(scene, image),
        Step::SetAtomics(address) => set_atomics(scene, address),
        _ => {}
    }
}

#[inline]
fn unseen_user_of(tracker: &Tracker, id: Id) -> Option<&Use> {
    if id.kind() != ObjectKind::Context {
        return tracker.unseen_use(id);
    }
    let is_inside = |stream| tracker.objects.get(stream).is_some_and(|it| it.context == Some(id));
    tracker.objects.get(id)?;
    tracker.order.busy_streams().find(|&(stream, _)| is_inside(stream)).map(|(_, user)| user)
}

fn wait_first(user: &Use) -> String {
    format!("wait for {} first", user.work.origin.stream)
}

#[cold]
fn busy(scene: &mut Scene, id: Id, rule: Rule, user: &Use) {
    let (verb, label) = match rule {
        Rule::ResetInFlight => ("reset", "reset at"),
        _ => ("destroyed", "destroyed at"),
    };
    let what = &user.work.origin.what;
    let message = format!("{} was {verb} while {what} may still use it", a(id.noun()));
    let finding = FindingBuilder::new(rule, message).site(label, Site::THIS_CALL);
    let then = if rule == Rule::ResetInFlight && id.kind() != ObjectKind::CommandList {
        Then::Proceed
    } else {
        Then::Contain
    };
    scene.report_in_flight(scene.with_life(finding, id).help(wait_first(user)), user, then);
}

fn released(scene: &mut Scene, base: usize, how: Release, counts_only_touches: bool) {
    let Some(region) = scene.tracker.regions.at(base) else { return };
    let Some(RegionUser { user, is_indirect }) = scene.tracker.unseen_user(region) else { return };
    if is_indirect && counts_only_touches {
        let message = "memory was released under a kernel that only declares indirect access";
        let finding = FindingBuilder::new(Rule::FreeInFlight, message)
            .warning()
            .site(label(how), Site::THIS_CALL)
            .note("the specification forbids this; a real access is an error");
        return scene.report(finding, Then::Proceed);
    }
    let what = &user.work.origin.what;
    if !is_indirect {
        let finding = too_early(region, how, Some(Site::THIS_CALL), user, what);
        return scene.report_in_flight(finding, user, Then::Contain);
    }
    // Its headline keeps it apart from a real access at the same places, which may follow.
    let what = format_args!("{what}, which has indirect access,");
    let finding = too_early(region, how, Some(Site::THIS_CALL), user, what)
        .note("such a kernel uses all memory of that kind that exists when it is submitted")
        .note("`ze-check --indirect-access=touched` counts only real accesses");
    scene.report_in_flight(finding, user, Then::ContainUnlessExcused);
}

/// A kernel that has run has touched memory which it did not name, and which was released meanwhile.
fn touched(scene: &mut Scene, user: &Use, base: usize) {
    let Some(region) = scene.tracker.regions.at(base) else { return };
    let what = &user.work.origin.what;
    let finding = match region.freed {
        Some(freed) if freed.is_settled => return,
        Some(freed) => too_early(region, Release::Free, Some(freed.site), user, what),
        None if region.is_evicted() => too_early(region, Release::Evict, None, user, what),
        None => return,
    };
    scene.report_in_flight(finding, user, Then::Proceed);
}

fn label(how: Release) -> &'static str {
    match how {
        Release::Free => "freed at",
        Release::Evict => "evicted at",
        Release::Unmap => "unmapped at",
    }
}

fn too_early(
    region: &Region,
    how: Release,
    site: Option<Site>,
    user: &Use,
    what: impl Display,
) -> FindingBuilder {
    let verb = label(how).trim_end_matches(" at");
    let policy = match how {
        Release::Free => ", or free with zeMemFreeExt and the blocking policy",
        _ => "",
    };
    let message = format!("{region} was {verb} while {what} may still use it");
    FindingBuilder::new(Rule::FreeInFlight, message)
        .object(region.owner)
        .site(label(how), site)
        .site("allocated at", region.allocated)
        .help(wait_first(user) + policy)
}

fn mapped(scene: &mut Scene, physical: Id, base: usize) {
    let region = scene.tracker.regions.at(base);
    if let Some(RegionUser { user, .. }) = region.and_then(|it| scene.tracker.unseen_user(it)) {
        let what = &user.work.origin.what;
        let message = format!("physical memory was destroyed while {what} may still use it");
        let finding = FindingBuilder::new(Rule::DestroyInFlight, message)
            .site("destroyed at", Site::THIS_CALL);
        let finding = scene.with_life(finding, physical).help(wait_first(user));
        scene.report_in_flight(finding, user, Then::Contain);
    }
}

fn evicted_image(scene: &mut Scene, image: Id) {
    if let Some(user) = scene.tracker.unseen_use(image) {
        let problem =
            format!("an image was evicted while {} may still use it", user.work.origin.what);
        let finding = scene.misuse_of(image, Rule::FreeInFlight, problem).help(wait_first(user));
        scene.report_in_flight(finding, user, Then::Contain);
    }
}

fn set_atomics(scene: &mut Scene, address: usize) {
    if let Some(region) = scene.tracker.regions.at(address)
        && let Some(user) = scene.tracker.unseen_use(region.owner)
    {
        let problem = format!("{} may still use the allocation", user.work.origin.what);
        let finding = scene.misuse_of(region.owner, Rule::InvalidArgument, problem);
        scene.report_in_flight(finding.help(wait_first(user)), user, Then::Proceed);
    }
}
