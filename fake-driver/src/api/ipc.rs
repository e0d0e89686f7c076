//! Sharing memory and event pools with other processes.
//!
//! A handle needs no giving back: as on Intel's driver, it ends with what it names.

use std::ops::Range;
use std::sync::Arc;

use ze_validate::tracker::Pool;

use super::prelude::*;
use crate::host::claims;
use crate::ipc_pools::IpcPool;
use crate::memory::{Contents, Exposure, IpcBytes, IpcHandle, Origin, Place, SharedFile};

pub(super) fn handle_for(call: &mut Call, file: &SharedFile) -> Outcome<IpcHandle> {
    file.ipc_handle().map_err(|error| lacks_resources(call, &error))
}

fn open(call: &mut Call, bytes: IpcBytes, wants_pool: bool) -> Outcome<SharedFile> {
    let file = SharedFile::open(IpcHandle::from_bytes(bytes));
    file.filter(|file| (file.contents == Contents::EventPool) == wants_pool).ok_or_else(|| {
        let what = if wants_pool { "event pool" } else { "memory" };
        let finding =
            call.misuse(Rule::InvalidArgument, format!("the handle names no live {what}"));
        let help = "keep it alive in its own process until this call returns";
        call.refuse(finding.help(help), ZE_RESULT_ERROR_INVALID_ARGUMENT)
    })
}

/// The file behind the memory at `address`, which is moved into one if need be.
pub(super) fn file_behind(call: &mut Call, address: usize) -> Outcome<Arc<SharedFile>> {
    let physical = |call: &Call, id| call.driver.memory.physical(id).cloned().map(Ok);
    let file = match call.tracker.regions.at(address) {
        // The specification lets a handle of physical memory pose as the pointer.
        None => physical(call, id_of(ze_physical_mem_handle_t::from_addr(address))?),
        Some(pages) if pages.is_reserved => {
            pages.mapping.as_ref().and_then(|it| physical(call, it.physical))
        }
        Some(region) => {
            let range = region.range.clone();
            claims::give_up(call, &range);
            call.driver.memory.export(range.start)
        }
    };
    let file = file.ok_or_else(|| {
        let problem =
            "the fake cannot share unmapped pages, or small allocations past the 16,384th";
        call.refuse(call.misuse(Rule::Unsupported, problem), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)
    })?;
    file.map_err(|error| lacks_resources(call, &error))
}

pub(crate) fn zeMemGetIpcHandle(
    call: &mut Call,
    _: ze_context_handle_t,
    pointer: Address,
    out: Out<ze_ipc_mem_handle_t>,
) -> Outcome {
    let file = file_behind(call, pointer.value)?;
    // Mapped pages may show only a part of their physical memory.
    let mapping = call.tracker.regions.at(pointer.value).and_then(|pages| pages.mapping.as_ref());
    let part = mapping.map_or(0..file.size, |mapping| mapping.part.clone());
    let data = handle_for(call, &file)?.for_part(part).to_bytes();
    out.answer(call, ze_ipc_mem_handle_t { data })
}

pub(crate) fn zeMemGetIpcHandleWithProperties(
    call: &mut Call,
    context: ze_context_handle_t,
    pointer: Address,
    chain: Chain,
    out: Out<ze_ipc_mem_handle_t>,
) -> Outcome {
    let wanted = chain.find::<ze_ipc_mem_handle_type_ext_desc_t>().map_or(0, |desc| desc.typeFlags);
    if wanted & ZE_IPC_MEM_HANDLE_TYPE_FLAG_FABRIC_ACCESSIBLE != 0 {
        let finding = call.misuse(Rule::Unsupported, "the fake has no fabric-accessible handles");
        call.note(finding.note("this one can be opened on the same machine only"));
    }
    zeMemGetIpcHandle(call, context, pointer, out)
}

pub(crate) fn zeMemGetFileDescriptorFromIpcHandleExp(
    call: &mut Call,
    _: ze_context_handle_t,
    handle: ze_ipc_mem_handle_t,
    out: Out<u64>,
) -> Outcome {
    open(call, handle.data, false)?;
    out.answer(call, IpcHandle::from_bytes(handle.data).descriptor as u64)
}

