//! One value for each lane of a group, and the loops that move such columns.

use std::ops::{Deref, DerefMut, Range};

use crate::batch::{Affine, Grid, Lanes};
use crate::ops::{Element, LINE, vectorized};

const CACHE_LINE: usize = 64;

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

vectorized! {
    /// Copies the values of `lanes`, and leaves the others.
    pub(super) fn blend<From: Element, To: Element>(to: &mut [To], from: &[From], lanes: &Lanes) {
        let (to, from) = (to.as_chunks_mut::<LINE>().0, from.as_chunks::<LINE>().0);
        let (span, words) = (lanes.span(), lanes.words());
        for line in span.start / LINE..span.end.div_ceil(LINE) {
            let chosen = (words[line * LINE / 64] >> (line * LINE % 64)) as u32;
            let (mut values, new) = (to[line], from[line]);
            for lane in 0..LINE {
                values[lane] = if chosen & 1 << lane == 0 { values[lane] } else { To::truncate(new[lane].into()) };
            }
            to[line] = values;
            std::hint::black_box(());
        }
    }
}

vectorized! {
    /// Sets a bit of `words` for each value that is not 0, and clears the others.
    pub(super) fn nonzero(words: &mut [u64], values: &[u32]) {
        for (word, values) in words.iter_mut().zip(values.chunks(64)) {
            let mut bits = 0;
            for (index, line) in values.as_chunks::<LINE>().0.iter().enumerate() {
                let mut flags = [0; LINE];
                for lane in 0..LINE {
                    flags[lane] = u8::from(line[lane] != 0);
                }
                // The product gathers the lowest bits of eight bytes in its highest byte.
                let flags = u128::from_le_bytes(flags);
                let pack = |flags: u64| flags.wrapping_mul(0x0102_0408_1020_4080) >> 56;
                bits |= (pack(flags as u64) | pack((flags >> 64) as u64) << 8) << (index * LINE);
            }
            *word = bits;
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
