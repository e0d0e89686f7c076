//! The waits, and the loops of polls, that are under way.
//!
//! Nobody can tell that a loop of polls is endless, and a process that is killed says nothing more.
//! So whatever lasts is told of in advance, again and again. If the run is cut short, what was told
//! last is what it hung on.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::names::{Id, Site};
use crate::order::Goal;

/// A wait is first told of after this long. The intervals then grow with its age.
const PERIOD: Duration = Duration::from_millis(200);

/// Tells a wait from the others.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Waiter {
    /// The thread with this token is inside a call.
    Thread(usize),
    /// The program keeps asking about this object.
    Polls(Id),
}

#[derive(Clone, Debug)]
pub(crate) struct Stall {
    /// Tells it from all others for ever.
    pub serial: u64,
    pub waiter: Waiter,
    pub goal: Goal,
    pub function: &'static str,
    pub site: Site,
    since: Instant,
    /// The last time that it was known to be under way, and the longest gap between two such.
    seen: Instant,
    gap: Duration,
    told: Option<Instant>,
}

impl Stall {
    fn period(&self) -> Duration {
        PERIOD.max((self.seen - self.since) / 8)
    }

    /// How long after a telling the next one is sure to have come, if it goes on.
    pub(crate) fn validity(&self) -> Duration {
        2 * (self.period() + self.gap) + Duration::from_secs(1)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Stalls {
    all: FxHashMap<Waiter, Stall>,
    serial: u64,
    /// The size at which to drop the polls that were given up.
    sweep_at: usize,
}

impl Stalls {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// A serial number for something else that is told of in advance.
    pub(crate) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Notes that `waiter` has not reached `goal` yet, in a call of `function` at `site`.
    pub(crate) fn note(&mut self, waiter: Waiter, goal: &Goal, function: &'static str, site: Site) {
        let now = Instant::now();
        if self.all.len() >= self.sweep_at {
            let is_live = |it: &Stall| {
                matches!(it.waiter, Waiter::Thread(_)) || now - it.seen < it.validity()
            };
            self.all.retain(|_, stall| is_live(stall));
            self.sweep_at = 2 * self.all.len() + 64;
        }
        let (serial, since, gap, told) = match self.all.get(&waiter) {
            Some(old) => (old.serial, old.since, old.gap.max(now - old.seen), old.told),
            None => (self.serial + 1, now, Duration::ZERO, None),
        };
        self.serial = self.serial.max(serial);
        let goal = goal.clone();
        self.all.insert(
            waiter,
            Stall { serial, waiter, goal, function, site, since, seen: now, gap, told },
        );
    }

    /// Notes that `waiter` waits no more, and gives its serial number if it has been told of.
    pub(crate) fn end(&mut self, waiter: Waiter) -> Option<u64> {
        self.all.remove(&waiter).filter(|stall| stall.told.is_some()).map(|stall| stall.serial)
    }

    /// The stall of `waiter`, if it is time to tell of it.
    pub(crate) fn take_due(&mut self, waiter: Waiter) -> Option<Stall> {
        let stall = self.all.get_mut(&waiter)?;
        if let Waiter::Thread(_) = waiter {
            stall.seen = Instant::now();
        }
        (stall.seen - stall.told.unwrap_or(stall.since) >= stall.period()).then(|| {
            stall.told = Some(stall.seen);
            stall.clone()
        })
    }

    /// The threads that are inside a wait.
    pub(crate) fn threads(&self) -> Vec<Waiter> {
        self.all.keys().copied().filter(|waiter| matches!(waiter, Waiter::Thread(_))).collect()
    }
}
