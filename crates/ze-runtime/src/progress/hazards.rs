//! Which commands a new use of a buffer or image must come after.
//!
//! A write borrows its bytes mutably, so no conflicting use can slip in between asking for the
//! conflicts and recording the new command. An [aliased](Hazards::alias) object lacks that guard.

use std::ops::Range;

use smallvec::SmallVec;

use super::intervals::Intervals;
use super::{QueueId, Ticket, Tickets};
use crate::sync::SpinLock;
use crate::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Values of `Hazards::only_queue` that are no queue's.
const NO_QUEUE: u64 = 0;
const SEVERAL_QUEUES: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Access {
    Read,
    Write,
}

/// An access to a range of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) access: Access,
    pub(crate) start: usize,
    pub(crate) end: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Hazards {
    queues: SpinLock<SmallVec<[QueueUses; 1]>>,
    /// Spares the lock to a command of the only queue that uses the object.
    only_queue: AtomicU64,
    is_aliased: AtomicBool,
}

/// What one queue has done to the object.
#[derive(Debug)]
struct QueueUses {
    last: Ticket,
    /// The last command that used the memory for an earlier owner. It conflicts with everything.
    inherited: u64,
    reads: Intervals,
    writes: Intervals,
}

impl Span {
    pub(crate) fn whole(access: Access) -> Self {
        Self { access, start: 0, end: usize::MAX }
    }

    fn bytes(self) -> Range<usize> {
        self.start..self.end
    }
}

impl Hazards {
    /// Adds the conflicting commands that may be pending, but for those of `queue`.
    #[inline]
    pub(crate) fn add_conflicts(&self, span: Span, queue: QueueId, conflicts: &mut Tickets) {
        if ![NO_QUEUE, queue.get()].contains(&self.only_queue.load(Relaxed)) {
            self.select(conflicts, |uses| {
                (uses.last.queue() != queue).then(|| uses.conflict(span))
            });
        }
    }

    /// The commands that the host must see complete before it may access the object.
    pub(crate) fn host_conflicts(&self, access: Access) -> Tickets {
        let mut conflicts = Tickets::default();
        self.select(&mut conflicts, |uses| Some(uses.conflict(Span::whole(access))));
        conflicts
    }

    /// The commands of earlier owners that may be pending.
    pub(crate) fn inherited(&self) -> Tickets {
        let mut inherited = Tickets::default();
        self.select(&mut inherited, |uses| Some(uses.inherited));
        inherited
    }

    /// The last command of each queue that used the object.
    pub(crate) fn last_uses(&self) -> Vec<Ticket> {
        self.queues.lock().iter().map(|uses| uses.last.clone()).collect()
    }

    /// The commands of one queue must be recorded in their order.
    #[inline]
    pub(crate) fn record(&self, span: Span, command: &Ticket) {
        let mut queues = self.queues.lock();
        let uses = self.uses_of(&mut queues, command);
        let intervals =
            if span.access == Access::Read { &mut uses.reads } else { &mut uses.writes };
        intervals.insert(span.bytes(), command.position(), || command.queue_completed());
    }

    /// Notes a command that may reach the object without naming it.
    pub(crate) fn record_indirect(&self, command: &Ticket) {
        self.uses_of(&mut self.queues.lock(), command);
    }

    /// From now on commands can use the object without borrowing it, as a graph's do. So all that
    /// use it must be submitted one at a time.
    pub(crate) fn alias(&self) {
        self.is_aliased.store(true, Relaxed);
    }

    #[inline]
    pub(crate) fn is_aliased(&self) -> bool {
        self.is_aliased.load(Relaxed)
    }

    /// Whether all its commands have retired, but for those of `except`.
    #[inline]
    pub(crate) fn is_idle(&mut self, except: Option<QueueId>) -> bool {
        let is_done =
            |it: &QueueUses| Some(it.last.queue()) == except || it.last.is_known_retired();
        self.queues.get_mut().iter().all(is_done)
    }

    /// The memory has a new owner, who must wait for the commands so far. Adds those that are pending.
    #[inline]
    pub(crate) fn hand_over(&mut self, pending: &mut Tickets) {
        self.is_aliased.store(false, Relaxed);
        for uses in self.queues.get_mut() {
            uses.inherited = uses.last.position();
            uses.reads.clear();
            uses.writes.clear();
            pending.add(&uses.last);
        }
    }

    #[inline]
    fn uses_of<'a>(
        &self,
        queues: &'a mut SmallVec<[QueueUses; 1]>,
        command: &Ticket,
    ) -> &'a mut QueueUses {
        let known = queues.iter_mut().position(|uses| uses.last.advance_to(command));
        let index = known.unwrap_or_else(|| self.add_queue(queues, command));
        &mut queues[index]
    }

    #[cold]
    fn add_queue(&self, queues: &mut SmallVec<[QueueUses; 1]>, command: &Ticket) -> usize {
        queues.retain(|uses| !uses.last.is_known_retired());
        let only = if queues.is_empty() { command.queue().get() } else { SEVERAL_QUEUES };
        self.only_queue.store(only, Relaxed);
        let (reads, writes) = Default::default();
        queues.push(QueueUses { last: command.clone(), inherited: 0, reads, writes });
        queues.len() - 1
    }

    fn select(&self, selected: &mut Tickets, position: impl Fn(&QueueUses) -> Option<u64>) {
        for uses in self.queues.lock().iter().filter(|uses| !uses.last.is_known_complete()) {
            position(uses).into_iter().for_each(|position| selected.add(&uses.last.at(position)));
        }
    }
}

impl QueueUses {
    /// The last command that conflicts with `span`.
    fn conflict(&self, span: Span) -> u64 {
        let read = if span.access == Access::Write { self.reads.last_in(span.bytes()) } else { 0 };
        self.writes.last_in(span.bytes()).max(read).max(self.inherited)
    }
}
