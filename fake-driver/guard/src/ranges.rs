//! Sets of addresses.

use std::ops::Range;

use ze_validate::intervals::overlap;

use crate::pages;

/// Ranges in order. None is empty, and no two touch.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub(crate) struct Ranges(Vec<Range<usize>>);

impl Ranges {
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.0.iter().cloned()
    }

    /// From its first byte to its last.
    pub(crate) fn bounds(&self) -> Range<usize> {
        self.0.first().zip(self.0.last()).map_or(0..0, |(first, last)| first.start..last.end)
    }

    /// Its parts that lie in `range`.
    pub(crate) fn within(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let first = self.0.partition_point(|it| it.end <= range.start);
        self.0[first..].iter().map_while(move |it| overlap(it, &range))
    }

    pub(crate) fn without(&self, holes: &Self) -> Self {
        let mut rest = Vec::new();
        for range in self.iter() {
            let mut start = range.start;
            for hole in holes.within(range.clone()) {
                rest.push(start..hole.start);
                start = hole.end;
            }
            rest.push(start..range.end);
        }
        Self::from_iter(rest)
    }

    /// The pages that it covers from end to end.
    pub(crate) fn whole_pages(&self) -> Self {
        self.iter().map(pages::inside).collect()
    }

    /// The start of each page that it touches.
    pub(crate) fn pages(&self) -> impl Iterator<Item = usize> + use<> {
        let touched = Self::from_iter(self.iter().map(pages::around));
        touched.0.into_iter().flat_map(|range| range.step_by(pages::size()))
    }
}

impl FromIterator<Range<usize>> for Ranges {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let mut ranges = Vec::from_iter(ranges.into_iter().filter(|it| !it.is_empty()));
        ranges.sort_by_key(|it| it.start);
        ranges.dedup_by(|next, last| {
            let touches = next.start <= last.end;
            if touches {
                last.end = last.end.max(next.end);
            }
            touches
        });
        Self(ranges)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn ranges_behave_as_sets_of_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        let bytes = |ranges: &Ranges| BTreeSet::from_iter(ranges.iter().flatten());
        for _ in 0..2000 {
            let [a, b] = [(); 2].map(|()| {
                let given = Vec::from_iter((0..4).map(|_| random.usize(..40)..random.usize(..40)));
                let ranges = Ranges::from_iter(given.clone());
                assert_eq!(bytes(&ranges), given.into_iter().flatten().collect());
                assert!(ranges.0.is_sorted_by(|a, b| a.end < b.start));
                ranges
            });
            assert_eq!(bytes(&a.without(&b)), &bytes(&a) - &bytes(&b));
            assert!(a.within(b.bounds()).flatten().eq(bytes(&a).range(b.bounds()).copied()));
        }
    }
}
