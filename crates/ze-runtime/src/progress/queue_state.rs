//! Following a queue's progress: when to look at the device, and for what. No wait holds the lock.

use std::sync::Arc;

use super::in_flight::{DEPTH, InFlight, Milestone};
use super::ticket::Timeline;
use super::{Claims, Clock, CommandFlags, Hold, Lease, QueueId, Submitter, Ticket};
use crate::Result;
use crate::deadline::Deadline;
use crate::ledger::Origin;
use crate::raw::{Caller, Edges, RawList};
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Mutex, MutexGuard};

/// Asking about pending work is dear, so only every this-many-th command does it.
const POLL_INTERVAL: u64 = 64;
/// The most that one poll retires, give or take a batch.
const POLL_BUDGET: u64 = 128;

/// The part of a queue that lives until its work is done.
#[derive(Debug)]
pub(crate) struct QueueState {
    timeline: Arc<Timeline>,
    /// Set by `submit` when the next command has to `make_room`, which spares the others a lock.
    is_crowded: AtomicBool,
    in_flight: Mutex<InFlight>,
}

/// The right to add the next command. Nothing retires while it exists.
pub(crate) struct Appender<'a> {
    state: &'a QueueState,
    in_flight: MutexGuard<'a, InFlight>,
}

impl Appender<'_> {
    /// The epoch of the last launch with indirect access, if that is pending. Another launch of that
    /// epoch needs no claim of its own.
    #[inline]
    pub(crate) fn launch_epoch(&self) -> Option<u64> {
        self.in_flight.launch_epoch()
    }

    /// Puts a command after all earlier ones. `record` appends it with the edges that it is given.
    /// `note` gets its ticket if it may run, which it may after a failure that poisons the context.
    #[inline]
    pub(crate) fn push<'a>(
        mut self,
        claims: &mut Claims,
        command: (&Lease, CommandFlags, Origin),
        objects: impl Iterator<Item = &'a dyn Hold>,
        record: impl FnOnce(&mut RawList, Edges<'_>) -> Result<()>,
        note: impl FnOnce(&Ticket),
    ) -> Result<Ticket> {
        let ticket = Ticket::new(&self.state.timeline, self.in_flight.last() + 1);
        let pushed = self.in_flight.push(claims, command, objects, record);
        if self.in_flight.last() == ticket.position() {
            note(&ticket);
            let is_crowded =
                ticket.position().is_multiple_of(POLL_INTERVAL) || self.in_flight.is_full();
            self.state.is_crowded.store(is_crowded, Ordering::Relaxed);
        }
        pushed.map(|()| ticket)
    }
}

