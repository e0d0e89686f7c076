//! Which bytes of an allocation nothing has written.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::{Mutex, MutexGuard};

use crate::{Space, limits};

/// Where an undefined value began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// In the allocation that was given this [tag](Unwritten::new).
    Allocation(u64),
    /// In a local or private variable.
    Variable(Space),
    /// As a value that the kernel never assigned.
    Value,
}

/// The bytes of one allocation that hold no defined value, each with its [`Origin`].
///
/// It keeps runs of bytes, so an allocation that is untouched or written whole costs next to
/// nothing. A launch updates it through [`Bytes::unwritten`](crate::Bytes::unwritten), and the caller
/// does for all else that writes. Past about a million runs, further ones count as written.
#[derive(Debug)]
pub struct Unwritten(Mutex<State>);

#[derive(Debug)]
pub(crate) struct State {
    pub(crate) runs: Runs,
    /// The launches under way that have written to the allocation. They say where only at their end.
    pub(crate) writers: Vec<usize>,
}

impl Unwritten {
    /// For a new allocation of `size` bytes, which faults will name by this `tag`.
    pub fn new(size: u64, tag: u64) -> Self {
        let mut runs = Runs::default();
        runs.insert(0..size, Origin::Allocation(tag));
        Self(Mutex::new(State { runs, writers: Vec::new() }))
    }

    /// The bytes at these offsets now hold defined values.
    pub fn write(&self, bytes: Range<u64>) {
        self.lock().runs.remove(bytes);
    }

    /// The bytes from offset `to` on are now a copy of `bytes` of `source`, which may be this one.
    pub fn copy(&self, to: u64, source: &Self, bytes: Range<u64>) {
        let moved = |offset: u64| offset - bytes.start + to;
        let (unwritten, ours) = (source.within(bytes.clone()), &mut self.lock().runs);
        ours.remove(to..moved(bytes.end));
        for (run, origin) in unwritten {
            ours.insert(moved(run.start)..moved(run.end), origin);
        }
    }

    /// The runs of unwritten bytes among `bytes`, in order.
    pub fn within(&self, bytes: Range<u64>) -> Vec<(Range<u64>, Origin)> {
        self.lock().runs.within(bytes).collect()
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }
}

/// Disjoint runs of bytes: the end and the origin of each, by its start.
#[derive(Debug, Default)]
pub(crate) struct Runs(BTreeMap<u64, (u64, Origin)>);

impl Runs {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.0.len() >= limits::UNWRITTEN_RUNS
    }

    pub(crate) fn within(&self, bytes: Range<u64>) -> impl Iterator<Item = (Range<u64>, Origin)> {
        let first =
            self.0.range(..=bytes.start).next_back().map_or(bytes.start, |(&start, _)| start);
        (self.0.range(first..bytes.end.max(first)))
            .map(move |(&start, &(end, origin))| {
                (start.max(bytes.start)..end.min(bytes.end), origin)
            })
            .filter(|(run, _)| !run.is_empty())
    }

    /// The bytes around `offset` that are in no run, which are none if it is in one.
    pub(crate) fn gap_at(&self, offset: u64) -> Range<u64> {
        let start = self.0.range(..=offset).next_back().map_or(0, |(_, &(end, _))| end);
        let end = self.0.range(offset..).next().map_or(u64::MAX, |(&start, _)| start);
        if start > offset { 0..0 } else { start..end }
    }

    pub(crate) fn remove(&mut self, bytes: Range<u64>) {
        while let Some((&start, &(end, origin))) = self.0.range(..bytes.end).next_back()
            && end > bytes.start
            && !bytes.is_empty()
        {
            if start < bytes.start && !(self.is_full() && end > bytes.end) {
                self.0.insert(start, (bytes.start, origin));
            } else {
                self.0.remove(&start);
            }
            if end > bytes.end {
                self.0.insert(bytes.end, (end, origin));
            }
        }
    }

    /// `bytes` is in no run yet.
    pub(crate) fn insert(&mut self, bytes: Range<u64>, origin: Origin) {
        let is_full = self.is_full();
        match self.0.range_mut(..bytes.start).next_back() {
            Some((_, before)) if *before == (bytes.start, origin) => before.0 = bytes.end,
            _ if is_full || bytes.is_empty() => {}
            _ => drop(self.0.insert(bytes.start, (bytes.end, origin))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_an_origin_for_each_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let tracked = [0, 1].map(|tag| Unwritten::new(100, tag));
            let mut plain = [0, 1].map(|tag| vec![Some(Origin::Allocation(tag)); 100]);
            for _ in 0..20 {
                let (target, source, size) =
                    (random.usize(..2), random.usize(..2), random.usize(..30));
                let (to, from) = (random.usize(..=100 - size), random.usize(..=100 - size));
                let mut new = vec![None; size];
                if random.bool() {
                    tracked[target].write(to as u64..(to + size) as u64);
                } else {
                    tracked[target].copy(
                        to as u64,
                        &tracked[source],
                        from as u64..(from + size) as u64,
                    );
                    new.copy_from_slice(&plain[source][from..from + size]);
                }
                plain[target][to..to + size].copy_from_slice(&new);
                let runs = tracked[target].within(0..100).into_iter();
                let expected =
                    (0..).zip(&plain[target]).filter_map(|(at, origin)| Some((at, (*origin)?)));
                assert!(
                    runs.flat_map(|(run, origin)| run.map(move |at| (at, origin))).eq(expected)
                );
            }
        }
    }
}
