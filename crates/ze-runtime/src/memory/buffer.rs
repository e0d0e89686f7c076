//! Typed buffers.

use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::{fmt, slice};

use bytemuck::Pod;

use super::{Allocator, Storage, location};
use crate::deadline::Deadline;
use crate::ledger::Origin;
use crate::progress::Access;
use crate::raw::{MemoryKind, RawBlock};
use crate::{Device, Error, ErrorKind, Result, Slice, SliceMut};

/// A buffer in the device's own memory.
pub type DeviceBuffer<T> = Buffer<T, location::OnDevice>;
/// A buffer in host memory that every device can reach.
pub type HostBuffer<T> = Buffer<T, location::OnHost>;
/// A buffer that migrates between the host and the device.
pub type SharedBuffer<T> = Buffer<T, location::Shared>;

/// An array of `T` that commands can use.
///
/// A command that reads it takes `&buffer`, and one that writes it takes `&mut buffer`. The borrow
/// ends when the command is submitted: from then on the runtime orders later uses after it and
/// keeps the memory alive. Dropping a buffer is safe at any time; see [`FreePolicy`](crate::FreePolicy).
///
/// ```
/// # ze_testing::run(|context| {
/// let queue = context.queue()?;
/// let mut buffer = context.host_buffer::<u8>(4)?;
/// queue.fill(&mut buffer, 7)?;
/// queue.fill(buffer.slice_mut(2..)?, 9)?;
/// assert_eq!(buffer.read()?, [7, 7, 9, 9]); // Waits for both fills.
/// # Ok(()) });
/// ```
pub struct Buffer<T, L> {
    pub(crate) storage: Storage,
    len: usize,
    types: PhantomData<(T, L)>,
}

impl<T: Pod, L: location::Location> Buffer<T, L> {
    #[inline]
    pub(crate) fn allocate(allocator: Allocator<'_>, len: usize, origin: Origin) -> Result<Self> {
        Ok(Self::new(allocator.allocate(L::KIND, Self::bytes_for(len)?, origin)?, len))
    }

    /// `storage` must have room for `len` elements.
    #[inline]
    pub(crate) fn new(storage: Storage, len: usize) -> Self {
        Self { storage, len, types: PhantomData }
    }

    #[inline]
    pub(crate) fn bytes_for(len: usize) -> Result<usize> {
        const {
            assert!(size_of::<T>() > 0, "a buffer's elements must have a size");
            assert!(align_of::<T>() <= RawBlock::ALIGNMENT, "buffers are aligned to 256 bytes");
        }
        let bytes = len.checked_mul(size_of::<T>()).filter(|&bytes| isize::try_from(bytes).is_ok());
        bytes.ok_or_else(|| {
            let size = size_of::<T>();
            Error::new(
                ErrorKind::OutOfMemory,
                format_args!("{len} elements of {size} bytes are more than an address can span"),
            )
        })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device whose memory it is. Host memory has none.
    pub fn device(&self) -> Option<Device> {
        self.storage.device()
    }

    /// The address that a kernel with [indirect access](crate::IndirectAccess) can follow.
    pub fn address(&self) -> u64 {
        self.storage.pointer().addr() as u64
    }

    /// A part of the buffer, for a command to read.
    ///
    /// # Errors
    ///
    /// If `range` is not within the buffer.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        Slice::from(self).slice(range)
    }

    /// A part of the buffer, for a command to write. Commands on parts that do not overlap are
    /// not ordered with each other.
    ///
    /// # Errors
    ///
    /// If `range` is not within the buffer.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.slice(range).map(SliceMut::new)
    }

    /// The elements before `mid` and those from it on, for commands to write at the same time.
    ///
    /// # Errors
    ///
    /// If `mid` is past the end.
    pub fn split_at_mut(&mut self, mid: usize) -> Result<(SliceMut<'_, T>, SliceMut<'_, T>)> {
        SliceMut::from(self).into_halves(mid)
    }

    /// Parts of `len` elements each, but for a shorter last one.
    ///
    /// # Errors
    ///
    /// If `len` is 0.
    pub fn chunks(&self, len: usize) -> Result<impl ExactSizeIterator<Item = Slice<'_, T>>> {
        Slice::from(self).chunks(len)
    }

    /// Like [`chunks`](Self::chunks), for commands to write.
    ///
    /// # Errors
    ///
    /// If `len` is 0.
    pub fn chunks_mut(
        &mut self,
        len: usize,
    ) -> Result<impl ExactSizeIterator<Item = SliceMut<'_, T>>> {
        Ok(self.chunks(len)?.map(SliceMut::new))
    }
}

