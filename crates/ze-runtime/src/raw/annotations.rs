//! Telling a checker what the runtime knows and a driver cannot see.
//!
//! Only a checker has these functions. They are advice, so their results are ignored, and neither
//! the ledger nor `tracing` hears of them.

use std::ffi::{CStr, c_void};
use std::{mem, ptr};

use level_zero_sys::annotations::*;
use level_zero_sys::*;

use super::{Caller, RawContext, RawKernel};

/// The functions of a checker that lies between the runtime and the device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Checker {
    take_block: zex_pfnCheckTakeBlock_t,
    return_block: zex_pfnCheckReturnBlock_t,
    pub(super) take_event: zex_pfnCheckTakeEvent_t,
    describe_arguments: zex_pfnCheckDescribeArguments_t,
}

impl Checker {
    pub(super) fn find(caller: &Caller, driver: ze_driver_handle_t) -> Option<Self> {
        let find = |name: &CStr| {
            let mut address = ptr::null_mut();
            // SAFETY: the driver gave the handle, and any name may be asked for.
            let reply = unsafe {
                call!(
                    caller,
                    zeDriverGetExtensionFunctionAddress(driver, name.as_ptr(), &mut address)
                )
            };
            (reply.code == ZE_RESULT_SUCCESS && !address.is_null()).then_some(address)
        };
        #[allow(clippy::missing_transmute_annotations, reason = "the field gives the type")]
        // SAFETY: the extension gives each of these names the type of its field.
        unsafe {
            Some(Self {
                take_block: mem::transmute(find(c"zexCheckTakeBlock")?),
                return_block: mem::transmute(find(c"zexCheckReturnBlock")?),
                take_event: mem::transmute(find(c"zexCheckTakeEvent")?),
                describe_arguments: mem::transmute(find(c"zexCheckDescribeArguments")?),
            })
        }
    }

    /// A buffer now has these bytes of an allocation. It `is_idle` if no earlier one's command does.
    pub(crate) fn take_block(
        &self,
        context: &RawContext,
        start: *const c_void,
        bytes: usize,
        is_idle: bool,
    ) {
        // SAFETY: the context is alive, and the address is not followed.
        let _ = unsafe { (self.take_block)(context.handle(), start, bytes, is_idle.into()) };
    }

    pub(crate) fn return_block(&self, context: &RawContext, start: *const c_void) {
        // SAFETY: as in `take_block`.
        let _ = unsafe { (self.return_block)(context.handle(), start) };
    }

    pub(crate) fn describe_arguments(
        &self,
        kernel: &mut RawKernel,
        arguments: &[zex_check_argument_t],
    ) {
        let (count, first) = (arguments.len() as u32, arguments.as_ptr());
        // SAFETY: the kernel is alive, no other thread uses it, and there are that many arguments.
        let _ = unsafe { (self.describe_arguments)(kernel.handle(), count, first) };
    }
}
