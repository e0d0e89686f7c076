//! The exact set of bytes that a launch accessed in one region.

use std::ops::Range;

use super::Footprint;
use crate::Access;
use crate::bulk::Rectangle;

const PAGE_WORDS: usize = 256;
const PAGE_BYTES: u64 = PAGE_WORDS as u64 * 64;

/// A set for each kind of [`Access`].
pub(crate) type AccessSets = [ByteSet; Access::ALL.len()];

/// One bit for each byte. Only pages that are partly in the set take memory.
#[derive(Default)]
pub(crate) struct ByteSet {
    pages: Vec<Page>,
}

#[derive(Default)]
enum Page {
    #[default]
    Empty,
    Partial(Box<Bits>),
    Full,
}

struct Bits {
    words: [u64; PAGE_WORDS],
    full_words: usize,
}

impl Bits {
    /// Whether any of `bits` was new.
    #[inline(always)]
    fn add(&mut self, word: usize, bits: u64) -> bool {
        let word = &mut self.words[word % PAGE_WORDS];
        let is_new = bits & !*word != 0;
        *word |= bits;
        self.full_words += usize::from(is_new & (*word == u64::MAX));
        is_new
    }
}

impl ByteSet {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// The bits of the 64 bytes from `64 * index` on.
    #[inline]
    pub(crate) fn word(&self, index: u64) -> u64 {
        match self.pages.get(index as usize / PAGE_WORDS) {
            Some(Page::Partial(bits)) => bits.words[index as usize % PAGE_WORDS],
            Some(Page::Full) => u64::MAX,
            _ => 0,
        }
    }

    pub(crate) fn contains(&self, bytes: Range<u64>) -> bool {
        words(bytes).all(|(index, bits)| self.word(index) & bits == bits)
    }

    /// Whether any byte was new.
    #[inline]
    pub(crate) fn insert_footprint(&mut self, footprint: &Footprint<'_>) -> bool {
        let mut any_new = false;
        footprint.spans(
            #[inline(always)]
            |bytes| any_new |= self.insert(bytes),
        );
        any_new
    }

    pub(crate) fn insert_rectangle(&mut self, area: &Rectangle) {
        for start in (0..area.height).map(|row| area.start_of(row)) {
            self.insert(start..start + area.width);
        }
    }

    /// Whether any byte was new. `bytes` is not empty.
    #[inline(always)]
    pub(crate) fn insert(&mut self, bytes: Range<u64>) -> bool {
        let (bit, length) = (bytes.start % 64, bytes.end - bytes.start);
        match self.pages.get_mut((bytes.start / PAGE_BYTES) as usize) {
            Some(Page::Full) if bytes.start % PAGE_BYTES + length <= PAGE_BYTES => false,
            // The word that may fill its page takes the long way.
            Some(Page::Partial(bits)) if bit + length <= 64 && bits.full_words < PAGE_WORDS - 1 => {
                bits.add((bytes.start / 64) as usize, u64::MAX >> (64 - length) << bit)
            }
            Some(Page::Partial(bits))
                if bit + length <= 128
                    && bit + length > 64
                    && bytes.start % PAGE_BYTES + length <= PAGE_BYTES
                    && bits.full_words < PAGE_WORDS - 2 =>
            {
                let word = (bytes.start / 64) as usize;
                bits.add(word, u64::MAX << bit)
                    | bits.add(word + 1, u64::MAX >> (128 - bit - length))
            }
            _ => self.insert_long(bytes),
        }
    }

    fn insert_long(&mut self, Range { mut start, end }: Range<u64>) -> bool {
        let mut any_new = false;
        while start < end {
            let part = start..end.min((start / PAGE_BYTES + 1) * PAGE_BYTES);
            start = part.end;
            self.change((part.start / PAGE_BYTES) as usize, |bits| {
                let (first, last) = ((part.start / 64) as usize, ((part.end - 1) / 64) as usize);
                let (head, tail) =
                    (u64::MAX << (part.start % 64), u64::MAX >> (part.end.wrapping_neg() % 64));
                if first == last {
                    any_new |= bits.add(first, head & tail);
                    return;
                }
                any_new |= bits.add(first, head) | bits.add(last, tail);
                let middle = &mut bits.words[first % PAGE_WORDS + 1..last % PAGE_WORDS];
                let filled = middle.iter().filter(|&&word| word != u64::MAX).count();
                middle.fill(u64::MAX);
                bits.full_words += filled;
                any_new |= filled > 0;
            });
        }
        any_new
    }

