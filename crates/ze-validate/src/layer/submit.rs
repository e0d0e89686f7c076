//! Appending commands to lists, and submitting them to queues.

use std::sync::Arc;

use level_zero_sys::*;
use ze_report::ObjectKind;

use super::abi::{In, ensure};
use super::driver::{Driver, Feature};
use super::{handles, losses, ordering, waits};
use crate::checker::{Call, Outcome};
use crate::names::{Id, Origin};
use crate::order::{Goal, Links, Sequence, Signal, SignalState, Target, Work};
use crate::rules::Step;
use crate::tracker::{
    Command, Event, Graph, HostFunction, Key, List, Operation, Placement, QueueOptions, Submission,
};

/// The last three arguments of most appends.
#[derive(Clone, Copy)]
pub(super) struct Events(pub ze_event_handle_t, pub u32, pub In<ze_event_handle_t>);

impl Events {
    pub(super) fn signalling(signal: ze_event_handle_t) -> Self {
        Self(signal, 0, In::nested(std::ptr::null(), "phWaitEvents"))
    }
}

/// The list that a call appends to.
pub(super) fn open_list<D: Driver>(
    call: &mut Call<D>,
    handle: ze_command_list_handle_t,
) -> Outcome<Key<List>> {
    let list = handles::find(call, handle)?;
    call.judge(Step::Append(list)).map(|_| list)
}

/// An event that a command of `list` names.
pub(super) fn event_for<D: Driver>(
    call: &mut Call<D>,
    list: Key<List>,
    handle: ze_event_handle_t,
) -> Outcome<Key<Event>> {
    let Placement { context, device, .. } = call.tracker.objects[list].placement;
    let event = handles::find_in(call, handle, context)?;
    call.judge(Step::UseOn { id: event.id, device }).map(|_| event)
}

/// Has a `command` of `list` signal an event.
pub(super) fn set_signal<D: Driver>(
    call: &mut Call<D>,
    list: Key<List>,
    command: &mut Command,
    handle: ze_event_handle_t,
) -> Outcome {
    let event = event_for(call, list, handle)?;
    call.judge(Step::Signal { list, event })?;
    let mut signal = call.tracker.event_signal(event);
    if signal.state.is_counter_based {
        signal.state = SignalState::new(true, false);
    }
    command.links.signal = Some(signal);
    command.has_host_scope = call.tracker.objects[event].has_host_scope();
    command.has_signal_scope = call.tracker.objects[event].has_signal_scope();
    Ok(())
}

/// [`link`], for a command that no graph can capture.
pub(super) fn connect<D: Driver>(
    call: &mut Call<D>,
    list: Key<List>,
    command: &mut Command,
    events: Events,
) -> Outcome {
    link(call, list, command, events)?;
    D::accept(call, command)
}

/// Gives `command` its events, and its place in an in-order list.
fn link<D: Driver>(
    call: &mut Call<D>,
    list: Key<List>,
    command: &mut Command,
    Events(signal, count, waits): Events,
) -> Outcome {
    let links = &mut command.links;
    for wait in waits.counted(call, count)? {
        let event = event_for(call, list, wait)?;
        links.waits.push(call.tracker.event_signal(event));
    }
    let List { is_in_order, immediate, ref commands, .. } = call.tracker.objects[list];
    match immediate {
        _ if !is_in_order => {}
        Some(_) => links.sequence = Sequence::AfterAll,
        // Nothing orders a regular list after the others in its queue.
        None => {
            links.may_be_followed = true;
            if !commands.is_empty() && links.sequence != Sequence::AfterAll {
                links.sequence = Sequence::AfterPrevious;
            }
        }
    }
    if !signal.is_null() {
        set_signal(call, list, command, signal)?;
    }
    Ok(())
}

