//! One submission of one command, as the rest of the model remembers it.

use std::ops::Range;
use std::sync::OnceLock;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::clock::LaneId;
use super::{Clock, What};
use crate::findings::{Draft, Site};
use crate::objects::Id;

/// It names no other work, so a chain of ten million costs no more to keep than its last link.
pub(crate) struct Work {
    pub what: What,
    /// The queue or immediate list.
    pub stream: Id,
    /// The tick of its submission.
    pub submitted: u64,
    pub appended_at: Site,
    pub submitted_at: Site,
    pub(super) lane: LaneId,
    /// Its place in the lane, from 1.
    pub(super) position: u64,
    /// The lane's commands up to this position finish before it starts.
    pub(super) after: u64,
    /// Whether it finishes as it starts, as waits, barriers, signals and resets do.
    pub(super) is_instant: bool,
    /// Whether it signals nothing.
    pub(super) is_silent: bool,
    pub(super) progress: Progress,
}

#[derive(Default)]
pub(super) struct Progress {
    /// Its rank among all ordered commands, and what happens before its start.
    pub ordered: OnceLock<(u64, Clock)>,
    /// When it ran, in nanoseconds of the device's clock.
    pub ran: OnceLock<Range<u64>>,
    /// The lanes that saw it finish ahead of its turn, each with its position at that time.
    observers: Mutex<SmallVec<[(LaneId, u64); 1]>>,
}

impl Work {
    /// `None` until it is ordered.
    pub(super) fn clock(&self) -> Option<&Clock> {
        self.progress.ordered.get().map(|(_, clock)| clock)
    }

    /// `None` until it has run.
    pub(crate) fn times(&self) -> Option<Range<u64>> {
        self.progress.ran.get().cloned()
    }

    pub(super) fn add_observer(&self, lane: LaneId, position: u64) {
        self.progress.observers.lock().push((lane, position));
    }

    pub(super) fn has_observer(&self, matches: impl Fn(LaneId, u64) -> bool) -> bool {
        self.progress.observers.lock().iter().any(|&(lane, position)| matches(lane, position))
    }

    /// Adds where it was submitted and, if that was elsewhere, appended.
    pub(crate) fn with_origin(&self, draft: Draft) -> Draft {
        let appended = (self.appended_at != self.submitted_at).then_some(self.appended_at);
        draft.site("appended at", appended).site("submitted at", self.submitted_at)
    }
}
