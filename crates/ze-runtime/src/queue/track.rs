//! The commands that a queue has in flight, and their retirement.
//!
//! Commands have positions 1, 2, 3.. and complete in that order. Each owns what it uses. It
//! retires once, when the host has seen it complete, whether or not any user waits for it.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::mem::{self, ManuallyDrop};
use std::sync::Arc;

use smallvec::SmallVec;

use super::engine::Engine;
use super::ticket::{Ticket, Timeline};
use crate::deadline::Deadline;
use crate::event::{Clock, Lease};
use crate::ledger::Origin;
use crate::memory::{Allocation, IndirectLaunch};
use crate::raw::{Caller, Edges, RawFence, RawList};
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::{Error, Result};

/// Asking about pending work is dear, so only every this-many-th command does it.
const POLL_INTERVAL: u64 = 16;
/// The most that one poll retires, give or take a batch.
const POLL_BUDGET: u64 = 64;
/// With this many commands in flight, the next one waits for a quarter of them.
const DEPTH: usize = 512;

/// Anything that must outlive a command.
#[derive(Debug)]
#[expect(dead_code, reason = "these are held only to be dropped")]
pub(crate) enum Held {
    Memory(Allocation),
    Object(Arc<dyn Debug + Send + Sync>),
}

/// A command's claim on everything that it uses.
#[derive(Debug)]
pub(super) struct Command {
    pub(super) signal: Lease,
    pub(super) waits: SmallVec<[Lease; 2]>,
    /// The user events among the waits.
    pub(super) gates: Vec<Lease>,
    pub(super) held: SmallVec<[Held; 3]>,
    pub(super) indirect: Option<IndirectLaunch>,
}

/// The part of a queue that lives until its work is done.
#[derive(Debug)]
pub(crate) struct Track {
    timeline: Arc<Timeline>,
    /// Set by `submit` when the next command has to `make_room`, which spares the others a lock.
    is_crowded: AtomicBool,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    /// Dropped only if nothing is pending.
    engine: ManuallyDrop<Engine>,
    /// Filled by `submit`; drained from the front by `pass`.
    pending: VecDeque<Command>,
    /// The position of the last command that has left `pending`.
    retired: u64,
    last_indirect: u64,
    depth: usize,
    closed: bool,
}

/// Something to wait for, without the lock, that proves a position complete.
#[derive(Debug)]
struct Milestone {
    position: u64,
    proof: Proof,
}

#[derive(Debug)]
enum Proof {
    Event(Lease),
    Fence(Arc<RawFence>),
}

impl Track {
    pub(super) fn new(engine: Engine, caller: &Arc<Caller>, clock: Option<Clock>) -> Arc<Self> {
        let state = State {
            engine: ManuallyDrop::new(engine),
            pending: VecDeque::new(),
            retired: 0,
            last_indirect: 0,
            depth: DEPTH,
            closed: false,
        };
        Arc::new_cyclic(|track| Self {
            timeline: Arc::new(Timeline::new(track.clone(), Arc::clone(caller), clock)),
            is_crowded: AtomicBool::new(false),
            state: Mutex::new(state),
        })
    }

    pub(super) fn issued(&self, ticket: &Ticket) -> bool {
        ticket.is_on(&self.timeline)
    }

