//! The rules of docs/fake.md for what orders commands and what the host has seen, on a graph.
//!
//! A step that would hang, or break a rule other than `data-race` and `free-in-flight`, gives
//! `None` and leaves the model unusable. So each step is tried on a clone.

use std::rc::Rc;

use super::graph::{self, Graph, Moment, Moments};
use super::program::*;

/// In a longer run of unordered commands, a blocking free may see more than the memory's users.
const EXACT_RUN: usize = 16;

#[derive(Clone)]
pub(super) struct Queue {
    pub kind: QueueKind,
    last_start: Option<Moment>,
    ends: Moments,
    /// The commands since the last that waited for all before it, that one included.
    run: usize,
}

/// An ordinary event or a fence, from one reset to the next.
#[derive(Clone, Copy)]
struct Generation {
    signalled: Moment,
    /// The command that began it, if the host did not.
    reset: Option<Moment>,
    /// What the next reset has to come after.
    uses: Moments,
}

/// What a wait for a counter-based event waits for.
#[derive(Clone, Copy)]
enum Counter {
    Submitted(Moment),
    /// The latest submission of a command of a regular list.
    Recorded(usize),
}

#[derive(Clone)]
pub(super) struct Event {
    pub kind: EventKind,
    generation: Generation,
    counter: Option<Counter>,
}

/// A command as it was appended.
pub(super) struct Appended {
    pub command: Command,
    /// For each wait, what a counter-based event pointed at.
    counters: Vec<Option<Counter>>,
}

#[derive(Clone)]
pub(super) struct List {
    is_in_order: bool,
    /// Indices of [`Model::appended`].
    pub commands: std::ops::Range<usize>,
    ends: Moments,
}

#[derive(Clone, Default)]
pub(super) struct Buffer {
    pub is_freed: bool,
    /// The appended commands that may still have used it when it was freed at once.
    pub freed_under: Vec<usize>,
    /// What a blocking free may or may not see.
    unclear: Moments,
}

/// One submission of an appended command.
#[derive(Clone, Copy, Debug)]
pub(super) struct Submission {
    pub appended: usize,
    pub start: Moment,
    pub end: Moment,
    /// Whether every signal that it comes after had been submitted before it.
    pub was_unblocked: bool,
}

#[derive(Clone, Default)]
pub(super) struct Model {
    pub queues: Vec<Queue>,
    pub events: Vec<Event>,
    pub lists: Vec<List>,
    pub buffers: Vec<Buffer>,
    pub appended: Vec<Rc<Appended>>,
    pub submissions: Vec<Submission>,
    /// Whether the bytes that kernels touch are unknown, as on a real driver.
    pub hides_kernels: bool,
    graph: Graph,
    /// What the host has seen.
    host: Moments,
    /// The signals that nothing has been submitted for. Whatever comes after one is blocked.
    missing: Moments,
    /// The fences that the host has not seen, oldest first, each with the ends of the commands
    /// before it.
    fences: Vec<(Moment, Moments)>,
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

impl Model {
    pub(super) fn new(queues: &[QueueKind], events: &[EventKind]) -> Self {
        let queue = |&kind| Queue { kind, last_start: None, ends: Moments::default(), run: 0 };
        let mut model = Self { queues: queues.iter().map(queue).collect(), ..Self::default() };
        for &kind in events {
            let generation = model.generation(None);
            model.events.push(Event { kind, generation, counter: None });
        }
        model
    }

    /// Whether any step still fits.
    pub(super) fn has_room(&self) -> bool {
        self.graph.len() < graph::CAPACITY - 128
    }

    pub(super) fn precedes(&self, earlier: Submission, later: Submission) -> bool {
        self.graph.past(later.start).contains(earlier.end)
    }

    pub(super) fn is_blocked(&self, submission: Submission) -> bool {
        self.graph.past(submission.start).meets(&self.missing)
    }

    pub(super) fn operation(&self, submission: Submission) -> Operation {
        self.appended[submission.appended].command.operation
    }

    /// The accesses that a race can be found on.
    pub(super) fn known_accesses(&self, submission: Submission) -> Vec<(Access, Rows)> {
        let operation = self.operation(submission);
        if self.hides_kernels && operation.is_kernel() { Vec::new() } else { operation.accesses() }
    }

    /// Whether the host has seen the end of every use of an event or a fence.
    pub(super) fn is_event_idle(&self, event: usize) -> bool {
        self.host.includes(&self.events[event].generation.uses)
    }

    pub(super) fn is_list_idle(&self, list: usize) -> bool {
        self.host.includes(&self.lists[list].ends)
    }

