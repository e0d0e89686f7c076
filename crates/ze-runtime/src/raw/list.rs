//! Command lists, and the commands that go into them.

use std::ffi::c_void;
use std::sync::Arc;
use std::{mem, ptr};

use level_zero_sys::*;

use super::object::Object;
use super::{Caller, EngineAddress, Ownership, RawContext};
use crate::Result;
use crate::ledger::Origin;

/// A regular or an immediate list. `&mut` gives the exclusive use that the driver asks for.
#[derive(Debug)]
pub(crate) struct RawList {
    object: Object<ze_command_list_handle_t, RawContext>,
    /// Since it was last seen idle.
    fills: u32,
}

/// What a new list is asked to do.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ListOptions {
    pub(crate) in_order: bool,
    /// Whether the driver may move copies to a copy engine.
    pub(crate) offloads_copies: bool,
}

impl ListOptions {
    fn flags(self, in_order: u32, offloads_copies: u32) -> u32 {
        (u32::from(self.in_order) * in_order) | (u32::from(self.offloads_copies) * offloads_copies)
    }
}

/// What a command does.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Operation {
    /// Without events to wait for, it waits for every earlier command.
    Barrier,
    Copy {
        from: *const c_void,
        to: *mut c_void,
        bytes: usize,
    },
    /// Rows of `width` bytes, whose starts are a pitch apart.
    CopyRows {
        from: *const c_void,
        from_pitch: u32,
        to: *mut c_void,
        to_pitch: u32,
        width: u32,
        height: u32,
    },
    Fill {
        pattern: Pattern,
        to: *mut c_void,
        bytes: usize,
    },
    CopyToImage {
        from: *const c_void,
        to: ze_image_handle_t,
    },
    CopyFromImage {
        from: ze_image_handle_t,
        to: *mut c_void,
    },
    Launch {
        kernel: ze_kernel_handle_t,
        groups: [u32; 3],
    },
    /// Runs a closed regular list, from an immediate one.
    Run(ze_command_list_handle_t),
}

// SAFETY: the pointers are addresses for the device, which the host never follows.
unsafe impl Send for Operation {}
// SAFETY: as for `Send`.
unsafe impl Sync for Operation {}

/// What a fill repeats.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pattern {
    bytes: [u8; Self::WIDEST],
    len: usize,
}

impl Pattern {
    const WIDEST: usize = 128;

    /// None if it is wider than any driver is trusted with.
    pub(crate) fn new(pattern: &[u8]) -> Option<Self> {
        let mut bytes = [0; Self::WIDEST];
        bytes.get_mut(..pattern.len())?.copy_from_slice(pattern);
        Some(Self { bytes, len: pattern.len() })
    }
}

/// What a command waits for and what it signals.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edges<'a> {
    pub(crate) waits: &'a [ze_event_handle_t],
    pub(crate) signal: ze_event_handle_t,
}

impl Edges<'_> {
    pub(crate) const NONE: Self = Self { waits: &[], signal: Handle::NULL };
}

impl RawList {
    fn new(object: Object<ze_command_list_handle_t, RawContext>) -> Self {
        Self { object, fills: 0 }
    }

    pub(crate) fn immediate(
        context: &Arc<RawContext>,
        engine: EngineAddress,
        options: ListOptions,
        origin: Origin,
    ) -> Result<Self> {
        let descriptor = engine.descriptor(
            options.flags(ZE_COMMAND_QUEUE_FLAG_IN_ORDER, ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT),
        );
        let (owner, device) = (context.handle(), engine.device);
        // SAFETY: the context is alive, and the device is one of its driver's.
        Object::create(context, origin, |caller, out| unsafe {
            call!(caller, zeCommandListCreateImmediate(owner, device, &descriptor, out))
        })
        .map(Self::new)
    }

    pub(crate) fn regular(
        context: &Arc<RawContext>,
        engine: EngineAddress,
        options: ListOptions,
        origin: Origin,
    ) -> Result<Self> {
        let descriptor = ze_command_list_desc_t {
            commandQueueGroupOrdinal: engine.group,
            flags: options
                .flags(ZE_COMMAND_LIST_FLAG_IN_ORDER, ZE_COMMAND_LIST_FLAG_COPY_OFFLOAD_HINT),
            ..Default::default()
        };
        // SAFETY: the context is alive, and the device is one of its driver's.
        Object::create(context, origin, |caller, out| unsafe {
            call!(caller, zeCommandListCreate(context.handle(), engine.device, &descriptor, out))
        })
        .map(Self::new)
    }