    /// Puts a command after all earlier ones. `record` appends it with the edges that it is given.
    pub(super) fn submit(
        &self,
        mut command: Command,
        origin: Origin,
        record: impl FnOnce(&mut RawList, Edges<'_>) -> Result<()>,
    ) -> Result<Ticket> {
        let mut guard = self.state.lock();
        let state = &mut *guard;
        if state.closed {
            return Err(Error::closed());
        }
        let position = state.last() + 1;
        let (list, is_ordered) = state.engine.list(origin)?;
        if !is_ordered {
            command.waits.extend(state.pending.back().map(|previous| previous.signal.clone()));
        }
        let waits: SmallVec<[_; 4]> = command.waits.iter().map(|it| it.raw().handle()).collect();
        if let Err(failure) =
            record(list, Edges { waits: &waits, signal: command.signal.raw().handle() })
        {
            if self.timeline.caller().check_health().is_err() {
                // The command may have reached the device.
                state.pending.push_back(command);
            }
            return Err(failure);
        }
        command.signal.will_fire();
        if command.indirect.is_some() {
            state.last_indirect = position;
        }
        state.pending.push_back(command);
        state.engine.recorded(position);
        let is_crowded =
            position.is_multiple_of(POLL_INTERVAL) || state.pending.len() >= state.depth;
        self.is_crowded.store(is_crowded, Ordering::Relaxed);
        Ok(Ticket::new(&self.timeline, position))
    }

    /// Keeps the backlog bounded although nobody waits, and says whether it looked at the device.
    pub(super) fn make_room(&self, may_wait: impl FnOnce() -> bool) -> Result<bool> {
        if !self.is_crowded.load(Ordering::Relaxed) {
            return Ok(false);
        }
        let state = self.state.lock();
        let (backlog, depth, retired) = (state.pending.len(), state.depth, state.retired);
        let is_due = backlog > 0 && state.last().is_multiple_of(POLL_INTERVAL);
        drop(state);
        if backlog >= depth && may_wait() {
            if !self.retire_through(retired + DEPTH as u64 / 4, Deadline::patience())? {
                // The device may be waiting for this thread, so do not stall every command.
                self.state.lock().depth = depth * 2;
            }
            return Ok(true);
        }
        if is_due {
            // As many as have been submitted since the last poll, for the price of one question.
            self.poll_in_strides(POLL_INTERVAL)?;
        }
        Ok(is_due)
    }

    /// Retires a bounded amount of finished work, asking only about the oldest.
    pub(super) fn poll(&self) -> Result<()> {
        self.poll_in_strides(1)
    }

    fn poll_in_strides(&self, stride: u64) -> Result<()> {
        let mut first = None;
        loop {
            let Some(milestone) = self.state.lock().oldest(stride) else { return Ok(()) };
            let first = *first.get_or_insert(milestone.position);
            if milestone.position - first >= POLL_BUDGET || !milestone.query()? {
                return Ok(());
            }
            self.pass(milestone);
        }
    }

    pub(super) fn query(&self, position: u64) -> Result<bool> {
        self.reach(position, Milestone::query)
    }

    pub(super) fn wait(&self, position: u64, deadline: Deadline) -> Result<bool> {
        self.reach(position, |milestone| milestone.wait(deadline))
    }

    /// Like `wait`, but the command has also let go of what it held.
    pub(super) fn retire_through(&self, position: u64, deadline: Deadline) -> Result<bool> {
        let end = match &*self.state.lock().engine {
            Engine::Immediate { .. } => position,
            Engine::Batched(batcher) => batcher.end_of_batch(position),
        };
        self.wait(end, deadline)
    }

    pub(super) fn retire_oldest(&self, deadline: Deadline) -> Result<bool> {
        let state = self.state.lock();
        let oldest = state.last().min(state.retired + 1);
        drop(state);
        self.retire_through(oldest, deadline)
    }

    pub(super) fn finish_indirect(&self, deadline: Deadline) -> Result<bool> {
        let last_indirect = self.state.lock().last_indirect;
        self.retire_through(last_indirect, deadline)
    }

    pub(super) fn finish(&self) -> Result<()> {
        let last = self.state.lock().last();
        self.retire_through(last, Deadline::Never).map(drop)
    }

    pub(super) fn flush(&self) -> Result<()> {
        let mut state = self.state.lock();
        let last = state.last();
        state.engine.flush_through(last)
    }

    /// The event that a command of another queue must wait for, unless `position` has retired.
    pub(super) fn signal_of(&self, position: u64) -> Result<Option<Lease>> {
        let mut state = self.state.lock();
        state.engine.flush_through(position)?;
        Ok(state.command(position).map(|command| command.signal.clone()))
    }

    pub(super) fn is_idle(&self) -> bool {
        self.state.lock().pending.is_empty()
    }

    pub(super) fn with_engine<T>(&self, visit: impl FnOnce(&mut Engine) -> T) -> T {
        visit(&mut self.state.lock().engine)
    }

    /// Refuses further commands.
    pub(super) fn close(&self) {
        self.state.lock().closed = true;
    }

    pub(super) fn is_spent(&self) -> bool {
        let state = self.state.lock();
        state.closed && state.pending.is_empty()
    }

    /// Signals every user event that a pending command waits for.
    pub(super) fn open_gates(&self) -> Result<()> {
        let state = self.state.lock();
        let gates = Vec::from_iter(state.pending.iter().flat_map(|it| it.gates.iter().cloned()));
        drop(state);
        gates.iter().try_for_each(Lease::signal_from_host)
    }

    fn reach(&self, position: u64, test: impl Fn(&Milestone) -> Result<bool>) -> Result<bool> {
        loop {
            let Some(milestone) = self.state.lock().next_towards(position)? else {
                return Ok(true);
            };
            if !test(&milestone)? {
                return Ok(false);
            }
            let is_goal = milestone.position == position;
            self.pass(milestone);
            if is_goal {
                return Ok(true);
            }
        }
    }

    /// The host has seen `milestone`.
    fn pass(&self, Milestone { position, proof }: Milestone) {
        self.timeline.completed_through(position);
        let is_fence = matches!(proof, Proof::Fence(_));
        drop(proof);
        let mut guard = self.state.lock();
        let state = &mut *guard;
        match &mut *state.engine {
            // The driver may use all that a list names until the whole list has run.
            Engine::Batched(_) if !is_fence => return,
            Engine::Batched(batcher) => batcher.retire(position),
            Engine::Immediate { .. } => {}
        }
        let count = position.saturating_sub(state.retired);
        let retired: SmallVec<[_; 1]> = state.pending.drain(..count as usize).collect();
        state.retired += count;
        if state.pending.len() < DEPTH {
            state.depth = DEPTH;
        }
        // Dropping a command takes other locks.
        drop(guard);
        // The device has written these events, so each reset misses the cache. Together, with no
        // atomic operation between them, the misses overlap.
        retired.iter().for_each(|command| command.signal.reset_if_last());
        drop(retired);
    }
}

impl State {
    fn last(&self) -> u64 {
        self.retired + self.pending.len() as u64
    }

