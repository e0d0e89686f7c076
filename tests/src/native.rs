//! Plain Level Zero calls, for the tests that play the part of native code.

use std::ffi::{CStr, c_void};
use std::ptr;

use level_zero_sys::*;
use ze_testing::Gpu;

/// The functions and handles behind a [`Gpu`]. Each method panics if its call fails.
#[derive(Clone, Copy, Debug)]
pub struct Native<'a> {
    /// The backend's functions.
    pub ze: &'a Table,
    /// The context.
    pub context: ze_context_handle_t,
    /// Its device.
    pub device: ze_device_handle_t,
}

/// Makes a call with [`Native`]'s functions, and asserts that it succeeds.
#[macro_export]
macro_rules! ze {
    ($native:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        // SAFETY: tests pass live handles to real drivers, and the fake is safe with any.
        #[allow(clippy::macro_metavars_in_unsafe, reason = "this is for tests of raw calls")]
        let code = unsafe { $native.ze.$function($($argument),*) };
        assert_eq!(code, level_zero_sys::ZE_RESULT_SUCCESS, stringify!($function));
    }};
}

/// Like [`ze`], for a call whose last parameter receives a handle.
#[macro_export]
macro_rules! create {
    ($native:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let mut handle = Default::default();
        $crate::ze!($native, $function($($argument,)* &mut handle));
        handle
    }};
}

impl<'a> Native<'a> {
    /// Those of `gpu`.
    pub fn of(gpu: &'a Gpu) -> Self {
        Self { ze: gpu.backend().table(), context: gpu.native(), device: gpu.device().native() }
    }

    /// A host-visible event pool.
    pub fn pool(self, count: u32) -> ze_event_pool_handle_t {
        let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
        let descriptor = ze_event_pool_desc_t { flags, count, ..Default::default() };
        create!(self, zeEventPoolCreate(self.context, &descriptor, 0, ptr::null_mut()))
    }

    /// An event.
    pub fn event(self, pool: ze_event_pool_handle_t, index: u32) -> ze_event_handle_t {
        create!(self, zeEventCreate(pool, &ze_event_desc_t { index, ..Default::default() }))
    }

    /// An asynchronous immediate list.
    pub fn immediate_list(self) -> ze_command_list_handle_t {
        create!(self, zeCommandListCreateImmediate(self.context, self.device, &asynchronous()))
    }

    /// An asynchronous queue.
    pub fn queue(self) -> ze_command_queue_handle_t {
        create!(self, zeCommandQueueCreate(self.context, self.device, &asynchronous()))
    }

    /// A regular list.
    pub fn list(self) -> ze_command_list_handle_t {
        create!(self, zeCommandListCreate(self.context, self.device, &Default::default()))
    }

    /// A kernel.
    pub fn kernel(self, module: ze_module_handle_t, name: &CStr) -> ze_kernel_handle_t {
        let descriptor = ze_kernel_desc_t { pKernelName: name.as_ptr(), ..Default::default() };
        create!(self, zeKernelCreate(module, &descriptor))
    }

    /// Device memory.
    pub fn device_memory(self, bytes: usize) -> *mut c_void {
        create!(self, zeMemAllocDevice(self.context, &Default::default(), bytes, 64, self.device))
    }

    /// Host memory.
    pub fn host_memory(self, bytes: usize) -> *mut c_void {
        create!(self, zeMemAllocHost(self.context, &Default::default(), bytes, 64))
    }
}

fn asynchronous() -> ze_command_queue_desc_t {
    ze_command_queue_desc_t { mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS, ..Default::default() }
}
