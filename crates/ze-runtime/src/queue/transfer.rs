//! The commands that move bytes.
//!
//! The device reads a pointer when the command runs, so it is never given a borrowed slice. Host
//! data goes through a staging buffer, which the command owns.

use std::fmt;
use std::ops::RangeBounds;
use std::pin::Pin;
use std::task::{self, Poll};

use bytemuck::Pod;

use super::{Dependencies, Use};
use crate::progress::Access;
use crate::raw::{Operation, Pattern};
use crate::sync::atomic::Ordering;
use crate::{DeviceBuffer, Error, Event, HostBuffer, Queue, Result, Slice, SliceMut};

/// The most host memory that a staged fill takes.
const STAGED_FILL_BYTES: usize = 64 << 10;

/// The future of [`Queue::read_async`].
#[must_use = "a future does nothing unless it is awaited"]
pub struct ReadFuture<T>(Pin<Box<dyn Future<Output = Result<Vec<T>>> + Send>>);

impl<T> Future for ReadFuture<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Self::Output> {
        self.0.as_mut().poll(context)
    }
}

impl<T> fmt::Debug for ReadFuture<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ReadFuture")
    }
}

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
        self.copy_elements(from, to)
    }

    /// Copies `height` rows of `width` elements. In each buffer the rows start a pitch apart, counted
    /// in elements. A width of 1 makes it a strided copy.
    ///
    /// ```
    /// # ze_testing::run(|context| {
    /// let queue = context.queue()?;
    /// let (matrix, mut column) = (queue.upload(&[1, 2, 3, 4, 5, 6])?, context.device_buffer(2)?);
    /// queue.copy_2d(matrix.slice(1..)?, 3, &mut column, 1, [1, 2])?;
    /// assert_eq!(queue.read(&column)?, [2, 5]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    ///
    /// If a pitch is less than the width or has 2³² bytes or more, or a row is not within its buffer.
    #[track_caller]
    pub fn copy_2d<'a, T: Pod>(
        &self,
        from: impl Into<Slice<'a, T>>,
        from_pitch: usize,
        to: impl Into<SliceMut<'a, T>>,
        to_pitch: usize,
        [width, height]: [usize; 2],
    ) -> Result<Event> {
        let (from, from_pitch) = rows_of(from.into(), from_pitch, [width, height])?;
        let (to, to_pitch) = rows_of(to.into().into_slice(), to_pitch, [width, height])?;
        check_apart(from, to)?;
        let operation = match u32::try_from(height) {
            _ if from.is_empty() => Operation::Barrier,
            // The width is at most a pitch.
            Ok(height) => {
                let (from, to, width) =
                    (from.pointer(), to.pointer(), (width * size_of::<T>()) as u32);
                Operation::CopyRows { from, from_pitch, to, to_pitch, width, height }
            }
            Err(_) => {
                return Err(Error::misuse(format_args!(
                    "{height} rows are more than one copy takes"
                )));
            }
        };
        // SAFETY: both slices are among the uses, and hold those rows.
        unsafe {
            self.submit(
                Dependencies::new(&[Use::reading(from), Use::of(to, Access::Write)]),
                &operation,
            )
        }
    }

    /// `to` must come from a mutable borrow.
    #[track_caller]
    fn copy_elements<T: Pod>(&self, from: Slice<'_, T>, to: Slice<'_, T>) -> Result<Event> {
        self.copy_with(from, to, true)
    }

    #[track_caller]
    fn copy_with<T: Pod>(
        &self,
        from: Slice<'_, T>,
        to: Slice<'_, T>,
        may_block: bool,
    ) -> Result<Event> {
        check_lengths(from.len(), to.len())?;
        check_apart(from, to)?;
        let uses = [Use::reading(from), Use::of(to, Access::Write)];
        let operation = match from.bytes() {
            0 => Operation::Barrier,
            bytes => Operation::Copy { from: from.pointer(), to: to.pointer(), bytes },
        };
        let deps = Dependencies { may_block, ..Dependencies::new(&uses) };
        self.keep_copies_off_the_cpu(deps)?;
        // SAFETY: both slices are among the uses, and have that many bytes.
        unsafe { self.submit(deps, &operation) }
    }

    /// On a discrete GPU, Intel's driver does a small copy with the CPU, after waiting with no limit
    /// for all of the list's work. One barrier that it cannot skip turns that off for good.
    pub(super) fn keep_copies_off_the_cpu(&self, copy: Dependencies<'_>) -> Result<()> {
        if !self.copies_with_cpu.load(Ordering::Relaxed) || !copy.spans_host_and_device() {
            return Ok(());
        }
        copy.check(&self.context)?;
        let barrier = Dependencies { uses: &[], is_indirect: false, flushes: true, ..copy };
        // SAFETY: a barrier names nothing but its events.
        unsafe { self.submit(barrier, &Operation::Barrier) }?;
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
            && pattern.len() <= self.widest_pattern
            && to.address().is_multiple_of(pattern.len() as u64);
        let operation = match (to.bytes(), Pattern::new(pattern)) {
            (0, _) => Operation::Barrier,
            (bytes, Some(pattern)) if is_native => {
                Operation::Fill { pattern, to: to.pointer(), bytes }
            }
            _ => return self.fill_by_copies(to, value),
        };
        // SAFETY: the slice is among the uses and has that many bytes. The driver copies the pattern.
        unsafe { self.submit(Dependencies::new(&[Use::of(to, Access::Write)]), &operation) }
    }

    /// Stages the start, and then doubles it on the device.
    #[track_caller]
    fn fill_by_copies<T: Pod>(&self, to: Slice<'_, T>, value: T) -> Result<Event> {
        let mut done = (STAGED_FILL_BYTES / size_of::<T>()).clamp(1, to.len());
        let mut start = self.context.staging_buffer(done, true)?;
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
        let mut buffer = self.new_buffer(data.len())?;
        self.write(data, &mut buffer)?;
        Ok(buffer)
    }

    /// A new device buffer that will hold `len` zeroes.
    #[track_caller]
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        let mut buffer = self.new_buffer(len)?;
        self.fill(SliceMut::from(&mut buffer).cast::<u8>()?, 0)?;
        Ok(buffer)
    }

    #[track_caller]
    fn new_buffer<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        self.state.id().note_use();
        self.context.device_buffer(len)
    }

    /// Copies a buffer to the host, and blocks until it is there.
    #[track_caller]
    pub fn read<'a, T: Pod>(&self, from: impl Into<Slice<'a, T>>) -> Result<Vec<T>> {
        Ok(self.fetch(from.into(), true)?.read()?.to_vec())
    }

    /// [`read`](Self::read), without blocking the thread. The copy is submitted by this call, so the
    /// future borrows nothing. It owns the memory that the device writes: dropping it is safe, and
    /// forgetting it only leaks.
    #[track_caller]
    pub fn read_async<'a, T: Pod + Send + Sync>(
        &self,
        from: impl Into<Slice<'a, T>>,
    ) -> ReadFuture<T> {
        let staging = self.fetch(from.into(), false);
        ReadFuture(Box::pin(async move { Ok(staging?.read_async().await?.to_vec()) }))
    }

    /// Copies a buffer into a slice of equal length, and blocks until it is there.
    #[track_caller]
    pub fn read_into<'a, T: Pod>(&self, from: impl Into<Slice<'a, T>>, to: &mut [T]) -> Result<()> {
        let from = from.into();
        check_lengths(from.len(), to.len())?;
        to.copy_from_slice(self.fetch(from, true)?.read()?);
        Ok(())
    }

    #[track_caller]
    fn fetch<T: Pod>(&self, from: Slice<'_, T>, may_block: bool) -> Result<HostBuffer<T>> {
        self.check_not_recording("read a buffer back")?;
        let staging = self.context.staging_buffer(from.len(), may_block)?;
        self.copy_with(from, Slice::from(&staging), may_block)?;
        Ok(staging)
    }

    #[track_caller]
    fn stage<T: Pod>(&self, data: &[T]) -> Result<HostBuffer<T>> {
        let mut staging = self.context.staging_buffer(data.len(), true)?;
        staging.write()?.copy_from_slice(data);
        Ok(staging)
    }
}