    fn command(&self, position: u64) -> Option<&Command> {
        self.pending.get(position.checked_sub(self.retired + 1)? as usize)
    }

    fn event_at(&self, position: u64) -> Option<Milestone> {
        Some(Milestone { position, proof: Proof::Event(self.command(position)?.signal.clone()) })
    }

    /// The milestone that retires the oldest `stride` commands, or the oldest batch.
    fn oldest(&self, stride: u64) -> Option<Milestone> {
        match &*self.engine {
            Engine::Immediate { .. } => self.event_at(self.retired + stride),
            Engine::Batched(batcher) => (batcher.oldest()).map(|(position, fence)| Milestone {
                position,
                proof: Proof::Fence(fence.clone()),
            }),
        }
    }

    /// Never one past `position`: a later command may wait for something that comes after this wait.
    fn next_towards(&mut self, position: u64) -> Result<Option<Milestone>> {
        self.engine.flush_through(position)?;
        let fence = match &*self.engine {
            Engine::Immediate { .. } => None,
            Engine::Batched(_) => self.oldest(1).filter(|oldest| oldest.position <= position),
        };
        Ok(fence.or_else(|| self.event_at(position)))
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if self.pending.is_empty() {
            // SAFETY: nothing uses the field after this.
            unsafe { ManuallyDrop::drop(&mut self.engine) };
        } else {
            // Only a poisoned context ends with work pending, and that work may still run.
            mem::forget(mem::take(&mut self.pending));
        }
    }
}

impl Milestone {
    fn query(&self) -> Result<bool> {
        match &self.proof {
            Proof::Event(event) => event.raw().query(),
            Proof::Fence(fence) => fence.query(),
        }
    }

    fn wait(&self, deadline: Deadline) -> Result<bool> {
        match &self.proof {
            Proof::Event(event) => event.raw().wait(deadline),
            Proof::Fence(fence) => fence.wait(deadline),
        }
    }
}