    /// Adds bits to a page, unless it is full.
    #[inline]
    fn change(&mut self, index: usize, add: impl FnOnce(&mut Bits)) {
        let page = self.page(index);
        if matches!(page, Page::Empty) {
            *page = Page::Partial(Box::new(Bits { words: [0; PAGE_WORDS], full_words: 0 }));
        }
        if let Page::Partial(bits) = page {
            add(bits);
            if bits.full_words == PAGE_WORDS {
                *page = Page::Full;
            }
        }
    }

    #[inline]
    fn page(&mut self, index: usize) -> &mut Page {
        if self.pages.len() <= index {
            self.pages.resize_with(index + 1, Page::default);
        }
        &mut self.pages[index]
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        for (index, theirs) in other.pages.into_iter().enumerate() {
            match (theirs, self.page(index)) {
                (Page::Empty, _) => {}
                (Page::Partial(theirs), Page::Partial(_) | Page::Full) => {
                    self.change(index, |bits| {
                        bits.words
                            .iter_mut()
                            .zip(theirs.words)
                            .for_each(|(word, new)| *word |= new);
                        bits.full_words =
                            bits.words.iter().filter(|&&word| word == u64::MAX).count();
                    });
                }
                (theirs, ours) => *ours = theirs,
            }
        }
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.pages.iter().zip(&other.pages).any(|pair| match pair {
            (Page::Empty, _) | (_, Page::Empty) => false,
            (Page::Partial(a), Page::Partial(b)) => {
                a.words.iter().zip(&b.words).fold(0, |both, (a, b)| both | a & b) != 0
            }
            _ => true,
        })
    }

    /// The runs of bytes, as addresses in a region that starts at `base`.
    pub(crate) fn ranges(&self, base: u64) -> Vec<Range<u64>> {
        let mut ranges: Vec<Range<u64>> = Vec::new();
        let mut add = |run: Range<u64>| match ranges.last_mut() {
            Some(last) if last.end == run.start => last.end = run.end,
            _ => ranges.push(run),
        };
        for (start, page) in (0..).map(|index| base + index * PAGE_BYTES).zip(&self.pages) {
            let words = match page {
                Page::Empty => continue,
                Page::Partial(bits) => &bits.words[..],
                Page::Full => {
                    add(start..start + PAGE_BYTES);
                    continue;
                }
            };
            for (index, &bits) in words.iter().enumerate() {
                let (mut bits, mut at) = (bits, start + 64 * index as u64);
                while bits != 0 {
                    let gap = bits.trailing_zeros();
                    let length = (bits >> gap).trailing_ones();
                    let run = at + u64::from(gap)..at + u64::from(gap + length);
                    (bits, at) = (bits.unbounded_shr(gap + length), run.end);
                    add(run);
                }
            }
        }
        ranges
    }
}

/// The index of each word of bits that `bytes` falls in, with its bits there.
#[inline]
pub(crate) fn words(bytes: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
    (bytes.start / 64..bytes.end.div_ceil(64)).map(move |index| {
        let (before, after) =
            (bytes.start.saturating_sub(64 * index), (64 * index + 64).saturating_sub(bytes.end));
        (index, u64::MAX << before & u64::MAX >> after)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_set(random: &mut fastrand::Rng) -> (ByteSet, Vec<bool>) {
        let (mut set, mut plain) = (ByteSet::default(), vec![false; 4 * PAGE_BYTES as usize]);
        let longest = [8, 200, 20_000][random.usize(..3)];
        for _ in 0..random.usize(..40) {
            let start = random.usize(..plain.len() - longest);
            let end = start + random.usize(1..longest);
            let is_new = plain[start..end].contains(&false);
            assert_eq!(set.contains(start as u64..end as u64), !is_new);
            assert_eq!(set.insert(start as u64..end as u64), is_new);
            plain[start..end].fill(true);
        }
        (set, plain)
    }

    #[test]
    fn agrees_with_a_flag_for_each_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..30 {
            let ((mut set, ours), (other, theirs)) =
                (random_set(&mut random), random_set(&mut random));
            let pairs = || ours.iter().zip(&theirs);
            assert_eq!(set.overlaps(&other), pairs().any(|(a, b)| a & b));
            set.absorb(other);
            let ranges = set.ranges(7);
            assert!(ranges.windows(2).all(|pair| pair[0].end < pair[1].start));
            let expected = (7..).zip(pairs()).filter_map(|(at, (a, b))| (a | b).then_some(at));
            assert!(ranges.into_iter().flatten().eq(expected));
        }
    }
}