/// The part of `buffer` from the start of the first row to the end of the last, and the pitch in bytes.
fn rows_of<T: Pod>(
    buffer: Slice<'_, T>,
    pitch: usize,
    [width, height]: [usize; 2],
) -> Result<(Slice<'_, T>, u32)> {
    let bytes = u32::try_from(pitch.saturating_mul(size_of::<T>())).ok().filter(|_| pitch >= width);
    let bytes = bytes.ok_or_else(|| {
        Error::misuse(format_args!(
            "a pitch must be at least the width of {width}, and under 4 GiB; it is {pitch}"
        ))
    })?;
    let len = if width == 0 || height == 0 {
        0
    } else {
        pitch.saturating_mul(height - 1).saturating_add(width)
    };
    if len > buffer.len() {
        return Err(Error::misuse(format_args!(
            "{height} rows of {width} elements, {pitch} apart, do not fit in {}",
            buffer.len()
        )));
    }
    Ok((buffer.slice(..len)?, bytes))
}

fn check_apart<T: Pod>(from: Slice<'_, T>, to: Slice<'_, T>) -> Result<()> {
    let end = |slice: Slice<'_, T>| slice.address() + slice.bytes() as u64;
    if from.address() < end(to) && to.address() < end(from) {
        return Err(Error::misuse("the source and the destination of a copy overlap"));
    }
    Ok(())
}

pub(crate) fn check_lengths(from: usize, to: usize) -> Result<()> {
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
