//! Evenly spaced runs of bytes, which one copy can move.

use std::ops::Range;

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
