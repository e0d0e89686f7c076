//! The commands that use something, in bounded memory.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Clock, Work};

/// Sets of uses, and runs of unordered commands, up to this size are kept exactly.
const EXACT: usize = 16;

#[derive(Clone)]
pub(crate) struct Use {
    pub work: Arc<Work>,
    /// Whether the use is a place in a wait list, and so is over once the command has started.
    pub is_wait: bool,
}

impl Use {
    pub(crate) fn by(work: &Arc<Work>) -> Self {
        Self { work: Arc::clone(work), is_wait: false }
    }

    pub(super) fn is_over(&self, clock: &Clock) -> bool {
        if self.is_wait {
            clock.knows_started(&self.work)
        } else {
            clock.knows_finished(&self.work)
        }
    }

    fn ends_at_start(&self) -> bool {
        self.is_wait || self.work.is_instant
    }

    /// Whoever knows that this use is over knows the same of its lane up to this position.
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
        let Work { what, stream, .. } = &*self.work;
        let role = if self.is_wait { " has it in its wait list and" } else { "" };
        write!(f, "{what}{role} was submitted to {stream}; no wait has seen it finish")
    }
}

/// A command to wait for, with the commands of its lane up to position `prefix`.
#[derive(Clone)]
pub(crate) struct Target {
    pub(super) work: Arc<Work>,
    pub(super) prefix: u64,
}

impl Target {
    pub(super) fn alone(work: &Arc<Work>) -> Self {
        Self { work: Arc::clone(work), prefix: work.after }
    }

    pub(super) fn with_all_before(work: &Arc<Work>) -> Self {
        Self { work: Arc::clone(work), prefix: work.position }
    }
}

/// A set of uses, oldest first, without those whose end is implied by the end of another.
#[derive(Clone, Default)]
pub(crate) struct Uses {
    entries: SmallVec<[Use; 1]>,
    /// The size at which to prune next. It doubles, so adding costs constant time on average.
    prune_at: u32,
}

impl Uses {
    /// Adds a use. Those that are over for `clock` may be dropped.
    pub(crate) fn add(&mut self, new: Use, clock: &Clock) {
        if let Some(last) = self.entries.last_mut() {
            if Arc::ptr_eq(&last.work, &new.work) {
                last.is_wait &= new.is_wait;
                return;
            }
            if last.work.lane == new.work.lane && last.work.position <= new.work.after {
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
        // For each lane, how far the entries that stay imply that it has started and finished.
        let mut implied = FxHashMap::<_, (u64, u64)>::default();
        self.entries.reverse();
        self.entries.retain(|entry| {
            let work = &entry.work;
            let of = |lane| implied.get(&lane).copied().unwrap_or_default();
            let (started, finished) = of(work.lane);
            let is_implied = finished >= work.position
                || (entry.ends_at_start() && started >= work.position)
                || work.has_observer(|lane, position| of(lane).0 >= position);
            if is_implied || entry.is_over(clock) {
                return false;
            }
            let reach = (started.max(work.position), finished.max(entry.implied_prefix()));
            implied.insert(work.lane, reach);
            true
        });
        self.entries.reverse();
        self.prune_at = u32::try_from(self.entries.len() * 2).unwrap_or(u32::MAX);
    }

    /// The newest use that is not over for the host, whose clock only advances.
    pub(crate) fn latest_unseen(&mut self, host: &Clock) -> Option<&Use> {
        while self.entries.last().is_some_and(|last| last.is_over(host)) {
            self.entries.pop();
        }

        self.entries.last()
    }

    /// The uses that are not over for `clock`.
    pub(super) fn unknown_to<'a>(&'a self, clock: &'a Clock) -> impl Iterator<Item = &'a Use> {
        self.entries.iter().rev().filter(|entry| !entry.is_over(clock))
    }

    /// What to wait for to see the end of every use that was submitted after `tick`.
    pub(crate) fn targets_since(&self, tick: u64) -> impl Iterator<Item = Target> {
        self.entries
            .iter()
            .filter(move |entry| entry.work.submitted > tick)
            .map(|entry| Target { work: Arc::clone(&entry.work), prefix: entry.implied_prefix() })
    }
}
