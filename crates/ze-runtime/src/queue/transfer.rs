//! The commands that move bytes.
//!
//! The device reads a pointer when the command runs, so it is never given a borrowed slice. Host
//! data goes through a staging buffer, which the command owns.

use std::ops::RangeBounds;

use bytemuck::Pod;

use super::{Access, Needs};
use crate::image::Pixel;
use crate::raw::Operation;
use crate::sync::atomic::Ordering;
use crate::{DeviceBuffer, Error, Event, HostBuffer, Image, Queue, Result, Slice, SliceMut};

/// Wider patterns are staged, whatever the driver claims to take.
const WIDEST_PATTERN: usize = 128;
/// The most host memory that a staged fill takes.
const STAGED_FILL_BYTES: usize = 64 << 10;

impl Queue {
    /// Copies between buffers, or parts of them, of equal length.
    #[track_caller]
    pub fn copy<'a, T: Pod>(
        &self,
        from: impl Into<Slice<'a, T>>,
        to: impl Into<SliceMut<'a, T>>,
    ) -> Result<Event> {
        self.copy_elements(from.into(), to.into().as_slice())
    }

    /// Copies the elements `from` to another place in the same buffer, which starts at `to`. The two
    /// must not overlap.
    #[track_caller]
    pub fn copy_within<'a, T: Pod>(
        &self,
        buffer: impl Into<SliceMut<'a, T>>,
        from: impl RangeBounds<usize>,
        to: usize,
    ) -> Result<Event> {
        let buffer = buffer.into();
        let from = buffer.as_slice().slice(from)?;
        let to = buffer.as_slice().slice(to..to.saturating_add(from.len()))?;
        if from.address().abs_diff(to.address()) < from.bytes() as u64 {
            return Err(Error::misuse("the source and the destination of a copy overlap"));
        }
        self.copy_elements(from, to)
    }

    /// `to` must come from a mutable borrow.
    #[track_caller]
    fn copy_elements<T: Pod>(&self, from: Slice<'_, T>, to: Slice<'_, T>) -> Result<Event> {
        check_lengths(from.len(), to.len())?;
        let uses = [from.as_use(Access::Read), to.as_use(Access::Write)];
        let operation = match from.bytes() {
            0 => Operation::Barrier,
            bytes => Operation::Copy { from: from.pointer(), to: to.pointer(), bytes },
        };
        let needs = Needs::new(&uses);
        if self.copies_with_cpu.load(Ordering::Relaxed) && needs.spans_host_and_device() {
            self.keep_copies_off_the_cpu(needs)?;
        }
        // SAFETY: both slices are among the uses, and have that many bytes.
        unsafe { self.submit(needs, operation) }
    }

    /// On a discrete GPU, Intel's driver does a small copy with the CPU, after waiting with no limit
    /// for all of the list's work. One barrier that it cannot skip turns that off for good.
    #[cold]
    fn keep_copies_off_the_cpu(&self, copy: Needs<'_>) -> Result<()> {
        copy.check(&self.context)?;
        // SAFETY: a barrier names nothing but its events.
        unsafe { self.submit(Needs { uses: &[], flushes: true, ..copy }, Operation::Barrier) }?;
        self.copies_with_cpu.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// Sets every element to `value`.
    ///
    /// A value that the device cannot fill with, such as one of 12 bytes, is copied in pieces. After
    /// a failure, some of those may have been submitted.
    #[track_caller]
    pub fn fill<'a, T: Pod>(&self, to: impl Into<SliceMut<'a, T>>, value: T) -> Result<Event> {
        let to = to.into();
        let to = to.as_slice();
        let pattern = shortest_pattern(bytemuck::bytes_of(&value));
        let is_native = pattern.len().is_power_of_two()
            && pattern.len() <= self.widest_pattern.min(WIDEST_PATTERN)
            && to.address().is_multiple_of(pattern.len() as u64);
        let operation = match to.bytes() {
            0 => Operation::Barrier,
            bytes if is_native => Operation::Fill { pattern, to: to.pointer(), bytes },
            _ => return self.fill_by_copies(to, value),
        };
        // SAFETY: the slice is among the uses and has that many bytes. The driver copies the pattern.
        unsafe { self.submit(Needs::new(&[to.as_use(Access::Write)]), operation) }
    }

    /// Stages the start, and then doubles it on the device.
    #[track_caller]
    fn fill_by_copies<T: Pod>(&self, to: Slice<'_, T>, value: T) -> Result<Event> {
        let mut done = (STAGED_FILL_BYTES / size_of::<T>()).clamp(1, to.len());
        let mut start = self.context.staging_buffer(done)?;
        start.write()?.fill(value);
        let mut copied = self.copy_elements(Slice::from(&start), to.slice(..done)?)?;
        while done < to.len() {
            let count = done.min(to.len() - done);
            copied = self.copy_elements(to.slice(..count)?, to.slice(done..done + count)?)?;
            done += count;
        }
        Ok(copied)
    }

    /// Copies host data into a buffer of equal length. `data` is free again on return.
    #[track_caller]
    pub fn write<'a, T: Pod>(&self, data: &[T], to: impl Into<SliceMut<'a, T>>) -> Result<Event> {
        let to = to.into();
        check_lengths(data.len(), to.len())?;
        self.copy_elements(Slice::from(&self.stage(data)?), to.as_slice())
    }

    /// A new device buffer that will hold `data`.
    #[track_caller]
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<DeviceBuffer<T>> {
        let mut buffer = self.context.device_buffer(data.len())?;
        self.write(data, &mut buffer)?;
        Ok(buffer)
    }

    /// Copies a buffer to the host, and blocks until it is there.
    #[track_caller]
    pub fn read<'a, T: Pod>(&self, from: impl Into<Slice<'a, T>>) -> Result<Vec<T>> {
        Ok(self.fetch(from.into())?.read()?.to_vec())
    }

    /// Copies a buffer into a slice of equal length, and blocks until it is there.
    #[track_caller]
    pub fn read_into<'a, T: Pod>(&self, from: impl Into<Slice<'a, T>>, to: &mut [T]) -> Result<()> {
        let from = from.into();
        check_lengths(from.len(), to.len())?;
        to.copy_from_slice(self.fetch(from)?.read()?);
        Ok(())
    }

    /// Copies pixels, row by row with no padding, into the whole of an image.
    #[track_caller]
    pub fn copy_to_image<'a, P: Pixel>(
        &self,
        from: impl Into<Slice<'a, P>>,
        to: &mut Image<P>,
    ) -> Result<Event> {
        let from = from.into();
        check_lengths(from.len(), to.pixel_count())?;
        let uses = [from.as_use(Access::Read), to.as_use(Access::Write)];
        // SAFETY: both are among the uses, and have the same number of pixels.
        unsafe {
            self.submit(
                Needs::new(&uses),
                Operation::CopyToImage { from: from.pointer(), to: to.native() },
            )
        }
    }

    /// Copies the whole of an image into a buffer, row by row with no padding.
    #[track_caller]
    pub fn copy_from_image<'a, P: Pixel>(
        &self,
        from: &Image<P>,
        to: impl Into<SliceMut<'a, P>>,
    ) -> Result<Event> {
        let to = to.into();
        let to = to.as_slice();
        check_lengths(from.pixel_count(), to.len())?;
        let uses = [from.as_use(Access::Read), to.as_use(Access::Write)];
        // SAFETY: both are among the uses, and have the same number of pixels.
        unsafe {
            self.submit(
                Needs::new(&uses),
                Operation::CopyFromImage { from: from.native(), to: to.pointer() },
            )
        }
    }

    #[track_caller]
    fn fetch<T: Pod>(&self, from: Slice<'_, T>) -> Result<HostBuffer<T>> {
        let mut staging = self.context.staging_buffer(from.len())?;
        self.copy(from, &mut staging)?;
        Ok(staging)
    }

    #[track_caller]
    fn stage<T: Pod>(&self, data: &[T]) -> Result<HostBuffer<T>> {
        let mut staging = self.context.staging_buffer(data.len())?;
        staging.write()?.copy_from_slice(data);
        Ok(staging)
    }
}

fn check_lengths(from: usize, to: usize) -> Result<()> {
    if from == to {
        return Ok(());
    }
    Err(Error::misuse(format_args!(
        "cannot copy {from} elements into {to}: the lengths must be equal"
    )))
}

/// Zero, for one, is a pattern of one byte whatever its type.
fn shortest_pattern(value: &[u8]) -> &[u8] {
    if value.iter().all(|&byte| byte == value[0]) { &value[..1] } else { value }
}