pub(crate) fn zeMemGetIpcHandleFromFileDescriptorExp(
    call: &mut Call,
    _: ze_context_handle_t,
    descriptor: u64,
    out: Out<ze_ipc_mem_handle_t>,
) -> Outcome {
    let data = IpcHandle::of_descriptor(descriptor.try_into().unwrap_or(-1)).to_bytes();
    open(call, data, false)?;
    out.answer(call, ze_ipc_mem_handle_t { data })
}

pub(crate) fn zeMemPutIpcHandle(
    _: &mut Call,
    _: ze_context_handle_t,
    _: ze_ipc_mem_handle_t,
) -> Outcome {
    Ok(())
}

pub(crate) fn zeMemOpenIpcHandle(
    call: &mut Call,
    _: ze_context_handle_t,
    device: DeviceIndex,
    handle: ze_ipc_mem_handle_t,
    _flags: u32,
    out: Out<*mut c_void>,
) -> Outcome {
    let file = open(call, handle.data, false)?;
    let kind = match file.contents {
        Contents::HostMemory => (Place::Host, Exposure::Open),
        _ => (Place::Device(device.root), Exposure::Hidden),
    };
    let damaged = || reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the handle is damaged");
    let part = IpcHandle::from_bytes(handle.data).part_of(&file).ok_or_else(damaged)?;
    map_file(call, (file, part), kind, Origin::IpcHandle).map(|base| out.set_address(base))
}

/// The address of a new block that shows a `part` of `file`.
pub(super) fn map_file(
    call: &mut Call,
    (file, part): (SharedFile, Range<usize>),
    (place, exposure): (Place, Exposure),
    origin: Origin,
) -> Outcome<usize> {
    // Others write the same pages unseen, so a fence would blame the wrong process.
    let exposure = if exposure == Exposure::Fenced { Exposure::Open } else { exposure };
    let kind = (place, call.driver.exposure(exposure));
    let base = call.driver.memory.import((file, part), kind, origin, Spec::PAGE_SIZE);
    base.map_err(|error| lacks_resources(call, &error))
}

/// An allocation is never split among sub-devices, so it has one handle.
pub(crate) fn zexMemGetIpcHandles(
    call: &mut Call,
    context: ze_context_handle_t,
    pointer: Address,
    count: Out<u32>,
    out: Out<ze_ipc_mem_handle_t>,
) -> Outcome {
    let has_room = count.input().required(call)? > 0 && !out.is_null();
    count.set(1);
    if has_room { zeMemGetIpcHandle(call, context, pointer, out) } else { Ok(()) }
}

pub(crate) fn zexMemOpenIpcHandles(
    call: &mut Call,
    context: ze_context_handle_t,
    device: DeviceIndex,
    count: u32,
    parts: In<ze_ipc_mem_handle_t>,
    flags: u32,
    out: Out<*mut c_void>,
) -> Outcome {
    if count > 1 {
        let problem = format!("{count} handles were given, and an allocation has one");
        return Err(reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    let handle = parts.required(call)?;
    zeMemOpenIpcHandle(call, context, device, handle, flags, out)
}

pub(crate) fn zeEventPoolGetIpcHandle(
    call: &mut Call,
    pool: ze_event_pool_handle_t,
    out: Out<ze_ipc_event_pool_handle_t>,
) -> Outcome {
    let (id, &Pool { flags, count, .. }) = (id_of(pool)?, tracked(call, pool)?);
    if !call.driver.ipc_pools.contains_key(&id) {
        let shared =
            IpcPool::export(flags, count).map_err(|error| lacks_resources(call, &error))?;
        call.driver.ipc_pools.insert(id, shared);
    }
    let file = Arc::clone(&call.driver.ipc_pools[&id].file);
    handle_for(call, &file).map(|it| out.set(ze_ipc_event_pool_handle_t { data: it.to_bytes() }))
}

pub(crate) fn zeEventPoolPutIpcHandle(
    _: &mut Call,
    _: ze_context_handle_t,
    _: ze_ipc_event_pool_handle_t,
) -> Outcome {
    Ok(())
}

pub(crate) fn zeEventPoolOpenIpcHandle(
    call: &mut Call,
    _: ze_context_handle_t,
    handle: ze_ipc_event_pool_handle_t,
    _: Address,
) -> Outcome {
    let file = open(call, handle.data, true)?;
    let shared = IpcPool::open(file).map_err(|error| lacks_resources(call, &error))?;
    let id = call.tracker.objects.next_id(ObjectKind::EventPool);
    call.driver.ipc_pools.insert(id, shared);
    Ok(())
}
