//! The checker's extension: what an allocator or a runtime knows and a driver cannot see.
//!
//! It is not part of Level Zero, and no driver lists it. Ask `zeDriverGetExtensionFunctionAddress`
//! for each function by name; only the fake and the checker's layer have them. They change nothing
//! that the program can see, and ignore handles and addresses that they do not know.

use std::ffi::c_void;

use crate::{ze_context_handle_t, ze_event_handle_t, ze_kernel_handle_t, ze_result_t};

/// `zexCheckTakeBlock`: an allocator hands `size` bytes of one of its allocations to a new owner.
///
/// From then on only the blocks of that allocation may be used, and a leak names the owner of each.
/// Taking a block that has an owner changes its size and its owner. With `isIdle`, no command of an
/// earlier owner is left, so the bytes count as unwritten.
pub type zex_pfnCheckTakeBlock_t = unsafe extern "C" fn(
    hContext: ze_context_handle_t,
    ptr: *const c_void,
    size: usize,
    isIdle: crate::ze_bool_t,
) -> ze_result_t;

/// `zexCheckReturnBlock`: the block at `ptr` has lost its owner. The commands that have been
/// appended so far may still use it.
pub type zex_pfnCheckReturnBlock_t =
    unsafe extern "C" fn(hContext: ze_context_handle_t, ptr: *const c_void) -> ze_result_t;

/// `zexCheckTakeEvent`: a pooled event has a new owner, whom findings are to name.
pub type zex_pfnCheckTakeEvent_t = unsafe extern "C" fn(hEvent: ze_event_handle_t) -> ze_result_t;

/// `zexCheckDescribeArguments`: says what the kernel's first `count` arguments are meant to be.
///
/// It comes after they are set, and holds for the kernel's next launch.
pub type zex_pfnCheckDescribeArguments_t = unsafe extern "C" fn(
    hKernel: ze_kernel_handle_t,
    count: u32,
    pArguments: *const zex_check_argument_t,
) -> ze_result_t;

/// What a program means by one argument of a kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct zex_check_argument_t {
    /// One of the `ZEX_CHECK_ARGUMENT` constants.
    pub kind: u32,
    /// The bytes of a value, or those that a pointer may reach.
    pub size: usize,
    /// The bits of a number.
    pub value: u64,
}

/// Nothing is said of the argument.
pub const ZEX_CHECK_ARGUMENT_UNKNOWN: u32 = 0;
/// An integer, signed or not.
pub const ZEX_CHECK_ARGUMENT_INTEGER: u32 = 1;
/// A floating-point number.
pub const ZEX_CHECK_ARGUMENT_FLOAT: u32 = 2;
/// Any other value, such as a vector or a structure.
pub const ZEX_CHECK_ARGUMENT_BYTES: u32 = 3;
/// A pointer that the kernel may only read through.
pub const ZEX_CHECK_ARGUMENT_READ_ONLY: u32 = 4;
/// A pointer that it may also write through.
pub const ZEX_CHECK_ARGUMENT_READ_WRITE: u32 = 5;
