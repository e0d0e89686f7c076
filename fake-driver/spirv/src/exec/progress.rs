//! Notices work-items that wait for each other in a loop, as they do for a lock.
//!
//! A GPU runs sub-groups and groups side by side. Here they take turns, so one that only polls must
//! give up its turn.

use crate::code::Site;
use crate::limits;

/// Reads that saw nothing new, after which a loop counts as waiting.
pub(super) const IDLE_POLLS: u32 = 16;
/// Turns given up with no write in between that are enough for every group to have had several.
const ROUNDS: usize = 4 * limits::WAITING_GROUPS;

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
