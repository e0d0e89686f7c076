//! Notices work-items that wait for each other in a loop, as they do for a lock.
//!
//! A GPU runs sub-groups and groups side by side. Here they take turns, so one that only polls must
//! give up its turn.

use crate::code::Site;
use crate::limits;

/// Lanes for which an instruction counts as one step.
pub(super) const LANES_PER_STEP: usize = 16;
/// Reads that saw nothing new, after which a loop counts as waiting.
const IDLE_POLLS: u32 = 16;
/// Turns given up with no write in between that are enough for every group to have had several.
const ROUNDS: usize = 4 * limits::WAITING_GROUPS;
/// The most flags that one instruction may poll in turn.
const FLAGS: u32 = 1 << 12;

/// The work that a group has done, without what it spent waiting for others who got on.
#[derive(Default)]
pub(super) struct Steps {
    pub(super) count: u64,
    idle_polls: u32,
    /// The address of its latest poll.
    polled: u64,
    /// Whether it has had to wait before. It then gives up its turn sooner.
    has_waited: bool,
    /// The count at its last poll, and the launch's changes to memory by then.
    polled_at: u64,
    changes: u64,
    /// The steps that have led to nothing but idle polls since memory last changed.
    wasted: u64,
    /// The launch's changes when it gave up its turn, while others have theirs.
    paused_at: Option<u64>,
}

impl Steps {
    pub(super) fn poll(&mut self, is_idle: bool, address: u64, changes: u64) {
        self.polled = address;
        if std::mem::replace(&mut self.changes, changes) != changes {
            self.count -= std::mem::take(&mut self.wasted);
        } else if is_idle {
            self.wasted += self.count - self.polled_at;
        }
        self.polled_at = self.count;
        self.idle_polls = self.idle_polls.saturating_add(is_idle.into());
    }

    pub(super) fn pause(&mut self, changes: u64) {
        self.paused_at = Some(changes);
    }

    /// If other groups have changed memory meanwhile, all of its waiting was for them.
    #[inline]
    pub(super) fn resume(&mut self, changes: u64) {
        if let Some(before) = self.paused_at.take().filter(|&before| before != changes) {
            let wasted = std::mem::take(&mut self.wasted);
            (self.count, self.polled_at) = (self.count - wasted, self.polled_at - wasted);
            self.changes += changes - before;
        }
    }

    /// An atomic has changed `address`. If that is what it was polling, it has got its lock, and
    /// giving up the turn now would only make the others back off.
    pub(super) fn change(&mut self, address: u64) {
        if address == self.polled {
            self.idle_polls = 0;
        }
    }

    /// Whether it is time to give up the turn. Asking starts the count again if so.
    #[inline]
    pub(super) fn is_waiting(&mut self) -> bool {
        let is_waiting = self.idle_polls >= if self.has_waited { 2 } else { IDLE_POLLS };
        if is_waiting {
            (self.idle_polls, self.has_waited) = (0, true);
        }
        is_waiting
    }
}

/// What one atomic or volatile read has seen, as addresses and values.
#[derive(Clone, Default)]
struct Seen {
    /// The [`Progress::epoch`] that this is from.
    epoch: u64,
    last: Option<(u64, u64)>,
    /// An earlier one, to which a loop over several flags comes back. It is replaced when `misses`
    /// is a power of two, as in Brent's search for a cycle.
    earlier: Option<(u64, u64)>,
    misses: u32,
}

pub(super) struct Progress {
    /// Grows with each write to global or local memory.
    pub(super) changes: u64,
    /// By site.
    seen: Vec<Seen>,
    epoch: u64,
    /// The turns given up since `changes` became `idle_since`.
    idle_turns: usize,
    idle_since: u64,
    items_wait_alone: bool,
}

impl Progress {
    pub(super) fn new(sites: usize) -> Self {
        Self {
            changes: 0,
            seen: vec![Seen::default(); sites],
            epoch: 0,
            idle_turns: 0,
            idle_since: 0,
            items_wait_alone: false,
        }
    }

    /// A group's turns must not depend on which groups have run on its thread before.
    pub(super) fn forget_reads(&mut self) {
        self.epoch += 1;
    }

    /// Whether a read saw what it has seen before.
    pub(super) fn saw_again(&mut self, site: Site, address: u64, value: u64) -> bool {
        let (seen, now) = (&mut self.seen[site as usize], Some((address, value)));
        if seen.epoch != self.epoch {
            *seen = Seen { epoch: self.epoch, ..Seen::default() };
        }
        if std::mem::replace(&mut seen.last, now) == now {
            return true;
        }
        if seen.earlier == now {
            seen.misses = 0;
            return true;
        }
        seen.misses += 1;
        if seen.misses.is_power_of_two() {
            seen.earlier = now;
            seen.misses = seen.misses.min(FLAGS);
        }
        false
    }

    pub(super) fn give_up_turn(&mut self) {
        if self.idle_since != self.changes {
            (self.idle_since, self.idle_turns) = (self.changes, 0);
        }
        self.idle_turns += 1;
        self.items_wait_alone |= self.idle_turns > ROUNDS;
    }

    /// Whether a work-item seems to wait for another of its own sub-group.
    ///
    /// That need not work on a GPU, but it may, so the sub-group then no longer waits as one.
    pub(super) fn items_wait_alone(&self) -> bool {
        self.items_wait_alone
    }

    /// Whether taking turns has stopped helping.
    pub(super) fn is_stuck(&self) -> bool {
        self.idle_since == self.changes && self.idle_turns > 2 * ROUNDS
    }
}
