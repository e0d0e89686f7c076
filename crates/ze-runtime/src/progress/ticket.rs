//! Naming a command without keeping it, its event or its queue alive.

use std::cell::Cell;
use std::num::NonZeroU64;
use std::ops::Deref;
use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use super::{Clock, Lease, QueueState};
use crate::Result;
use crate::deadline::Deadline;
use crate::raw::Caller;
use crate::sync::atomic::{AtomicU64, Ordering};
use crate::watcher::{Turn, Until};

/// Tells a queue from every other of the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct QueueId(NonZeroU64);

/// How far a queue is known to have come. It outlives the queue.
#[derive(Debug)]
pub(super) struct Timeline {
    id: QueueId,
    completed: AtomicU64,
    /// The driver has let go of these too. It lags `completed` only within a batch.
    retired: AtomicU64,
    state: Weak<QueueState>,
    caller: Arc<Caller>,
    clock: Option<Clock>,
}

/// One command of one queue.
#[derive(Clone, Debug)]
pub(crate) struct Ticket {
    timeline: Arc<Timeline>,
    position: u64,
}

/// Commands that may be pending. It keeps the last of each queue, which covers the others.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tickets(SmallVec<[Ticket; 2]>);

thread_local!(static LAST_USED: Cell<Option<QueueId>> = const { Cell::new(None) });

impl QueueId {
    fn new() -> Self {
        static ISSUED: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        Self(NonZeroU64::MIN.saturating_add(ISSUED.fetch_add(1, Ordering::Relaxed)))
    }

    #[inline]
    pub(super) fn get(self) -> u64 {
        self.0.get()
    }

    /// The queue that this thread used last, and so will probably use next.
    #[inline]
    pub(crate) fn last_used() -> Option<Self> {
        LAST_USED.get()
    }

    #[inline]
    pub(crate) fn note_use(self) {
        LAST_USED.set(Some(self));
    }
}

impl Timeline {
    pub(super) fn new(state: Weak<QueueState>, caller: Arc<Caller>, clock: Option<Clock>) -> Self {
        let (completed, retired) = (AtomicU64::new(0), AtomicU64::new(0));
        Self { id: QueueId::new(), completed, retired, state, caller, clock }
    }

    #[inline]
    pub(super) fn id(&self) -> QueueId {
        self.id
    }

    pub(super) fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The caller holds the queue's lock.
    pub(super) fn advance(&self, completed: u64, retired: u64) {
        let completed = completed.max(self.completed.load(Ordering::Relaxed));
        self.completed.store(completed, Ordering::Release);
        self.retired.store(retired, Ordering::Release);
    }
}

impl Ticket {
    #[inline]
    pub(super) fn new(timeline: &Arc<Timeline>, position: u64) -> Self {
        Self { timeline: Arc::clone(timeline), position }
    }

    /// Another command of the same queue.
    pub(super) fn at(&self, position: u64) -> Self {
        Self::new(&self.timeline, position)
    }

    #[inline]
    pub(crate) fn queue(&self) -> QueueId {
        self.timeline.id
    }

    #[inline]
    pub(super) fn position(&self) -> u64 {
        self.position
    }

    /// If both are of one queue, becomes the later of them, which covers the other.
    #[inline]
    pub(super) fn advance_to(&mut self, other: &Self) -> bool {
        let is_same_queue = Arc::ptr_eq(&self.timeline, &other.timeline);
        if is_same_queue {
            self.position = self.position.max(other.position);
        }
        is_same_queue
    }

    /// The last command of its queue that is known to be complete.
    #[inline]
    pub(super) fn queue_completed(&self) -> u64 {
        self.timeline.completed.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn is_known_complete(&self) -> bool {
        self.queue_completed() >= self.position
    }

    #[inline]
    pub(crate) fn is_known_retired(&self) -> bool {
        self.timeline.retired.load(Ordering::Acquire) >= self.position
    }

    /// Whether it has yet to retire, and still can: its context is not poisoned.
    pub(crate) fn is_in_flight(&self) -> bool {
        !self.is_known_retired() && self.timeline.caller.check_health().is_ok()
    }

    pub(crate) fn clock(&self) -> Option<Clock> {
        self.timeline.clock
    }

    pub(crate) fn query(&self) -> Result<bool> {
        self.unless_complete(true, |state| state.query(self.position))
    }

    pub(crate) fn wait(&self, deadline: Deadline) -> Result<bool> {
        self.unless_complete(true, |state| state.wait(self.position, deadline))
    }

    /// `wait` as a future.
    pub(crate) fn completion(&self) -> Until {
        let turn = Turn { sequence: self.queue().get(), position: self.position };
        let ticket = self.clone();
        self.timeline.caller.watcher().until(Some(turn), move || ticket.query())
    }

    /// Waits until the command has let go of what it held, and says whether it has.
    pub(crate) fn retire(&self, deadline: Deadline) -> Result<bool> {
        self.ask(true, |state| state.retire_through(self.position, deadline))
    }

    /// Like `retire`, with no wait.
    pub(crate) fn try_retire(&self) -> Result<bool> {
        self.ask(true, |state| state.try_retire_through(self.position))
    }

    /// Sends the command to the device, and gives its event unless it is known to be complete.
    pub(crate) fn pending_signal(&self) -> Result<Option<Lease>> {
        self.unless_complete(None, |state| state.signal_of(self.position))
    }

    fn unless_complete<T>(
        &self,
        complete: T,
        ask: impl FnOnce(&QueueState) -> Result<T>,
    ) -> Result<T> {
        if self.is_known_complete() { Ok(complete) } else { self.ask(complete, ask) }
    }

    fn ask<T>(&self, ended: T, ask: impl FnOnce(&QueueState) -> Result<T>) -> Result<T> {
        match self.timeline.state.upgrade() {
            Some(state) => ask(&state),
            // A queue's state ends only with all its work complete, or with its context poisoned.
            None => self.timeline.caller.check_health().map(|()| ended),
        }
    }
}

impl Tickets {
    /// Adds a command, unless it is known to be complete.
    #[inline]
    pub(crate) fn add(&mut self, command: &Ticket) {
        if !command.is_known_complete() && !self.0.iter_mut().any(|it| it.advance_to(command)) {
            self.forget_complete();
            self.0.push(command.clone());
        }
    }

    pub(crate) fn forget_complete(&mut self) {
        self.0.retain(|command| !command.is_known_complete());
    }

    /// Whether `command` is one of them, or comes before one.
    pub(crate) fn covers(&self, command: &Ticket) -> bool {
        self.0.iter().any(|it| it.queue() == command.queue() && it.position >= command.position)
    }
}

impl Deref for Tickets {
    type Target = [Ticket];

    #[inline]
    fn deref(&self) -> &[Ticket] {
        &self.0
    }
}