    /// # Safety
    ///
    /// `handle` must be an immediate list of `context` that stays alive until this is dropped.
    pub(crate) unsafe fn import(
        context: &Arc<RawContext>,
        handle: ze_command_list_handle_t,
        ownership: Ownership,
        origin: Origin,
    ) -> Self {
        // SAFETY: the caller's promise.
        Self::new(unsafe { Object::import(context, handle, ownership, origin) })
    }

    pub(crate) fn handle(&self) -> ze_command_list_handle_t {
        self.object.handle
    }

    pub(crate) fn caller(&self) -> &Caller {
        self.object.caller()
    }

    pub(crate) fn export(&self) {
        self.object.export();
    }

    /// Whether an immediate list is idle.
    pub(crate) fn query(&mut self) -> Result<bool> {
        // SAFETY: the list is alive, and no other thread uses it.
        let reply =
            unsafe { call!(self.object.caller(), zeCommandListHostSynchronize(self.handle(), 0)) };
        let is_idle = reply.is_ready()?;
        if is_idle {
            self.fills = 0;
        }
        Ok(is_idle)
    }

    /// Whether there have been more than `most` fills since this last said so or the list was idle.
    pub(crate) fn take_fills_if_above(&mut self, most: u32) -> bool {
        self.fills > most && mem::take(&mut self.fills) > 0
    }

    pub(crate) fn close(&mut self) -> Result<()> {
        // SAFETY: the list is alive, and no other thread uses it.
        unsafe { call!(self.object.caller(), zeCommandListClose(self.handle())) }.check()
    }

    /// # Safety
    ///
    /// The host must have seen the list's last run complete.
    pub(crate) unsafe fn reset(&mut self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.object.caller(), zeCommandListReset(self.handle())) }.check()
    }

    /// # Safety
    ///
    /// The list must be open. All that `operation` and `edges` name must be of this context, in
    /// bounds, and kept alive and free of races until the host has seen the command complete.
    #[inline]
    pub(crate) unsafe fn append(&mut self, operation: &Operation, edges: Edges<'_>) -> Result<()> {
        self.fills = self.fills.saturating_add(matches!(operation, Operation::Fill { .. }).into());
        let (caller, list, signal) = (self.object.caller(), self.handle(), edges.signal);
        let count = edges.waits.len() as u32;
        let waits = if count == 0 { ptr::null_mut() } else { edges.waits.as_ptr().cast_mut() };
        macro_rules! append {
            ($function:ident($($argument:expr),*)) => {
                // SAFETY: the caller's promise. The driver only reads the wait list.
                unsafe { call!(caller, $function(list, $($argument,)* signal, count, waits)) }
            };
        }
        let whole_image = ptr::null();
        match *operation {
            Operation::Barrier => append!(zeCommandListAppendBarrier()),
            Operation::Copy { from, to, bytes } => {
                append!(zeCommandListAppendMemoryCopy(to, from, bytes))
            }
            Operation::CopyRows { from, from_pitch, to, to_pitch, width, height } => {
                let rows = &ze_copy_region_t { width, height, ..Default::default() };
                append!(zeCommandListAppendMemoryCopyRegion(
                    to, rows, to_pitch, 0, from, rows, from_pitch, 0
                ))
            }
            Operation::Run(mut recorded) => {
                append!(zeCommandListImmediateAppendCommandListsExp(1, &mut recorded))
            }
            Operation::Fill { pattern, to, bytes } => {
                append!(zeCommandListAppendMemoryFill(
                    to,
                    pattern.bytes.as_ptr().cast(),
                    pattern.len,
                    bytes
                ))
            }
            Operation::CopyToImage { from, to } => {
                append!(zeCommandListAppendImageCopyFromMemory(to, from, whole_image))
            }
            Operation::CopyFromImage { from, to } => {
                append!(zeCommandListAppendImageCopyToMemory(to, from, whole_image))
            }
            Operation::Launch { kernel, groups: [x, y, z] } => {
                let groups = ze_group_count_t { groupCountX: x, groupCountY: y, groupCountZ: z };
                append!(zeCommandListAppendLaunchKernel(kernel, &groups))
            }
        }
        .check()
    }
}
