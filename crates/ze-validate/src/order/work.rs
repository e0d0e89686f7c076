//! One submission of one command, and whether a clock knows of it.
//!
//! Commands of an ordinary list can finish in any order, so one counter for each timeline cannot say
//! which are done. A command that is seen to finish before an earlier one therefore remembers who
//! saw it, and at which position. That keeps a clock's size apart from the number of commands.

use std::ops::Range;
use std::sync::OnceLock;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::clock::{Clock, HOST, TimelineId};
use crate::names::Origin;

/// It names no other work, so a chain of ten million costs no more to keep than its last link.
#[derive(Debug)]
pub struct Work {
    pub origin: Origin,
    /// The tick of its submission.
    pub submitted: u64,
    pub timeline: TimelineId,
    /// Its place in the timeline, from 1.
    pub position: u64,
    /// The timeline's commands up to this position finish before it starts.
    pub(super) after: u64,
    /// The same on Intel's driver, which orders more than the specification promises.
    pub after_in_practice: u64,
    /// Whether it finishes as it starts, as waits, barriers, signals and resets do.
    pub is_instant: bool,
    /// Whether no command or event can see it finish on its own.
    pub(super) is_silent: bool,
    pub(super) progress: Progress,
}

#[derive(Debug, Default)]
pub(super) struct Progress {
    /// Its rank among all ordered commands, and what happens before its start.
    ordered: OnceLock<(u64, Clock)>,
    ran: OnceLock<Range<u64>>,
    /// The timelines that saw it finish out of turn, each with its position at that time.
    observers: Mutex<SmallVec<[(TimelineId, u64); 1]>>,
}

impl Work {
    /// What happens before its start. `None` until it is ordered.
    #[inline]
    pub fn clock(&self) -> Option<&Clock> {
        self.progress.ordered.get().map(|(_, clock)| clock)
    }

    /// Its place in an order of all commands that agrees with their clocks.
    #[inline]
    pub fn rank(&self) -> Option<u64> {
        self.progress.ordered.get().map(|&(rank, _)| rank)
    }

    pub(super) fn set_ordered(&self, rank: u64, clock: Clock) {
        self.progress.ordered.get_or_init(|| (rank, clock));
    }

    /// When it ran, in nanoseconds of the device's clock. Only a simulator tells, and no rule asks.
    #[inline]
    pub fn times(&self) -> Option<Range<u64>> {
        self.progress.ran.get().cloned()
    }

    #[inline]
    pub fn set_times(&self, times: Range<u64>) {
        self.progress.ran.get_or_init(|| times);
    }

    pub(super) fn has_observer(&self, matches: impl Fn(TimelineId, u64) -> bool) -> bool {
        let observers = self.progress.observers.lock();
        observers.iter().rev().any(|&(timeline, position)| matches(timeline, position))
    }

    #[inline]
    pub fn has_started_for(&self, clock: &Clock) -> bool {
        clock.of(self.timeline).started >= self.position
    }

    /// Whether it is known to have finished at the point that `clock` is of.
    #[inline]
    pub fn has_finished_for(&self, clock: &Clock) -> bool {
        let reading = clock.of(self.timeline);
        reading.finished >= self.position
            || reading.started >= self.position
                && (self.is_instant
                    || self.has_observer(|timeline, at| clock.of(timeline).started >= at))
    }

    /// Teaches `clock`, which knows all that happens before this command, that it has finished.
    pub(super) fn show_end_to(&self, clock: &mut Clock) {
        if self.has_finished_for(clock) {
            return;
        }
        if clock.of(self.timeline).finished + 1 >= self.position {
            clock.advance(self.timeline, self.position, self.position);
        } else {
            // A timeline's position moves with its commands, and the host's has to be moved here.
            let owner = clock.owner();
            let position = clock.of(owner).started + u64::from(owner == HOST);
            clock.advance(owner, position, 0);
            self.progress.observers.lock().push((owner, position));
        }
    }
}
