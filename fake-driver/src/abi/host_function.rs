//! A program's function that a command list calls.

use std::ffi::c_void;
use std::ptr;

use level_zero_sys::ze_host_function_callback_t;

use super::Address;

#[derive(Clone, Copy, Debug)]
pub(crate) struct HostFunction {
    function: unsafe extern "C" fn(*mut c_void),
    data: usize,
}

impl HostFunction {
    pub(crate) fn new(function: ze_host_function_callback_t, data: Address) -> Option<Self> {
        Some(Self { function: function?, data: data.value })
    }

    pub(crate) fn call(self) {
        // SAFETY: the program gave this function and its data to be called on a driver's thread.
        unsafe { (self.function)(ptr::with_exposed_provenance_mut(self.data)) }
    }
}
