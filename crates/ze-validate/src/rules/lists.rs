//! `list-state`: using a command list in a state that does not allow it.

use level_zero_sys::*;
use ze_report::Rule;

use super::scene::{Scene, Then, Validation};
use super::step::Step;
use crate::tracker::{Key, List};

const REFUSED: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    match *step {
        Step::Append(list) if scene.tracker.objects[list].is_closed => closed(scene, list),
        Step::Clone(list) => cloned(scene, list),
        Step::Execute { list, runs_open_lists, .. } => executed(scene, list, runs_open_lists),
        Step::Submit(list) => submitted(scene, list),
        _ => {}
    }
}

#[cold]
fn closed(scene: &mut Scene, list: Key<List>) {
    let finding = scene.misuse_of(list.id, Rule::ListState, "the list is closed");
    scene.report(
        finding.help("reset it first"),
        Then::RefuseUnder(Validation::HandleLifetime, REFUSED),
    );
}

fn cloned(scene: &mut Scene, list: Key<List>) {
    let List { flags, is_closed, .. } = scene.tracker.objects[list];
    if flags & ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE == 0 || !is_closed {
        let problem = "the list is open, or was not made cloneable";
        scene.report(scene.misuse_of(list.id, Rule::ListState, problem), Then::Refuse(REFUSED));
    }
}

fn executed(scene: &mut Scene, list: Key<List>, runs_open_lists: bool) {
    let List { immediate, is_closed, .. } = scene.tracker.objects[list];
    let (problem, help) = match immediate {
        Some(_) => ("an immediate list was submitted", "it runs as it is appended to"),
        None if !is_closed => ("an open list was submitted", "close it first"),
        None => return,
    };
    let then =
        if immediate.is_none() && runs_open_lists { Then::Proceed } else { Then::Refuse(REFUSED) };
    scene.report(scene.misuse_of(list.id, Rule::ListState, problem).help(help), then);
}

fn submitted(scene: &mut Scene, list: Key<List>) {
    if let Some(user) = scene.tracker.unseen_use(list.id) {
        let problem = "a list was submitted while it is still pending";
        let finding = scene.misuse_of(list.id, Rule::ListState, problem);
        scene.report_in_flight(finding.help("wait for its last run first"), user, Then::Proceed);
    }
}
