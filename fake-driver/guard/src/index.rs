//! The bounds of all claims, for those who cannot take a lock: `free`, and a signal handler.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The most claims that there can be at once.
pub(crate) const CAPACITY: usize = 4096;

/// One thread at a time changes it. Meanwhile the others may get a wrong answer either way.
#[derive(Debug)]
pub struct Index {
    length: AtomicUsize,
    bounds: [[AtomicUsize; 2]; CAPACITY],
}

impl Index {
    #[expect(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        let bounds = [const { [AtomicUsize::new(0), AtomicUsize::new(0)] }; CAPACITY];
        Self { length: AtomicUsize::new(0), bounds }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.length.load(Relaxed) == 0
    }

    /// Whether a claim may have bytes in `range`.
    pub fn overlaps(&self, range: &Range<usize>) -> bool {
        let mut bounds = self.bounds[..self.length.load(Acquire)].iter();
        bounds
            .any(|[start, end]| start.load(Relaxed) < range.end && range.start < end.load(Relaxed))
    }

    pub(crate) fn set(&self, slot: usize, bounds: Range<usize>) {
        self.bounds[slot][0].store(bounds.start, Relaxed);
        self.bounds[slot][1].store(bounds.end, Relaxed);
    }

    pub(crate) fn resize(&self, length: usize) {
        self.length.store(length, Release);
    }
}
