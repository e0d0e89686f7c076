//! A map from disjoint ranges of addresses.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Debug)]
pub(super) struct Intervals<T> {
    /// Each range's end and value, by its start.
    entries: BTreeMap<usize, (usize, T)>,
}

impl<T> Default for Intervals<T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new() }
    }
}

impl<T: Clone> Intervals<T> {
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// The entries that reach into `range`, last first.
    pub(super) fn overlapping(
        &self,
        range: Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, &T)> {
        let before_end = self.entries.range(..range.end).rev();
        let entries = before_end.map(|(&start, (end, value))| (start..*end, value));
        entries.take_while(move |(entry, _)| entry.end > range.start)
    }

    /// The value of exactly this range.
    pub(super) fn get_mut(&mut self, range: &Range<usize>) -> Option<&mut T> {
        self.entries.get_mut(&range.start).filter(|it| it.0 == range.end).map(|it| &mut it.1)
    }

    /// Gives `range`, which is not empty, a value in place of any others.
    pub(super) fn set(&mut self, range: Range<usize>, value: T) {
        match self.get_mut(&range) {
            Some(old) => *old = value,
            None => {
                self.take(range.clone()).for_each(drop);
                self.entries.insert(range.start, (range.end, value));
            }
        }
    }

    /// Removes `range`, as the iterator gives what was there, in order.
    pub(super) fn take(&mut self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, T)> {
        for address in [range.start, range.end] {
            let before = self.entries.range_mut(..address).next_back();
            if let Some((_, entry)) = before.filter(|(_, entry)| entry.0 > address) {
                let rest = entry.clone();
                entry.0 = address;
                self.entries.insert(address, rest);
            }
        }
        self.entries.extract_if(range, |_, _| true).map(|(start, (end, value))| (start..end, value))
    }

    #[inline]
    pub(super) fn remove(&mut self, range: Range<usize>) {
        if self.overlapping(range.clone()).next().is_some() {
            self.take(range).for_each(drop);
        }
    }

    pub(super) fn retain(&mut self, mut keeps: impl FnMut(&T) -> bool) {
        self.entries.retain(|_, (_, value)| keeps(value));
    }
}
