//! The commands that use something, in bounded memory.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::clock::Clock;
use super::work::Work;
use crate::names::Origin;

/// Sets of uses, and runs of unordered commands, up to this size are kept exactly.
const EXACT: usize = 16;

#[derive(Clone, Debug)]
pub struct Use {
    pub work: Arc<Work>,
    /// Whether the use is a place in a wait list, and so is over once the command has started.
    pub is_wait: bool,
}

impl Use {
    #[inline]
    pub fn by(work: &Arc<Work>) -> Self {
        Self { work: Arc::clone(work), is_wait: false }
    }

    #[inline]
    fn is_over(&self, clock: &Clock) -> bool {
        if self.is_wait {
            self.work.has_started_for(clock)
        } else {
            self.work.has_finished_for(clock)
        }
    }

    fn ends_at_start(&self) -> bool {
        self.is_wait || self.work.is_instant
    }

    /// Whoever knows that this use is over knows the same of its timeline up to this position.
    ///
    /// Only a blocking free can see a silent command end on its own. Deep in a run of unordered
    /// commands it waits for all before it too, so that the last of them can stand for the rest.
    fn implied_prefix(&self) -> u64 {
        let Work { position, after, is_silent, .. } = *self.work;
        let is_deep = position - after > EXACT as u64;
        if is_silent && is_deep && !self.ends_at_start() { position } else { after }
    }
}

impl fmt::Display for Use {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Origin { what, stream, .. } = &self.work.origin;
        let role = if self.is_wait { " has it in its wait list and" } else { "" };
        write!(f, "{what}{role} was submitted to {stream}; no wait has seen it finish")
    }
}

/// A command to wait for, with the commands of its timeline up to position `prefix`.
#[derive(Clone, Debug)]
pub struct Target {
    pub work: Arc<Work>,
    pub prefix: u64,
}

impl Target {
    #[inline]
    pub fn alone(work: &Arc<Work>) -> Self {
        Self { work: Arc::clone(work), prefix: work.after }
    }

    pub fn with_all_before(work: &Arc<Work>) -> Self {
        Self { work: Arc::clone(work), prefix: work.position }
    }
}

/// A set of uses, oldest first, without those whose end is implied by the end of another.
#[derive(Clone, Debug, Default)]
pub struct Uses {
    entries: SmallVec<[Use; 1]>,
    /// How many of the last entries the host is known to have seen. They go at the next change.
    seen: Cell<u32>,
    /// The size at which to prune next. It doubles, so adding costs constant time on average.
    prune_at: u32,
}

impl Uses {
    /// Adds a use. Those that are over for `clock` may be dropped.
    pub fn add(&mut self, new: Use, clock: &Clock) {
        self.entries.truncate(self.entries.len() - self.seen.take() as usize);
        if let Some(last) = self.entries.last_mut() {
            if Arc::ptr_eq(&last.work, &new.work) {
                last.is_wait &= new.is_wait;
                return;
            }
            if last.work.timeline == new.work.timeline && last.work.position <= new.work.after {
                *last = new;
                return;
            }
        }
        self.entries.push(new);
        if self.entries.len() > EXACT.max(self.prune_at as usize) {
            self.prune(clock);
        }
    }

    fn prune(&mut self, clock: &Clock) {
        // For each timeline, how far the entries that stay imply that it has started and finished.
        let mut implied = FxHashMap::<_, (u64, u64)>::default();
        self.entries.reverse();
        self.entries.retain(|entry| {
            let work = &entry.work;
            let of = |timeline| implied.get(&timeline).copied().unwrap_or_default();
            let (started, finished) = of(work.timeline);
            let is_implied = finished >= work.position
                || (entry.ends_at_start() && started >= work.position)
                || work.has_observer(|timeline, position| of(timeline).0 >= position);
            if entry.is_over(clock) {
                return false;
            }
            // An implied entry has started too, which may imply the next of a chain across timelines.
            let finished = if is_implied { finished } else { finished.max(entry.implied_prefix()) };
            implied.insert(work.timeline, (started.max(work.position), finished));
            !is_implied
        });
        self.entries.reverse();
        self.prune_at = u32::try_from(self.entries.len() * 2).unwrap_or(u32::MAX);
    }

    /// The newest use that is not over for the host, whose clock only advances.
    #[inline]
    pub fn latest_unseen(&self, host: &Clock) -> Option<&Use> {
        let mut newest_first = self.entries.iter().rev().skip(self.seen.get() as usize);
        newest_first.find(|entry| {
            let is_over = entry.is_over(host);
            self.seen.update(|seen| seen + u32::from(is_over));
            !is_over
        })
    }

    /// The uses that are not over for `clock`, newest first.
    pub(super) fn unknown_to<'a>(&'a self, clock: &'a Clock) -> impl Iterator<Item = &'a Use> {
        self.entries.iter().rev().filter(|entry| !entry.is_over(clock))
    }

    pub(super) fn newest(&self) -> Option<&Work> {
        self.entries.last().map(|entry| &*entry.work)
    }

    /// Drops the newest uses for as long as `clock` knows their end, and says whether all went.
    pub(super) fn drop_known(&mut self, clock: &Clock) -> bool {
        while self.entries.last().is_some_and(|last| last.is_over(clock)) {
            self.entries.pop();
        }
        self.seen.set(0);
        self.entries.is_empty()
    }

    /// What to wait for to see the end of every use that was submitted after `tick`.
    pub fn targets_since(&self, tick: u64) -> impl Iterator<Item = Target> {
        self.entries
            .iter()
            .filter(move |entry| entry.work.submitted > tick)
            .map(|entry| Target { work: Arc::clone(&entry.work), prefix: entry.implied_prefix() })
    }
}

#[cfg(test)]
mod tests;
