//! Host memory from a context that lives in a `static`. This crate's own test binary uses no GPU.

use std::ffi::c_void;
use std::sync::LazyLock;

use level_zero_sys::*;

static GPU: LazyLock<(Table, ze_context_handle_t)> = LazyLock::new(|| {
    let (mut driver, mut context) = Default::default();
    // SAFETY: The library is Level Zero's, and each pointer is valid.
    unsafe {
        let ze = load(LOADER).unwrap();
        assert_eq!(ze.zeInit(0), ZE_RESULT_SUCCESS);
        assert_eq!(ze.zeDriverGet(&mut 1, &mut driver), ZE_RESULT_SUCCESS);
        assert_eq!(
            ze.zeContextCreate(driver, &Default::default(), &mut context),
            ZE_RESULT_SUCCESS
        );
        (ze, context)
    }
});

pub fn allocate() -> *mut c_void {
    let ((ze, context), mut memory) = (&*GPU, std::ptr::null_mut());
    // SAFETY: Each pointer is valid.
    let result = unsafe { ze.zeMemAllocHost(*context, &Default::default(), 64, 64, &mut memory) };
    assert_eq!(result, ZE_RESULT_SUCCESS);
    memory
}

/// # Safety
///
/// `memory` is from [`allocate`], and has not been freed.
pub unsafe fn free(memory: *mut c_void) {
    // SAFETY: The caller promises this.
    unsafe { GPU.0.zeMemFree(GPU.1, memory) };
}
