//! The shims of functions outside the core API, which clients look up by name.

use std::ffi::{c_char, c_void};

use level_zero_sys::*;

use super::define::shims;

shims! {
    fn zexCounterBasedEventCreate2(
        hContext: ze_context_handle_t,
        hDevice: ze_device_handle_t,
        desc: *const ze_event_counter_based_desc_t,
        phEvent: *mut ze_event_handle_t,
    ) -> ze_result_t;
    fn zeIntelGetDriverVersionString(
        hDriver: ze_driver_handle_t,
        pVersion: *mut u8,
        pSize: *mut usize,
    ) -> ze_result_t;

    fn zexCheckTakeBlock(
        hContext: ze_context_handle_t,
        ptr: *const c_void,
        size: usize,
        isIdle: ze_bool_t
    ) -> ze_result_t;
    fn zexCheckReturnBlock(hContext: ze_context_handle_t, ptr: *const c_void) -> ze_result_t;
    fn zexCheckTakeEvent(hEvent: ze_event_handle_t) -> ze_result_t;
    fn zexCheckDescribeArguments(
        hKernel: ze_kernel_handle_t,
        count: u32,
        pArguments: *const annotations::zex_check_argument_t
    ) -> ze_result_t;

    fn zerGetDefaultContext() -> ze_context_handle_t;
    fn zerGetLastErrorDescription(ppString: *mut *const c_char) -> ze_result_t;
    fn zerTranslateDeviceHandleToIdentifier(hDevice: ze_device_handle_t) -> u32;
    fn zerTranslateIdentifierToDeviceHandle(identifier: u32) -> ze_device_handle_t;
}
