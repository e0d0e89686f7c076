//! The C edge: turns a Rust function over references into an entry point over handles and pointers.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::{self, MaybeUninit};
use std::panic::{self, AssertUnwindSafe};
use std::{ptr, slice};

use level_zero_sys::*;

use crate::error::{Failure, Result};
use crate::gpu::Gpu;

/// What a handle points to.
pub(crate) trait Object: Sized {
    type Handle: Handle;

    fn into_handle(self) -> Self::Handle {
        Self::Handle::from_addr(Box::into_raw(Box::new(self)).expose_provenance())
    }
}

/// A parameter that is made from the C argument `C`.
pub(crate) trait FromC<C>: Sized {
    /// # Safety
    ///
    /// `raw` must be null, or valid for the length of the call as the specification demands.
    unsafe fn from_c(raw: C) -> Result<Self>;
}

macro_rules! unchanged {
    ($($type:ty),*) => {$(
        impl FromC<$type> for $type {
            unsafe fn from_c(raw: $type) -> Result<Self> {
                Ok(raw)
            }
        }
    )*};
}
unchanged!(u32, u64, usize, ze_device_handle_t, *const c_void, *mut c_void);

/// Lets entry points take `$object` by reference, by optional reference, or in a box to destroy it.
macro_rules! objects {
    ($($handle:ty => $object:ty,)*) => {$(
        impl Object for $object {
            type Handle = $handle;
        }

        impl FromC<$handle> for Option<&$object> {
            unsafe fn from_c(handle: $handle) -> Result<Self> {
                // SAFETY: a live handle is the address of its object.
                Ok(unsafe { handle.0.cast::<$object>().as_ref() })
            }
        }

        impl FromC<$handle> for &$object {
            unsafe fn from_c(handle: $handle) -> Result<Self> {
                // SAFETY: the caller's promise is passed on.
                unsafe { Option::<Self>::from_c(handle) }?.ok_or_else(null_handle)
            }
        }

        impl FromC<$handle> for Box<$object> {
            unsafe fn from_c(handle: $handle) -> Result<Self> {
                let object = ptr::NonNull::new(handle.0).ok_or_else(null_handle)?;
                // SAFETY: `into_handle` made this box, and nobody may use a destroyed handle.
                Ok(unsafe { Box::from_raw(object.cast().as_ptr()) })
            }
        }
    )*};
}
objects! {
    ze_context_handle_t => crate::context::Context,
    ze_event_pool_handle_t => crate::event::Pool,
    ze_event_handle_t => crate::event::Event,
    ze_command_queue_handle_t => crate::queue::Queue,
    ze_fence_handle_t => crate::queue::Fence,
    ze_command_list_handle_t => crate::list::List,
    ze_module_handle_t => crate::module::Module,
    ze_module_build_log_handle_t => crate::module::BuildLog,
    ze_kernel_handle_t => crate::kernel::Kernel,
}

/// A handle that stands for a GPU. Each kind is the address of another of its bytes, since tools tell
/// objects apart by their handles.
pub(crate) trait GpuHandle: Handle {
    const OFFSET: usize;
}

macro_rules! gpu_handles {
    ($($handle:ty => $offset:literal),*) => {$(
        impl GpuHandle for $handle {
            const OFFSET: usize = $offset;
        }

        impl FromC<$handle> for &'static Gpu {
            unsafe fn from_c(handle: $handle) -> Result<Self> {
                let inside = ptr::NonNull::new(handle.0).ok_or_else(null_handle)?;
                // SAFETY: `Gpu::handle` made the handle, and a GPU lives for good.
                Ok(unsafe { inside.byte_sub(<$handle>::OFFSET).cast().as_ref() })
            }
        }
    )*};
}
gpu_handles!(ze_driver_handle_t => 0, ze_device_handle_t => 8);

impl<T> FromC<*const T> for &T {
    unsafe fn from_c(raw: *const T) -> Result<Self> {
        // SAFETY: the caller passes a descriptor that it does not change during the call.
        unsafe { raw.as_ref() }.ok_or_else(null_pointer)
    }
}

impl<T> FromC<*mut T> for &mut T {
    unsafe fn from_c(raw: *mut T) -> Result<Self> {
        // SAFETY: the caller lends an `[in,out]` parameter to this call alone.
        unsafe { raw.as_mut() }.ok_or_else(null_pointer)
    }
}

/// An `[out]` parameter.
pub(crate) type Out<'a, T> = &'a mut MaybeUninit<T>;

