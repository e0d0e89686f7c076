//! Shorthand for raw calls on any driver, and the clock.

use std::ptr::null_mut;
use std::time::Duration;

use level_zero_sys::*;

/// Calls a function that has to succeed.
macro_rules! ok {
    ($table:expr, $function:ident($($argument:expr),*)) => {{
        // SAFETY: every handle is alive, and every pointer is valid.
        let result = unsafe { $table.$function($($argument),*) };
        assert_eq!(result, ZE_RESULT_SUCCESS, stringify!($function));
    }};
}

/// Calls a function that has to succeed, and gives what it wrote through one more argument.
macro_rules! get {
    ($table:expr, $function:ident($($argument:expr),*)) => {{
        let mut out = Default::default();
        ok!($table, $function($($argument,)* &mut out));
        out
    }};
}

pub(crate) struct Driver<'a> {
    pub ze: &'a Table,
    pub device: ze_device_handle_t,
    pub context: ze_context_handle_t,
}

impl<'a> Driver<'a> {
    pub(crate) fn open(ze: &'a Table) -> Self {
        ok!(ze, zeInit(0));
        let driver = get!(ze, zeDriverGet(&mut 1));
        let device = get!(ze, zeDeviceGet(driver, &mut 1));
        Self { ze, device, context: get!(ze, zeContextCreate(driver, &Default::default())) }
    }

    pub(crate) fn pool(&self, count: u32) -> ze_event_pool_handle_t {
        let desc = ze_event_pool_desc_t {
            flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
            count,
            ..Default::default()
        };
        get!(self.ze, zeEventPoolCreate(self.context, &desc, 0, null_mut()))
    }

    pub(crate) fn event(&self, pool: ze_event_pool_handle_t, index: u32) -> ze_event_handle_t {
        get!(self.ze, zeEventCreate(pool, &ze_event_desc_t { index, ..Default::default() }))
    }

    pub(crate) fn memory(&self, size: usize) -> *mut std::ffi::c_void {
        get!(self.ze, zeMemAllocHost(self.context, &Default::default(), size, 0))
    }

    pub(crate) fn list(&self, flags: u32) -> ze_command_list_handle_t {
        let desc = ze_command_queue_desc_t { flags, ..Default::default() };
        get!(self.ze, zeCommandListCreateImmediate(self.context, self.device, &desc))
    }
}

pub(crate) fn cpu_time(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec.cast_unsigned(), time.tv_nsec as u32)
}
