//! Sets of bytes, in which evenly spaced pieces cost no more than one.

use std::ops::Range;

use smallvec::SmallVec;

use crate::intervals::overlap;

/// What a command does to memory.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Access {
    Read,
    AtomicRead,
    AtomicWrite,
    Write,
}

impl Access {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    /// Whether the two race when they touch the same byte and nothing orders them.
    pub(super) fn conflicts_with(self, other: Self) -> bool {
        let is_atomic = |it| matches!(it, Self::AtomicRead | Self::AtomicWrite);
        (self.writes() || other.writes()) && !(is_atomic(self) && is_atomic(other))
    }
}

/// `count` pieces of `length` bytes, whose starts are `stride` apart.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Run {
    pub start: usize,
    pub length: usize,
    pub stride: usize,
    pub count: usize,
}

impl Run {
    #[inline]
    fn end(self) -> usize {
        self.start + (self.count - 1) * self.stride + self.length
    }

    /// The first piece that ends after `address`, which is before the run's end.
    fn piece_from(self, address: usize) -> Range<usize> {
        let passed = address.checked_sub(self.start + self.length);
        let start = self.start + passed.map_or(0, |it| (it / self.stride + 1) * self.stride);
        start..start + self.length
    }
}

impl From<Range<usize>> for Run {
    #[inline]
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start, length: range.len(), stride: range.len(), count: 1 }
    }
}

/// The bytes that one command accesses in one way.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Footprint {
    /// None is empty, and each ends before the next starts.
    runs: SmallVec<[Run; 1]>,
}

impl Footprint {
    /// Adds bytes, and says whether it could: they must start after all that it has.
    #[must_use]
    pub fn try_push(&mut self, mut run: Run) -> bool {
        if run.length == 0 || run.count == 0 {
            return true;
        }
        if run.count == 1 || run.stride <= run.length {
            run = Run::from(run.start..run.end());
        }
        match self.runs.last_mut() {
            Some(last) if run.start < last.end() => return false,
            Some(last) if (last.count, run.count, last.end()) == (1, 1, run.start) => {
                *last = Run::from(last.start..run.end());
            }
            Some(last) if (last.count, run.count, last.length) == (1, 1, run.length) => {
                (last.stride, last.count) = (run.start - last.start, 2);
            }
            Some(last)
                if last.length == run.length
                    && last.start + last.count * last.stride == run.start
                    && (run.count == 1 || run.stride == last.stride) =>
            {
                last.count += run.count;
            }
            _ => self.runs.push(run),
        }
        true
    }

    /// The bytes of `runs`, in as few footprints as their order allows.
    pub fn gather(runs: impl IntoIterator<Item = Run>) -> impl Iterator<Item = Self> {
        let mut runs = runs.into_iter().peekable();
        std::iter::from_fn(move || {
            let mut footprint = Self::default();
            while runs.next_if(|&run| footprint.try_push(run)).is_some() {}
            Some(footprint).filter(|it| !it.runs.is_empty())
        })
    }

    /// From its first byte to its last.
    pub fn bounds(&self) -> Range<usize> {
        self.runs
            .first()
            .zip(self.runs.last())
            .map_or(0..0, |(first, last)| first.start..last.end())
    }

    /// Its ranges, in order.
    pub fn pieces(&self) -> impl Iterator<Item = Range<usize>> {
        self.runs.iter().flat_map(|run| {
            let starts = (0..run.count).map(|index| run.start + index * run.stride);
            starts.map(|start| start..start + run.length)
        })
    }

    pub fn bytes(&self) -> usize {
        self.runs.iter().map(|run| run.length * run.count).sum()
    }

    pub(super) fn runs(&self) -> usize {
        self.runs.len()
    }

    fn run_from(&self, address: usize) -> Option<Run> {
        self.runs.get(self.runs.partition_point(|run| run.end() <= address)).copied()
    }

    /// The first of its bytes that lie in `range`.
    pub fn first_in(&self, range: &Range<usize>) -> Option<Range<usize>> {
        overlap(&self.run_from(range.start)?.piece_from(range.start), range)
    }

    /// The first bytes that the two share.
    pub(super) fn first_shared(&self, other: &Self) -> Option<Range<usize>> {
        let mut address = 0;
        loop {
            let (ours, theirs) = (self.run_from(address)?, other.run_from(address)?);
            let (our_piece, their_piece) = (ours.piece_from(address), theirs.piece_from(address));
            if let Some(shared) = overlap(&our_piece, &their_piece) {
                return Some(shared);
            }
            address = our_piece.start.max(their_piece.start);
            // Past both starts, a piece of one run lay in a gap of the other. With one stride all do.
            if ours.stride == theirs.stride && address > ours.start.max(theirs.start) {
                address = address.max(ours.end().min(theirs.end()));
            }
        }
    }
}

impl From<Range<usize>> for Footprint {
    #[inline]
    fn from(range: Range<usize>) -> Self {
        Self { runs: (!range.is_empty()).then(|| range.into()).into_iter().collect() }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn random_footprint(random: &mut fastrand::Rng) -> (Footprint, BTreeSet<usize>) {
        let (mut footprint, mut bytes) = (Footprint::default(), BTreeSet::new());
        for _ in 0..random.usize(..5) {
            let start = footprint.bounds().end + random.usize(..8);
            let (length, stride) = (random.usize(..4), [2, 7, 7, 8][random.usize(..4)]);
            let count = [0, 1, 1, 9][random.usize(..4)];
            assert!(footprint.try_push(Run { start, length, stride, count }));
            bytes.extend((0..count).flat_map(|it| (start + it * stride..).take(length)));
        }
        (footprint, bytes)
    }

    #[test]
    fn footprints_meet_where_sets_of_bytes_do() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let [(a, a_bytes), (b, b_bytes)] = [(); 2].map(|()| random_footprint(&mut random));
            assert_eq!(BTreeSet::from_iter(a.pieces().flatten()), a_bytes);
            assert_eq!(a.bytes(), a_bytes.len());
            let shared = a_bytes.intersection(&b_bytes).next().copied();
            assert_eq!(a.first_shared(&b).map(|it| it.start), shared, "{a:?} and {b:?}");
            let first = a_bytes.range(b.bounds()).next().copied();
            assert_eq!(a.first_in(&b.bounds()).map(|it| it.start), first);
        }
    }

    #[test]
    fn evenly_spaced_ranges_become_one_run() {
        let ranges = (0..100_000).map(|item| Run::from(8 * item..8 * item + 4));
        assert_eq!(Vec::from_iter(Footprint::gather(ranges).map(|it| it.runs())), [1]);
    }

    #[test]
    fn ranges_join_if_they_touch_and_start_another_footprint_if_they_go_back() {
        let ranges = [0..4, 4..12, 20..21, 16..18].map(Run::from);
        let gathered = Footprint::gather(ranges).map(|it| (it.bounds(), it.runs()));
        assert_eq!(Vec::from_iter(gathered), [(0..21, 2), (16..18, 1)]);
    }

    /// A search that visited each piece would not end.
    #[test]
    fn runs_of_one_stride_are_told_apart_at_once() {
        let field = |start| Run { start, length: 4, stride: 8, count: 1 << 50 };
        let [a, b] = [0, 4].map(|start| Footprint::gather([field(start)]).next().unwrap());
        assert_eq!(a.first_shared(&b), None);
    }
}
