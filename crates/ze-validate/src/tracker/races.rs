//! Decides when a command's bytes enter the history, and keeps that history within its limit.
//!
//! The history needs commands in an order that agrees with happens-before. A copy's bytes are known
//! when it is ordered, but a kernel's only once a simulator has run it. So while any kernel's bytes
//! are outstanding, later commands too are recorded as they run.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::command::Submission;
use crate::order::{Access, Clock, Footprint, History, Order, Race, Work};

/// The most ranges and runs that the history holds, which is some 100 MB.
pub(crate) const MOST_RANGES: usize = 1 << 20;
const LEAST_SWEEP: usize = 256;

#[derive(Debug, Default)]
pub struct Races {
    history: History,
    /// For each command that is recorded when it runs, by its tick: what the host knew then.
    postponed: BTreeMap<u64, Clock>,
    /// The history's size, and the commands recorded, since the last sweep.
    swept_size: usize,
    recorded: usize,
}

/// What recording a command showed.
#[derive(Debug, Default)]
pub(crate) struct Recorded {
    pub race: Option<Race>,
    /// Whether the history was full, and has started afresh.
    pub has_overflowed: bool,
}

impl Races {
    /// Whether a command that was just ordered has to wait until it runs, and notes it if so.
    #[inline]
    pub(crate) fn postpone(&mut self, work: &Work, host: &Clock, awaits_bytes: bool) -> bool {
        let is_postponed = awaits_bytes || !self.postponed.is_empty();
        if is_postponed {
            self.postponed.insert(work.submitted, host.clone());
        }
        is_postponed
    }

    /// Whether a command that has run is still to be recorded, which the caller then does.
    #[inline]
    pub(crate) fn resume(&mut self, work: &Work) -> bool {
        !self.postponed.is_empty() && self.postponed.remove(&work.submitted).is_some()
    }

    pub(crate) fn record(
        &mut self,
        order: &Order<Submission>,
        work: &Arc<Work>,
        accesses: &[(Access, Footprint)],
    ) -> Recorded {
        let race = self.history.record(work, accesses);
        self.recorded += 1;
        // A sweep costs as much as there is to look at, so that much is recorded between two.
        let period = self.swept_size.max(order.width()).max(LEAST_SWEEP);
        let size = self.history.len();
        if self.recorded < period && size < (self.swept_size + period).min(MOST_RANGES) {
            return Recorded { race, has_overflowed: false };
        }
        let postponed = self.postponed.first_key_value().map(|(&tick, host)| (tick, host));
        let oldest = order.oldest_blocked().into_iter().chain(postponed).min_by_key(|it| it.0);
        self.history.sweep(oldest.map_or(order.host(), |(_, host)| host).clone());
        let has_overflowed = size >= MOST_RANGES && self.history.len() > MOST_RANGES / 4 * 3;
        if has_overflowed {
            self.history = History::default();
        }
        (self.swept_size, self.recorded) = (self.history.len(), 0);
        Recorded { race, has_overflowed }
    }

    /// Drops the history of `range`, whose contents have ended.
    pub fn forget(&mut self, range: Range<usize>) {
        self.history.forget(range);
    }
}