    pub(super) fn take(&mut self, step: &Step) -> Option<()> {
        match *step {
            Step::Append { queue, ref command } => self.append_immediate(queue, command)?,
            Step::Record { is_in_order, ref commands } => self.record(is_in_order, commands)?,
            Step::Execute { queue, ref lists, fence } => self.execute(queue, lists, fence)?,
            Step::Signal(event) => {
                require(!matches!(self.events[event].kind, EventKind::Fence { .. }))?;
                self.signal(event, self.host)?;
            }
            Step::Reset(event) => {
                require(self.events[event].kind != EventKind::CounterBased)?;
                require(self.is_event_idle(event))?;
                self.events[event].generation = self.generation(None);
            }
            Step::Wait(event) | Step::Poll(event) => {
                let signal = self.awaited(event, self.events[event].counter, &self.host)?;
                self.learn(*self.graph.past(signal))?;
            }
            Step::Synchronize(queue) => self.synchronize(queue)?,
            Step::SynchronizeDevice => {
                (0..self.queues.len()).try_for_each(|queue| self.synchronize(queue))?;
            }
            Step::Allocate => self.buffers.push(Buffer::default()),
            Step::Free(buffer, policy) => self.free(buffer, policy)?,
        }
        Some(())
    }

    fn append_immediate(&mut self, queue: usize, command: &Command) -> Option<()> {
        let kind = self.queues[queue].kind;
        require(kind != QueueKind::CopyEngine || !command.operation.is_kernel())?;
        let appended = self.append(command, kind == QueueKind::InOrder)?;
        let end = self.submit(queue, appended, None)?;
        if let Some(event) = command.signal {
            self.events[event].counter = Some(Counter::Submitted(end));
        }
        if kind == QueueKind::Synchronous { self.synchronize(queue) } else { Some(()) }
    }

    fn record(&mut self, is_in_order: bool, commands: &[Command]) -> Option<()> {
        let first = self.appended.len();
        for command in commands {
            let appended = self.append(command, is_in_order)?;
            self.point_at_recorded(appended);
        }
        let commands = first..self.appended.len();
        self.lists.push(List { is_in_order, commands, ends: Moments::default() });
        Some(())
    }

    fn point_at_recorded(&mut self, appended: usize) {
        if let Some(event) = self.appended[appended].command.signal {
            self.events[event].counter = Some(Counter::Recorded(appended));
        }
    }

    fn append(&mut self, command: &Command, is_in_order: bool) -> Option<usize> {
        let is_counter = |event: usize| self.events[event].kind == EventKind::CounterBased;
        require(is_in_order || !command.signal.is_some_and(is_counter))?;
        require(!matches!(command.operation, Operation::Reset(event) if is_counter(event)))?;
        let counters = command.waits.iter().map(|&event| match is_counter(event) {
            true => self.events[event].counter.map(Some),
            false => Some(None),
        });
        let counters = counters.collect::<Option<_>>()?;
        self.appended.push(Rc::new(Appended { command: command.clone(), counters }));
        Some(self.appended.len() - 1)
    }

    fn execute(&mut self, queue: usize, lists: &[usize], fence: Option<usize>) -> Option<()> {
        for &list in lists {
            require(self.is_list_idle(list))?;
            let mut previous = None;
            for appended in self.lists[list].commands.clone() {
                let end = self.submit(queue, appended, previous)?;
                self.point_at_recorded(appended);
                self.lists[list].ends.insert(end);
                previous = self.lists[list].is_in_order.then_some(end);
            }
        }
        let Some(fence) = fence else { return Some(()) };
        let Queue { ends, .. } = self.queues[queue];
        let mut past = self.graph.past_of_all(&ends);
        past |= &self.host;
        let moment = self.graph.add(past);
        self.signal(fence, *self.graph.past(moment))?;
        self.events[fence].generation.uses.insert(moment);
        self.fences.push((moment, ends));
        let queue = &mut self.queues[queue];
        (queue.last_start, queue.run) = (Some(moment), 1);
        queue.ends.insert(moment);
        Some(())
    }

    /// Whether a command starts only after all the earlier ones of its queue have finished.
    fn waits_for_all(&self, queue: QueueKind, command: &Command) -> bool {
        let flushes = |event: usize| {
            matches!(self.events[event].kind, EventKind::Scoped | EventKind::Timestamped)
        };
        match command.operation {
            _ if queue == QueueKind::InOrder => true,
            Operation::Barrier => command.waits.is_empty(),
            Operation::Signal => command.signal.is_some_and(flushes),
            Operation::Reset(event) => flushes(event),
            _ => false,
        }
    }

