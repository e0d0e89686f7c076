//! What Intel's loader exports besides the API: `ze_loader.h`, and the private functions that the
//! copy of its front half inside Unified Runtime calls.
//!
//! On a device they go to the real loader. But those that start or stop a loader go there only when
//! it has called them itself, since `zeInit` starts it and Unified Runtime must not do so again.

use std::ffi::c_void;
use std::ptr;

use level_zero_sys::{
    ZE_API_VERSION_CURRENT, ZE_RESULT_ERROR_INVALID_NULL_POINTER, ZE_RESULT_SUCCESS,
    ze_api_version_t, ze_result_t,
};
use ze_fake::embed;

use crate::device::pass_on;
use crate::{in_call, process};

/// `zel_component_version_t`.
#[repr(C)]
struct Component {
    name: [u8; 64],
    api: ze_api_version_t,
    library: [i32; 3],
}

/// The release of Intel's loader whose headers the exports come from.
const LOADER: Component = {
    let mut name = [0; 64];
    name.split_at_mut(6).0.copy_from_slice(b"loader");
    Component { name, api: ZE_API_VERSION_CURRENT, library: [1, 32, 0] }
};

/// A pointer from C that is null or valid for a write.
#[repr(transparent)]
struct Out<T>(*mut T);

impl<T> Out<T> {
    fn set(&self, value: T) -> ze_result_t {
        if self.0.is_null() {
            return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
        }
        // SAFETY: Only a C caller makes an `Out`, and it promises this.
        unsafe { self.0.write_unaligned(value) };
        ZE_RESULT_SUCCESS
    }
}

#[unsafe(no_mangle)]
extern "C" fn zeLoaderInit() -> ze_result_t {
    pass_on!(if in_call::now(), zeLoaderInit(): ze_result_t);
    ZE_RESULT_SUCCESS
}

/// Releases of the loader give it from one to six parameters, all in registers.
#[unsafe(no_mangle)]
extern "C" fn zelLoaderDriverCheck(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> ze_result_t {
    pass_on!(if in_call::now(), zelLoaderDriverCheck(a, b, c, d, e, f): ze_result_t);
    ZE_RESULT_SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn zelGetLoaderVersion(version: Out<Component>) -> ze_result_t {
    pass_on!(zelGetLoaderVersion(version): ze_result_t);
    version.set(LOADER)
}

#[unsafe(no_mangle)]
extern "C" fn zelLoaderGetVersion(version: Out<Component>) -> ze_result_t {
    pass_on!(if in_call::now(), zelLoaderGetVersion(version): ze_result_t);
    zelGetLoaderVersion(version)
}

#[unsafe(no_mangle)]
extern "C" fn zelLoaderGetVersions(count: *mut usize, all: Out<Component>) -> ze_result_t {
    pass_on!(zelLoaderGetVersions(count, all): ze_result_t);
    // SAFETY: A C caller passes null or a valid pointer.
    let Some(count) = (unsafe { count.as_mut() }) else {
        return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
    };
    if !all.0.is_null() && *count > 0 {
        all.set(LOADER);
    }
    *count = 1;
    ZE_RESULT_SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn zelLoaderGetVersionsInternal(count: *mut usize, all: Out<Component>) -> ze_result_t {
    pass_on!(if in_call::now(), zelLoaderGetVersionsInternal(count, all): ze_result_t);
    zelLoaderGetVersions(count, all)
}

/// The program holds the driver's own handles.
#[unsafe(no_mangle)]
extern "C" fn zelLoaderTranslateHandle(kind: u32, handle: usize, out: Out<usize>) -> ze_result_t {
    pass_on!(zelLoaderTranslateHandle(kind, handle, out): ze_result_t);
    out.set(handle)
}

#[unsafe(no_mangle)]
extern "C" fn zelLoaderTranslateHandleInternal(
    kind: u32,
    handle: usize,
    out: Out<usize>,
) -> ze_result_t {
    pass_on!(zelLoaderTranslateHandleInternal(kind, handle, out): ze_result_t);
    zelLoaderTranslateHandle(kind, handle, out)
}

// The fake is never torn down. A runtime that believed so would skip its own clean-up, and
// everything that it held would show as a leak.

#[unsafe(no_mangle)]
extern "C" fn zelCheckIsLoaderInTearDown() -> bool {
    pass_on!(zelCheckIsLoaderInTearDown(): bool);
    false
}

#[unsafe(no_mangle)]
extern "C" fn zelRegisterTeardownCallback(
    on_teardown: Option<extern "C" fn()>,
    unregister: Out<extern "C" fn(u32)>,
    index: Out<u32>,
) -> ze_result_t {
    pass_on!(zelRegisterTeardownCallback(on_teardown, unregister, index): ze_result_t);
    extern "C" fn forget(_index: u32) {}
    match unregister.set(forget) {
        ZE_RESULT_SUCCESS => index.set(1),
        error => error,
    }
}

#[unsafe(no_mangle)]
extern "C" fn zelSetDriverTeardown() -> ze_result_t {
    pass_on!(zelSetDriverTeardown(): ze_result_t);
    ZE_RESULT_SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn zelSetDelayLoaderContextTeardown() {
    pass_on!(zelSetDelayLoaderContextTeardown(): ());
}

#[unsafe(no_mangle)]
extern "C" fn zelLoaderContextTeardown() {
    pass_on!(if in_call::now(), zelLoaderContextTeardown(): ());
}

// There is no tracing layer. Tools that need one run the fake as a driver.

#[unsafe(no_mangle)]
extern "C" fn zeLoaderGetTracingHandle() -> *mut c_void {
    pass_on!(if in_call::now(), zeLoaderGetTracingHandle(): *mut c_void);
    ptr::null_mut()
}

#[unsafe(no_mangle)]
extern "C" fn zelGetTracingLayerState(enabled: Out<bool>) -> ze_result_t {
    pass_on!(zelGetTracingLayerState(enabled): ze_result_t);
    enabled.set(false)
}

#[unsafe(no_mangle)]
extern "C" fn zelEnableTracingLayer() -> ze_result_t {
    pass_on!(zelEnableTracingLayer(): ze_result_t);
    process::call(|| embed::unsupported("zelEnableTracingLayer"))
}

#[unsafe(no_mangle)]
extern "C" fn zelDisableTracingLayer() -> ze_result_t {
    pass_on!(zelDisableTracingLayer(): ze_result_t);
    ZE_RESULT_SUCCESS
}
