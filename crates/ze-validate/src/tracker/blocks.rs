//! The blocks that a program's allocator has made of one allocation, as far as it has told.
//!
//! A kernel may run long after its blocks have gone to other owners, and only the latest block at
//! each address is kept. So for a launch from before a change of hands the answer is generous: it is
//! never less than what the launch could rightly use.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::names::Site;

#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub site: Site,
    pub tick: u64,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub range: Range<usize>,
    pub taken: Moment,
    /// Whether no command of an earlier owner was left by then.
    pub was_idle: bool,
    pub returned: Option<Moment>,
    /// The furthest that it or an earlier block with the same start has reached.
    furthest: usize,
}

#[derive(Debug, Default)]
pub struct Blocks {
    /// No two overlap, even as far as they have ever reached.
    by_start: BTreeMap<usize, Block>,
    /// The last tick at which a block was laid over one with another start.
    reshaped: u64,
}

impl Block {
    /// What a command that was appended at `tick` may use of it.
    pub fn bounds_at(&self, tick: u64) -> Range<usize> {
        match self.returned {
            _ if self.taken.tick > tick => self.range.start..self.furthest,
            Some(returned) if returned.tick <= tick => self.range.start..self.range.start,
            _ => self.range.clone(),
        }
    }
}

impl Blocks {
    pub(crate) fn take(&mut self, range: Range<usize>, taken: Moment, was_idle: bool) {
        let (start, end) = (range.start, range.end);
        let earlier = self.by_start.remove(&start).map_or(end, |block| block.furthest);
        let first = self.by_start.range(..start).next_back().map_or(start, |(&first, _)| first);
        let is_displaced = |_: &usize, other: &mut Block| {
            let overlaps = other.range.end > start || other.range.start > start;
            if overlaps || other.furthest > start {
                (other.furthest, self.reshaped) = (other.range.end, taken.tick);
            }
            overlaps
        };
        self.by_start.extract_if(first..end, is_displaced).for_each(drop);
        let furthest = end.max(earlier);
        self.by_start.insert(start, Block { range, taken, was_idle, returned: None, furthest });
    }

    pub(crate) fn give_back(&mut self, start: usize, returned: Moment) {
        if let Some(block) = self.by_start.get_mut(&start) {
            block.returned.get_or_insert(returned);
        }
    }

    /// Whether they say what a command that was appended at `tick` may use.
    #[inline]
    pub fn are_known_at(&self, tick: u64) -> bool {
        !self.by_start.is_empty() && self.reshaped <= tick
    }

    /// The last block that starts at or before `address`.
    #[inline]
    pub fn at(&self, address: usize) -> Option<&Block> {
        self.by_start.range(..=address).next_back().map(|(_, block)| block)
    }

    /// Those that have an owner.
    pub(crate) fn owned(&self) -> impl Iterator<Item = &Block> {
        self.by_start.values().filter(|block| block.returned.is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every history of four changes to four bytes, against the owner of each byte at each tick.
    #[test]
    fn an_old_command_keeps_all_that_it_had_and_a_new_one_gets_no_more() {
        const BYTES: usize = 4;
        const STEPS: u32 = 4;
        let ranges = Vec::from_iter((1..=BYTES).flat_map(|end| (0..end).map(move |it| it..end)));
        let choices = ranges.len() + BYTES;
        for history in 0..choices.pow(STEPS) {
            let (mut blocks, mut owned) = (Blocks::default(), vec![Vec::<Range<usize>>::new()]);
            for step in 0..STEPS {
                let moment = Moment { site: Site::THIS_CALL, tick: u64::from(step) + 1 };
                let (choice, mut now) =
                    (history / choices.pow(step) % choices, owned[step as usize].clone());
                if let Some(new) = ranges.get(choice) {
                    blocks.take(new.clone(), moment, false);
                    now.retain(|old| old.end <= new.start || new.end <= old.start);
                    now.push(new.clone());
                } else {
                    blocks.give_back(choice - ranges.len(), moment);
                    now.retain(|old| old.start != choice - ranges.len());
                }
                owned.push(now);
            }
            for (tick, owned) in (0..).zip(&owned).filter(|(it, _)| blocks.are_known_at(*it)) {
                for byte in 0..BYTES {
                    let may_use =
                        blocks.at(byte).is_some_and(|it| it.bounds_at(tick).contains(&byte));
                    let is_owned = owned.iter().any(|range| range.contains(&byte));
                    let is_generous = may_use && tick < STEPS.into();
                    assert!(may_use == is_owned || is_generous, "{byte} at {tick} of {history}");
                }
            }
        }
    }
}