    /// Submits a command that comes after `previous`, and gives its end.
    fn submit(&mut self, queue: usize, index: usize, previous: Option<Moment>) -> Option<Moment> {
        let appended = Rc::clone(&self.appended[index]);
        let Appended { command, counters } = &*appended;
        let Queue { kind, last_start, ends, mut run } = self.queues[queue];

        let mut arrival = self.host;
        last_start.into_iter().chain(previous).for_each(|it| arrival |= self.graph.past(it));
        if self.waits_for_all(kind, command) {
            arrival |= &self.graph.past_of_all(&ends);
            run = 0;
        }
        let mut past = arrival;
        for (&event, &counter) in command.waits.iter().zip(counters) {
            past |= self.graph.past(self.awaited(event, counter, &arrival)?);
        }
        let start = self.graph.add(past);
        let accesses = command.operation.accesses();
        let is_instant = accesses.is_empty()
            || (kind == QueueKind::CopyEngine
                && matches!(command.operation, Operation::Timestamp(_)));
        let end = if is_instant { start } else { self.graph.add(*self.graph.past(start)) };

        let was_unblocked = !past.meets(&self.missing);
        self.submissions.push(Submission { appended: index, start, end, was_unblocked });
        self.use_events(command, start, end)?;
        for (_, rows) in accesses {
            let buffer = &mut self.buffers[rows.buffer];
            require(!buffer.is_freed)?;
            if run >= EXACT_RUN {
                buffer.unclear |= &ends;
            }
        }
        let queue = &mut self.queues[queue];
        (queue.last_start, queue.run) = (Some(start), run + 1);
        queue.ends.insert(end);
        Some(end)
    }

    fn use_events(&mut self, command: &Command, start: Moment, end: Moment) -> Option<()> {
        let is_ordinary = |event: &Event| event.kind != EventKind::CounterBased;
        for &event in &command.waits {
            if is_ordinary(&self.events[event]) {
                self.events[event].generation.uses.insert(start);
            }
        }
        if let Some(event) = command.signal.filter(|&event| is_ordinary(&self.events[event])) {
            self.signal(event, *self.graph.past(end))?;
            self.events[event].generation.uses.insert(end);
        }
        if let Operation::Reset(event) = command.operation {
            let Generation { signalled, uses, .. } = self.events[event].generation;
            require(!self.missing.contains(signalled) && self.graph.past(start).includes(&uses))?;
            self.events[event].generation = self.generation(Some(end));
        }
        Some(())
    }

    fn generation(&mut self, reset: Option<Moment>) -> Generation {
        let (signalled, mut uses) = (self.graph.add(Moments::default()), Moments::default());
        self.missing.insert(signalled);
        reset.into_iter().for_each(|reset| uses.insert(reset));
        Generation { signalled, reset, uses }
    }

    /// Signals an ordinary event or a fence, after `past`.
    fn signal(&mut self, event: usize, past: Moments) -> Option<()> {
        let Event { kind, generation: Generation { signalled, reset, .. }, .. } =
            self.events[event];
        require(kind != EventKind::CounterBased && self.missing.contains(signalled))?;
        require(!past.contains(signalled) && reset.is_none_or(|reset| past.contains(reset)))?;
        self.missing.remove(signalled);
        self.graph.put_before(past, signalled);
        Some(())
    }

    /// What ends a wait that begins after `past`.
    fn awaited(&self, event: usize, counter: Option<Counter>, past: &Moments) -> Option<Moment> {
        let Event { kind, generation: Generation { signalled, reset, .. }, .. } =
            self.events[event];
        if kind != EventKind::CounterBased {
            return reset.is_none_or(|reset| past.contains(reset)).then_some(signalled);
        }
        match counter? {
            Counter::Submitted(end) => Some(end),
            Counter::Recorded(appended) => {
                self.submissions.iter().rfind(|it| it.appended == appended).map(|it| it.end)
            }
        }
    }

    fn synchronize(&mut self, queue: usize) -> Option<()> {
        self.learn(self.graph.past_of_all(&self.queues[queue].ends))
    }

    fn learn(&mut self, past: Moments) -> Option<()> {
        require(!past.meets(&self.missing))?;
        self.host |= &past;
        self.fences.retain(|(fence, before)| {
            if self.host.includes(before) {
                self.host |= self.graph.past(*fence);
            }
            !self.host.contains(*fence)
        });
        Some(())
    }

    fn free(&mut self, buffer: usize, policy: FreePolicy) -> Option<()> {
        let names_it = |submission: &&Submission| {
            self.operation(**submission).accesses().iter().any(|(_, rows)| rows.buffer == buffer)
        };
        let users = self.submissions.iter().filter(names_it);
        let unseen = Vec::from_iter(users.filter(|it| !self.host.contains(it.end)).copied());
        match policy {
            FreePolicy::AtOnce => {
                self.buffers[buffer].freed_under = unseen.iter().map(|it| it.appended).collect();
            }
            FreePolicy::Blocking => {
                unseen.iter().try_for_each(|user| self.learn(*self.graph.past(user.end)))?;
                require(self.host.includes(&self.buffers[buffer].unclear))?;
            }
            FreePolicy::Deferred => {}
        }
        self.buffers[buffer].is_freed = true;
        Some(())
    }
}
