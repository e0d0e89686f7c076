//! Capturing graphs, making instances of them, and running those.

use std::sync::Arc;

use smallvec::SmallVec;

use super::list::immediate_list;
use super::prelude::*;
use crate::layer::submit::Batch;
use crate::names::Site;
use crate::order::{Links, Signal, SignalState};
use crate::tracker::{Capture, Event, ExecutableGraph, Graph, Node, Submission};

/// Only a simulator leaves capture to the checker. A real driver's graphs are not followed.
fn follow<D: Driver>(call: &mut Call<D>) -> Outcome {
    require(call, Feature::Graphs)?;
    if D::IS_EXHAUSTIVE {
        return Ok(());
    }
    losses::lose_track(call, "the checker does not follow a real driver's graphs");
    Err(handles::UNTRACKED)
}

pub fn zeGraphCreateExt(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    next: Chain,
    out: Out<ze_graph_handle_t>,
) -> Outcome {
    follow(call)?;
    let (context, out) = (handles::context(call, context)?, out.required(call)?);
    next.check(call)?;
    objects::create(call, out, Some(context), Graph::default()).map(drop)
}

pub fn zeGraphDestroyExt<D: Driver>(call: &mut Call<D>, graph: ze_graph_handle_t) -> Outcome {
    follow(call)?;
    let id = objects::judge_destroy::<Graph, D>(call, graph)?.id;
    call.forward()?;
    call.tracker.captures.retain(|&capturing| capturing != id);
    objects::remove(call, id).map(drop)
}

fn begin<D: Driver>(
    call: &mut Call<D>,
    list: ze_command_list_handle_t,
    graph: Option<ze_graph_handle_t>,
    next: Chain,
) -> Outcome {
    follow(call)?;
    let list = handles::find::<List, D>(call, list)?;
    let placement = call.tracker.objects[list].placement;
    let graph = graph.map(|it| handles::find_in(call, it, placement.context)).transpose()?;
    next.check(call)?;
    call.judge(Step::BeginCapture { list, graph })?;
    let key = match graph {
        Some(graph) => graph,
        None => {
            objects::check_cap(call, ObjectKind::Graph)?;
            let handle = D::adopt(call, call.tracker.objects.next_id(ObjectKind::Graph), 0);
            objects::record(call, handle, Some(placement.context), Graph::default())
        }
    };
    let graph = &mut call.tracker.objects[key];
    (graph.capture, graph.placement, graph.lists) =
        (Capture::Active, Some(placement), vec![list.id]);
    call.tracker.captures.push(key.id);
    Ok(())
}

pub fn zeCommandListBeginGraphCaptureExt(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    next: Chain,
) -> Outcome {
    begin(call, list, None, next)
}

pub fn zeCommandListBeginCaptureIntoGraphExt(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    graph: ze_graph_handle_t,
    next: Chain,
) -> Outcome {
    begin(call, list, Some(graph), next)
}

/// As on Intel's driver, `out` may be null: the program may know the graph already.
pub fn zeCommandListEndGraphCaptureExt(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    next: Chain,
    out: Out<ze_graph_handle_t>,
) -> Outcome {
    follow(call)?;
    let list = handles::find(call, list)?;
    next.check(call)?;
    call.judge(Step::EndCapture(list))?;
    let graph =
        call.tracker.capture_of(list.id).ok_or(ZE_RESULT_ERROR_COMMAND_LIST_NOT_CAPTURING)?;
    call.tracker.captures.retain(|&capturing| capturing != graph.id);
    call.tracker.objects[graph].capture = Capture::Ended;
    out.set(Handle::from_addr(call.tracker.objects.object(graph).handle));
    let unjoined = call.tracker.objects[graph].unjoined();
    unjoined.map_or(Ok(()), |_| Err(ZE_RESULT_ERROR_GRAPH_UNJOINED_FORKS))
}

fn change_capture<D: Driver>(
    call: &mut Call<D>,
    graph: ze_graph_handle_t,
    [from, to]: [Capture; 2],
) -> Outcome {
    follow(call)?;
    let graph = handles::find::<Graph, D>(call, graph)?;
    if call.tracker.objects[graph].capture != from {
        let state = if from == Capture::Paused { "paused" } else { "under way" };
        let finding = call.misuse(Rule::ListState, format!("the graph's capture is not {state}"));
        return Err(call.refuse(finding.object(graph.id), ZE_RESULT_ERROR_INVALID_ARGUMENT));
    }
    call.tracker.objects[graph].capture = to;
    Ok(())
}

pub fn zeGraphPauseCaptureExt(call: &mut Call<impl Driver>, graph: ze_graph_handle_t) -> Outcome {
    change_capture(call, graph, [Capture::Active, Capture::Paused])
}

pub fn zeGraphResumeCaptureExt(call: &mut Call<impl Driver>, graph: ze_graph_handle_t) -> Outcome {
    change_capture(call, graph, [Capture::Paused, Capture::Active])
}

pub fn zeGraphInstantiateExt<D: Driver>(
    call: &mut Call<D>,
    graph: ze_graph_handle_t,
    next: Chain,
    out: Out<ze_executable_graph_handle_t>,
) -> Outcome {
    follow(call)?;
    let (graph, out) = (handles::find::<Graph, D>(call, graph)?, out.required(call)?);
    next.check(call)?;
    call.judge(Step::Instantiate(graph))?;
    let instance = instantiate(call, graph).ok_or(ZE_RESULT_ERROR_INVALID_GRAPH)?;
    objects::create(call, out, Some(graph.id), instance).map(drop)
}

