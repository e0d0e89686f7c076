//! `list-state` and `invalid-argument`, for the changes to a mutable list.

use level_zero_sys::*;
use ze_report::Rule;

use super::scene::{Scene, Then};
use super::step::Step;
use crate::tracker::{Key, List};

const REFUSE: Then = Then::Refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT);

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    match *step {
        Step::NameCommand(list) => named(scene, list),
        Step::Mutate { list, command, flag } => mutated(scene, list, command, flag),
        Step::Close(list) => closed(scene, list),
        _ => {}
    }
}

fn not_mutable(scene: &mut Scene, list: Key<List>) {
    let finding = scene.misuse_of(list.id, Rule::ListState, "the list is not mutable");
    scene.report(finding.help("make it with a ze_mutable_command_list_exp_desc_t"), REFUSE);
}

fn named(scene: &mut Scene, list: Key<List>) {
    match scene.tracker.objects[list] {
        List { mutable: None, .. } => not_mutable(scene, list),
        List { is_closed: true, .. } => {
            let finding = scene.misuse_of(list.id, Rule::ListState, "the list is closed");
            scene.report(finding.help("ask for the identifier just before the append"), REFUSE);
        }
        _ => {}
    }
}

fn mutated(scene: &mut Scene, list: Key<List>, id: u64, flag: u32) {
    let tracker = scene.tracker;
    let Some(commands) = &tracker.objects[list].mutable else { return not_mutable(scene, list) };
    let problem = match commands.get(id).filter(|command| command.launch.is_some()) {
        None => Some(format!("no launch of the list has the identifier {id}")),
        Some(command) if command.flags & flag == 0 => {
            Some(format!("command {id} was not given the flag {flag:#x} with its identifier"))
        }
        Some(_) => None,
    };
    if let Some(problem) = problem {
        scene.report(scene.misuse_of(list.id, Rule::InvalidArgument, problem), REFUSE);
    } else if let Some(user) = tracker.unseen_use(list.id) {
        let problem = "a list was updated while it is still pending";
        let finding = scene.misuse_of(list.id, Rule::ListState, problem);
        scene.report_in_flight(finding.help("wait for its last run first"), user, Then::Contain);
    }
}

/// A launch that has changed its kernel has lost its arguments.
fn closed(scene: &mut Scene, list: Key<List>) {
    let List { mutable, commands, .. } = &scene.tracker.objects[list];
    for launch in mutable.iter().flat_map(|it| it.launches()) {
        let command = &commands[launch.index];
        if let Some(index) = launch.settings.arguments.iter().position(Option::is_none) {
            let problem = format!("argument {index} of {} was never set", command.what);
            let finding = scene
                .misuse_of(list.id, Rule::InvalidArgument, problem)
                .site("appended at", command.site)
                .help("update every argument after a change of kernel");
            scene.report(finding, Then::Proceed);
        }
    }
}
