//! Exact sets of the bytes of one allocation.

use std::ops::Range;

use super::{Footprint, Pattern, Rectangle};
use crate::Access;

const PAGE_WORDS: usize = 256;
const PAGE_BYTES: u64 = PAGE_WORDS as u64 * 64;

/// A set for each kind of [`Access`].
pub(crate) type AccessSets = [ByteSet; Access::ALL.len()];

/// One bit for each byte. Only pages that are partly in the set take memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct ByteSet {
    pages: Vec<Page>,
}

#[derive(Clone, Debug, Default)]
enum Page {
    #[default]
    Empty,
    Partial(Box<Bits>),
    Full,
}

#[derive(Clone, Debug)]
struct Bits {
    words: [u64; PAGE_WORDS],
    full_words: usize,
}

/// What an insertion found: the bits, of any word, that were new and that were there already.
#[derive(Clone, Copy, Default)]
pub(crate) struct Inserted {
    new: u64,
    old: u64,
}

impl Inserted {
    #[inline(always)]
    pub(crate) fn any_new(self) -> bool {
        self.new != 0
    }

    #[inline(always)]
    pub(crate) fn any_old(self) -> bool {
        self.old != 0
    }
}

impl Bits {
    #[inline(always)]
    fn add(&mut self, word: u64, bits: u64, found: &mut Inserted) {
        let word = &mut self.words[word as usize % PAGE_WORDS];
        let new = bits & !*word;
        (found.new, found.old) = (found.new | new, found.old | bits & *word);
        *word |= bits;
        self.full_words += usize::from((new != 0) & (*word == u64::MAX));
    }

    fn absorb(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(word, new)| *word |= new);
        self.full_words = self.words.iter().filter(|&&word| word == u64::MAX).count();
    }

    /// As [`ByteSet::find`] within the page where `bytes` start. It may look to the end of their last word.
    fn find(&self, bytes: Range<u64>, is_in: bool) -> Option<u64> {
        let (page, flip) =
            (bytes.start - bytes.start % PAGE_BYTES, if is_in { 0 } else { u64::MAX });
        let (first, end) =
            ((bytes.start - page) / 64, (bytes.end - page).min(PAGE_BYTES).div_ceil(64));
        let (head, rest) = self.words[first as usize..end as usize].split_first()?;
        let (index, bits) = match (head ^ flip) & u64::MAX << (bytes.start % 64) {
            0 => rest
                .iter()
                .position(|&word| word != flip)
                .map(|at| (at as u64 + 1, rest[at] ^ flip))?,
            bits => (0, bits),
        };
        Some(page + 64 * (first + index) + u64::from(bits.trailing_zeros()))
    }
}

impl ByteSet {
    /// Whether nothing was ever inserted.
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

    /// The first of `bytes` that is in the set, or else the first that is not. It is their end if
    /// there is none.
    pub(crate) fn find(&self, Range { mut start, end }: Range<u64>, is_in: bool) -> u64 {
        while start < end {
            start = match (self.pages.get((start / PAGE_BYTES) as usize), is_in) {
                (None, true) => end,
                (Some(Page::Empty), true) | (Some(Page::Full), false) => {
                    (start / PAGE_BYTES + 1) * PAGE_BYTES
                }
                (Some(Page::Partial(bits)), _) => match bits.find(start..end, is_in) {
                    Some(found) => return end.min(found),
                    None => (start / PAGE_BYTES + 1) * PAGE_BYTES,
                },
                _ => return start,
            };
        }
        end
    }

    /// The runs among `bytes` that are in the set, or else those that are not.
    pub(crate) fn runs(
        &self,
        Range { mut start, end }: Range<u64>,
        is_in: bool,
    ) -> impl Iterator<Item = Range<u64>> {
        std::iter::from_fn(move || {
            let first = self.find(start..end, is_in);
            start = self.find(first..end, !is_in);
            (first < end).then_some(first..start)
        })
    }

    #[inline]
    pub(crate) fn meets(&self, footprint: &Footprint<'_>) -> bool {
        let mut both = 0;
        if let Some(offsets) = within_words(footprint) {
            // So short a loop lets the processor wait for many cache lines at once.
            offsets.iter().for_each(|&offset| both |= self.word(offset / 64) >> (offset % 64));
            return both << (64 - footprint.size) != 0;
        }
        footprint.stripes(
            #[inline(always)]
            |bytes, pattern| {
                words(bytes).for_each(|(index, bits)| both |= self.word(index) & bits & pattern);
            },
        );
        both != 0
    }

