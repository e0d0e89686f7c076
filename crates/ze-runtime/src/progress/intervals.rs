//! For each byte of an object, the last command of one queue that touched it.

use std::ops::Range;

use smallvec::SmallVec;

/// Sorted, and with no two that overlap.
#[derive(Debug, Default)]
pub(super) struct Intervals(SmallVec<[Interval; 1]>);

#[derive(Clone, Copy, Debug)]
struct Interval {
    start: usize,
    end: usize,
    position: u64,
}

impl Intervals {
    /// The last command that touched any of `bytes`, or 0.
    pub(super) fn last_in(&self, bytes: Range<usize>) -> u64 {
        self.0[self.overlapping(&bytes)].iter().map(|it| it.position).max().unwrap_or(0)
    }

    /// `position` must be no earlier than any so far. Those up to `completed` may be forgotten.
    #[inline]
    pub(super) fn insert(
        &mut self,
        bytes: Range<usize>,
        position: u64,
        completed: impl FnOnce() -> u64,
    ) {
        let new = Interval { start: bytes.start, end: bytes.end, position };
        match &mut self.0[..] {
            _ if bytes.is_empty() => {}
            [only] if new.start <= only.start && only.end <= new.end => *only = new,
            [] => self.0.push(new),
            _ => self.splice(new, completed()),
        }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    fn splice(&mut self, new: Interval, completed: u64) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|it| it.position > completed);
        }
        let replaced = self.overlapping(&(new.start..new.end));
        let old = &self.0[replaced.clone()];
        let before = old.first().map(|&it| Interval { end: new.start, ..it });
        let after = old.last().map(|&it| Interval { start: new.end, ..it });
        let parts = [before, Some(new), after].into_iter().flatten().filter(|it| it.start < it.end);
        self.0.drain(replaced.clone());
        self.0.insert_many(replaced.start, parts);
    }

    fn overlapping(&self, bytes: &Range<usize>) -> Range<usize> {
        let first = self.0.partition_point(|it| it.end <= bytes.start);
        let count = self.0[first..].partition_point(|it| !bytes.is_empty() && it.start < bytes.end);
        first..first + count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_an_array_of_bytes() {
        const BYTES: usize = 5;
        let ranges = Vec::from_iter((0..=BYTES).flat_map(|end| (0..=end).map(move |it| it..end)));
        for choice in 0..ranges.len().pow(3) {
            let (mut intervals, mut model) = (Intervals::default(), [0; BYTES]);
            for step in 0..3 {
                let range = &ranges[choice / ranges.len().pow(step) % ranges.len()];
                intervals.insert(range.clone(), u64::from(step) + 1, || 0);
                model[range.clone()].fill(u64::from(step) + 1);
            }
            for range in &ranges {
                let last = model[range.clone()].iter().copied().max().unwrap_or(0);
                assert_eq!(intervals.last_in(range.clone()), last, "{range:?} of {model:?}");
            }
        }
    }

    #[test]
    fn completed_commands_do_not_pile_up() {
        let mut intervals = Intervals::default();
        for byte in 10..10_000 {
            intervals.insert(byte..byte + 1, byte as u64, || byte as u64 - 10);
        }
        assert!(intervals.0.len() <= 32);
        assert_eq!(intervals.last_in(9990..9991), 9990);
    }
}
