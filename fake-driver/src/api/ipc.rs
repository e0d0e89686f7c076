//! Sharing memory and event pools with other processes.
//!
//! A handle needs no giving back: as on Intel's driver, it ends with what it names.

use std::io;
use std::sync::Arc;

use super::prelude::*;
use super::{Pool, Visibility};
use crate::engine::SharedPool;
use crate::memory::{Block, Contents, MemoryKind, Physical, SharedFile, Ticket, TicketBytes};
use crate::profile::Spec;

const REFUSED: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;

/// What `zeMemOpenIpcHandle` made.
struct Opened;

impl Tracked for Opened {
    const KIND: ObjectKind = ObjectKind::IpcMemory;
}

impl State {
    /// Fails, with no finding, because the system did.
    pub(super) fn lacks_resources(&mut self, error: &io::Error) -> ze_result_t {
        self.fail(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, &format!("the system refused: {error}"))
    }

    fn ticket_for(&mut self, file: &SharedFile) -> Outcome<TicketBytes> {
        file.ticket().map(Ticket::to_bytes).map_err(|error| self.lacks_resources(&error))
    }

    fn open_ticket(&mut self, bytes: TicketBytes, wants_pool: bool) -> Outcome<SharedFile> {
        let file = SharedFile::open(Ticket::from_bytes(bytes));
        file.filter(|file| (file.contents == Contents::EventPool) == wants_pool).ok_or_else(|| {
            let what = if wants_pool { "event pool" } else { "memory" };
            let draft =
                self.misuse(Rule::InvalidArgument, format!("the handle names no live {what}"));
            self.refuse(
                draft.help("keep it alive in its own process until this call returns"),
                REFUSED,
            )
        })
    }

    /// The file behind the memory at `address`, which is moved into one if need be.
    fn file_behind(&mut self, context: Id, address: usize) -> Outcome<Arc<SharedFile>> {
        // The specification lets a handle of physical memory pose as the pointer.
        if Id::decode(address).is_some() {
            let physical = self.find::<Physical>(ze_physical_mem_handle_t::from_addr(address))?;
            return Ok(Arc::clone(&self[physical].file));
        }
        let base = self.named_region(context, address)?;
        let region = self.space.at_mut(base).ok_or(REFUSED)?;
        if let Some(file) = &region.file {
            return Ok(Arc::clone(file));
        }
        if !region.block.owns_pages() {
            let problem =
                "the fake cannot share unmapped pages, or small allocations past the 16,384th";
            let draft = self.misuse(Rule::Unsupported, problem);
            return Err(self.refuse(draft, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE));
        }
        let is_host = region.kind == MemoryKind::Host;
        let contents = if is_host { Contents::HostMemory } else { Contents::DeviceMemory };
        match region.block.move_into_file(contents) {
            Ok(file) => Ok(Arc::clone(region.file.insert(Arc::new(file)))),
            Err(error) => Err(self.lacks_resources(&error)),
        }
    }
}

pub(crate) fn zeMemGetIpcHandle(
    call: &mut Call,
    context: ze_context_handle_t,
    pointer: Address,
    out: Out<ze_ipc_mem_handle_t>,
) -> Outcome {
    let (context, address, out) =
        (call.context(context)?, pointer.required(call)?, out.required(call)?);
    let file = call.file_behind(context.id, address)?;
    out.set(ze_ipc_mem_handle_t { data: call.ticket_for(&file)? });
    Ok(())
}

pub(crate) fn zeMemGetIpcHandleWithProperties(
    call: &mut Call,
    context: ze_context_handle_t,
    pointer: Address,
    next: Chain,
    out: Out<ze_ipc_mem_handle_t>,
) -> Outcome {
    next.check(call)?;
    zeMemGetIpcHandle(call, context, pointer, out)
}

pub(crate) fn zeMemGetFileDescriptorFromIpcHandleExp(
    call: &mut Call,
    context: ze_context_handle_t,
    handle: ze_ipc_mem_handle_t,
    out: Out<u64>,
) -> Outcome {
    call.context(context)?;
    call.open_ticket(handle.data, false)?;
    out.answer(call, Ticket::from_bytes(handle.data).descriptor as u64)
}

