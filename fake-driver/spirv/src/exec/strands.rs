//! Which work-items of a group run next.
//!
//! The strand at the earliest place runs first, and strands that meet are joined. A sub-group that
//! only polls is parked, all of it, so that the one that it waits for gets a turn.

use std::cmp::Ordering;
use std::rc::Rc;

use crate::batch::{Lanes, Point};
use crate::code::{Site, Target};

/// Strands that part share their calls, so they are quick to copy and to compare.
pub(super) type Calls = Rc<Vec<Target>>;

/// Work-items at the same place.
#[derive(Debug)]
pub(super) struct Strand {
    /// The blocks whose calls have not returned, outermost first.
    pub(super) calls: Calls,
    pub(super) block: Target,
    /// Never empty.
    pub(super) lanes: Lanes,
}

impl Strand {
    #[inline]
    pub(super) fn at(&self, site: Site) -> Point<'_> {
        Point { site, calls: &self.calls }
    }

    /// Lanes that leave this strand for `block`.
    #[inline]
    pub(super) fn branch(&self, block: Target, lanes: Lanes) -> Self {
        Self { calls: self.calls.clone(), block, lanes }
    }

    #[inline]
    fn compare(&self, other: &Self) -> Ordering {
        if Rc::ptr_eq(&self.calls, &other.calls) {
            return self.block.cmp(&other.block);
        }
        let (ours, theirs) = (&self.calls[..], &other.calls[..]);
        let depth = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
        let (a, b) =
            (ours.get(depth).unwrap_or(&self.block), theirs.get(depth).unwrap_or(&other.block));
        a.cmp(b).then(ours.len().cmp(&theirs.len()))
    }
}

pub(super) struct Strands {
    all: Lanes,
    no_calls: Calls,
    sub_group_size: usize,
    /// Latest first, no two at one place. The running strand is not among them.
    ready: Vec<Strand>,
    parked: Vec<Strand>,
    /// Those at a barrier, in the same order as `ready`.
    waiting: Vec<Strand>,
}

impl Strands {
    pub(super) fn new(lanes: usize, sub_group_size: usize) -> Self {
        Self {
            all: Lanes::all(lanes),
            no_calls: Calls::default(),
            sub_group_size,
            ready: Vec::new(),
            parked: Vec::new(),
            waiting: Vec::new(),
        }
    }

    pub(super) fn start(&mut self) {
        self.ready.push(Strand { calls: self.no_calls.clone(), block: 0, lanes: self.all.clone() });
    }

    pub(super) fn take_earliest(&mut self) -> Option<Strand> {
        self.ready.pop()
    }

    /// Makes `running` the earliest strand, with all the lanes that are at its place.
    #[inline]
    pub(super) fn yield_to_earliest(&mut self, running: &mut Strand) {
        let Some(next) = self.ready.last_mut() else { return };
        match running.compare(next) {
            Ordering::Less => {}
            Ordering::Equal => {
                running.lanes.join(&next.lanes);
                self.ready.pop();
            }
            Ordering::Greater => {
                if let Some(next) = self.ready.pop() {
                    self.make_ready(std::mem::replace(running, next));
                }
            }
        }
    }

    #[inline]
    pub(super) fn make_ready(&mut self, strand: Strand) {
        insert(&mut self.ready, strand);
    }

    pub(super) fn wait(&mut self, strand: Strand) {
        insert(&mut self.waiting, strand);
    }

    /// The strands at barriers, latest first.
    pub(super) fn waiting(&self) -> &[Strand] {
        &self.waiting
    }

    /// Lets every strand at a barrier go on.
    pub(super) fn pass_barrier(&mut self) {
        while let Some(strand) = self.waiting.pop() {
            self.make_ready(Strand { block: strand.block + 1, ..strand });
        }
    }

    /// Sets `strand` aside, with the rest of its sub-groups unless it is to wait `alone`.
    pub(super) fn park(&mut self, strand: Strand, alone: bool) {
        let width = self.sub_group_size;
        let sub_groups = |index: usize| whole_sub_groups(strand.lanes.words()[index], width);
        if !alone {
            self.ready.retain_mut(|other| {
                let mates = other.lanes.split_off(sub_groups);
                self.parked.extend((!mates.is_empty()).then(|| other.branch(other.block, mates)));
                !other.lanes.is_empty()
            });
        }
        self.parked.push(strand);
    }

    /// Takes those lanes out of `running` of whose sub-group a part is parked, and parks them too.
    pub(super) fn park_with_mates(&mut self, running: &mut Strand) {
        let lanes = running.lanes.split_off(|index| {
            let parked = self.parked.iter().fold(0, |all, it| all | it.lanes.words()[index]);
            whole_sub_groups(parked, self.sub_group_size)
        });
        self.parked.extend((!lanes.is_empty()).then(|| running.branch(running.block, lanes)));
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

/// The bits of each sub-group of `width` lanes that has any bit of `word`.
fn whole_sub_groups(word: u64, width: usize) -> u64 {
    let whole = (0..64).step_by(width).map(|first| u64::MAX >> (64 - width) << first);
    whole.filter(|lanes| word & lanes != 0).sum()
}

#[inline(always)]
fn insert(list: &mut Vec<Strand>, strand: Strand) {
    if list.last().is_none_or(|next| strand.compare(next).is_lt()) {
        return list.push(strand);
    }
    match list.binary_search_by(|other| strand.compare(other)) {
        Ok(index) => list[index].lanes.join(&strand.lanes),
        Err(index) => list.insert(index, strand),
    }
}
