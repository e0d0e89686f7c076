//! The exact set of bytes that a launch touched in one region.

use std::ops::Range;

const PAGE_WORDS: usize = 256;
const PAGE_BYTES: usize = PAGE_WORDS * 64;

/// One bit for each byte, in pages that exist only where a bit is set.
#[derive(Default)]
pub(super) struct ByteSet {
    pages: Vec<Option<Box<[u64; PAGE_WORDS]>>>,
}

impl ByteSet {
    #[inline]
    pub(super) fn insert(&mut self, Range { mut start, end }: Range<usize>) {
        while start < end {
            let (word, bit) = (start / 64, start % 64);
            let count = if end - start < 64 - bit { end - start } else { 64 - bit };
            let page = match self.pages.get_mut(start / PAGE_BYTES) {
                Some(Some(page)) => page,
                _ => self.add_page(start / PAGE_BYTES),
            };
            page[word % PAGE_WORDS] |= (u64::MAX >> (64 - count)) << bit;
            start += count;
        }
    }

    #[cold]
    fn add_page(&mut self, index: usize) -> &mut Box<[u64; PAGE_WORDS]> {
        if self.pages.len() <= index {
            self.pages.resize(index + 1, None);
        }
        self.pages[index].insert(Box::new([0; PAGE_WORDS]))
    }

    /// The runs of touched bytes, as addresses in a region that starts at `base`.
    pub(super) fn ranges(&self, base: u64) -> Vec<Range<u64>> {
        let mut ranges: Vec<Range<u64>> = Vec::new();
        for (index, page) in self.pages.iter().enumerate() {
            for (word, &bits) in page.iter().flat_map(|page| page.iter().enumerate()) {
                let (mut bits, mut at) = (bits, base + (index * PAGE_BYTES + word * 64) as u64);
                while bits != 0 {
                    let gap = bits.trailing_zeros();
                    let length = (bits >> gap).trailing_ones();
                    let run = at + u64::from(gap)..at + u64::from(gap + length);
                    (bits, at) = (bits.unbounded_shr(gap + length), run.end);
                    match ranges.last_mut() {
                        Some(last) if last.end == run.start => last.end = run.end,
                        _ => ranges.push(run),
                    }
                }
            }
        }
        ranges
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_back_exactly_what_was_inserted() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20 {
            let (mut set, mut plain) = (ByteSet::default(), vec![false; 3 * PAGE_BYTES]);
            for _ in 0..random.usize(..400) {
                let start = random.usize(..plain.len() - 200);
                let range = start..start + random.usize(..200);
                plain[range.clone()].fill(true);
                set.insert(range);
            }
            let ranges = set.ranges(7);
            assert!(ranges.windows(2).all(|pair| pair[0].end < pair[1].start));
            assert!(
                ranges
                    .into_iter()
                    .flatten()
                    .eq((7..).zip(plain).filter_map(|(at, set)| set.then_some(at)))
            );
        }
    }
}
