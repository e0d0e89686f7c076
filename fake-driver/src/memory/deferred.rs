//! Memory that was freed while in use, and keeps its contents until its users have run.

use std::collections::BTreeMap;
use std::mem;

use ze_validate::layer::Ended;

#[derive(Default)]
pub(crate) struct DeferredFrees {
    /// Each under the tick of a command that it waits for.
    held_by: BTreeMap<u64, Vec<Ended>>,
    bytes: usize,
}

impl DeferredFrees {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.held_by.is_empty()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Keeps `free` until the command that was submitted at `tick` has run.
    pub(crate) fn add(&mut self, tick: u64, free: Ended) {
        self.bytes += free.range.len();
        self.held_by.entry(tick).or_default().push(free);
    }

    pub(crate) fn take(&mut self, tick: u64) -> Vec<Ended> {
        let frees = self.held_by.remove(&tick).unwrap_or_default();
        self.bytes -= frees.iter().map(|free| free.range.len()).sum::<usize>();
        frees
    }

    pub(crate) fn take_all(&mut self) -> Vec<Ended> {
        mem::take(self).held_by.into_values().flatten().collect()
    }
}
