//! Command queues and their fences.

use std::sync::Arc;

use level_zero_sys::*;

use super::object::{Object, Parent};
use super::{Caller, Ownership, RawContext, RawList};
use crate::deadline::Deadline;
use crate::ledger::Origin;
use crate::{ErrorKind, Result};

/// One hardware engine of a device, and a queue's claim on it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EngineAddress {
    pub(crate) device: ze_device_handle_t,
    pub(crate) group: u32,
    pub(crate) index: u32,
    pub(crate) priority: ze_command_queue_priority_t,
}

#[derive(Debug)]
pub(crate) struct RawQueue(Object<ze_command_queue_handle_t, RawContext>);

#[derive(Debug)]
pub(crate) struct RawFence(Object<ze_fence_handle_t, RawQueue>);

impl EngineAddress {
    pub(super) fn descriptor(self, flags: ze_command_queue_flags_t) -> ze_command_queue_desc_t {
        ze_command_queue_desc_t {
            ordinal: self.group,
            index: self.index,
            flags,
            priority: self.priority,
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            ..Default::default()
        }
    }
}

impl Parent for RawQueue {
    fn caller(&self) -> &Caller {
        self.0.caller()
    }
}

impl RawQueue {
    pub(crate) fn create(
        context: &Arc<RawContext>,
        engine: EngineAddress,
        origin: Origin,
    ) -> Result<Self> {
        let descriptor = engine.descriptor(0);
        // SAFETY: the context is alive, and the device is one of its driver's.
        Object::create(context, origin, |caller, out| unsafe {
            call!(caller, zeCommandQueueCreate(context.handle(), engine.device, &descriptor, out))
        })
        .map(Self)
    }

    /// # Safety
    ///
    /// `handle` must be a queue of `context` that stays alive until this is dropped.
    pub(crate) unsafe fn import(
        context: &Arc<RawContext>,
        handle: ze_command_queue_handle_t,
        ownership: Ownership,
        origin: Origin,
    ) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Object::import(context, handle, ownership, origin) })
    }

    pub(crate) fn handle(&self) -> ze_command_queue_handle_t {
        self.0.handle
    }

    pub(crate) fn export(&self) {
        self.0.export();
    }

    pub(crate) fn context(&self) -> &Arc<RawContext> {
        &self.0.parent
    }

    /// After a lack of memory nothing was submitted. After any other failure a part of the list may
    /// run, so the context is poisoned.
    ///
    /// # Safety
    ///
    /// `list` must be closed, and `fence` an unsignalled fence of this queue. They and all that
    /// the list names must live until the host has seen the fence signalled.
    pub(crate) unsafe fn execute(&self, list: &RawList, fence: &RawFence) -> Result<()> {
        let (queue, mut list, fence) = (self.handle(), list.handle(), fence.0.handle);
        // SAFETY: the caller's promise.
        unsafe {
            call!(self.caller(), zeCommandQueueExecuteCommandLists(queue, 1, &mut list, fence))
        }
        .check()
        .inspect_err(|failure| {
            if failure.kind() != ErrorKind::OutOfMemory {
                self.caller().poison(failure);
            }
        })
    }
}

impl RawFence {
    pub(crate) fn create(queue: &Arc<RawQueue>, origin: Origin) -> Result<Self> {
        let descriptor = ze_fence_desc_t::default();
        // SAFETY: the queue is alive.
        Object::create(queue, origin, |caller, out| unsafe {
            call!(caller, zeFenceCreate(queue.handle(), &descriptor, out))
        })
        .map(Self)
    }

    pub(crate) fn query(&self) -> Result<bool> {
        // SAFETY: the fence is alive.
        self.0
            .parent
            .context()
            .query(|| unsafe { call!(self.0.caller(), zeFenceQueryStatus(self.0.handle)) })
    }

    pub(crate) fn wait(&self, deadline: Deadline) -> Result<bool> {
        // SAFETY: the fence is alive.
        self.0.parent.context().wait(deadline, |nanoseconds| unsafe {
            call!(self.0.caller(), zeFenceHostSynchronize(self.0.handle, nanoseconds))
        })
    }

    /// # Safety
    ///
    /// The host must have seen the fence signalled.
    pub(crate) unsafe fn reset(&mut self) -> Result<()> {
        // SAFETY: the caller's promise; `&mut` shows that no thread waits on it.
        unsafe { call!(self.0.caller(), zeFenceReset(self.0.handle)) }.check()
    }
}
