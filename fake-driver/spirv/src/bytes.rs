//! The contents of an allocation, one access or many at a time.

use std::sync::Arc;

use crate::Unwritten;
use crate::batch::Rectangle;

/// The contents of one allocation. Offsets count from its start, and are always in bounds.
///
/// Values have `size` bytes, which is 1, 2, 4 or 8, and are little-endian.
#[doc(hidden)]
pub trait Bytes {
    /// Fills `into` from `offset` on.
    fn read(&mut self, offset: u64, into: &mut [u8]);

    /// Stores `from` at `offset`.
    fn write(&mut self, offset: u64, from: &[u8]);

    /// Reads a value atomically. The default is right if nothing else runs beside the launch.
    fn load(&mut self, offset: u64, size: u8) -> u64 {
        let mut value = [0; 8];
        self.read(offset, &mut value[..size.into()]);
        u64::from_le_bytes(value)
    }

    /// Atomically replaces the value with `new` if it is `expected`, and returns what it was. The
    /// default is right if nothing else runs beside the launch.
    fn compare_exchange(&mut self, offset: u64, size: u8, expected: u64, new: u64) -> u64 {
        let old = self.load(offset, size);
        if old == expected {
            self.write(offset, &new.to_le_bytes()[..size.into()]);
        }
        old
    }

    /// Which bytes nothing has written. Without it, all count as written.
    fn unwritten(&self) -> Option<Arc<Unwritten>> {
        None
    }
}

/// Many small reads or writes in one call, so that the caller's [`Bytes`] is inlined into the loop.
///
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
    let Rectangle { mut offset, pitch, height, .. } = *area;
    for row in into[..height as usize * width].chunks_exact_mut(width) {
        bytes.read(offset, row);
        offset = offset.wrapping_add(pitch);
    }
}

#[inline(always)]
fn write_rows(bytes: &mut (impl Bytes + ?Sized), area: &Rectangle, width: usize, from: &[u8]) {
    let Rectangle { mut offset, pitch, height, .. } = *area;
    for row in from[..height as usize * width].chunks_exact(width) {
        bytes.write(offset, row);
        offset = offset.wrapping_add(pitch);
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
