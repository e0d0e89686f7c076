//! One value for each lane of a group, and the loops that move such columns.

use std::ops::{Deref, DerefMut, Range};

use crate::batch::{Affine, Grid, Lanes};
use crate::ops::{Element, LINE, vectorized};

pub(super) const CACHE_LINE: usize = 64;

/// Starts on a cache line, since vector instructions that straddle two run at half speed.
#[derive(Default)]
pub(super) struct Column<T> {
    values: Vec<T>,
    start: usize,
}

impl<T: Element> Column<T> {
    /// Allocates it, if this is its first use.
    #[inline(always)]
    pub(super) fn prepare(&mut self, grid: &Grid) -> &mut [T] {
        if self.values.is_empty() {
            self.allocate(grid.lanes.next_multiple_of(LINE));
        }
        self
    }

    #[cold]
    fn allocate(&mut self, length: usize) {
        self.values = vec![T::default(); length + CACHE_LINE / size_of::<T>()];
        self.start = self.values.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        self.values.truncate(self.start + length);
    }
}

impl<T> Deref for Column<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.values[self.start..]
    }
}

impl<T> DerefMut for Column<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values[self.start..]
    }
}

/// The whole lines that hold `lanes`.
#[inline(always)]
pub(super) fn lines(lanes: &Lanes) -> Range<usize> {
    let span = lanes.span();
    span.start / LINE * LINE..span.end.next_multiple_of(LINE)
}

/// The one value that all have, if there is one.
#[inline]
pub(super) fn common<T: Element>(values: &[T]) -> Option<u64> {
    let bytes: &[u8] = bytemuck::cast_slice(values);
    let (&first, rest) = values.split_first()?;
    (bytes[size_of::<T>()..] == bytes[..size_of_val(rest)]).then(|| first.into())
}

/// Writes `value` to some `lines` of `column`.
#[inline]
pub(super) fn expand<T: Element>(
    column: &mut [T],
    lines: Range<usize>,
    value: &Affine,
    grid: &Grid,
) {
    let (column, [x, y, z]) = (&mut column[lines.clone()], &grid.ids);
    match value.uniform() {
        Some(value) => fill(column, T::truncate(value)),
        None => {
            ramp(
                column,
                [&x[lines.clone()], &y[lines.clone()], &z[lines]],
                value.base,
                value.steps,
            );
        }
    }
}

vectorized! {
    pub(super) fn fill<T: Element>(column: &mut [T], value: T) {
        column.fill(value);
    }
}

vectorized! {
    /// Fills each of the equal rows of `column` with one of `firsts`.
    pub(super) fn spread<T: Element>(column: &mut [T], firsts: &[T]) {
        if column.len() == firsts.len() * LINE {
            for (row, &first) in column.as_chunks_mut::<LINE>().0.iter_mut().zip(firsts) {
                *row = [first; LINE];
                std::hint::black_box(());
            }
        } else {
            let width = column.len() / firsts.len();
            column.chunks_exact_mut(width).zip(firsts).for_each(|(row, &first)| row.fill(first));
        }
    }
}

vectorized! {
    fn ramp<T: Element>(column: &mut [T], ids: [&[u32]; 3], base: u64, steps: [u64; 3]) {
        let along = |step: u64, id: u32| step.wrapping_mul(id.into());
        if steps[1] | steps[2] == 0 {
            for (value, &x) in column.iter_mut().zip(ids[0]) {
                *value = T::truncate(base.wrapping_add(along(steps[0], x)));
            }
            return;
        }
        for (value, ((&x, &y), &z)) in column.iter_mut().zip(ids[0].iter().zip(ids[1]).zip(ids[2])) {
            let across = along(steps[1], y).wrapping_add(along(steps[2], z));
            *value = T::truncate(base.wrapping_add(along(steps[0], x)).wrapping_add(across));
        }
    }
}

vectorized! {
    pub(super) fn convert<From: Element, To: Element>(to: &mut [To], from: &[From]) {
        for (to, &from) in to.iter_mut().zip(from) {
            *to = To::truncate(from.into());
        }
    }
}

/// For each byte, its bits as masks of all ones or all zeros.
///
/// From a choice between two values the compiler makes a masked store, which is very slow on AMD's
/// Zen 3. It cannot see the choice in a table.
static MASKS: [[i32; 8]; 256] = {
    let (mut masks, mut index) = ([[0; 8]; 256], 0);
    while index < 256 * 8 {
        let (byte, bit) = (index / 8, index % 8);
        masks[byte][bit] = if byte & 1 << bit == 0 { 0 } else { -1 };
        index += 1;
    }
    masks
};

vectorized! {
    /// Copies the values of `lanes`, and leaves the others.
    pub(super) fn blend<From: Element, To: Element>(to: &mut [To], from: &[From], lanes: &Lanes) {
        let (lines, bits) = (lines(lanes), bytemuck::cast_slice::<u64, u8>(lanes.words()));
        let (to, from) = (to[lines.clone()].as_chunks_mut::<8>().0, from[lines.clone()].as_chunks::<8>().0);
        for ((to, &new), &chosen) in to.iter_mut().zip(from).zip(&bits[lines.start / 8..]) {
            let (mut values, masks) = (*to, &MASKS[usize::from(chosen)]);
            for lane in 0..8 {
                let mask = i64::from(masks[lane]).cast_unsigned();
                values[lane] = To::truncate(values[lane].into() & !mask | new[lane].into() & mask);
            }
            *to = values;
            std::hint::black_box(());
        }
    }
}

vectorized! {
    /// Sets a bit of `words` for each value that is not 0, and clears the others of its line.
    pub(super) fn nonzero(words: &mut [u64], values: &[u32]) {
        // Hidden, or the compiler makes special cases of some lanes and vectorises only the rest.
        let bits: [u32; LINE] = std::hint::black_box(std::array::from_fn(|lane| 1 << lane));
        let words = bytemuck::cast_slice_mut::<u64, u16>(words);
        for (word, &line) in words.iter_mut().zip(values.as_chunks::<LINE>().0) {
            let mut set = 0;
            for lane in 0..LINE {
                set |= bits[lane] & u32::from(line[lane] != 0).wrapping_neg();
            }
            *word = set as u16;
            std::hint::black_box(());
        }
    }
}

vectorized! {
    /// Adds `by` to each value. Returns the greatest sum, and whether they are evenly spaced.
    pub(super) fn displace(values: &mut [u64], by: u64) -> (u64, bool) {
        let (first, step) = (values[0], values.get(1).map_or(0, |second| second.wrapping_sub(values[0])));
        let (mut greatest, mut uneven, mut expected) = (0, 0, first);
        for value in values {
            uneven |= *value ^ expected;
            expected = expected.wrapping_add(step);
            *value = value.wrapping_add(by);
            greatest = greatest.max(*value);
        }
        (greatest, uneven == 0)
    }
}

vectorized! {
    /// How far any of `values` is past `base`. One that is before it counts as very far.
    pub(super) fn farthest(values: &[u64], base: u64) -> u64 {
        values.iter().fold(0, |most, value| most.max(value.wrapping_sub(base)))
    }
}
