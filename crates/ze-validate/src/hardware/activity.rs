//! Whether a thread is held up by something long that the driver or the device will finish.
//!
//! Such a thread may yet signal what another waits for, so no wait is a deadlock meanwhile.

use std::ops::Range;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::system::threads;

/// A stream of shorter things is no reason to put off a verdict.
const LONG: Duration = Duration::from_millis(1);
/// A thread that has not polled for this long has turned to something else.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Both maps are by the threads' tokens.
#[derive(Debug, Default)]
pub(super) struct Activity {
    /// Since when a thread has been inside the driver, for a wait or a build.
    inside: FxHashMap<usize, Instant>,
    /// The tick of the work that a thread polls, and when it first and last found that unfinished.
    polls: FxHashMap<usize, (u64, Range<Instant>)>,
}

impl Activity {
    pub(super) fn enter(&mut self) {
        self.inside.insert(threads::token(), Instant::now());
    }

    pub(super) fn leave(&mut self) {
        self.inside.remove(&threads::token());
    }

    /// The calling thread has found the work that was submitted at `tick` unfinished.
    pub(super) fn found_unfinished(&mut self, tick: u64) {
        let now = Instant::now();
        match self.polls.entry(threads::token()).or_insert((tick, now..now)) {
            (polled, times) if *polled == tick => times.end = now,
            other => *other = (tick, now..now),
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        let is_polling = |(_, Range { start, end }): &(u64, Range<Instant>)| {
            *end - *start > LONG && end.elapsed() < LONGEST_PAUSE
        };
        self.inside.values().any(|since| since.elapsed() > LONG)
            || self.polls.values().any(is_polling)
    }
}