    #[inline]
    pub(crate) fn insert_footprint(&mut self, footprint: &Footprint<'_>) -> Inserted {
        let mut found = Inserted::default();
        footprint.stripes(
            #[inline(always)]
            |bytes, pattern| self.add(bytes, pattern, &mut found),
        );
        found
    }

    /// Inserts the footprint if none of its bytes is in the set and no two lanes share one.
    #[inline]
    pub(crate) fn claim(&mut self, footprint: &Footprint<'_>) -> bool {
        let Pattern::Listed { offsets, .. } = footprint.pattern else {
            return footprint.is_exclusive()
                && !self.meets(footprint)
                && self.insert_footprint(footprint).any_new();
        };
        let bytes = |&offset: &u64| offset..offset + footprint.size;
        if self.meets(footprint) {
            return false;
        }
        let mut found = Inserted::default();
        offsets.iter().for_each(|offset| self.add(bytes(offset), u64::MAX, &mut found));
        if found.any_old() {
            offsets.iter().for_each(|offset| self.remove(bytes(offset)));
        }
        !found.any_old()
    }

    pub(crate) fn insert_rectangle(&mut self, area: &Rectangle) {
        area.stripes(|bytes, pattern| self.add(bytes, pattern, &mut Inserted::default()));
    }

    /// `bytes` is not empty.
    #[inline(always)]
    pub(crate) fn insert(&mut self, bytes: Range<u64>) {
        self.add(bytes, u64::MAX, &mut Inserted::default());
    }

    /// Inserts those of `bytes` whose bit is set in `pattern`, which repeats every 64 bytes.
    #[inline(always)]
    fn add(&mut self, bytes: Range<u64>, pattern: u64, found: &mut Inserted) {
        let (first, last) = (bytes.start / 64, (bytes.end - 1) / 64);
        let (head, tail) =
            (pattern & u64::MAX << (bytes.start % 64), u64::MAX >> (bytes.end.wrapping_neg() % 64));
        let is_one_page = (first ^ last) < PAGE_WORDS as u64;
        match self.pages.get_mut(first as usize / PAGE_WORDS) {
            Some(Page::Full) if is_one_page => found.old = u64::MAX,
            // The words that may fill their page take the long way.
            Some(Page::Partial(bits))
                if is_one_page && last - first < 2 && bits.full_words < PAGE_WORDS - 2 =>
            {
                if first == last {
                    bits.add(first, head & tail, found);
                } else {
                    bits.add(first, head, found);
                    bits.add(last, pattern & tail, found);
                }
            }
            _ => self.add_long(bytes, pattern, found),
        }
    }

    fn add_long(&mut self, bytes: Range<u64>, pattern: u64, found: &mut Inserted) {
        for (index, part) in pages(bytes) {
            let page = self.page(index);
            if matches!(page, Page::Empty)
                && part.end - part.start == PAGE_BYTES
                && pattern == u64::MAX
            {
                (*page, found.new) = (Page::Full, u64::MAX);
                continue;
            }
            found.old |= u64::from(matches!(page, Page::Full));
            self.change(index, |bits| {
                let (first, last) = (part.start / 64, (part.end - 1) / 64);
                let (head, tail) =
                    (u64::MAX << (part.start % 64), u64::MAX >> (part.end.wrapping_neg() % 64));
                if first == last {
                    return bits.add(first, pattern & head & tail, found);
                }
                bits.add(first, pattern & head, found);
                bits.add(last, pattern & tail, found);
                let middle =
                    &mut bits.words[first as usize % PAGE_WORDS + 1..last as usize % PAGE_WORDS];
                let (any, all) =
                    middle.iter().fold((0, u64::MAX), |(any, all), word| (any | word, all & word));
                if any == 0 && pattern == u64::MAX {
                    middle.fill(u64::MAX);
                    (bits.full_words, found.new) =
                        (bits.full_words + middle.len(), found.new | !all);
                } else if all & pattern == pattern {
                    found.old |= any & pattern;
                } else {
                    (first + 1..last).for_each(|word| bits.add(word, pattern, found));
                }
            });
        }
    }