impl<T> FromC<*mut T> for Option<Out<'_, T>> {
    unsafe fn from_c(raw: *mut T) -> Result<Self> {
        // SAFETY: the caller lends room for one value to this call alone.
        Ok(unsafe { raw.cast::<MaybeUninit<T>>().as_mut() })
    }
}

impl<T> FromC<*mut T> for Out<'_, T> {
    unsafe fn from_c(raw: *mut T) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        unsafe { Option::<Self>::from_c(raw) }?.ok_or_else(null_pointer)
    }
}

/// An array whose length is another parameter of the call.
pub(crate) struct Array<T>(*mut T);

impl<T> FromC<*mut T> for Array<T> {
    unsafe fn from_c(raw: *mut T) -> Result<Self> {
        Ok(Self(raw))
    }
}

impl<T: Copy> Array<T> {
    /// The objects that an `[in]` array names.
    ///
    /// # Safety
    ///
    /// `count` must be the length that came with the array.
    #[inline]
    pub(crate) unsafe fn objects<O: FromC<T>>(&self, count: u32) -> Result<SmallVec<O>> {
        if count == 0 {
            return Ok(SmallVec::new());
        }
        ensure!(!self.0.is_null(), ZE_RESULT_ERROR_INVALID_SIZE, "{count} handles, but no array");
        // SAFETY: the array has `count` elements.
        let handles = unsafe { slice::from_raw_parts(self.0, count as usize) };
        // SAFETY: they are as valid as any other argument.
        handles.iter().map(|&handle| unsafe { O::from_c(handle) }).collect()
    }

    /// Answers a two-step query: with no room it gives the count, else as many items as fit.
    ///
    /// # Safety
    ///
    /// `room` must be the length that came with the array.
    pub(crate) unsafe fn answer<N>(&self, room: &mut N, items: &[T]) -> Result
    where
        N: Copy + TryFrom<usize> + TryInto<usize>,
    {
        let mut count = items.len();
        if let Ok(room @ 1..) = (*room).try_into()
            && !self.0.is_null()
        {
            count = count.min(room);
            // SAFETY: the array has room for at least `count` elements.
            unsafe { self.0.copy_from_nonoverlapping(items.as_ptr(), count) };
        }
        *room = N::try_from(count)
            .map_err(|_| Failure::new(ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "too many items"))?;
        Ok(())
    }
}

impl Array<c_char> {
    /// Like [`answer`](Self::answer), and the text ends with a NUL even if it is cut short.
    ///
    /// # Safety
    ///
    /// `room` must be the length that came with the array.
    pub(crate) unsafe fn answer_text(&self, room: &mut usize, text: &CStr) -> Result {
        let most = if self.0.is_null() { usize::MAX } else { room.wrapping_sub(1) };
        let bytes = text.to_bytes().iter().take(most).chain(&[0]);
        // SAFETY: the caller's promise is passed on.
        unsafe { self.answer(room, &Vec::from_iter(bytes.map(|&byte| byte as c_char))) }
    }
}

/// A C string.
pub(crate) struct Text<'a>(pub(crate) &'a CStr);

impl FromC<*const c_char> for Text<'_> {
    unsafe fn from_c(raw: *const c_char) -> Result<Self> {
        if raw.is_null() {
            return Err(null_pointer());
        }
        // SAFETY: the caller passes a C string that it does not change during the call.
        Ok(Self(unsafe { CStr::from_ptr(raw) }))
    }
}

/// The structure of type `T` in a `pNext` chain.
///
/// # Safety
///
/// `next` must start a chain of structures.
pub(crate) unsafe fn find<T: Structure>(mut next: *const c_void) -> Option<ptr::NonNull<T>> {
    // SAFETY: every structure of a chain starts like this one.
    while let Some(base) = unsafe { next.cast::<ze_base_desc_t>().as_ref() } {
        if base.stype == T::STYPE {
            return ptr::NonNull::new(next.cast_mut().cast());
        }
        next = base.pNext;
    }
    None
}

/// Wait lists are short.
pub(crate) type SmallVec<T> = smallvec::SmallVec<[T; 4]>;

fn null_handle() -> Failure {
    Failure::new(ZE_RESULT_ERROR_INVALID_NULL_HANDLE, "a handle is null")
}

pub(crate) fn null_pointer() -> Failure {
    Failure::new(ZE_RESULT_ERROR_INVALID_NULL_POINTER, "a pointer is null")
}