pub(crate) fn zeMemGetIpcHandleFromFileDescriptorExp(
    call: &mut Call,
    context: ze_context_handle_t,
    descriptor: u64,
    out: Out<ze_ipc_mem_handle_t>,
) -> Outcome {
    call.context(context)?;
    let data = Ticket::of_descriptor(descriptor.try_into().unwrap_or(-1)).to_bytes();
    call.open_ticket(data, false)?;
    out.answer(call, ze_ipc_mem_handle_t { data })
}

pub(crate) fn zeMemPutIpcHandle(
    call: &mut Call,
    context: ze_context_handle_t,
    _handle: ze_ipc_mem_handle_t,
) -> Outcome {
    call.context(context).map(drop)
}

pub(crate) fn zeMemOpenIpcHandle(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    handle: ze_ipc_mem_handle_t,
    flags: u32,
    out: Out<*mut c_void>,
) -> Outcome {
    let context = call.context(context)?;
    let (device, out) = (call.device_in(context, device)?, out.required(call)?);
    call.check_range("flags", flags, 0b11)?;
    let file = call.open_ticket(handle.data, false)?;
    let block =
        Block::of_file(&file, Spec::PAGE_SIZE).map_err(|error| call.lacks_resources(&error))?;
    let opened = call.create(context, Opened)?;
    out.set_address(match file.contents {
        Contents::HostMemory => call.map_region(opened, block, MemoryKind::Host, None),
        _ => call.map_region(opened, block, MemoryKind::Device, Some(device)),
    });
    Ok(())
}

pub(crate) fn zeMemCloseIpcHandle(
    call: &mut Call,
    context: ze_context_handle_t,
    pointer: Address,
) -> Outcome {
    pointer.required(call)?;
    call.free_now(context, pointer, Opened::KIND)
}

pub(crate) fn zeEventPoolGetIpcHandle(
    call: &mut Call,
    pool: ze_event_pool_handle_t,
    out: Out<ze_ipc_event_pool_handle_t>,
) -> Outcome {
    let (pool, out) = (call.find::<Pool>(pool)?, out.required(call)?);
    let Pool { flags, count, counter_based, .. } = call[pool];
    if flags & ZE_EVENT_POOL_FLAG_IPC == 0 || counter_based.is_some() {
        let problem = "the pool lacks ZE_EVENT_POOL_FLAG_IPC, or is counter-based";
        return Err(call.invalid(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, problem));
    }
    if call.bridge.get(pool.id).is_none() {
        let shared =
            SharedPool::export(flags, count).map_err(|error| call.lacks_resources(&error))?;
        call.bridge.add(pool.id, shared);
    }
    let file = Arc::clone(&call.bridge.get(pool.id).ok_or(REFUSED)?.file);
    out.set(ze_ipc_event_pool_handle_t { data: call.ticket_for(&file)? });
    Ok(())
}

pub(crate) fn zeEventPoolPutIpcHandle(
    call: &mut Call,
    context: ze_context_handle_t,
    _handle: ze_ipc_event_pool_handle_t,
) -> Outcome {
    call.context(context).map(drop)
}

pub(crate) fn zeEventPoolOpenIpcHandle(
    call: &mut Call,
    context: ze_context_handle_t,
    handle: ze_ipc_event_pool_handle_t,
    out: Out<ze_event_pool_handle_t>,
) -> Outcome {
    let (context, out) = (call.context(context)?, out.required(call)?);
    let file = call.open_ticket(handle.data, true)?;
    let (shared, flags, count) =
        SharedPool::open(file).map_err(|error| call.lacks_resources(&error))?;
    let (devices, slots) = (Visibility::default(), Default::default());
    let pool = call.create(context, Pool { flags, count, counter_based: None, devices, slots })?;
    call.bridge.add(pool.id, shared);
    out.set(pool.handle());
    Ok(())
}

pub(crate) fn zeEventPoolCloseIpcHandle(call: &mut Call, pool: ze_event_pool_handle_t) -> Outcome {
    call.end_pool(pool, true)
}
