//! Graphs: commands that are recorded once, and replayed as one.
//!
//! A graph shares the memory that it uses, and a replay is ordered like any other command. For device
//! memory that is all that safety asks. The host can borrow other memory, and native code can take back
//! what it has lent, so a replay must borrow those too.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::graph_lists::GraphLists;
use super::recording::Commands;
use super::{Dependencies, KeptWork, Object, Use, Work};
use crate::ledger::Origin;
use crate::memory::Storage;
use crate::progress::{Access, Hazards, Held, Span};
use crate::raw::{Edges, ListOptions, Operation, RawContext, RawList};
use crate::sync::atomic::AtomicBool;
use crate::{Device, Error, Event, Queue, Result, Slice, SliceMut};

/// A sequence of commands, from [`Queue::record`], that [`Queue::replay`] runs with a few driver calls.
///
/// It keeps its kernels, images and buffers alive. Each replay works on the same memory, so new input
/// goes into the buffers that were recorded.
///
/// ```
/// # ze_testing::run(|context| {
/// let queue = context.queue()?;
/// let (mut input, mut output) = (queue.zeros::<u8>(2)?, context.device_buffer::<u8>(4)?);
/// let repeat = queue.record(|queue| {
///     queue.copy(&input, output.slice_mut(..2)?)?;
///     queue.copy(&input, output.slice_mut(2..)?).map(drop)
/// })?;
/// queue.write(&[1, 2], &mut input)?;
/// queue.replay(&repeat)?;
/// assert_eq!(queue.read(&output)?, [1, 2, 1, 2]);
/// # Ok(()) });
/// ```
pub struct Graph {
    program: Arc<Program>,
    memory: Vec<(Storage, Span)>,
    images: Vec<(Arc<Hazards>, Access)>,
    is_indirect: bool,
    flushes: bool,
}

/// The part of a graph that a replay in flight holds.
#[derive(Debug)]
struct Program {
    lists: GraphLists,
    steps: Steps,
    /// Declared after the lists, which name them.
    _held: Vec<Held>,
    context: Arc<RawContext>,
    device: Device,
    engine_group: u32,
}

/// Commands that are appended one by one, as a single one.
#[derive(Clone, Debug)]
struct Steps(Arc<[KeptWork]>);

/// One run of a [`Graph`], with the host and shared buffers that it borrows. `&graph` converts into
/// one that borrows none.
#[derive(Debug)]
#[must_use = "nothing runs until this is given to `Queue::replay`"]
pub struct Replay<'a> {
    graph: &'a Graph,
    lent: Vec<(&'a Storage, Span)>,
}

impl Queue {
    /// Makes a graph of the commands that `commands` gives to the queue that it is lent. None of them
    /// runs, and their events cannot be waited for. Buffers that it makes and drops live on in the graph.
    /// Numbers, and the data of a [`write`](Self::write), stay as they are now.
    ///
    /// What makes a [`launch`](Self::launch) safe must hold at every replay.
    ///
    /// # Errors
    ///
    /// If `commands` fails, as it does when it reads a buffer back or waits for an event; or the driver does.
    #[track_caller]
    pub fn record(&self, commands: impl FnOnce(&Self) -> Result<()>) -> Result<Graph> {
        self.try_record(commands)
    }

    /// [`record`](Self::record), for `commands` with an error type of their own.
    ///
    /// # Errors
    ///
    /// As for `record`.
    #[track_caller]
    pub fn try_record<E: From<Error>>(
        &self,
        commands: impl FnOnce(&Self) -> Result<(), E>,
    ) -> Result<Graph, E> {
        let recorder = Self {
            state: Arc::clone(&self.state),
            copies_with_cpu: AtomicBool::new(false),
            catch_up: Default::default(),
            followed: Default::default(),
            recording: Some(Box::default()),
            context: self.context.clone(),
            ..*self
        };
        commands(&recorder)?;
        Ok(self.build(recorder.recording.as_ref().map(|it| it.take()).unwrap_or_default())?)
    }

    #[track_caller]
    fn build(&self, recorded: Commands) -> Result<Graph> {
        self.context.shared.check_open()?;
        let Commands { work, memory, images, held, is_indirect, flushes, .. } = recorded;
        let program = Arc::new(Program {
            lists: GraphLists::new(),
            steps: Steps(work.into()),
            _held: held,
            context: Arc::clone(&self.context.shared.raw),
            device: self.context.device().clone(),
            engine_group: self.address.group,
        });
        if self.runs_lists {
            program.lists.give_back(self.new_list(&program.steps, Location::caller())?, None);
        }
        Ok(Graph { program, memory, images, is_indirect, flushes })
    }

    fn new_list(&self, steps: &Steps, origin: Origin) -> Result<RawList> {
        let options = ListOptions { in_order: false, offloads_copies: false };
        let mut list = RawList::regular(&self.context.shared.raw, self.address, options, origin)?;
        // SAFETY: the list runs only in a replay, which covers all that the steps use.
        unsafe { steps.append_each(&mut list) }?;
        list.close().map(|()| list)
    }