impl QueueState {
    pub(crate) fn new(
        submitter: Submitter,
        caller: &Arc<Caller>,
        clock: Option<Clock>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|state| Self {
            timeline: Arc::new(Timeline::new(state.clone(), Arc::clone(caller), clock)),
            is_crowded: AtomicBool::new(false),
            in_flight: Mutex::new(InFlight::new(submitter)),
        })
    }

    #[inline]
    pub(crate) fn id(&self) -> QueueId {
        self.timeline.id()
    }

    #[inline]
    pub(crate) fn appender(&self) -> Appender<'_> {
        Appender { state: self, in_flight: self.in_flight.lock() }
    }

    /// Whether many more commands can follow before one has to wait. It does not wait itself.
    pub(crate) fn has_room(&self) -> Result<bool> {
        self.timeline.caller().check_health()?;
        let is_roomy = |in_flight: &InFlight| in_flight.pending.len() < DEPTH / 2;
        let in_flight = self.in_flight.lock();
        let (was_roomy, oldest) = (is_roomy(&in_flight), in_flight.retired + POLL_INTERVAL);
        drop(in_flight);
        Ok(was_roomy || (self.try_retire_through(oldest)? && is_roomy(&self.in_flight.lock())))
    }

    /// Bounds the commands in flight although nobody waits, and says whether it looked at the device.
    #[inline]
    pub(crate) fn make_room(&self, may_wait: impl Fn() -> bool) -> Result<bool> {
        if !self.is_crowded.load(Ordering::Relaxed) {
            return Ok(false);
        }
        self.retire_for_room(may_wait).map(|()| true)
    }

    fn retire_for_room(&self, may_wait: impl Fn() -> bool) -> Result<()> {
        let mut in_flight = self.in_flight.lock();
        let (retired, last, is_full) = (in_flight.retired, in_flight.last(), in_flight.is_full());
        let must_drain = in_flight.submitter.take_need_to_drain();
        drop(in_flight);
        if must_drain && may_wait() {
            self.finish_through(last, Deadline::bounded())?;
        } else if is_full && may_wait() {
            if !self.retire_through(retired + DEPTH as u64 / 4, Deadline::bounded())? {
                // The device may be waiting for this thread, so do not stall every command.
                self.in_flight.lock().depth *= 2;
            }
        } else if last.is_multiple_of(POLL_INTERVAL) {
            // As many as have been submitted since the last poll, for the price of one question. The
            // newest is left alone, since it has had no time to run.
            self.poll_in_strides(POLL_INTERVAL, last - 1)?;
        }
        Ok(())
    }

    /// Retires a bounded amount of finished work, asking only about the oldest.
    pub(super) fn poll(&self) -> Result<()> {
        // Or no poll would ever see the last silent commands complete.
        self.in_flight.lock().signal_last()?;
        self.poll_in_strides(1, u64::MAX)
    }

    fn poll_in_strides(&self, stride: u64, furthest: u64) -> Result<()> {
        let mut first = None;
        loop {
            let Some(milestone) = self.in_flight.lock().oldest(stride) else { return Ok(()) };
            let first = *first.get_or_insert(milestone.position);
            if milestone.position > furthest.min(first + POLL_BUDGET - 1) || !milestone.query()? {
                return Ok(());
            }
            self.pass(milestone);
        }
    }

    pub(super) fn query(&self, position: u64) -> Result<bool> {
        self.advance_to(position, Milestone::query)
    }

    pub(super) fn wait(&self, position: u64, deadline: Deadline) -> Result<bool> {
        self.advance_to(position, |milestone| milestone.wait(deadline))
    }

    /// Like `wait`, but the command has also let go of what it held.
    pub(super) fn retire_through(&self, position: u64, deadline: Deadline) -> Result<bool> {
        let end = self.in_flight.lock().retires_at(position);
        self.wait(end, deadline)
    }

    pub(super) fn try_retire_through(&self, position: u64) -> Result<bool> {
        let end = self.in_flight.lock().retires_at(position);
        self.query(end)
    }

    pub(super) fn retire_oldest(&self, deadline: Deadline) -> Result<bool> {
        let in_flight = self.in_flight.lock();
        let oldest = in_flight.last().min(in_flight.retired + 1);
        drop(in_flight);
        self.retire_through(oldest, deadline)
    }

    pub(super) fn last_command(&self) -> Ticket {
        Ticket::new(&self.timeline, self.in_flight.lock().last())
    }

    /// The last launch with indirect access so far.
    pub(super) fn last_indirect(&self) -> Ticket {
        Ticket::new(&self.timeline, self.in_flight.lock().last_indirect)
    }

    /// The last command so far that did not flush the cache.
    pub(super) fn last_unflushed(&self) -> Ticket {
        Ticket::new(&self.timeline, self.in_flight.lock().last_unflushed)
    }

    pub(crate) fn finish(&self) -> Result<()> {
        let last = self.in_flight.lock().last();
        self.finish_through(last, Deadline::Never)
    }

    fn finish_through(&self, last: u64, deadline: Deadline) -> Result<()> {
        if self.retire_through(last, deadline)? {
            self.in_flight.lock().submitter.release_if_idle()
        } else {
            Ok(())
        }
    }

    pub(crate) fn flush(&self) -> Result<()> {
        let mut in_flight = self.in_flight.lock();
        let last = in_flight.last();
        in_flight.flush_through(last)
    }

    /// The event that a command of another queue must wait for, unless `position` has retired.
    pub(super) fn signal_of(&self, position: u64) -> Result<Option<Lease>> {
        let mut in_flight = self.in_flight.lock();
        in_flight.flush_through(position)?;
        Ok(in_flight.next_signal(position).map(|(_, signal)| signal.clone()))
    }

    pub(super) fn is_idle(&self) -> bool {
        self.in_flight.lock().pending.is_empty()
    }

    pub(crate) fn with_submitter<T>(&self, visit: impl FnOnce(&mut Submitter) -> T) -> T {
        visit(&mut self.in_flight.lock().submitter)
    }

    /// Refuses further commands.
    pub(crate) fn close(&self) {
        self.in_flight.lock().closed = true;
    }

    pub(super) fn is_spent(&self) -> bool {
        let in_flight = self.in_flight.lock();
        in_flight.closed && in_flight.pending.is_empty()
    }

    /// Signals every user event that a pending command waits for.
    pub(super) fn signal_user_events(&self) -> Result<()> {
        let user_events = Vec::from_iter(self.in_flight.lock().user_events().cloned());
        user_events.iter().try_for_each(Lease::signal_from_host)
    }

    fn advance_to(&self, position: u64, test: impl Fn(&Milestone) -> Result<bool>) -> Result<bool> {
        loop {
            let Some(milestone) = self.in_flight.lock().next_towards(position)? else {
                return Ok(true);
            };
            if !test(&milestone)? {
                return Ok(false);
            }
            let is_goal = milestone.position >= position;
            self.pass(milestone);
            if is_goal {
                return Ok(true);
            }
        }
    }

    /// The host has seen `milestone`.
    fn pass(&self, milestone: Milestone) {
        let (completed, mut in_flight) = (milestone.position, self.in_flight.lock());
        // Dropping a command takes other locks, so it happens after the unlock.
        let retired = in_flight.pass(milestone);
        self.timeline.advance(completed, in_flight.retired);
        drop(in_flight);
        retired.reset_signals();
    }
}
