//! Blocks of device, host and shared memory.

use std::ffi::c_void;
use std::sync::Arc;
use std::{mem, ptr};

use level_zero_sys::*;
use ze_report::ObjectKind;

use super::object::Accounting;
use super::{Ownership, RawContext};
use crate::ledger::{Entry, Origin};
use crate::{ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    Device,
    Host,
    Shared,
}

/// Where a block lives. Blocks of one place and size are interchangeable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) kind: MemoryKind,
    /// Null for host memory.
    pub(crate) device: ze_device_handle_t,
}

/// The ways to give a block back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FreeCall {
    Plain,
    Deferred,
    Blocking,
}

/// One allocation of the driver. Whether a free is safe depends on the whole driver, so dropping
/// a block leaks it; only [`RawBlock::free`] frees.
#[derive(Debug)]
pub(crate) struct RawBlock {
    address: usize,
    place: Place,
    accounting: Accounting,
    context: Arc<RawContext>,
    freed: bool,
}

impl RawBlock {
    /// Enough for every vector type and fill pattern.
    pub(crate) const ALIGNMENT: usize = 256;

    pub(crate) fn allocate(
        context: &Arc<RawContext>,
        place @ Place { kind, device }: Place,
        size: usize,
        origin: Origin,
    ) -> Result<Self> {
        let (on_device, on_host) = (&Default::default(), &Default::default());
        let (caller, owner, align) = (context.caller(), context.handle(), Self::ALIGNMENT);
        let mut pointer = ptr::null_mut();
        let out = &mut pointer;
        let memory = context.lock_memory();
        // SAFETY: the context is alive, and the device is one of its driver's.
        let reply = unsafe {
            match kind {
                MemoryKind::Device => {
                    call!(caller, zeMemAllocDevice(owner, on_device, size, align, device, out))
                }
                MemoryKind::Host => call!(caller, zeMemAllocHost(owner, on_host, size, align, out)),
                MemoryKind::Shared => call!(
                    caller,
                    zeMemAllocShared(owner, on_device, on_host, size, align, device, out)
                ),
            }
        };
        drop(memory);
        reply.check()?;
        let accounting = Accounting::created(caller, ObjectKind::Memory, reply.call.name(), origin);
        Ok(Self::new(context, pointer, place, accounting))
    }

    /// # Safety
    ///
    /// `pointer` must lie in an allocation of `context`, at its start if `ownership` is `Owned`.
    pub(crate) unsafe fn import(
        context: &Arc<RawContext>,
        pointer: *mut c_void,
        place: Place,
        ownership: Ownership,
        origin: Origin,
    ) -> Self {
        let accounting =
            Accounting::imported(context.caller(), ObjectKind::Memory, ownership, origin);
        Self::new(context, pointer, place, accounting)
    }

    fn new(
        context: &Arc<RawContext>,
        pointer: *mut c_void,
        place: Place,
        accounting: Accounting,
    ) -> Self {
        let address = pointer.expose_provenance();
        Self { address, place, accounting, context: Arc::clone(context), freed: false }
    }

    /// The place, start and size of the allocation that `pointer` lies in, if there is one.
    pub(crate) fn describe(
        context: &RawContext,
        pointer: *const c_void,
    ) -> Result<Option<(Place, usize, usize)>> {
        let (caller, context) = (context.caller(), context.handle());
        let mut properties = ze_memory_allocation_properties_t::default();
        let (mut device, mut start, mut size) = (Handle::NULL, ptr::null_mut(), 0);
        // SAFETY: any address may be asked about.
        unsafe {
            call!(caller, zeMemGetAllocProperties(context, pointer, &mut properties, &mut device))
        }
        .check()?;
        let kind = match properties.type_ {
            ZE_MEMORY_TYPE_DEVICE => MemoryKind::Device,
            ZE_MEMORY_TYPE_HOST => MemoryKind::Host,
            ZE_MEMORY_TYPE_SHARED => MemoryKind::Shared,
            _ => return Ok(None),
        };
        // SAFETY: any address may be asked about.
        unsafe { call!(caller, zeMemGetAddressRange(context, pointer, &mut start, &mut size)) }
            .check()?;
        Ok(Some((Place { kind, device }, start.addr(), size)))
    }

    #[inline]
    pub(crate) fn pointer(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.address)
    }

    #[inline]
    pub(crate) fn context(&self) -> &Arc<RawContext> {
        &self.context
    }

    #[inline]
    pub(crate) fn place(&self) -> Place {
        self.place
    }

    #[inline]
    pub(crate) fn is_ours(&self) -> bool {
        self.accounting.owned().is_some()
    }

    /// Tells this allocation from any other that has had its address. None if it is not ours.
    #[inline]
    pub(crate) fn serial(&self) -> Option<u64> {
        self.accounting.owned().map(Entry::serial)
    }

    pub(crate) fn export(&self) {
        self.accounting.give_up(self.context.caller());
    }

    #[inline]
    pub(crate) fn reissue(&self, origin: Origin) {
        self.accounting.reissue(origin);
    }

    /// Frees the block, or gives it back if the driver lacks that policy. After any other failure
    /// the block leaks, and `Context::close` reports it.
    ///
    /// # Safety
    ///
    /// No command may name the block. For [`FreeCall::Plain`], no launch with indirect access may
    /// be in flight on the driver.
    pub(crate) unsafe fn free(mut self, how: FreeCall) -> Option<Self> {
        let entry = self.accounting.owned()?;
        let (caller, context) = (self.context.caller(), self.context.handle());
        let descriptor = ze_memory_free_ext_desc_t { freePolicy: how.flag(), ..Default::default() };
        let memory = self.context.lock_memory();
        // SAFETY: the caller's promise, and the block is ours.
        let reply = unsafe {
            match how {
                FreeCall::Plain => call!(caller, zeMemFree(context, self.pointer())),
                _ => call!(caller, zeMemFreeExt(context, &descriptor, self.pointer())),
            }
        };
        drop(memory);
        match reply.check() {
            Ok(()) => {
                caller.ledger().destroyed(entry, reply.call.name());
                self.freed = true;
            }
            Err(failure) if failure.kind() == ErrorKind::Unsupported && how != FreeCall::Plain => {
                return Some(self);
            }
            Err(failure) => caller.report_later(failure),
        }
        None
    }
}

impl FreeCall {
    pub(crate) fn flag(self) -> ze_driver_memory_free_policy_ext_flags_t {
        match self {
            Self::Plain => 0,
            Self::Deferred => ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE,
            Self::Blocking => ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE,
        }
    }
}

impl Drop for RawBlock {
    fn drop(&mut self) {
        if self.is_ours() && !self.freed {
            // The memory lives on, so its context must too.
            mem::forget(Arc::clone(&self.context));
        }
    }
}
