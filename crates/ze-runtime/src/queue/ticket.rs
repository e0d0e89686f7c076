//! Naming a command without keeping it, its event or its queue alive.

use std::sync::{Arc, Weak};

use super::track::Track;
use crate::Result;
use crate::deadline::Deadline;
use crate::event::{Clock, Lease};
use crate::raw::Caller;
use crate::sync::atomic::{AtomicU64, Ordering};

/// How far a queue is known to have come. It outlives the queue.
#[derive(Debug)]
pub(super) struct Timeline {
    completed: AtomicU64,
    track: Weak<Track>,
    caller: Arc<Caller>,
    clock: Option<Clock>,
}

/// One command of one queue.
#[derive(Clone, Debug)]
pub(crate) struct Ticket {
    timeline: Arc<Timeline>,
    position: u64,
}

impl Timeline {
    pub(super) fn new(track: Weak<Track>, caller: Arc<Caller>, clock: Option<Clock>) -> Self {
        Self { completed: AtomicU64::new(0), track, caller, clock }
    }

    pub(super) fn caller(&self) -> &Caller {
        &self.caller
    }

    pub(super) fn completed_through(&self, position: u64) {
        self.completed.fetch_max(position, Ordering::Release);
    }
}

impl Ticket {
    pub(super) fn new(timeline: &Arc<Timeline>, position: u64) -> Self {
        Self { timeline: Arc::clone(timeline), position }
    }

    pub(super) fn is_on(&self, timeline: &Arc<Timeline>) -> bool {
        Arc::ptr_eq(&self.timeline, timeline)
    }

    /// If both are of one queue, becomes the later of them, which covers the other.
    pub(super) fn advance_to(&mut self, other: &Self) -> bool {
        let is_same_queue = self.is_on(&other.timeline);
        if is_same_queue {
            self.position = self.position.max(other.position);
        }
        is_same_queue
    }

    pub(crate) fn is_known_complete(&self) -> bool {
        self.timeline.completed.load(Ordering::Acquire) >= self.position
    }

    /// False in a poisoned context.
    pub(crate) fn can_complete(&self) -> bool {
        self.timeline.caller.check_health().is_ok()
    }

    pub(crate) fn clock(&self) -> Option<Clock> {
        self.timeline.clock
    }

    pub(crate) fn query(&self) -> Result<bool> {
        self.unless_complete(true, |track| track.query(self.position))
    }

    pub(crate) fn wait(&self, deadline: Deadline) -> Result<bool> {
        self.unless_complete(true, |track| track.wait(self.position, deadline))
    }

    /// Waits until the command has let go of what it held, and says whether it has.
    pub(crate) fn retire(&self, deadline: Deadline) -> Result<bool> {
        match self.timeline.track.upgrade() {
            Some(track) => track.retire_through(self.position, deadline),
            None => self.timeline.caller.check_health().map(|()| true),
        }
    }

    /// Sends the command to the device, and gives its event unless it is known to be complete.
    pub(crate) fn pending_signal(&self) -> Result<Option<Lease>> {
        self.unless_complete(None, |track| track.signal_of(self.position))
    }

    fn unless_complete<T>(&self, complete: T, ask: impl FnOnce(&Track) -> Result<T>) -> Result<T> {
        if self.is_known_complete() {
            return Ok(complete);
        }
        match self.timeline.track.upgrade() {
            Some(track) => ask(&track),
            // A track ends only with all its work complete, or with its context poisoned.
            None => self.timeline.caller.check_health().map(|()| complete),
        }
    }
}