impl<T: Pod, L: location::HostVisible> Buffer<T, L> {
    /// What a read conflicts with. Not every device may read shared memory while it migrates.
    const READ: Access =
        if matches!(L::KIND, MemoryKind::Shared) { Access::Write } else { Access::Read };

    /// Waits for the commands that write the buffer, or for all that use a shared one, and gives its
    /// elements. The borrow keeps new writers away.
    ///
    /// It does not keep new readers away. Not every device may read a [`SharedBuffer`] while the host
    /// does, so for one of those prefer [`read_exclusive`](Self::read_exclusive).
    ///
    /// # Errors
    ///
    /// If the wait fails or the context is poisoned.
    pub fn read(&self) -> Result<&[T]> {
        self.wait(Self::READ)?;
        // SAFETY: the writers are complete.
        Ok(unsafe { self.elements() })
    }

    /// [`read`](Self::read), without blocking the thread.
    ///
    /// # Errors
    ///
    /// As for `read`.
    pub async fn read_async(&self) -> Result<&[T]> {
        self.completion(Self::READ).await?;
        // SAFETY: the writers are complete.
        Ok(unsafe { self.elements() })
    }

    /// Waits for all commands that use the buffer, and gives its elements. No command can use it
    /// while they are borrowed.
    ///
    /// # Errors
    ///
    /// If the wait fails or the context is poisoned.
    pub fn read_exclusive(&mut self) -> Result<&[T]> {
        self.write().map(|elements| &*elements)
    }

    /// Waits for all commands that use the buffer, and gives its elements to change.
    ///
    /// # Errors
    ///
    /// If the wait fails or the context is poisoned.
    pub fn write(&mut self) -> Result<&mut [T]> {
        self.wait(Access::Write)?;
        // SAFETY: all commands are complete.
        Ok(unsafe { self.elements_mut() })
    }

    /// [`write`](Self::write), without blocking the thread.
    ///
    /// # Errors
    ///
    /// As for `write`.
    pub async fn write_async(&mut self) -> Result<&mut [T]> {
        self.completion(Access::Write).await?;
        // SAFETY: all commands are complete.
        Ok(unsafe { self.elements_mut() })
    }

    fn wait(&self, access: Access) -> Result<()> {
        let conflicts = self.storage.host_conflicts(access)?;
        conflicts.iter().try_for_each(|command| command.wait(Deadline::Never).map(drop))
    }

    async fn completion(&self, access: Access) -> Result<()> {
        for command in self.storage.host_conflicts(access)?.iter() {
            command.completion().await?;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// No command that writes the buffer may be in flight.
    unsafe fn elements(&self) -> &[T] {
        // SAFETY: the host can reach the memory, which is aligned and holds `len` elements. Any
        // bytes are a `T`. No writer is in flight, and submitting one takes `&mut self`.
        unsafe { slice::from_raw_parts(self.storage.pointer().cast(), self.len) }
    }

    /// # Safety
    ///
    /// No command that uses the buffer may be in flight.
    unsafe fn elements_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `elements`. No command is in flight, and submitting one borrows `self`.
        unsafe { slice::from_raw_parts_mut(self.storage.pointer().cast(), self.len) }
    }
}

impl<T, L: location::Location> fmt::Debug for Buffer<T, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (element, pointer) = (std::any::type_name::<T>(), self.storage.pointer());
        write!(f, "{:?}Buffer([{element}; {}] at {pointer:p})", L::KIND, self.len)
    }
}
