//! Sets of a group's work-items.

use std::ops::Range;

use smallvec::SmallVec;

/// A work-item's index in its group.
pub(crate) type Lane = usize;

/// One bit for each lane of a group.
#[derive(Debug, Default)]
pub(crate) struct Lanes {
    words: SmallVec<[u64; 4]>,
    count: u32,
    /// The first lane in the set, and the one after the last.
    first: u32,
    end: u32,
}

impl Clone for Lanes {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self { words: self.copy_words(), ..*self }
    }
}

impl Lanes {
    pub(crate) fn none(group_size: usize) -> Self {
        Self { words: SmallVec::from_elem(0, group_size.div_ceil(64)), ..Self::default() }
    }

    pub(crate) fn single(group_size: usize, lane: Lane) -> Self {
        let mut single = Self::none(group_size);
        single.insert(lane);
        single
    }

    pub(crate) fn all(group_size: usize) -> Self {
        let mut all = Self::none(group_size);
        all.update(|index, _| u64::MAX >> (64 - (group_size - 64 * index).min(64)));
        all
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.count as usize
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline]
    pub(crate) fn first(&self) -> Lane {
        self.first as Lane
    }

    /// From the first lane to the last.
    #[inline]
    pub(crate) fn span(&self) -> Range<Lane> {
        self.first as Lane..self.end as Lane
    }

    /// Whether it has every lane of its span.
    #[inline]
    pub(crate) fn is_run(&self) -> bool {
        self.count == self.end - self.first
    }

    #[inline]
    pub(crate) fn words(&self) -> &[u64] {
        &self.words
    }

    #[inline]
    pub(crate) fn contains(&self, lane: Lane) -> bool {
        self.words.get(lane / 64).is_some_and(|word| word >> (lane % 64) & 1 != 0)
    }

    /// The bits of one sub-group, whose `width` is a power of two up to 64.
    #[inline]
    pub(crate) fn of_sub_group(&self, index: usize, width: usize) -> u64 {
        self.words[index * width / 64] >> (index * width % 64) & u64::MAX >> (64 - width)
    }

    /// The lanes in order.
    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = Lane> {
        let (words, mut index) = (&self.words[..], self.first() / 64);
        let mut word = words.get(index).copied().unwrap_or(0);
        std::iter::from_fn(move || {
            while word == 0 {
                index += 1;
                word = *words.get(index)?;
            }
            let lane = index * 64 + word.trailing_zeros() as usize;
            word &= word - 1;
            Some(lane)
        })
    }

    pub(crate) fn insert(&mut self, lane: Lane) {
        if !self.contains(lane) {
            self.words[lane / 64] |= 1 << (lane % 64);
            self.first = if self.count == 0 { lane as u32 } else { self.first.min(lane as u32) };
            self.end = self.end.max(lane as u32 + 1);
            self.count += 1;
        }
    }

    /// Adds lanes of which it has none yet.
    #[inline]
    pub(crate) fn join(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(word, other)| *word |= other);
        self.first = self.first.min(other.first);
        self.end = self.end.max(other.end);
        self.count += other.count;
    }

    /// Takes the lanes from `middle` on out of a run that has lanes on both sides, and returns them.
    #[inline(always)]
    pub(crate) fn split_run(&mut self, middle: Lane) -> Self {
        let mut words = self.copy_words();
        for (index, (low, high)) in self.words.iter_mut().zip(&mut words).enumerate() {
            *high &= u64::MAX.unbounded_shl(middle.saturating_sub(64 * index) as u32);
            *low ^= *high;
        }
        let (first, end) = (middle as u32, std::mem::replace(&mut self.end, middle as u32));
        self.count = self.end - self.first;
        Self { words, count: end - first, first, end }
    }

    /// A copy of a constant length needs no call.
    #[inline(always)]
    fn copy_words(&self) -> SmallVec<[u64; 4]> {
        match self.words[..] {
            [a] => SmallVec::from_buf_and_len([a, 0, 0, 0], 1),
            [a, b] => SmallVec::from_buf_and_len([a, b, 0, 0], 2),
            [a, b, c, d] => SmallVec::from_buf([a, b, c, d]),
            _ => SmallVec::from_slice(&self.words),
        }
    }

    /// Takes out the lanes whose bit is set in `chosen(index of a word)`, and returns them.
    #[inline]
    pub(crate) fn split_off(&mut self, mut chosen: impl FnMut(usize) -> u64) -> Self {
        let mut taken = self.clone();
        taken.update(|index, word| if word == 0 { 0 } else { word & chosen(index) });
        let words = &taken.words[..];
        self.update(|index, word| word & !words[index]);
        taken
    }

    #[inline]
    fn update(&mut self, mut new: impl FnMut(usize, u64) -> u64) {
        let (mut count, mut first, mut end) = (0, 0, 0);
        for (index, word) in self.words.iter_mut().enumerate() {
            *word = new(index, *word);
            if *word != 0 {
                if count == 0 {
                    first = 64 * index as u32 + word.trailing_zeros();
                }
                end = 64 * (index as u32 + 1) - word.leading_zeros();
                count += word.count_ones();
            }
        }
        (self.count, self.first, self.end) = (count, first, end);
    }
}