    /// Runs a graph, as one command. With four replays of it in flight, the next waits up to a second
    /// for the first.
    ///
    /// # Errors
    ///
    /// If the [`Replay`] does not borrow a live host or shared buffer that the graph uses, or one that
    /// was imported as borrowed; if the graph was recorded for another device or kind of engine; or if
    /// the driver fails.
    #[track_caller]
    pub fn replay<'a>(&self, replay: impl Into<Replay<'a>>) -> Result<Event> {
        let replay = replay.into();
        let (graph, program) = (replay.graph, &replay.graph.program);
        if program.device != *self.context.device() || program.engine_group != self.address.group {
            return Err(Error::misuse(
                "a graph runs only on the device and the group of engines that it was recorded for",
            ));
        }
        replay.check_lent()?;
        let memory = graph.memory.iter().map(|(storage, span)| Use::Memory(storage, *span));
        let orders = graph.images.iter().map(|(hazards, access)| Use::Order(hazards, *access));
        let uses =
            SmallVec::<[_; 16]>::from_iter(memory.chain(orders).chain([Use::Object(program)]));
        let deps = Dependencies {
            is_indirect: graph.is_indirect,
            flushes: graph.flushes,
            ..Dependencies::new(&uses)
        };
        let Some(list) = self.list_to_run(program, deps)? else {
            self.keep_copies_off_the_cpu(deps)?;
            // SAFETY: the uses are those of the steps.
            return unsafe { self.submit(deps, &program.steps) };
        };
        // SAFETY: the list is idle. The uses are those of its commands, and the program that keeps it.
        let replayed = unsafe { self.submit(deps, &Operation::Run(list.handle())) };
        program.lists.give_back(list, replayed.as_ref().ok().and_then(Event::command).cloned());
        replayed
    }

    /// An idle list with the commands of `program`. None if they have to be appended one by one.
    fn list_to_run(&self, program: &Program, deps: Dependencies<'_>) -> Result<Option<RawList>> {
        if !self.runs_lists || self.is_recording() {
            return Ok(None);
        }
        self.context.shared.check_open()?;
        deps.check(&self.context)?;
        let may_wait = self.context.may_block && self.context.shared.heap.may_wait();
        program.lists.take(may_wait, || self.new_list(&program.steps, deps.origin))
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({} commands on {})", self.program.steps.0.len(), self.program.device)
    }
}

impl<'a> Replay<'a> {
    /// A run of `graph` that borrows nothing yet.
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, lent: Vec::new() }
    }

    /// Lends a buffer that the graph reads.
    pub fn reads<T: Pod>(mut self, buffer: impl Into<Slice<'a, T>>) -> Self {
        self.lent.push(buffer.into().span(Access::Read));
        self
    }

    /// Lends a buffer that the graph writes.
    pub fn writes<T: Pod>(mut self, buffer: impl Into<SliceMut<'a, T>>) -> Self {
        self.lent.push(buffer.into().into_slice().span(Access::Write));
        self
    }

    fn check_lent(&self) -> Result<()> {
        let is_lent = |storage: &Storage, used: &Span| {
            self.lent.iter().any(|(lent, span)| {
                lent.is(storage)
                    && span.access >= used.access
                    && span.start <= used.start
                    && used.end <= span.end
            })
        };
        let mut memory = self.graph.memory.iter();
        let Some((storage, span)) =
            memory.find(|(it, span)| it.must_be_borrowed() && !is_lent(it, span))
        else {
            return Ok(());
        };
        let verb = if span.access == Access::Read { "reads" } else { "writes" };
        Err(Error::misuse(format_args!(
            "the graph {verb} bytes {}..{} of the buffer at {:p}, which the host or native code can reach; lend it with `Replay::{verb}`",
            span.start,
            span.end,
            storage.pointer()
        )))
    }
}

impl<'a> From<&'a Graph> for Replay<'a> {
    fn from(graph: &'a Graph) -> Self {
        Self::new(graph)
    }
}

impl Object for Arc<Program> {
    fn home(&self) -> (&Arc<RawContext>, &Device, &'static str) {
        (&self.context, &self.device, "a graph")
    }
}

impl Steps {
    /// # Safety
    ///
    /// As for [`RawList::append`].
    unsafe fn append_each(&self, list: &mut RawList) -> Result<()> {
        self.0.iter().try_for_each(|step| {
            // SAFETY: the caller's promise.
            unsafe { step.append(list, Edges::NONE) }?;
            // SAFETY: a barrier names nothing.
            unsafe { list.append(&Operation::Barrier, Edges::NONE) }
        })
    }
}

impl Work for Steps {
    unsafe fn append(&self, list: &mut RawList, edges: Edges<'_>) -> Result<()> {
        let (start, end) =
            (Edges { waits: edges.waits, ..Edges::NONE }, Edges { waits: &[], ..edges });
        // SAFETY: a barrier names nothing but its events.
        unsafe { list.append(&Operation::Barrier, start) }?;
        // SAFETY: the caller's promise.
        let appended =
            unsafe { self.append_each(list).and_then(|()| list.append(&Operation::Barrier, end)) };
        // Some steps may run, and no event will tell when.
        appended.inspect_err(|failure| list.caller().poison(failure))
    }

    fn keep(&self) -> KeptWork {
        Arc::new(self.clone())
    }
}