/// Records `command` in a regular list or a graph, or submits it to an immediate list.
pub(super) fn append<D: Driver>(
    call: &mut Call<D>,
    list: Key<List>,
    mut command: Command,
    events: Events,
) -> Outcome {
    link(call, list, &mut command, events)?;
    if !call.tracker.captures.is_empty() {
        call.judge(Step::AppendBesideCapture { list, command: &command })?;
        if let Some(graph) = call.tracker.capturer(list.id, &command) {
            return capture(call, graph, list.id, command);
        }
    }
    D::accept(call, &command)?;
    let List { immediate, is_closed, .. } = call.tracker.objects[list];
    let Some(options) = immediate else {
        call.forward()?;
        // Intel's driver puts it behind the end of the list, where it never runs.
        command.is_faulty |= is_closed;
        repoint_counter(call, &command.links);
        if let Some(list) = call.tracker.objects.body_mut::<List>(list.id) {
            list.commands.push(Arc::new(command));
        }
        return Ok(());
    };
    command.is_faulty |= lacks_pages(call, &command)?;
    let mut batch = Batch::begin(call, list.id)?;
    batch.push(call, Submission::of(command), None);
    batch.end(call, options)
}

/// Puts a command of `list` in a graph, in place of submitting it.
#[cold]
fn capture<D: Driver>(
    call: &mut Call<D>,
    graph: Key<Graph>,
    list: Id,
    mut command: Command,
) -> Outcome {
    // What it waits for is settled only when the graph runs.
    let waits = std::mem::take(&mut command.links.waits);
    D::accept(call, &command)?;
    command.links.waits = waits;
    call.tracker.objects[graph].add(list, command);
    Ok(())
}

/// Points a counter-based event at the command that signals it.
pub(super) fn repoint_counter<D>(call: &mut Call<D>, links: &Links) {
    if let Some(Signal { id, state, .. }) =
        links.signal.as_ref().filter(|it| it.state.is_counter_based)
        && let Some(event) = call.tracker.objects.body_mut::<Event>(*id)
    {
        event.state = Arc::clone(state).into();
    }
}

