//! Many small reads or writes in one call, so that the caller's [`Bytes`] is inlined into the loop.

use std::ops::Range;
use std::sync::Arc;

use crate::{Bytes, Unwritten};

/// Evenly spaced runs of bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rectangle {
    pub(crate) offset: u64,
    pub(crate) width: u64,
    /// From the start of one run to that of the next, in wrapping arithmetic.
    pub(crate) pitch: u64,
    pub(crate) height: u64,
}

impl Rectangle {
    #[inline(always)]
    pub(crate) fn start_of(&self, row: u64) -> u64 {
        self.offset.wrapping_add(self.pitch.wrapping_mul(row))
    }

    /// Visits ranges that hold its bytes, each with the bits of those among every 64 bytes.
    #[inline(always)]
    pub(crate) fn stripes(&self, mut visit: impl FnMut(Range<u64>, u64)) {
        let Self { offset, width, pitch, height } = *self;
        if height > 2 && pitch.is_power_of_two() && width < pitch && pitch <= 64 {
            let pattern = (u64::MAX / (u64::MAX >> (64 - pitch)) * ((1 << width) - 1))
                .rotate_left(offset as u32 % 64);
            return visit(offset..self.start_of(height - 1) + width, pattern);
        }
        for row in 0..height {
            visit(self.start_of(row)..self.start_of(row) + width, u64::MAX);
        }
    }

    /// Grows to cover `other` too, if the two make a rectangle.
    #[inline(always)]
    pub(crate) fn absorb(&mut self, other: &Self) -> bool {
        let shift = other.offset.wrapping_sub(self.offset);
        if self.height == other.height
            && (self.height == 1 || self.pitch == other.pitch)
            && shift <= self.width
        {
            self.width = self.width.max(shift + other.width);
        } else if other.height == 1
            && self.width == other.width
            && (self.height == 1 || other.offset == self.start_of(self.height))
        {
            self.pitch = if self.height == 1 { shift } else { self.pitch };
            self.height += 1;
        } else {
            return false;
        }
        true
    }
}

/// Values have `size` bytes, which is 1, 2, 4 or 8.
pub(crate) trait Bulk: Bytes {
    fn gather(&mut self, offsets: &[u64], size: u8, values: &mut [u64]) {
        match size {
            1 => gather::<1>(self, offsets, values),
            2 => gather::<2>(self, offsets, values),
            4 => gather::<4>(self, offsets, values),
            _ => gather::<8>(self, offsets, values),
        }
    }

    /// Stores in order.
    fn scatter(&mut self, offsets: &[u64], size: u8, values: &[u64]) {
        match size {
            1 => scatter::<1>(self, offsets, values),
            2 => scatter::<2>(self, offsets, values),
            4 => scatter::<4>(self, offsets, values),
            _ => scatter::<8>(self, offsets, values),
        }
    }

    /// Atomically replaces each value in turn with `new(its index, it)`, and notes what it was. Says
    /// whether that changed any.
    fn update(
        &mut self,
        offsets: &[u64],
        size: u8,
        old: &mut [u64],
        new: &dyn Fn(usize, u64) -> u64,
    ) -> bool {
        let (mut start, mut changed) = (0, false);
        // Neighbours at one place make one exchange.
        for same in offsets.chunk_by(|a, b| a == b) {
            let (offset, old) = (same[0], &mut old[start..start + same.len()]);
            let mut before = self.load(offset, size);
            loop {
                let after = (start..).zip(&mut *old).fold(before, |value, (index, old)| {
                    *old = value;
                    new(index, value)
                });
                // The host or another launch may have come between.
                match if after == before {
                    before
                } else {
                    self.compare_exchange(offset, size, before, after)
                } {
                    seen if seen == before => break changed |= old.iter().any(|&old| old != after),
                    seen => before = seen,
                }
            }
            start += same.len();
        }
        changed
    }

    /// Packs the runs into `into`. A copy of a constant length is a few instructions.
    fn read_rectangle(&mut self, area: &Rectangle, into: &mut [u8]) {
        match area.width {
            4 => read_rows(self, area, 4, into),
            8 => read_rows(self, area, 8, into),
            32 => read_rows(self, area, 32, into),
            64 => read_rows(self, area, 64, into),
            width => read_rows(self, area, width as usize, into),
        }
    }

    fn write_rectangle(&mut self, area: &Rectangle, from: &[u8]) {
        match area.width {
            4 => write_rows(self, area, 4, from),
            8 => write_rows(self, area, 8, from),
            32 => write_rows(self, area, 32, from),
            64 => write_rows(self, area, 64, from),
            width => write_rows(self, area, width as usize, from),
        }
    }
}

#[inline(always)]
fn gather<const SIZE: usize>(
    bytes: &mut (impl Bytes + ?Sized),
    offsets: &[u64],
    values: &mut [u64],
) {
    for (&offset, value) in offsets.iter().zip(values) {
        let mut bits = [0; 8];
        bytes.read(offset, &mut bits[..SIZE]);
        *value = u64::from_le_bytes(bits);
    }
}

#[inline(always)]
fn scatter<const SIZE: usize>(bytes: &mut (impl Bytes + ?Sized), offsets: &[u64], values: &[u64]) {
    for (&offset, value) in offsets.iter().zip(values) {
        bytes.write(offset, &value.to_le_bytes()[..SIZE]);
    }
}

#[inline(always)]
fn read_rows(bytes: &mut (impl Bytes + ?Sized), area: &Rectangle, width: usize, into: &mut [u8]) {
    for row in 0..area.height {
        bytes.read(area.start_of(row), &mut into[row as usize * width..][..width]);
    }
}

#[inline(always)]
fn write_rows(bytes: &mut (impl Bytes + ?Sized), area: &Rectangle, width: usize, from: &[u8]) {
    for row in 0..area.height {
        bytes.write(area.start_of(row), &from[row as usize * width..][..width]);
    }
}

/// The caller's own kind of bytes.
pub(crate) struct Foreign<B>(pub(crate) B);

impl<B: Bytes> Bulk for Foreign<B> {}

impl<B: Bytes> Bytes for Foreign<B> {
    #[inline(always)]
    fn read(&mut self, offset: u64, into: &mut [u8]) {
        self.0.read(offset, into);
    }

    #[inline(always)]
    fn write(&mut self, offset: u64, from: &[u8]) {
        self.0.write(offset, from);
    }

    #[inline(always)]
    fn load(&mut self, offset: u64, size: u8) -> u64 {
        self.0.load(offset, size)
    }

    #[inline(always)]
    fn compare_exchange(&mut self, offset: u64, size: u8, expected: u64, new: u64) -> u64 {
        self.0.compare_exchange(offset, size, expected, new)
    }

    fn unwritten(&self) -> Option<Arc<Unwritten>> {
        self.0.unwritten()
    }
}
