//! Notices work-items that wait for each other in a loop, as they do for a lock.
//!
//! A GPU runs sub-groups and groups side by side. Here they take turns, so one that only polls must
//! give up its turn.

use crate::code::Site;
use crate::limits;

/// Reads that saw nothing new, after which a loop counts as waiting.
const IDLE_POLLS: u32 = 16;
/// Turns given up with no write in between that are enough for every group to have had several.
const ROUNDS: usize = 4 * limits::WAITING_GROUPS;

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

pub(super) struct Progress {
    /// Grows with each write to global or local memory.
    pub(super) changes: u64,
    /// The address and value that each atomic or volatile read last saw, by site.
    last_seen: Vec<Option<(u64, u64)>>,
    /// The turns given up since `changes` became `idle_since`.
    idle_turns: usize,
    idle_since: u64,
    items_wait_alone: bool,
}

impl Progress {
    pub(super) fn new(sites: usize) -> Self {
        Self {
            changes: 0,
            last_seen: vec![None; sites],
            idle_turns: 0,
            idle_since: 0,
            items_wait_alone: false,
        }
    }

    /// Whether a read saw the same as the last time.
    pub(super) fn saw_again(&mut self, site: Site, address: u64, value: u64) -> bool {
        self.last_seen[site as usize].replace((address, value)) == Some((address, value))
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
