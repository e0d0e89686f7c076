//! The pointer arguments of the C API, as types that safe handlers can use.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use level_zero_sys::*;

use super::invalid::reject;
use crate::checker::{Call, Outcome};
use crate::system::foreign::{self, PAGE};

/// A type that a handler can take in place of the C type `Raw`.
pub trait Argument<Raw> {
    /// # Safety
    ///
    /// A pointer is null, or valid during the call for what the specification does with it.
    unsafe fn from_raw(raw: Raw, name: &'static str) -> Self;
}

impl<T> Argument<T> for T {
    unsafe fn from_raw(raw: T, _: &'static str) -> Self {
        raw
    }
}

macro_rules! pointer_argument {
    ($($raw:ty => $type:ty, |$pointer:ident, $name:pat_param| $value:expr;)*) => {$(
        impl<T> Argument<$raw> for $type {
            unsafe fn from_raw($pointer: $raw, $name: &'static str) -> Self {
                $value
            }
        }
    )*};
}

pointer_argument! {
    *const T => In<T>, |pointer, name| In { pointer, name, is_argument: true };
    *mut T => In<T>, |pointer, name| In { pointer, name, is_argument: true };
    *mut T => Out<T>, |pointer, name| Out { pointer, name };
    *const T => Address, |pointer, name| Address { value: pointer.expose_provenance(), name };
    *mut T => Address, |pointer, name| Address { value: pointer.expose_provenance(), name };
}

/// Nothing lives in the first page, so a field of a null structure counts as null too.
#[inline]
fn is_null<T>(pointer: *const T) -> bool {
    pointer.addr() < PAGE
}

pub(super) fn null_pointer<D>(call: &mut Call<D>, name: &str) -> ze_result_t {
    reject(call, ZE_RESULT_ERROR_INVALID_NULL_POINTER, format!("`{name}` is null"))
}

/// A pointer that the call only passes on to the device, or looks up.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub value: usize,
    pub name: &'static str,
}

impl Address {
    pub fn required<D>(self, call: &mut Call<D>) -> Outcome<usize> {
        if self.value == 0 { Err(null_pointer(call, self.name)) } else { Ok(self.value) }
    }
}

/// A pointer to one or more values that the call reads. `T` is a C type: any bits are a value.
#[derive(Debug)]
pub struct In<T> {
    pointer: *const T,
    name: &'static str,
    /// Whether the caller vouched for the first value, so that it needs no system call to read.
    is_argument: bool,
}

impl<T> Clone for In<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for In<T> {}

impl<T> In<T> {
    /// A pointer that was found inside another argument. It may be anything.
    pub fn nested(pointer: *const T, name: &'static str) -> Self {
        Self { pointer, name, is_argument: false }
    }

    pub(super) fn name(&self) -> &'static str {
        self.name
    }

    pub fn is_null(&self) -> bool {
        is_null(self.pointer)
    }

    /// The pointer argument at `address`.
    ///
    /// # Safety
    ///
    /// As for [`Argument::from_raw`].
    pub(crate) unsafe fn argument(address: usize, name: &'static str) -> Self {
        Self { pointer: ptr::with_exposed_provenance(address), name, is_argument: true }
    }

    pub(crate) fn address(&self) -> usize {
        self.pointer.addr()
    }

    pub(crate) fn is_aligned(&self) -> bool {
        self.pointer.is_aligned()
    }

    pub fn cast<U>(self) -> In<U> {
        In { pointer: self.pointer.cast(), name: self.name, is_argument: self.is_argument }
    }

    /// Fills `values`, unless they would run into memory that cannot be read.
    fn read_into(&self, values: &mut [MaybeUninit<T>]) -> bool {
        let (from, to, size) =
            (self.pointer.cast::<u8>(), values.as_mut_ptr(), size_of_val(values));
        let is_safe = size <= size_of::<T>() || from.addr() % PAGE + size <= PAGE;
        if self.is_argument && is_safe && !self.is_null() {
            // SAFETY: the bytes are the first value, or lie on its page.
            unsafe { ptr::copy_nonoverlapping(from, to.cast(), size) };
            return true;
        }
        // SAFETY: `to` has room for `size` bytes.
        unsafe { foreign::copy(to.cast(), from, size) }
    }
}

impl<T: Copy> In<T> {
    pub fn optional(self) -> Option<T> {
        let mut value = [MaybeUninit::uninit()];
        // SAFETY: a successful read has filled the value.
        (!self.is_null() && self.read_into(&mut value)).then(|| unsafe { value[0].assume_init() })
    }

    pub fn required<D>(self, call: &mut Call<D>) -> Outcome<T> {
        self.optional().ok_or_else(|| null_pointer(call, self.name))
    }

    /// The first `count` values. With a count of 0 the pointer may be anything.
    pub fn array<D>(self, call: &mut Call<D>, count: usize) -> Outcome<Vec<T>> {
        let mut values = Vec::new();
        if count == 0 {
            return Ok(values);
        }
        if self.is_null() {
            return Err(null_pointer(call, self.name));
        }
        let size = count.saturating_mul(size_of::<T>());
        if (size <= PAGE || foreign::is_mapped(self.pointer.addr(), size))
            && values.try_reserve_exact(count).is_ok()
            && self.read_into(&mut values.spare_capacity_mut()[..count])
        {
            // SAFETY: the read has filled `count` values.
            unsafe { values.set_len(count) };
            return Ok(values);
        }
        let problem = format!("`{}` does not hold {count} items", self.name);
        Err(reject(call, ZE_RESULT_ERROR_INVALID_SIZE, problem))
    }

    /// Like [`Self::array`], where the specification blames the count for a null pointer.
    pub fn counted<D>(self, call: &mut Call<D>, count: u32) -> Outcome<Vec<T>> {
        self.array(call, count as usize).map_err(|_| ZE_RESULT_ERROR_INVALID_SIZE)
    }
}

