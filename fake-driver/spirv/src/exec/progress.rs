//! Notices work-items that wait for each other in a loop, as they do for a lock.
//!
//! A GPU runs sub-groups and groups side by side. Here they take turns, so one that only polls must
//! give up its turn. The holder of a lock may poll too, and cannot be told from those that wait. So
//! turns last about equally long, or it would get next to no time while the others back off.

use crate::code::Site;
use crate::limits;

/// Lanes for which an instruction counts as one step.
pub(super) const LANES_PER_STEP: usize = 16;
/// Reads that saw nothing new, after which a loop counts as waiting.
const IDLE_POLLS: u32 = 16;
/// Turns given up with no write in between that are enough for every group to have had several.
const ROUNDS: u64 = 4 * limits::WAITING_GROUPS as u64;
/// The most flags that one instruction may poll in turn.
const FLAGS: u32 = 1 << 12;

/// The work that a group has done, without what it spent waiting for others who got on.
#[derive(Default)]
pub(super) struct Steps {
    pub(super) count: u64,
    /// The polls of this turn that saw nothing new, and the steps from the first to the last.
    idle_polls: u32,
    idle_steps: u64,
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
        if is_idle && self.idle_polls > 0 {
            self.idle_steps += self.count - self.polled_at;
        }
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
            (self.idle_polls, self.idle_steps) = (0, 0);
        }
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

/// A count of turns, and of their idle steps.
#[derive(Default)]
struct Turns {
    count: u64,
    steps: u64,
}

impl Turns {
    fn add(&mut self, steps: u64) {
        (self.count, self.steps) = (self.count + 1, self.steps + steps);
    }
}

pub(super) struct Progress {
    /// Grows with each write to global or local memory.
    pub(super) changes: u64,
    /// By site.
    seen: Vec<Seen>,
    epoch: u64,
    /// The turns given up while this worker's groups have been waiting for each other.
    turns: Turns,
    /// Those given up since `changes` became `idle_since`.
    idle: Turns,
    idle_since: u64,
    items_wait_alone: bool,
}

impl Progress {
    pub(super) fn new(sites: usize) -> Self {
        Self {
            changes: 0,
            seen: vec![Seen::default(); sites],
            epoch: 0,
            turns: Turns::default(),
            idle: Turns::default(),
            idle_since: 0,
            items_wait_alone: false,
        }
    }

    /// A group's turns must not depend on which groups have run on its thread before.
    pub(super) fn forget_reads(&mut self) {
        self.epoch += 1;
        (self.turns, self.idle) = Default::default();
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

    /// Whether the work-items that are going round a loop give up their turn.
    #[inline]
    pub(super) fn ends_turn(&mut self, steps: &mut Steps) -> bool {
        steps.idle_polls >= if steps.has_waited { 2 } else { IDLE_POLLS }
            && self.has_had_share(steps)
    }

    /// A turn lasts half as long as the average one. When nothing has changed for long, turns grow,
    /// since each costs time and memory.
    fn has_had_share(&mut self, steps: &mut Steps) -> bool {
        if self.idle_since != self.changes {
            (self.idle_since, self.idle) = (self.changes, Turns::default());
        }
        let share = self.turns.steps / (2 * self.turns.count).max(1);
        if steps.idle_steps < share.max(self.idle.steps / ROUNDS) {
            return false;
        }
        self.idle.add(steps.idle_steps);
        if self.idle.count > ROUNDS {
            self.items_wait_alone = true;
        } else {
            self.turns.add(steps.idle_steps);
        }
        (steps.idle_polls, steps.idle_steps, steps.has_waited) = (0, 0, true);
        true
    }

    /// Whether a work-item seems to wait for another of its own sub-group.
    ///
    /// That need not work on a GPU, but it may, so the sub-group then no longer waits as one.
    pub(super) fn items_wait_alone(&self) -> bool {
        self.items_wait_alone
    }

    /// Whether taking turns has stopped helping, given the steps that one group may take.
    pub(super) fn is_stuck(&self, step_limit: u64) -> bool {
        self.idle_since == self.changes
            && self.idle.count > 2 * ROUNDS
            && self.idle.steps > step_limit / 2
    }
}
