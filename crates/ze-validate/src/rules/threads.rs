//! `concurrent-use` and `used-after-fork`.

use level_zero_sys::*;
use ze_report::Rule;

use super::scene::{Scene, Then};
use super::step::Step;
use super::wording::labels;
use crate::names::{Id, a};

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    match *step {
        Step::Overlap(id) => overlapped(scene, id),
        Step::UseInherited(id) => inherited(scene, Some(id), id.noun()),
        Step::UseInheritedRoot(noun) => inherited(scene, None, noun),
        _ => {}
    }
}

fn overlapped(scene: &mut Scene, id: Id) {
    let problem = format!("another thread is in an exclusive call on {}", a(id.noun()));
    let finding = scene.misuse_of(id, Rule::ConcurrentUse, problem);
    scene.report(finding.help("take a lock, or give each thread its own"), Then::Proceed);
}

fn inherited(scene: &mut Scene, id: Option<Id>, noun: &str) {
    let mut finding =
        scene.misuse(Rule::UsedAfterFork, format!("a child process used its parent's {noun}"));
    if let Some(id) = id {
        let created = scene.tracker.objects.of_parent().and_then(|parent| parent.created(id));
        finding = finding.object(id).site(labels(id).0, created);
    }
    let help = "initialise Level Zero again in the child, or start the child with exec";
    scene.report(finding.help(help), Then::Refuse(ZE_RESULT_ERROR_INVALID_NULL_HANDLE));
}
