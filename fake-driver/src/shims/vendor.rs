//! The shims of functions outside the core API, which clients look up by name.

use std::ffi::{c_char, c_void};

use level_zero_sys::*;

use super::define::shims;
use crate::sysman_types::*;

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

    fn zesInit(flags: u32) -> ze_result_t;
    fn zesDriverGet(pCount: *mut u32, phDrivers: *mut ze_driver_handle_t) -> ze_result_t;
    fn zesDeviceGet(
        hDriver: ze_driver_handle_t,
        pCount: *mut u32,
        phDevices: *mut ze_device_handle_t,
    ) -> ze_result_t;
    fn zesDriverGetDeviceByUuidExp(
        hDriver: ze_driver_handle_t,
        uuid: zes_uuid_t,
        phDevice: *mut ze_device_handle_t,
        onSubdevice: *mut ze_bool_t,
        subdeviceId: *mut u32,
    ) -> ze_result_t;
    fn zesDeviceGetProperties(
        hDevice: ze_device_handle_t,
        pProperties: *mut zes_device_properties_t,
    ) -> ze_result_t;
    fn zesDeviceEnumMemoryModules(
        hDevice: ze_device_handle_t,
        pCount: *mut u32,
        phMemory: *mut ze_device_handle_t,
    ) -> ze_result_t;
    fn zesMemoryGetProperties(
        hMemory: ze_device_handle_t,
        pProperties: *mut zes_mem_properties_t,
    ) -> ze_result_t;
    fn zesMemoryGetState(hMemory: ze_device_handle_t, pState: *mut zes_mem_state_t) -> ze_result_t;
    fn zesDeviceGetCardPowerDomain(
        hDevice: ze_device_handle_t,
        phPower: *mut c_void,
    ) -> ze_result_t;
    fn zesDeviceEnumEngineGroups(
        hDevice: ze_device_handle_t,
        pCount: *mut u32,
        phParts: *mut c_void,
    ) -> ze_result_t;
    fn zesDeviceEnumFabricPorts(
        hDevice: ze_device_handle_t,
        pCount: *mut u32,
        phParts: *mut c_void,
    ) -> ze_result_t;
    fn zesDeviceEnumFans(
        hDevice: ze_device_handle_t,
        pCount: *mut u32,
        phParts: *mut c_void,
    ) -> ze_result_t;
    fn zesDeviceEnumFrequencyDomains(
        hDevice: ze_device_handle_t,
        pCount: *mut u32,
        phParts: *mut c_void,
    ) -> ze_result_t;
    fn zesDeviceEnumPowerDomains(
        hDevice: ze_device_handle_t,
        pCount: *mut u32,
        phParts: *mut c_void,
    ) -> ze_result_t;
    fn zesDeviceEnumTemperatureSensors(
        hDevice: ze_device_handle_t,
        pCount: *mut u32,
        phParts: *mut c_void,
    ) -> ze_result_t;
}
