//! A context handle, and the waits made in it.

use std::sync::Arc;
use std::time::Duration;

use level_zero_sys::*;

use super::caller::Reply;
use super::object::{Object, Parent};
use super::{Caller, Ownership};
use crate::deadline::Deadline;
use crate::ledger::Origin;
use crate::{Result, sync};

#[derive(Debug)]
pub(crate) struct RawContext {
    object: Object<ze_context_handle_t, Caller>,
    /// The longest single wait in the driver.
    wait_slice: Duration,
}

impl Parent for RawContext {
    #[inline]
    fn caller(&self) -> &Caller {
        self.object.caller()
    }
}

impl RawContext {
    pub(crate) fn create(
        caller: &Arc<Caller>,
        driver: ze_driver_handle_t,
        wait_slice: Duration,
        origin: Origin,
    ) -> Result<Self> {
        let descriptor = ze_context_desc_t::default();
        // SAFETY: the driver's handle is valid for ever.
        let object = Object::create(caller, origin, |caller, out| unsafe {
            call!(caller, zeContextCreate(driver, &descriptor, out))
        })?;
        Ok(Self { object, wait_slice })
    }

    /// # Safety
    ///
    /// `handle` must be a context of `caller`'s backend that stays alive until this is dropped.
    pub(crate) unsafe fn import(
        caller: &Arc<Caller>,
        handle: ze_context_handle_t,
        ownership: Ownership,
        wait_slice: Duration,
        origin: Origin,
    ) -> Self {
        // SAFETY: the caller's promise.
        Self { object: unsafe { Object::import(caller, handle, ownership, origin) }, wait_slice }
    }

    #[inline]
    pub(crate) fn handle(&self) -> ze_context_handle_t {
        self.object.handle
    }

    #[inline]
    pub(crate) fn caller(&self) -> &Arc<Caller> {
        &self.object.parent
    }

    pub(crate) fn export(&self) -> ze_context_handle_t {
        self.object.export()
    }

    /// Whether `device` can use the memory of `peer`.
    pub(crate) fn can_access(
        &self,
        device: ze_device_handle_t,
        peer: ze_device_handle_t,
    ) -> Result<bool> {
        let mut can = 0;
        // SAFETY: the driver gave both handles.
        unsafe { call!(self.caller(), zeDeviceCanAccessPeer(device, peer, &mut can)) }.check()?;
        Ok(can != 0)
    }

    /// Repeats `wait`, which takes nanoseconds, until it succeeds or `deadline` passes. Between
    /// slices it looks for a lost device, which some drivers' waits never notice.
    pub(super) fn wait<'a>(
        &'a self,
        deadline: Deadline,
        wait: impl Fn(u64) -> Reply<'a>,
    ) -> Result<bool> {
        loop {
            self.caller().check_health()?;
            let slice = self.wait_slice.min(deadline.remaining());
            if wait(slice.as_nanos().try_into().unwrap_or(u64::MAX)).is_ready()? {
                return Ok(true);
            }
            if deadline.has_passed() {
                return Ok(false);
            }
            // SAFETY: the context is alive.
            let status = unsafe { call!(self.caller(), zeContextGetStatus(self.handle())) };
            if status.code != ZE_RESULT_ERROR_UNSUPPORTED_FEATURE {
                status.is_ready()?;
            }
            sync::yield_now();
        }
    }
}
