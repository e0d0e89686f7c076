//! A map from disjoint ranges of addresses, for the checker, the simulator and the guards.

use std::collections::BTreeMap;
use std::ops::Range;

/// The bytes that two ranges share, if any.
#[inline]
pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> Option<Range<usize>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|shared| !shared.is_empty())
}

/// Neighbours never merge, so a range keeps its identity until another is laid over it.
#[derive(Debug)]
pub struct Intervals<T> {
    /// Each range's end and value, by its start.
    entries: BTreeMap<usize, (usize, T)>,
}

impl<T> Default for Intervals<T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new() }
    }
}

impl<T: Clone> Intervals<T> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The entry that holds `address`.
    #[inline]
    pub fn at(&self, address: usize) -> Option<(Range<usize>, &T)> {
        self.overlapping(address..address.checked_add(1)?).next()
    }

    /// The entries that overlap `range`, last first.
    pub fn overlapping(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, &T)> {
        let before_end = self.entries.range(..range.end).rev();
        let entries = before_end.map(|(&start, (end, value))| (start..*end, value));
        entries.take_while(move |(entry, _)| entry.end > range.start)
    }

    /// The value of exactly this range.
    pub fn get_mut(&mut self, range: &Range<usize>) -> Option<&mut T> {
        self.entries.get_mut(&range.start).filter(|it| it.0 == range.end).map(|it| &mut it.1)
    }

    /// Gives `range`, which is not empty, a value in place of any others.
    pub fn set(&mut self, range: Range<usize>, value: T) {
        match self.get_mut(&range) {
            Some(old) => *old = value,
            None => {
                self.take(range.clone()).for_each(drop);
                self.entries.insert(range.start, (range.end, value));
            }
        }
    }

    /// Removes `range`, as the iterator gives what was there, in order.
    pub fn take(&mut self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, T)> {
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
    pub fn remove(&mut self, range: Range<usize>) {
        if self.overlapping(range.clone()).next().is_some() {
            self.take(range).for_each(drop);
        }
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(&T) -> bool) {
        self.entries.retain(|_, (_, value)| keeps(value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_an_array_of_bytes() {
        const BYTES: usize = 5;
        let ranges = Vec::from_iter((1..=BYTES).flat_map(|end| (0..end).map(move |it| it..end)));
        let choices = 2 * ranges.len();
        for history in 0..choices.pow(3) {
            let (mut intervals, mut model) = (Intervals::default(), [None; BYTES]);
            for step in 0..3 {
                let choice = history / choices.pow(step) % choices;
                let (range, value) = (&ranges[choice / 2], (choice % 2 == 0).then_some(step));
                match value {
                    Some(value) => intervals.set(range.clone(), value),
                    None => intervals.remove(range.clone()),
                }
                model[range.clone()].fill(value);
            }
            let values = std::array::from_fn(|byte| intervals.at(byte).map(|(_, &value)| value));
            assert_eq!(values, model, "history {history}");
            assert_eq!(intervals.is_empty(), model == [None; BYTES]);
        }
    }
}
