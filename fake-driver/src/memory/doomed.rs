//! Regions that were freed while in use. Each keeps its contents until its users have run.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;

use crate::Schedule;
use crate::engine::Target;
use crate::state::State;

/// Past this much the device stops being lazy, so that deferred frees do not pile up.
const MOST_BYTES: usize = 256 << 20;

struct Doomed {
    addresses: Range<usize>,
    /// The ticks from its creation to its free. A kernel from that time may reach it.
    life: Range<u64>,
    /// The commands that name it.
    users: Vec<Target>,
}

#[derive(Default)]
pub(crate) struct DoomedRegions {
    /// Each under the tick of a command that it waits for.
    held_by: BTreeMap<u64, Vec<Doomed>>,
    bytes: usize,
}

impl DoomedRegions {
    pub(super) fn is_empty(&self) -> bool {
        self.held_by.is_empty()
    }
}

impl State {
    /// Retires the region at `addresses` once `users`, and the kernels of its `life`, have run.
    pub(super) fn doom(&mut self, addresses: Range<usize>, life: Range<u64>, users: Vec<Target>) {
        self.doomed.bytes += addresses.len();
        self.hold_or_retire(Doomed { addresses, life, users });
        if self.doomed.bytes > MOST_BYTES && self.scheduler.schedule != Schedule::Manual {
            self.run_all();
        }
    }

    fn hold_or_retire(&mut self, mut doomed: Doomed) {
        while doomed.users.pop_if(|user| self.still_to_run(user).is_none()).is_some() {}
        let user = doomed.users.last().and_then(|user| self.still_to_run(user));
        let holder = user.or_else(|| self.launch_to_run(doomed.life.clone()));
        match holder.filter(|_| !self.scheduler.is_lost) {
            Some(tick) => self.doomed.held_by.entry(tick).or_default().push(doomed),
            None => {
                self.doomed.bytes -= doomed.addresses.len();
                self.retire(doomed.addresses.start);
            }
        }
    }

    /// Lets go of what was held by the command that was submitted at `tick`, which has run.
    pub(crate) fn release_memory_of(&mut self, tick: u64) {
        self.doomed
            .held_by
            .remove(&tick)
            .into_iter()
            .flatten()
            .for_each(|it| self.hold_or_retire(it));
    }

    /// Lets go of everything, once the device is lost.
    pub(crate) fn release_all_memory(&mut self) {
        let all = mem::take(&mut self.doomed.held_by);
        all.into_values().flatten().for_each(|it| self.hold_or_retire(it));
    }
}
