//! The shims of functions outside the core API, which clients look up by name.

use level_zero_sys::*;

crate::abi::shims::shims! {
    fn zexCounterBasedEventCreate2(
        hContext: ze_context_handle_t,
        hDevice: ze_device_handle_t,
        desc: *const ze_event_counter_based_desc_t,
        phEvent: *mut ze_event_handle_t,
    ) -> ze_result_t;
}
