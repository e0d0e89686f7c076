//! Sharing memory and event pools with other processes.
//!
//! A handle needs no giving back: as on Intel's driver, it ends with what it names.

use std::sync::Arc;

use ze_validate::tracker::Pool;

use super::prelude::*;
use crate::host::claims;
use crate::ipc_pools::IpcPool;
use crate::memory::{Contents, Exposure, IpcBytes, IpcHandle, Place, SharedFile};

fn handle_for(call: &mut Call, file: &SharedFile) -> Outcome<IpcBytes> {
    file.ipc_handle().map(IpcHandle::to_bytes).map_err(|error| lacks_resources(call, &error))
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
fn file_behind(call: &mut Call, address: usize) -> Outcome<Arc<SharedFile>> {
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
    handle_for(call, &file).map(|data| out.set(ze_ipc_mem_handle_t { data }))
}

pub(crate) fn zeMemGetIpcHandleWithProperties(
    call: &mut Call,
    context: ze_context_handle_t,
    pointer: Address,
    _: Chain,
    out: Out<ze_ipc_mem_handle_t>,
) -> Outcome {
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
    let (place, exposure) = match file.contents {
        Contents::HostMemory => (Place::Host, Exposure::Open),
        _ => (Place::Device(device.root), call.driver.exposure(Exposure::Hidden)),
    };
    let base = call.driver.memory.import(file, (place, exposure), Spec::PAGE_SIZE);
    out.set_address(base.map_err(|error| lacks_resources(call, &error))?);
    Ok(())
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
    handle_for(call, &file).map(|data| out.set(ze_ipc_event_pool_handle_t { data }))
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