/// The next executable graph, which is an instance of `graph`.
///
/// Instances share ordinary events. A counter-based one that is internal only marks an edge, so each
/// instance has a signal of its own in its place, and the program may reuse or destroy it.
fn instantiate<D>(call: &mut Call<D>, graph: Key<Graph>) -> Option<ExecutableGraph> {
    let (site, objects) = (call.here(), &mut call.tracker.objects);
    let id = objects.next_id(ObjectKind::ExecutableGraph);
    let own =
        |is_signalled| Signal { id, created: site, state: SignalState::new(true, is_signalled) };
    let forks =
        (1..objects[graph].lists.len()).map(|_| objects.reserve_id(ObjectKind::CommandList));
    let forks = Vec::from_iter(forks);
    let is_external = |signal: &Signal| {
        let flags = objects.body::<Event>(signal.id).and_then(|event| event.counter_based);
        flags.is_some_and(|flags| flags & ZE_EVENT_COUNTER_BASED_FLAG_GRAPH_EXTERNAL != 0)
    };
    let mut commands: Vec<(usize, Arc<Command>)> = Vec::new();
    for Node { branch, command, signallers } in &objects[graph].nodes {
        let mut command = command.clone();
        let Links { waits, signal, .. } = &mut command.links;
        for (wait, signaller) in waits.iter_mut().zip(signallers) {
            match signaller.and_then(|index| commands[index].1.links.signal.as_ref()) {
                _ if !wait.state.is_counter_based || signaller.is_none() && is_external(wait) => {}
                Some(signal) => *wait = Signal { id, ..signal.clone() },
                None => wait.id = id,
            }
        }
        if let Some(signal) = signal.as_mut().filter(|it| it.state.is_counter_based) {
            let id = if is_external(signal) { signal.id } else { id };
            *signal = Signal { id, ..own(false) };
        }
        // Intel's driver captures a copy of the kernel.
        command.uses.retain(|used| used.kind() != ObjectKind::Kernel);
        commands.push((*branch, Arc::new(command)));
    }
    let joins = forks.iter().map(|_| own(false)).collect();
    let (placement, started, finished) = (objects[graph].placement?, own(false), own(true));
    Some(ExecutableGraph { placement, forks, commands, started, joins, finished })
}

pub fn zeExecutableGraphDestroyExt<D: Driver>(
    call: &mut Call<D>,
    graph: ze_executable_graph_handle_t,
) -> Outcome {
    follow(call)?;
    objects::destroy::<ExecutableGraph, D>(call, graph).map(drop)
}

/// `command` with its waits for external counter-based events bound to what those point at now.
fn rebind<D>(call: &Call<D>, mut command: Arc<Command>) -> Arc<Command> {
    for index in 0..command.links.waits.len() {
        let wait = &command.links.waits[index];
        if let Some(event) =
            call.tracker.objects.key(wait.id).filter(|_| wait.state.is_counter_based)
        {
            Arc::make_mut(&mut command).links.waits[index] = call.tracker.event_signal(event);
        }
    }
    command
}

/// A command that follows all before it on its stream.
fn edge(site: Site, waits: &[Signal], signal: Option<&Signal>) -> Submission {
    let mut command = Command::instant("a run of a graph", site, Sequence::AfterAll);
    (command.links.waits, command.links.signal) = (SmallVec::from(waits), signal.cloned());
    Submission::of(command)
}

pub fn zeCommandListAppendGraphExt<D: Driver>(
    call: &mut Call<D>,
    list: ze_command_list_handle_t,
    graph: ze_executable_graph_handle_t,
    next: Chain,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    follow(call)?;
    let (list, options) = immediate_list(call, list)?;
    let context = call.tracker.objects[list].placement.context;
    let graph = handles::find_in::<ExecutableGraph, D>(call, graph, context)?;
    next.check(call)?;
    call.judge(Step::UseLive(list.id))?;
    call.judge(Step::Replay { graph, list })?;
    let ExecutableGraph { forks, commands, started, joins, finished, .. } =
        call.tracker.objects[graph].clone();
    let site = call.here();
    let instant = |sequence| Command::instant("a run of a graph", site, sequence);
    let (mut start, mut end) = (instant(Sequence::OrderedInPractice), instant(Sequence::AfterAll));
    submit::connect(call, list, &mut start, Events(Handle::NULL, count, waits))?;
    submit::connect(call, list, &mut end, Events::signalling(signal))?;
    // One instance runs once at a time.
    start.links.waits.push(finished.clone());
    start.links.signal = Some(started.clone());
    let submissions = commands
        .into_iter()
        .map(|(branch, command)| Ok((branch, submit::resubmission(call, rebind(call, command))?)));
    let submissions: Vec<_> = submissions.collect::<Outcome<_>>()?;

    let streams = [list.id].into_iter().chain(forks);
    let mut branches: Vec<_> = streams.map(|it| Batch::begin(call, it)).collect::<Outcome<_>>()?;
    let user = Some(graph.id);
    branches[0].push(call, Submission::of(start), user);
    for fork in &mut branches[1..] {
        fork.push(call, edge(site, std::slice::from_ref(&started), None), user);
    }
    for (branch, submission) in submissions {
        branches[branch].push(call, submission, user);
    }
    for (fork, join) in branches[1..].iter_mut().zip(&joins) {
        fork.push(call, edge(site, &[], Some(join)), None);
    }
    let mut primary = branches.swap_remove(0);
    primary.push(call, edge(site, &joins, Some(&finished)), None);
    if end.links.signal.is_some() {
        primary.push(call, Submission::of(end), None);
    }
    primary.end(call, options)
}
