//! Which work-items of a group run next.
//!
//! The strand at the earliest place runs first, and strands that meet are joined. A sub-group that
//! only polls is parked, all of it, so that the one that it waits for gets a turn.

use std::cmp::Ordering;

use super::Lane;
use crate::code::Target;

/// Work-items at the same place.
#[derive(Debug, Default)]
pub(super) struct Strand {
    /// The blocks whose calls have not returned, outermost first.
    pub(super) calls: Vec<Target>,
    pub(super) block: Target,
    /// In order, and never empty.
    pub(super) lanes: Vec<Lane>,
}

impl Strand {
    fn compare(&self, other: &Self) -> Ordering {
        if self.calls.is_empty() && other.calls.is_empty() {
            return self.block.cmp(&other.block);
        }
        self.calls.iter().chain([&self.block]).cmp(other.calls.iter().chain([&other.block]))
    }
}

pub(super) struct Strands {
    lanes: usize,
    sub_group_size: usize,
    /// Latest first, no two at one place. The running strand is not among them.
    ready: Vec<Strand>,
    parked: Vec<Strand>,
    /// Those at a barrier, in the same order as `ready`.
    waiting: Vec<Strand>,
    /// Empty strands, kept for their allocations.
    spare: Vec<Strand>,
}

impl Strands {
    pub(super) fn new(lanes: usize, sub_group_size: usize) -> Self {
        Self {
            lanes,
            sub_group_size,
            ready: Vec::new(),
            parked: Vec::new(),
            waiting: Vec::new(),
            spare: Vec::new(),
        }
    }

    pub(super) fn start(&mut self) {
        let mut all = self.branch(&[], 0);
        all.lanes.extend(0..self.lanes as Lane);
        self.ready.push(all);
    }

    /// A strand with no lanes yet.
    pub(super) fn branch(&mut self, calls: &[Target], block: Target) -> Strand {
        let mut strand = self.spare.pop().unwrap_or_default();
        strand.calls.clear();
        strand.calls.extend_from_slice(calls);
        strand.lanes.clear();
        Strand { block, ..strand }
    }

    pub(super) fn retire(&mut self, strand: Strand) {
        self.spare.push(strand);
    }

    pub(super) fn take_earliest(&mut self) -> Option<Strand> {
        self.ready.pop()
    }

    /// Whether `strand` is before all that are ready.
    #[inline]
    pub(super) fn is_earliest(&self, strand: &Strand) -> bool {
        self.ready.last().is_none_or(|next| strand.compare(next).is_lt())
    }

    pub(super) fn make_ready(&mut self, strand: Strand) {
        self.spare.extend(insert(&mut self.ready, strand));
    }

    pub(super) fn wait(&mut self, strand: Strand) {
        self.spare.extend(insert(&mut self.waiting, strand));
    }

    /// The strands at barriers, latest first.
    pub(super) fn waiting(&self) -> &[Strand] {
        &self.waiting
    }

    /// Lets every strand at a barrier go on.
    pub(super) fn release(&mut self) {
        while let Some(strand) = self.waiting.pop() {
            self.make_ready(Strand { block: strand.block + 1, ..strand });
        }
    }

    /// Sets `strand` aside, with the rest of its sub-groups unless it is to wait `alone`.
    pub(super) fn park(&mut self, strand: Strand, alone: bool) {
        if !alone && !self.ready.is_empty() {
            let width = self.sub_group_size;
            let mut held = vec![false; self.lanes.div_ceil(width)];
            strand.lanes.iter().for_each(|&lane| held[usize::from(lane) / width] = true);
            for mut other in std::mem::take(&mut self.ready) {
                let mut mates = self.branch(&other.calls, other.block);
                mates
                    .lanes
                    .extend(other.lanes.extract_if(.., |lane| held[usize::from(*lane) / width]));
                if mates.lanes.is_empty() {
                    self.retire(mates);
                } else {
                    self.parked.push(mates);
                }
                if other.lanes.is_empty() { self.retire(other) } else { self.ready.push(other) }
            }
        }
        self.parked.push(strand);
    }

    /// Makes the parked strands ready, and says whether there were any.
    pub(super) fn unpark(&mut self) -> bool {
        let any = !self.parked.is_empty();
        while let Some(strand) = self.parked.pop() {
            self.make_ready(strand);
        }
        any
    }
}

/// Returns the strand if it is no longer needed.
fn insert(list: &mut Vec<Strand>, strand: Strand) -> Option<Strand> {
    if strand.lanes.is_empty() {
        return Some(strand);
    }
    match list.binary_search_by(|other| strand.compare(other)) {
        Ok(index) => {
            merge(&mut list[index].lanes, &strand.lanes);
            Some(strand)
        }
        Err(index) => {
            list.insert(index, strand);
            None
        }
    }
}

/// Merges from the back, in place.
fn merge(lanes: &mut Vec<Lane>, others: &[Lane]) {
    let (mut own, mut other) = (lanes.len(), others.len());
    lanes.resize(own + other, 0);
    while other > 0 {
        if own > 0 && lanes[own - 1] > others[other - 1] {
            own -= 1;
            lanes[own + other] = lanes[own];
        } else {
            other -= 1;
            lanes[own + other] = others[other];
        }
    }
}
