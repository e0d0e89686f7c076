//! The atomic updates that groups put off while they are only being tried.
//!
//! Sums, counters and histograms never look at the value that an atomic finds. If nothing else reads
//! those bytes either, making the updates after a round, in order of group, leaves the same values.

use std::ops::Range;

use super::regions::Regions;
use crate::batch::Window;
use crate::ops::Operation;

/// One thread's updates, in the order in which it came to them.
#[derive(Default)]
pub(super) struct Updates {
    batches: Vec<Postponed>,
    /// For each lane of each batch.
    pub(super) offsets: Vec<u64>,
    pub(super) operands: Vec<[u64; 2]>,
}

struct Postponed {
    group: u64,
    region: u64,
    size: u8,
    operation: Operation,
    lanes: Range<usize>,
}

impl Updates {
    /// Makes a batch of the lanes that were added since the last one.
    pub(super) fn end_batch(
        &mut self,
        group: u64,
        window: &Window,
        size: u8,
        operation: Operation,
    ) {
        let lanes = self.batches.last().map_or(0, |last| last.lanes.end)..self.offsets.len();
        self.batches.push(Postponed { group, region: window.base, size, operation, lanes });
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        size_of_val(&self.batches[..]) + 3 * size_of_val(&self.offsets[..])
    }

    pub(super) fn clear(&mut self) {
        self.batches.clear();
        self.offsets.clear();
        self.operands.clear();
    }
}

/// Makes the updates of all the threads of a round.
pub(super) fn apply<'u>(threads: impl Iterator<Item = &'u Updates>, regions: &mut Regions<'_>) {
    let mut all =
        Vec::from_iter(threads.flat_map(|it| it.batches.iter().map(move |batch| (it, batch))));
    all.sort_by_key(|(_, batch)| batch.group);
    let mut old = Vec::new();
    for (updates, Postponed { region, size, operation, lanes, .. }) in all {
        let Some(index) = regions.find(*region) else { continue };
        let (offsets, operands) =
            (&updates.offsets[lanes.clone()], &updates.operands[lanes.clone()]);
        let new = |lane: usize, old| operation.apply([old, operands[lane][0], operands[lane][1]]);
        old.resize(offsets.len(), 0);
        regions.list[index].bytes.update(offsets, *size, &mut old, &new);
    }
}
