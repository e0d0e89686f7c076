//! Which bytes of an allocation nothing has written.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::RwLock;

use crate::batch::ByteSet;
use crate::{Origin, limits};

/// The bytes of one allocation that hold no defined value, each with its [`Origin`].
///
/// It takes at most a bit for each byte, and next to nothing where memory is untouched or written
/// whole. A launch updates it through [`Bytes::unwritten`](crate::Bytes::unwritten), and the caller
/// does for all else that writes.
#[derive(Debug)]
#[doc(hidden)]
pub struct Unwritten(pub(crate) RwLock<State>);

#[derive(Debug)]
pub(crate) struct State {
    size: u64,
    own: Origin,
    /// Every byte before this is written, whatever `written` says.
    pub(crate) prefix: u64,
    pub(crate) written: ByteSet,
    origins: Origins,
    /// The launches under way that have written to the allocation. They say where only at their end.
    pub(crate) writers: Vec<usize>,
}

impl Unwritten {
    /// For a new allocation of `size` bytes, which faults will name by this `tag`.
    pub fn new(size: u64, tag: u64) -> Self {
        let (own, written, origins) =
            (Origin::Allocation(tag), ByteSet::default(), Origins::default());
        Self(RwLock::new(State { size, own, prefix: 0, written, origins, writers: Vec::new() }))
    }

    /// The bytes at these offsets now hold defined values.
    pub fn write(&self, bytes: Range<u64>) {
        self.0.write().write(bytes);
    }

    /// The bytes from offset `to` on are now a copy of `bytes` of `source`, which may be this one.
    pub fn copy(&self, to: u64, source: &Self, bytes: Range<u64>) {
        let moved = |offset: u64| offset - bytes.start + to;
        let (unwritten, ours) = (source.within(bytes.clone()), &mut *self.0.write());
        ours.write(to..moved(bytes.end));
        for (run, origin) in unwritten {
            ours.unwrite(moved(run.start)..moved(run.end), origin);
        }
    }

    /// The runs of unwritten bytes among `bytes`, in order.
    pub fn within(&self, bytes: Range<u64>) -> Vec<(Range<u64>, Origin)> {
        let mut runs = Vec::new();
        self.0.read().runs(bytes, |run, origin| runs.push((run, origin)));
        runs
    }
}

impl State {
    pub(crate) fn runs(&self, bytes: Range<u64>, mut visit: impl FnMut(Range<u64>, Origin)) {
        let bytes = bytes.start.max(self.prefix)..bytes.end.min(self.size);
        self.written
            .runs(bytes, false)
            .for_each(|run| self.origins.divide(run, self.own, &mut visit));
    }

    pub(crate) fn write(&mut self, bytes: Range<u64>) {
        let end = bytes.end.min(self.size);
        if bytes.start <= self.prefix {
            self.prefix = self.prefix.max(end);
        } else if bytes.start < end {
            self.written.insert(bytes.start..end);
        }
        self.settle();
    }

    pub(crate) fn write_all(&mut self, bytes: &ByteSet) {
        if self.prefix < self.size {
            self.written.absorb(bytes.clone());
            self.settle();
        }
    }

    fn settle(&mut self) {
        self.prefix = self.written.find(self.prefix..self.size, false);
        if self.prefix == self.size {
            (self.written, self.origins) = Default::default();
        }
    }

    pub(crate) fn unwrite(&mut self, bytes: Range<u64>, origin: Origin) {
        if bytes.start < self.prefix {
            self.written.insert(bytes.start..self.prefix);
            self.prefix = bytes.start;
        }
        self.written.remove(bytes.clone());
        self.origins.set(bytes, origin);
    }
}

/// The origins of the bytes that were copied in: the end and the origin of each run, by its start.
/// Once it is full, further bytes may be given a wrong one.
#[derive(Debug, Default)]
pub(crate) struct Origins(BTreeMap<u64, (u64, Origin)>);

impl Origins {
    /// Visits each part of `bytes` with its origin, which is `own` where no run has any.
    pub(crate) fn divide(
        &self,
        Range { mut start, end }: Range<u64>,
        own: Origin,
        mut visit: impl FnMut(Range<u64>, Origin),
    ) {
        let origin_at = |at: u64| match self.0.range(..=at).next_back() {
            Some((_, &(until, origin))) if until > at => (until, origin),
            _ => (self.0.range(at..).next().map_or(end, |(&next, _)| next), own),
        };
        while start < end {
            let (until, origin) = origin_at(start);
            visit(start..until.min(end), origin);
            start = until;
        }
    }

    pub(crate) fn set(&mut self, bytes: Range<u64>, origin: Origin) {
        if self.0.len() >= limits::ORIGINS {
            return;
        }
        while let Some((&start, &(end, old))) = self.0.range(..bytes.end).next_back()
            && end > bytes.start
        {
            if start < bytes.start {
                self.0.insert(start, (bytes.start, old));
            } else {
                self.0.remove(&start);
            }
            if end > bytes.end {
                self.0.insert(bytes.end, (end, old));
            }
        }
        match self.0.range_mut(..bytes.start).next_back() {
            Some((_, before)) if *before == (bytes.start, origin) => before.0 = bytes.end,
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