impl In<c_char> {
    /// The text up to its NUL.
    pub fn text<D>(self, call: &mut Call<D>) -> Outcome<String> {
        const LONGEST: usize = 1 << 20;
        let mut text = Vec::new();
        while text.len() < LONGEST {
            let next = self.pointer.cast::<u8>().wrapping_add(text.len());
            let piece = In::nested(next, self.name).array(call, PAGE - next.addr() % PAGE)?;
            let end = piece.iter().position(|&byte| byte == 0);
            text.extend(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                break;
            }
        }
        Ok(String::from_utf8_lossy(&text).into_owned())
    }
}

/// A pointer to one or more values that the call writes, and may read first.
#[derive(Clone, Copy, Debug)]
pub struct Out<T> {
    pointer: *mut T,
    name: &'static str,
}

impl<T: Copy> Out<T> {
    pub fn is_null(self) -> bool {
        is_null(self.pointer)
    }

    pub fn required<D>(self, call: &mut Call<D>) -> Outcome<Self> {
        if self.is_null() { Err(null_pointer(call, self.name)) } else { Ok(self) }
    }

    /// The same pointer, to read what the caller put there.
    pub fn input(self) -> In<T> {
        In { pointer: self.pointer, name: self.name, is_argument: true }
    }

    /// Writes `value`, unless the pointer is null.
    pub fn set(self, value: T) {
        self.set_nth(0, value);
    }

    /// Writes `value` through a pointer that must be there.
    pub fn answer<D>(self, call: &mut Call<D>, value: T) -> Outcome {
        self.required(call).map(|out| out.set(value))
    }

    fn set_nth(self, index: usize, value: T) {
        if !self.is_null() {
            // SAFETY: callers stay within the count that came with the pointer.
            unsafe { self.pointer.add(index).write_unaligned(value) };
        }
    }

    /// Each of the `count` values that the caller says it has room for.
    pub fn items(self, count: u32) -> impl Iterator<Item = Self> {
        let count = if self.is_null() { 0 } else { count as usize };
        (0..count).map(move |index| Self { pointer: self.pointer.wrapping_add(index), ..self })
    }

    /// The protocol of a count and an array: a count of 0 or a null array asks for the number, and
    /// otherwise as many items as fit are written.
    pub fn enumerate<N, D>(self, call: &mut Call<D>, count: Out<N>, items: &[T]) -> Outcome
    where
        N: Copy + TryFrom<usize> + TryInto<usize>,
    {
        self.enumerate_with(call, count, items.len(), |index, out| out.set(items[index]))
    }

    /// Like [`Self::enumerate`], with `fill` called for each item that fits.
    pub fn enumerate_with<N, D>(
        self,
        call: &mut Call<D>,
        count: Out<N>,
        available: usize,
        mut fill: impl FnMut(usize, Self),
    ) -> Outcome
    where
        N: Copy + TryFrom<usize> + TryInto<usize>,
    {
        let room = count.input().required(call)?.try_into().unwrap_or(usize::MAX);
        let mut answer = available;
        if room > 0 && !self.is_null() {
            answer = available.min(room);
            for index in 0..answer {
                fill(index, Self { pointer: self.pointer.wrapping_add(index), name: self.name });
            }
        }
        count.set(N::try_from(answer).map_err(|_| ZE_RESULT_ERROR_UNSUPPORTED_SIZE)?);
        Ok(())
    }
}

impl<T: Structure> Out<T> {
    /// Writes the fields of `value` but for its header, unless the pointer is null.
    pub fn set_body(self, value: T) {
        for bytes in body::<T>().filter(|_| !self.is_null()) {
            let from = (&raw const value).cast::<u8>().wrapping_add(bytes.start);
            let to = self.pointer.cast::<u8>().wrapping_add(bytes.start);
            // SAFETY: both point at the same field of a `T`, and the caller's is there to be written.
            unsafe { ptr::copy_nonoverlapping(from, to, bytes.len()) };
        }
    }
}

impl<T> In<*mut T> {
    /// The buffer that this points to, which is null if this is.
    pub fn buffer(self) -> Out<T> {
        Out { pointer: self.optional().unwrap_or_default(), name: self.name }
    }
}

impl Out<c_char> {
    /// [`Self::enumerate`] for a text with its NUL, which even a shortened text ends in.
    pub fn text<N, D>(self, call: &mut Call<D>, size: Out<N>, text: &str) -> Outcome
    where
        N: Copy + TryFrom<usize> + TryInto<usize>,
    {
        let room = size.input().required(call)?.try_into().unwrap_or(usize::MAX);
        let length =
            if room == 0 || self.is_null() { text.len() } else { text.len().min(room - 1) };
        let letters = text.bytes().take(length).chain([0]).map(|byte| byte as c_char);
        self.enumerate(call, size, &Vec::from_iter(letters))
    }
}

impl Out<*mut c_void> {
    /// The address that the driver has written.
    pub(crate) fn address(self) -> usize {
        self.input().optional().map_or(0, |pointer| pointer.expose_provenance())
    }

    pub fn set_address(self, address: usize) {
        self.set(ptr::with_exposed_provenance_mut(address));
    }
}

/// The bytes of a structure that an answer writes. Programs compare and hash these structures, so
/// the padding stays as they left it, like the header.
pub(super) fn body<T: Structure>() -> impl Iterator<Item = Range<usize>> {
    const HEADER: usize = size_of::<ze_base_desc_t>();
    let whole = T::FIELDS.is_empty().then_some(HEADER..size_of::<T>());
    T::FIELDS.iter().filter(|field| field.start >= HEADER).cloned().chain(whole)
}
