//! A context handle, and the waits made in it.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::{Duration, Instant};

use level_zero_sys::*;
use parking_lot::{Mutex, MutexGuard};

use super::caller::Reply;
use super::object::{Object, Parent};
use super::{Caller, Checker, DriverFacts, Ownership};
use crate::deadline::Deadline;
use crate::ledger::Origin;
use crate::{Result, sync};

#[derive(Debug)]
pub(crate) struct RawContext {
    object: Object<ze_context_handle_t, Caller>,
    checker: Option<Checker>,
    /// The longest single wait in the driver.
    wait_slice: Duration,
    /// The driver's; see [`DriverFacts::memory_lock`].
    memory_lock: Arc<Mutex<()>>,
    /// The devices that have had a queue. Filled by `watch`.
    devices: Mutex<Vec<ze_device_handle_t>>,
    last_status_check: Mutex<Instant>,
    /// The answers of `can_access`, for which Intel's driver takes a lock of the whole process.
    peers: Mutex<Vec<([ze_device_handle_t; 2], bool)>>,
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
        driver: &DriverFacts,
        wait_slice: Duration,
        origin: Origin,
    ) -> Result<Self> {
        let descriptor = ze_context_desc_t::default();
        // SAFETY: the driver's handle is valid for ever.
        let object = Object::create(caller, origin, |caller, out| unsafe {
            call!(caller, zeContextCreate(driver.handle, &descriptor, out))
        })?;
        Ok(Self::new(object, driver, wait_slice))
    }

    fn new(
        object: Object<ze_context_handle_t, Caller>,
        driver: &DriverFacts,
        wait_slice: Duration,
    ) -> Self {
        Self {
            object,
            checker: driver.checker,
            wait_slice,
            memory_lock: Arc::clone(&driver.memory_lock),
            devices: Mutex::default(),
            peers: Mutex::default(),
            last_status_check: Mutex::new(Instant::now()),
        }
    }

    /// # Safety
    ///
    /// `handle` must be a context of `caller`'s backend that stays alive until this is dropped.
    pub(crate) unsafe fn import(
        caller: &Arc<Caller>,
        driver: &DriverFacts,
        handle: ze_context_handle_t,
        ownership: Ownership,
        wait_slice: Duration,
        origin: Origin,
    ) -> Self {
        // SAFETY: the caller's promise.
        Self::new(unsafe { Object::import(caller, handle, ownership, origin) }, driver, wait_slice)
    }

    #[inline]
    pub(crate) fn handle(&self) -> ze_context_handle_t {
        self.object.handle
    }

    #[inline]
    pub(crate) fn caller(&self) -> &Arc<Caller> {
        &self.object.parent
    }

    #[inline]
    pub(crate) fn checker(&self) -> Option<&Checker> {
        self.checker.as_ref()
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
        if let Some(&(_, can)) = self.peers.lock().iter().find(|(it, _)| *it == [device, peer]) {
            return Ok(can);
        }
        let can = super::device::can_access(self.caller(), device, peer)?;
        self.peers.lock().push(([device, peer], can));
        Ok(can)
    }

    /// Lets `device` follow pointers into a peer's memory. Indirect access covers only its own.
    ///
    /// # Safety
    ///
    /// The bytes must lie in a live allocation of this context.
    pub(crate) unsafe fn make_resident(
        &self,
        device: ze_device_handle_t,
        start: *mut c_void,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            call!(self.caller(), zeContextMakeMemoryResident(self.handle(), device, start, bytes))
        }
        .check()
    }

    /// To be held across an allocation or a free.
    pub(super) fn lock_memory(&self) -> MutexGuard<'_, ()> {
        self.memory_lock.lock()
    }

    /// From now on the loss of `device` ends this context's waits.
    pub(crate) fn watch(&self, device: ze_device_handle_t) {
        let mut devices = self.devices.lock();
        if !devices.contains(&device) {
            devices.push(device);
        }
    }

    /// Says whether the work that `query` asks about is done.
    #[inline]
    pub(super) fn query<'a>(&'a self, query: impl FnOnce() -> Reply<'a>) -> Result<bool> {
        self.caller().check_health()?;
        if query().is_ready()? { Ok(true) } else { self.check_status_if_due().map(|()| false) }
    }

    /// Repeats `wait`, which takes nanoseconds, until it succeeds or `deadline` passes.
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
            self.check_status_if_due()?;
            if deadline.has_passed() {
                return Ok(false);
            }
            sync::yield_now();
        }
    }

    /// Looks for a lost device, once in a slice. Intel's queries never do, its waits only after half
    /// a second in one call, and only the device's status tells of a hang.
    fn check_status_if_due(&self) -> Result<()> {
        let mut last = self.last_status_check.lock();
        if last.elapsed() < self.wait_slice {
            return Ok(());
        }
        *last = Instant::now();
        drop(last);
        // SAFETY: the context is alive.
        unsafe { call!(self.caller(), zeContextGetStatus(self.handle())) }.check_status()?;
        let devices = self.devices.lock().clone();
        devices.into_iter().try_for_each(|device| {
            // SAFETY: the driver gave the handle.
            unsafe { call!(self.caller(), zeDeviceGetStatus(device)) }.check_status()
        })
    }
}

impl Drop for RawContext {
    fn drop(&mut self) {
        let _memory = self.memory_lock.lock();
        self.object.destroy();
    }
}
