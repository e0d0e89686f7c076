//! The shims of Intel's own extensions for memory, handles and graphs.

use std::ffi::{c_char, c_void};

use level_zero_sys::*;

use super::define::shims;
use crate::vendor_types::*;

shims! {
    fn zexDriverImportExternalPointer(
        hDriver: ze_driver_handle_t,
        ptr: *mut c_void,
        size: usize,
    ) -> ze_result_t;
    fn zexDriverReleaseImportedPointer(
        hDriver: ze_driver_handle_t,
        ptr: *mut c_void,
    ) -> ze_result_t;
    fn zexDriverGetHostPointerBaseAddress(
        hDriver: ze_driver_handle_t,
        ptr: *mut c_void,
        baseAddress: *mut *mut c_void,
    ) -> ze_result_t;
    fn zexMemGetIpcHandles(
        hContext: ze_context_handle_t,
        ptr: *const c_void,
        numIpcHandles: *mut u32,
        pIpcHandles: *mut ze_ipc_mem_handle_t,
    ) -> ze_result_t;
    fn zexMemOpenIpcHandles(
        hContext: ze_context_handle_t,
        hDevice: ze_device_handle_t,
        numIpcHandles: u32,
        pIpcHandles: *mut ze_ipc_mem_handle_t,
        flags: u32,
        pptr: *mut *mut c_void,
    ) -> ze_result_t;
    fn zexMemFreeRegisterCallbackExt(
        hContext: ze_context_handle_t,
        desc: *const zex_memory_free_callback_ext_desc_t,
        ptr: *mut c_void,
    ) -> ze_result_t;
    fn zeKernelGetModuleHandleExt(
        hKernel: ze_kernel_handle_t,
        phModule: *mut ze_module_handle_t,
    ) -> ze_result_t;
    fn zeModuleGetDeviceHandleExt(
        hModule: ze_module_handle_t,
        phDevice: *mut ze_device_handle_t,
    ) -> ze_result_t;

    fn zeGraphPauseCaptureExt(hGraph: ze_graph_handle_t) -> ze_result_t;
    fn zeGraphResumeCaptureExt(hGraph: ze_graph_handle_t) -> ze_result_t;
    fn zeGraphCreateExp(
        hContext: ze_context_handle_t,
        phGraph: *mut ze_graph_handle_t,
        pNext: *mut c_void,
    ) -> ze_result_t;
    fn zeGraphDestroyExp(hGraph: ze_graph_handle_t) -> ze_result_t;
    fn zeGraphIsEmptyExp(hGraph: ze_graph_handle_t) -> ze_result_t;
    fn zeGraphDumpContentsExp(
        hGraph: ze_graph_handle_t,
        filePath: *const c_char,
        pNext: *mut c_void,
    ) -> ze_result_t;
    fn zeGraphSetDestructionCallbackExp(
        hGraph: ze_graph_handle_t,
        pfnCallback: zex_mem_graph_free_callback_fn_t,
        pUserData: *mut c_void,
        pNext: *mut c_void,
    ) -> ze_result_t;
    fn zeCommandListBeginGraphCaptureExp(
        hCommandList: ze_command_list_handle_t,
        pNext: *mut c_void,
    ) -> ze_result_t;
    fn zeCommandListBeginCaptureIntoGraphExp(
        hCommandList: ze_command_list_handle_t,
        hGraph: ze_graph_handle_t,
        pNext: *mut c_void,
    ) -> ze_result_t;
    fn zeCommandListEndGraphCaptureExp(
        hCommandList: ze_command_list_handle_t,
        phGraph: *mut ze_graph_handle_t,
        pNext: *mut c_void,
    ) -> ze_result_t;
    fn zeCommandListIsGraphCaptureEnabledExp(hCommandList: ze_command_list_handle_t) -> ze_result_t;
    fn zeCommandListGetGraphExp(
        hCommandList: ze_command_list_handle_t,
        phGraph: *mut ze_graph_handle_t,
    ) -> ze_result_t;
    fn zeCommandListInstantiateGraphExp(
        hGraph: ze_graph_handle_t,
        phExecutableGraph: *mut ze_executable_graph_handle_t,
        pNext: *mut c_void,
    ) -> ze_result_t;
    fn zeCommandListAppendGraphExp(
        hCommandList: ze_command_list_handle_t,
        hGraph: ze_executable_graph_handle_t,
        pNext: *mut c_void,
        hSignalEvent: ze_event_handle_t,
        numWaitEvents: u32,
        phWaitEvents: *mut ze_event_handle_t,
    ) -> ze_result_t;
    fn zeExecutableGraphDestroyExp(hGraph: ze_executable_graph_handle_t) -> ze_result_t;
}
