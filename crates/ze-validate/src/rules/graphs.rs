//! `list-state` and `wrong-context`, for capturing a graph and running it.

use level_zero_sys::*;
use ze_report::{ObjectKind, Rule};

use super::scene::{Scene, Then};
use super::step::Step;
use crate::names::{Id, a};
use crate::tracker::{Capture, Command, ExecutableGraph, Graph, Key, List};

const REFUSED: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    let is_capturing = !scene.tracker.captures.is_empty();
    match *step {
        Step::BeginCapture { list, graph } => begun(scene, list, graph),
        Step::AppendBesideCapture { list, command } => appended(scene, list, command),
        Step::UseLive(id) if is_capturing => used_live(scene, id),
        Step::Destroy(id) if is_capturing && id.kind() == ObjectKind::CommandList => {
            destroyed(scene, id);
        }
        Step::EndCapture(list) => ended(scene, list),
        Step::Instantiate(graph) => instantiated(scene, graph),
        Step::Replay { graph, list } => replayed(scene, graph, list),
        _ => {}
    }
}

fn refuse(scene: &mut Scene, id: Id, problem: &str, help: &str, result: ze_result_t) {
    scene.report(scene.misuse_of(id, Rule::ListState, problem).help(help), Then::Refuse(result));
}

fn begun(scene: &mut Scene, list: Key<List>, graph: Option<Key<Graph>>) {
    let objects = &scene.tracker.objects;
    let mode = objects[list].immediate.map(|options| options.mode);
    if mode.is_none_or(|mode| mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS) {
        let (problem, help) = ("the list cannot capture", "use an asynchronous immediate list");
        refuse(scene, list.id, problem, help, ZE_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED);
    } else if scene.tracker.capture_of(list.id).is_some() {
        refuse(scene, list.id, "the list is capturing already", "end that capture first", REFUSED);
    } else if let Some(graph) = graph.filter(|&it| objects[it].capture != Capture::NotBegun) {
        refuse(scene, graph.id, "the graph has been captured into", "make a new graph", REFUSED);
    }
}

fn appended(scene: &mut Scene, list: Key<List>, command: &Command) {
    let tracker = scene.tracker;
    let Some(graph) = tracker.capturer(list.id, command) else { return };
    let mode = tracker.objects[list].immediate.map(|options| options.mode);
    let mut awaited = command.links.waits.iter().filter_map(|it| tracker.active_capture_of(it.id));
    let (problem, result) = match mode {
        None => ("a regular list waits for a captured event", ZE_RESULT_ERROR_GRAPH_INTERNAL_EVENT),
        Some(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS) => (
            "a synchronous list waits for a captured event",
            ZE_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED,
        ),
        _ if awaited.any(|other| other.id != graph.id) => {
            ("the command would join two captures", ZE_RESULT_ERROR_GRAPH_CAPTURE_MERGE_ATTEMPT)
        }
        _ => return,
    };
    refuse(scene, list.id, problem, "end the capture first", result);
}

#[cold]
fn used_live(scene: &mut Scene, id: Id) {
    if scene.tracker.active_capture_of(id).is_some() {
        let problem = format!("the call has {} that is part of a capture", a(id.noun()));
        let help = "end the capture first, and then run the graph";
        refuse(scene, id, &problem, help, ZE_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED);
    }
}

#[cold]
fn destroyed(scene: &mut Scene, list: Id) {
    let tracker = scene.tracker;
    if tracker.capture_of(list).is_some_and(|graph| tracker.objects[graph].lists[0] == list) {
        let finding = scene.misuse_of(list, Rule::ListState, "the list is still capturing");
        scene.report(finding.help("end the capture first"), Then::Proceed);
    }
}

fn ended(scene: &mut Scene, list: Key<List>) {
    let tracker = scene.tracker;
    let Some(graph) = tracker.capture_of(list.id).map(|graph| &tracker.objects[graph]) else {
        let (problem, help) = ("the list is not capturing", "begin a capture first");
        return refuse(scene, list.id, problem, help, ZE_RESULT_ERROR_COMMAND_LIST_NOT_CAPTURING);
    };
    if graph.lists[0] != list.id {
        let help = format!("end it on {}", graph.lists[0]);
        refuse(scene, list.id, "the capture did not begin on this list", &help, REFUSED);
    } else if let Some(node) = graph.unjoined() {
        let (what, fork) = (&node.command.what, graph.lists[node.branch]);
        let finding = scene
            .misuse_of(list.id, Rule::ListState, format!("{what} on a forked list is not joined"))
            .site("appended at", node.command.site)
            .object(fork)
            .help(format!("signal an event on {fork}, and wait for it on the list that forked it"));
        scene.report(finding, Then::Proceed);
    }
}

fn instantiated(scene: &mut Scene, key: Key<Graph>) {
    let graph = &scene.tracker.objects[key];
    if graph.capture != Capture::Ended {
        let (problem, help) = ("the graph's capture has not ended", "begin and end one first");
        refuse(scene, key.id, problem, help, ZE_RESULT_ERROR_INVALID_GRAPH);
    } else if graph.unjoined().is_some() {
        // The end of the capture has reported it.
        scene.also(Then::Refuse(ZE_RESULT_ERROR_INVALID_GRAPH));
    }
}

fn replayed(scene: &mut Scene, graph: Key<ExecutableGraph>, list: Key<List>) {
    let (made, given) =
        (scene.tracker.objects[graph].placement, scene.tracker.objects[list].placement);
    if made.ordinal != given.ordinal || !made.device.is_related_to(given.device) {
        let problem = "the graph was captured for another device or queue group";
        let finding = scene.misuse_of(graph.id, Rule::WrongContext, problem);
        scene.report(
            finding.help("append it to a list like the one that captured it"),
            Then::Proceed,
        );
    }
}
