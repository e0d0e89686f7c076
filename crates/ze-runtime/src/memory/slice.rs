//! Parts of buffers.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use bytemuck::Pod;

use super::Storage;
use super::location::Location;
use crate::progress::{Access, Span};
use crate::{Buffer, Error, Result};

/// A part of a [`Buffer`] that a command may read. `&buffer` converts into the whole of one.
#[derive(Clone, Copy)]
pub struct Slice<'a, T> {
    storage: &'a Storage,
    /// In bytes.
    offset: usize,
    len: usize,
    element: PhantomData<T>,
}

/// A part of a [`Buffer`] that a command may write. `&mut buffer` converts into the whole of one.
#[derive(Debug)]
pub struct SliceMut<'a, T>(Slice<'a, T>);

impl<'a, T: Pod> Slice<'a, T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address that a kernel with [indirect access](crate::IndirectAccess) can follow.
    pub fn address(&self) -> u64 {
        self.pointer().addr() as u64
    }

    /// A part of this part.
    ///
    /// # Errors
    ///
    /// If `range` is not within it.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        if start > end || end > self.len {
            let len = self.len;
            return Err(Error::misuse(format_args!(
                "{start}..{end} is not a range within {len} elements"
            )));
        }
        Ok(Self { offset: self.offset + start * size_of::<T>(), len: end - start, ..self })
    }

    /// Parts of `len` elements each, but for a shorter last one.
    ///
    /// # Errors
    ///
    /// If `len` is 0.
    pub fn chunks(self, len: usize) -> Result<impl ExactSizeIterator<Item = Self>> {
        if len == 0 {
            return Err(Error::misuse("a chunk must have at least one element"));
        }
        Ok((0..self.len).step_by(len).map(move |start| Self {
            offset: self.offset + start * size_of::<T>(),
            len: len.min(self.len - start),
            ..self
        }))
    }

    /// The same bytes as elements of another type.
    ///
    /// # Errors
    ///
    /// If they are not a whole number of `U`s, or not aligned for one.
    pub fn cast<U: Pod>(self) -> Result<Slice<'a, U>> {
        let (bytes, size) = (self.bytes(), size_of::<U>());
        if size == 0 || !bytes.is_multiple_of(size) || !self.pointer().cast::<U>().is_aligned() {
            let (offset, name) = (self.offset, std::any::type_name::<U>());
            return Err(Error::misuse(format_args!(
                "{bytes} bytes at offset {offset} are not whole, aligned elements of `{name}`"
            )));
        }
        Ok(Slice {
            storage: self.storage,
            offset: self.offset,
            len: bytes / size,
            element: PhantomData,
        })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    pub(crate) fn pointer(&self) -> *mut c_void {
        self.storage.pointer().wrapping_byte_add(self.offset)
    }

    /// For [`Access::Write`], the slice must come from a [`SliceMut`].
    #[inline]
    pub(crate) fn span(&self, access: Access) -> (&'a Storage, Span) {
        (self.storage, Span { access, start: self.offset, end: self.offset + self.bytes() })
    }
}

impl<'a, T: Pod> SliceMut<'a, T> {
    /// The buffer must be borrowed mutably for `'a`.
    pub(super) fn new(slice: Slice<'a, T>) -> Self {
        Self(slice)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The same part, to read.
    pub fn as_slice(&self) -> Slice<'_, T> {
        self.0
    }

    /// A part of this part.
    ///
    /// # Errors
    ///
    /// If `range` is not within it.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.0.slice(range).map(SliceMut)
    }

    /// The elements before `mid` and those from it on, for commands to write at the same time.
    ///
    /// # Errors
    ///
    /// If `mid` is past the end.
    pub fn split_at_mut(&mut self, mid: usize) -> Result<(SliceMut<'_, T>, SliceMut<'_, T>)> {
        SliceMut(self.0).into_halves(mid)
    }

    /// Parts of `len` elements each, but for a shorter last one.
    ///
    /// # Errors
    ///
    /// If `len` is 0.
    pub fn chunks_mut(
        &mut self,
        len: usize,
    ) -> Result<impl ExactSizeIterator<Item = SliceMut<'_, T>>> {
        Ok(self.as_slice().chunks(len)?.map(SliceMut))
    }

    pub(super) fn into_halves(self, mid: usize) -> Result<(Self, Self)> {
        Ok((Self(self.0.slice(..mid)?), Self(self.0.slice(mid..)?)))
    }

    /// The same bytes as elements of another type.
    ///
    /// # Errors
    ///
    /// If they are not a whole number of `U`s, or not aligned for one.
    pub fn cast<U: Pod>(self) -> Result<SliceMut<'a, U>> {
        self.0.cast().map(SliceMut)
    }

    pub(crate) fn into_slice(self) -> Slice<'a, T> {
        self.0
    }
}

impl<'a, T: Pod, L: Location> From<&'a Buffer<T, L>> for Slice<'a, T> {
    fn from(buffer: &'a Buffer<T, L>) -> Self {
        Self { storage: &buffer.storage, offset: 0, len: buffer.len(), element: PhantomData }
    }
}

impl<'a, T: Pod, L: Location> From<&'a mut Buffer<T, L>> for SliceMut<'a, T> {
    fn from(buffer: &'a mut Buffer<T, L>) -> Self {
        Self(Slice::from(&*buffer))
    }
}

impl<'a, T: Pod> From<&'a mut SliceMut<'_, T>> for SliceMut<'a, T> {
    fn from(slice: &'a mut SliceMut<'_, T>) -> Self {
        Self(slice.0)
    }
}

impl<T> fmt::Debug for Slice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (len, offset, buffer) = (self.len, self.offset, self.storage.pointer());
        write!(f, "Slice({len} elements, {offset} bytes into the buffer at {buffer:p})")
    }
}