    pub(crate) fn remove(&mut self, bytes: Range<u64>) {
        let end = bytes.end.min(self.pages.len() as u64 * PAGE_BYTES);
        for (index, part) in pages(bytes.start..end) {
            let page = &mut self.pages[index];
            if part.end - part.start == PAGE_BYTES {
                *page = Page::Empty;
            } else if matches!(page, Page::Full) {
                *page = Page::Partial(Box::new(Bits {
                    words: [u64::MAX; PAGE_WORDS],
                    full_words: PAGE_WORDS,
                }));
            }
            if let Page::Partial(bits) = page {
                for (index, gone) in words(part) {
                    let word = &mut bits.words[index as usize % PAGE_WORDS];
                    bits.full_words -= usize::from(*word == u64::MAX);
                    *word &= !gone;
                }
            }
        }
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
            match (self.page(index), theirs) {
                (_, Page::Empty) => {}
                (ours @ Page::Empty, theirs) | (ours, theirs @ Page::Full) => *ours = theirs,
                (_, Page::Partial(theirs)) => self.change(index, |bits| bits.absorb(&theirs)),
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
        let all = 0..self.pages.len() as u64 * PAGE_BYTES;
        self.runs(all, true).map(|run| base + run.start..base + run.end).collect()
    }
}

/// The offsets of a list of aligned scalars, none of which has bits in two words.
#[inline]
fn within_words<'a>(footprint: &Footprint<'a>) -> Option<&'a [u64]> {
    let (Pattern::Listed { offsets, .. }, size) = (footprint.pattern, footprint.size) else {
        return None;
    };
    let are_aligned = || offsets.iter().fold(0, |any, offset| any | offset) & (size - 1) == 0;
    (size.is_power_of_two() && size <= 64 && are_aligned()).then_some(offsets)
}

/// The index of each page that `bytes` falls in, with its part there.
#[inline]
fn pages(bytes: Range<u64>) -> impl Iterator<Item = (usize, Range<u64>)> {
    let end = if bytes.is_empty() { 0 } else { bytes.end.div_ceil(PAGE_BYTES) };
    (bytes.start / PAGE_BYTES..end).map(move |index| {
        (
            index as usize,
            bytes.start.max(index * PAGE_BYTES)..bytes.end.min((index + 1) * PAGE_BYTES),
        )
    })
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
    use crate::batch::Grid;

    fn random_set(random: &mut fastrand::Rng) -> (ByteSet, Vec<bool>) {
        let (mut set, mut plain) = (ByteSet::default(), vec![false; 4 * PAGE_BYTES as usize]);
        let longest = [8, 200, 20_000][random.usize(..3)];
        for _ in 0..random.usize(..40) {
            let start = random.usize(..plain.len() - longest - 4);
            let end = start + random.usize(1..longest);
            let bytes = start as u64..end as u64;
            for is_in in [false, true] {
                let first = (start..end).find(|&at| plain[at] == is_in).unwrap_or(end);
                assert_eq!(set.find(bytes.clone(), is_in), first as u64);
            }
            if random.u8(..4) == 0 {
                set.remove(bytes);
                plain[start..end].fill(false);
                continue;
            }
            let (size, step) = (1 << random.u32(..3), [0, 1, 4, 8, 12, 16, 64][random.usize(..7)]);
            let grid = Grid::new([((end - start) / step.max(4)).clamp(1, 2000), 1, 1]);
            let offsets = grid.linear(start as u64, step as u64);
            let lanes = Vec::from_iter(0..grid.lanes);
            let list = Vec::from_iter(lanes.iter().map(|&lane| grid.at(&offsets, lane)));
            let pattern = match step < size || random.bool() {
                true => Pattern::Regular { offsets, first: 0, end: grid.lanes },
                false => Pattern::Listed { lanes: &lanes, offsets: &list },
            };
            let footprint = Footprint { size: size as u64, pattern, grid: &grid };
            let covered =
                || (0..grid.lanes).flat_map(|lane| start + lane * step..start + lane * step + size);
            let [any_new, any_old] =
                [false, true].map(|is_in| covered().any(|at| plain[at] == is_in));
            assert_eq!(set.meets(&footprint), any_old);
            let found = set.insert_footprint(&footprint);
            assert_eq!((found.any_new(), found.any_old()), (any_new, any_old));
            covered().for_each(|at| plain[at] = true);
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