/// A Rust function with parameters `P` that can stand behind the C function pointer `C`.
pub(crate) trait EntryPoint<P, C> {
    const POINTER: C;
}

macro_rules! entry_points {
    () => {};
    ($($argument:ident: $C:ident as $P:ident),+) => {
        impl<F, $($C, $P: FromC<$C>),+>
            EntryPoint<($($P,)+), unsafe extern "C" fn($($C),+) -> ze_result_t> for F
        where
            F: Fn($($P),+) -> Result + Copy,
        {
            const POINTER: unsafe extern "C" fn($($C),+) -> ze_result_t = {
                unsafe extern "C" fn shim<F: Fn($($P),+) -> Result, $($C, $P: FromC<$C>),+>(
                    $($argument: $C),+
                ) -> ze_result_t {
                    const { assert!(size_of::<F>() == 0) };
                    // SAFETY: `entry` was given an `F`, and it has no bytes to get wrong.
                    let function: F = unsafe { mem::zeroed() };
                    // SAFETY: callers of the table keep the specification.
                    respond(|| function($(unsafe { $P::from_c($argument) }?),+))
                }
                shim::<F, $($C, $P),+>
            };
        }
        entry_points!(@shorter $($argument: $C as $P),+);
    };
    (@shorter $first:ident: $C:ident as $P:ident $(, $($rest:tt)+)?) => {
        entry_points!($($($rest)+)?);
    };
}
entry_points!(
    a: C1 as P1, b: C2 as P2, c: C3 as P3, d: C4 as P4,
    e: C5 as P5, f: C6 as P6, g: C7 as P7, h: C8 as P8,
    i: C9 as P9, j: C10 as P10, k: C11 as P11, l: C12 as P12
);

/// The table's field for `function`. The compiler checks each parameter against the C signature.
pub(crate) fn entry<P, C, F: EntryPoint<P, C>>(_function: F) -> Option<C> {
    Some(F::POINTER)
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

#[inline]
fn respond(call: impl FnOnce() -> Result) -> ze_result_t {
    let answer = || call().map_or_else(refuse, |()| ZE_RESULT_SUCCESS);
    panic::catch_unwind(AssertUnwindSafe(answer))
        .unwrap_or_else(|_| refuse(Failure::new(ZE_RESULT_ERROR_UNKNOWN, "ze-cuda panicked")))
}

#[cold]
fn refuse(failure: Failure) -> ze_result_t {
    if failure.code != ZE_RESULT_NOT_READY {
        // A thread that is ending has nowhere to keep the cause, and still gets the code.
        let _ = LAST_ERROR
            .try_with(|last| last.replace(CString::new(&*failure.cause).unwrap_or_default()));
    }
    failure.code
}

pub(crate) fn last_error(_: &'static Gpu, text: Out<*const c_char>) -> Result {
    text.write(LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr()));
    Ok(())
}

/// Destroys an object whose `Drop` does all that is needed.
pub(crate) fn destroy<T>(object: Box<T>) -> Result {
    drop(object);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn null_arguments_are_refused_before_cuda_is_needed() {
        let table = crate::entry_points();
        // SAFETY: null is always checked.
        let (destroyed, listed) = unsafe {
            (
                table.zeEventDestroy(Handle::NULL),
                table.zeDriverGet(ptr::null_mut(), ptr::null_mut()),
            )
        };
        assert_eq!(destroyed, ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
        assert_eq!(listed, ZE_RESULT_ERROR_INVALID_NULL_POINTER);
        LAST_ERROR.with_borrow(|last| assert_eq!(last.as_c_str(), c"a pointer is null"));
    }

    #[test]
    fn a_panic_becomes_a_result() {
        assert_eq!(respond(|| panic!("a bug")), ZE_RESULT_ERROR_UNKNOWN);
    }

    #[test]
    fn a_query_gives_the_count_and_then_what_fits() {
        let answer = |mut room: u32| {
            let mut items = [0; 4];
            // SAFETY: no case claims more room than `items` has.
            unsafe { Array(items.as_mut_ptr()).answer(&mut room, &[7, 8, 9]) }.unwrap();
            (room, items)
        };
        assert_eq!(answer(0), (3, [0, 0, 0, 0]));
        assert_eq!(answer(2), (2, [7, 8, 0, 0]));
        assert_eq!(answer(4), (3, [7, 8, 9, 0]));
    }
}
