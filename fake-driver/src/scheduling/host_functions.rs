//! The program's functions that lists are to call, and when each is due.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ze_validate::order::Work;
use ze_validate::tracker::HostFunction;

use crate::settings::Schedule;

pub(crate) struct PendingCall {
    pub function: HostFunction,
    /// The command after which it is called.
    pub start: Arc<Work>,
    due: Instant,
}

pub(crate) struct HostFunctions {
    /// Filled by ordering, and drained by the thread that calls them.
    waiting: VecDeque<PendingCall>,
    delay: Duration,
    /// Those that were submitted up to this tick are not put off.
    hurried_until: u64,
    is_calling: bool,
}

impl HostFunctions {
    /// How long a function is put off if no wait needs it. The program may be waiting for it by means
    /// that the fake cannot see, so it cannot be put off for ever.
    pub(crate) const DELAY: Duration = Duration::from_millis(100);

    pub(crate) fn new(schedule: Schedule) -> Self {
        let delay = if schedule == Schedule::Eager { Duration::ZERO } else { Self::DELAY };
        Self { waiting: VecDeque::new(), delay, hurried_until: 0, is_calling: false }
    }

    pub(crate) fn add(&mut self, function: HostFunction, start: Arc<Work>) {
        self.waiting.push_back(PendingCall { function, start, due: Instant::now() + self.delay });
    }

    #[inline]
    pub(crate) fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub(crate) fn is_calling(&self) -> bool {
        self.is_calling
    }

    pub(crate) fn hurry(&mut self, tick: u64) {
        self.hurried_until = tick;
    }

    /// Takes one whose time has come, which counts as being called until [`Self::end_call`].
    pub(crate) fn begin_call(&mut self, is_stopped: bool) -> Option<PendingCall> {
        let now = Instant::now();
        let index = self.waiting.iter().position(|PendingCall { start, due, .. }| {
            let is_due = *due <= now || start.submitted <= self.hurried_until;
            start.times().is_some() || (is_due && !is_stopped)
        })?;
        self.is_calling = true;
        self.waiting.remove(index)
    }

    /// `postponed` is the call, if it could not be made after all.
    pub(crate) fn end_call(&mut self, postponed: Option<PendingCall>) {
        self.is_calling = false;
        postponed.into_iter().for_each(|call| self.waiting.push_front(call));
    }
}