fn lacks_pages<D>(call: &mut Call<D>, command: &Command) -> Outcome<bool> {
    for (access, range) in &command.pages {
        let site = call.here();
        if call.judge(Step::Pages { command, access: *access, range, site })? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A regular list as one call submits it.
pub(super) struct Execution {
    list: Key<List>,
    submissions: Vec<Submission>,
}

/// Checks the lists that a call gives to `engine`, and all that their commands name.
pub(super) fn executions<D: Driver>(
    call: &mut Call<D>,
    placement: &Placement,
    count: u32,
    lists: In<ze_command_list_handle_t>,
) -> Outcome<Vec<Execution>> {
    lists.required(call)?;
    ensure(call, count > 0, ZE_RESULT_ERROR_INVALID_SIZE, || "there are no lists")?;
    let mut keys = Vec::new();
    for handle in lists.array(call, count as usize)? {
        let (list, runs_open_lists) =
            (handles::find(call, handle)?, call.driver.has(Feature::OpenLists));
        call.judge(Step::Execute { list, placement, runs_open_lists })?;
        keys.push(list);
    }
    let execution = |list: Key<List>| {
        let commands = call.tracker.objects[list].commands.clone().into_iter();
        let submissions = commands.map(|it| resubmission(call, it)).collect::<Outcome<_>>()?;
        Ok(Execution { list, submissions })
    };
    keys.into_iter().map(execution).collect()
}

/// Checks that what a recorded command names is still there.
pub(super) fn resubmission<D>(call: &mut Call<D>, command: Arc<Command>) -> Outcome<Submission> {
    let mut is_skipped = command.is_faulty || lacks_pages(call, &command)?;
    // A kernel looks up each address as it runs, so it can go on.
    let needs_memory = !matches!(command.operation, Operation::Launch(_));
    for id in command.objects() {
        let is_dead = call.judge(Step::Use { id, appended: Some(command.site) })?
            && call.tracker.objects.get(id).is_none();
        is_skipped |= is_dead && needs_memory && id.kind() != ObjectKind::Event;
    }
    Ok(Submission { command, is_skipped })
}

/// The commands that one call submits to a stream. Once it has begun, nothing refuses the call.
pub(super) struct Batch {
    stream: Id,
    first: Option<Arc<Work>>,
}

impl Batch {
    pub(super) fn begin<D: Driver>(call: &mut Call<D>, stream: Id) -> Outcome<Self> {
        if call.is_contained() && !D::SURVIVES_MISUSE {
            return Err(ZE_RESULT_ERROR_INVALID_ARGUMENT);
        }
        Ok(Self { stream, first: None })
    }

    pub(super) fn push_list<D: Driver>(&mut self, call: &mut Call<D>, execution: Execution) {
        let Execution { list, mut submissions } = execution;
        // It is never refused, and needs the lists before it to be submitted.
        let _ = call.judge(Step::Submit(list));
        if submissions.is_empty() {
            let command = Command::new("an empty list", call.here(), Operation::Nothing);
            submissions.push(Submission::of(command));
        }
        submissions.into_iter().for_each(|submission| self.push(call, submission, Some(list.id)));
    }

    /// `list` has recorded the command, if it is not the stream's own.
    pub(super) fn push<D: Driver>(
        &mut self,
        call: &mut Call<D>,
        submission: Submission,
        list: Option<Id>,
    ) {
        if !D::REPORTS_RUNS && call.tracker.has_lost_track() {
            // No rule would read it, and behind a signal that went unseen it would stay for ever.
            return;
        }
        let command = &submission.command;
        if let Operation::HostFunction(function @ HostFunction { returned: None, .. }) =
            &command.operation
        {
            let halves = split_host_function(command, function, self.stream);
            return halves.into_iter().for_each(|it| self.push(call, Submission::of(it), list));
        }
        repoint_counter(call, &command.links);
        let (what, appended_at) = (command.what.clone(), command.site);
        let origin = Origin { what, stream: self.stream, appended_at, submitted_at: call.here() };
        let begins_submission = self.first.is_none() && self.stream.kind() == ObjectKind::Queue;
        let work = call.tracker.submit(submission.clone(), origin, list, begins_submission);
        call.driver.submitted(&work, &submission);
        self.first.get_or_insert(work);
        ordering::settle(call);
    }

    /// Passes the call on, and in synchronous mode waits for it.
    pub(super) fn end<D: Driver>(self, call: &mut Call<D>, options: QueueOptions) -> Outcome {
        let is_synchronous = options.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
        let outcome = match self.first {
            // A real driver would block, and hide a deadlock. Nothing can run before the first
            // command, so this wait passes the call on only once that is ordered.
            Some(first) if is_synchronous && !D::REPORTS_RUNS => {
                waits::wait(call, &Goal::Work(vec![Target::alone(&first)]), waits::FOREVER)
            }
            _ => call.forward(),
        };
        if let Err(result) = outcome {
            if call.may_forward() {
                // The driver never got the work, so a later wait for it would hang.
                losses::lose_device(call);
            } else {
                let cause = "the driver refused a submission, of which a part may have run";
                losses::lose_track(call, cause);
            }
            return Err(result);
        }
        if is_synchronous { waits::synchronize(call, self.stream, waits::FOREVER) } else { Ok(()) }
    }
}

/// The command after which a host function is called, and the one that waits for its return.
fn split_host_function(command: &Command, function: &HostFunction, stream: Id) -> [Command; 2] {
    let returned =
        Signal { id: stream, created: command.site, state: SignalState::new(false, false) };
    let [mut start, mut end] =
        [(); 2].map(|()| Command::instant("a host function", command.site, Sequence::AfterAll));
    start.links.waits.clone_from(&command.links.waits);
    end.links.waits.push(returned.clone());
    end.links.signal.clone_from(&command.links.signal);
    end.has_host_scope = command.has_host_scope;
    end.has_signal_scope = command.has_signal_scope;
    start.operation =
        Operation::HostFunction(HostFunction { returned: Some(returned), ..function.clone() });
    [start, end]
}
