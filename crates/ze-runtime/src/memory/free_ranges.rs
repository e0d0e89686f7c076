//! Sharing out a range of offsets: best fit, and neighbours merge when they come back.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Default)]
pub(super) struct FreeRanges {
    /// From start to length. No two touch.
    by_start: BTreeMap<usize, usize>,
    /// The same, as length and start.
    by_length: BTreeSet<(usize, usize)>,
    total: usize,
}

impl FreeRanges {
    pub(super) fn new(length: usize) -> Self {
        let mut ranges = Self::default();
        ranges.insert(0, length);
        ranges
    }

    pub(super) fn total(&self) -> usize {
        self.total
    }

    /// The start of `length` offsets that are now taken.
    pub(super) fn take(&mut self, length: usize) -> Option<usize> {
        let &(found, start) = self.by_length.range((length, 0)..).next()?;
        self.remove(start, found);
        if found > length {
            self.insert(start + length, found - length);
        }
        Some(start)
    }

    pub(super) fn give_back(&mut self, mut start: usize, length: usize) {
        let mut end = start + length;
        if let Some((&before, &length)) = self.by_start.range(..start).next_back()
            && before + length == start
        {
            self.remove(before, length);
            start = before;
        }
        if let Some(&length) = self.by_start.get(&end) {
            self.remove(end, length);
            end += length;
        }
        self.insert(start, end - start);
    }

    fn insert(&mut self, start: usize, length: usize) {
        self.by_start.insert(start, length);
        self.by_length.insert((length, start));
        self.total += length;
    }

    fn remove(&mut self, start: usize, length: usize) {
        self.by_start.remove(&start);
        self.by_length.remove(&(length, start));
        self.total -= length;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_gap_is_taken_and_gaps_merge_on_both_sides() {
        let mut ranges = FreeRanges::new(10);
        assert_eq!(
            [3, 1, 2, 1, 4].map(|it| ranges.take(it)),
            [Some(0), Some(3), Some(4), Some(6), None]
        );
        ranges.give_back(0, 3);
        ranges.give_back(4, 2);
        assert_eq!((ranges.take(4), ranges.take(2)), (None, Some(4)));
        [(4, 2), (6, 1), (3, 1)]
            .into_iter()
            .for_each(|(start, length)| ranges.give_back(start, length));
        assert_eq!((ranges.total(), ranges.take(10)), (10, Some(0)));
        assert!(ranges.by_start.is_empty() && ranges.by_length.is_empty());
    }
}
