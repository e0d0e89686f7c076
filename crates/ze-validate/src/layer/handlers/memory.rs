//! Allocating and freeing memory, sharing it with other processes, and its residency.

use super::prelude::*;
use crate::layer::abi::check_output;
use crate::layer::driver::Identity;
use crate::layer::regions::Users;
use crate::rules::{Outside, Release};
use crate::tracker::{Allocation, Device, IpcMemory, MemoryKind, Protection};

const REFUSED: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;

fn device_desc(call: &mut Call<impl Driver>, desc: In<ze_device_mem_alloc_desc_t>) -> Outcome {
    let flags = descriptor(call, desc)?.flags;
    check_range(call, "flags", flags, 0b111)
}

fn host_desc(call: &mut Call<impl Driver>, desc: In<ze_host_mem_alloc_desc_t>) -> Outcome {
    let flags = descriptor(call, desc)?.flags;
    check_range(call, "flags", flags, 0b1_1111)
}

fn allocate(
    call: &mut Call<impl Driver>,
    context: Id,
    (kind, device): (MemoryKind, Option<Device>),
    (size, alignment): (usize, usize),
    out: Out<*mut c_void>,
) -> Outcome {
    let out = out.required(call)?;
    ensure(call, size > 0, ZE_RESULT_ERROR_UNSUPPORTED_SIZE, || "the size is 0")?;
    let is_aligned = alignment == 0 || alignment.is_power_of_two();
    ensure(call, is_aligned, ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, || {
        format!("the alignment is {alignment}, not a power of two")
    })?;
    objects::check_cap(call, ObjectKind::Memory)?;
    call.forward()?;
    let base = out.address();
    let allocation = Allocation { kind, size, blocks: Default::default(), atomics: None };
    let owner = objects::record(call, base, Some(context), allocation).id;
    regions::add(call, owner, base..base.saturating_add(size), (kind, device));
    Ok(())
}

pub fn zeMemAllocDevice(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    desc: In<ze_device_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    device: ze_device_handle_t,
    out: Out<*mut c_void>,
) -> Outcome {
    let context = handles::context(call, context)?;
    let device = handles::device_in(call, context, device)?;
    device_desc(call, desc)?;
    allocate(call, context, (MemoryKind::Device, Some(device)), (size, alignment), out)
}

pub fn zeMemAllocHost(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    desc: In<ze_host_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    out: Out<*mut c_void>,
) -> Outcome {
    let context = handles::context(call, context)?;
    host_desc(call, desc)?;
    allocate(call, context, (MemoryKind::Host, None), (size, alignment), out)?;
    if desc.required(call)?.flags & ZE_HOST_MEM_ALLOC_FLAG_MEM_READ_ONLY != 0
        && let Some(region) = call.tracker.regions.at_mut(out.address())
    {
        region.protection = Protection::ReadOnly;
    }
    Ok(())
}

pub fn zeMemAllocShared(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    on_device: In<ze_device_mem_alloc_desc_t>,
    on_host: In<ze_host_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    device: ze_device_handle_t,
    out: Out<*mut c_void>,
) -> Outcome {
    let context = handles::context(call, context)?;
    let device =
        (!device.is_null()).then(|| handles::device_in(call, context, device)).transpose()?;
    device_desc(call, on_device)?;
    host_desc(call, on_host)?;
    allocate(call, context, (MemoryKind::Shared, device), (size, alignment), out)
}

/// The live memory of this `kind` that a free of `pointer` would end, and its address.
///
/// `None` if it was memory that the checker never saw, and the driver has freed it.
fn to_free<D: Driver>(
    call: &mut Call<D>,
    context: ze_context_handle_t,
    pointer: usize,
    kind: ObjectKind,
) -> Outcome<Option<(Id, usize)>> {
    let context = handles::context(call, context)?;
    if pointer == 0 {
        ensure(call, false, ZE_RESULT_ERROR_INVALID_NULL_POINTER, || "`ptr` is null")?;
        return Err(REFUSED);
    }
    let regions = &call.tracker.regions;
    let found =
        regions.of_kind_at(kind, pointer).map(|it| (it.owner, it.base(), it.freed.is_some()));
    if !D::IS_EXHAUSTIVE && regions.at(pointer).is_none() && call.forward().is_ok() {
        return Ok(None);
    }
    let is_forgotten = found.is_none() && D::locate(pointer, 1) == Outside::Freed;
    call.judge(Step::Free { pointer, kind, is_forgotten })?;
    let (id, base, is_freed) = found.ok_or(REFUSED)?;
    if is_freed {
        return Err(call.judge(Step::Destroy(id)).err().unwrap_or(REFUSED));
    }
    call.judge(Step::UseIn { id, context }).map(|_| Some((id, base)))
}

fn release(call: &mut Call<impl Driver>, (id, base): (Id, usize), users: Users) -> Outcome {
    call.forward()?;
    objects::remove(call, id)?;
    regions::end(call, id, base, users);
    Ok(())
}

/// Frees memory of this `kind`, which nothing may use any more.
fn free_now(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    pointer: usize,
    kind: ObjectKind,
) -> Outcome {
    let Some((id, base)) = to_free(call, context, pointer, kind)? else { return Ok(()) };
    let users = regions::judge_release(call, base, Release::Free)?;
    release(call, (id, base), users)
}

pub fn zeMemFree(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    pointer: Address,
) -> Outcome {
    free_now(call, context, pointer.value, ObjectKind::Memory)
}

pub fn zeMemFreeExt(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    desc: In<ze_memory_free_ext_desc_t>,
    pointer: Address,
) -> Outcome {
    let policy = descriptor(call, desc)?.freePolicy;
    check_range(call, "freePolicy", policy, 0b11)?;
    let is_blocking = policy & ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE != 0;
    if !is_blocking && policy & ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE == 0 {
        return zeMemFree(call, context, pointer);
    }
    require(call, if is_blocking { Feature::BlockingFree } else { Feature::DeferredFree })?;
    let Some((id, base)) = to_free(call, context, pointer.value, ObjectKind::Memory)? else {
        return Ok(());
    };
    if let Some(region) = call.tracker.regions.at(base).filter(|_| is_blocking && !call.is_lost) {
        let users = call.tracker.users_of(region);
        waits::wait(call, &users, waits::FOREVER)?;
    }
    // Even a blocking free may have users left: those that other threads submitted meanwhile.
    let resident = call.tracker.regions.at(base).filter(|region| !region.resident.is_empty());
    let users =
        resident.map_or_else(|| Users::of(call, base), |region| Users::pending(call, region));
    release(call, (id, base), users)
}

/// Intel's driver answers for any pointer, and programs rely on that.
pub fn zeMemGetAllocProperties(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    pointer: Address,
    out: In<ze_memory_allocation_properties_t>,
    _device: Address,
) -> Outcome {
    handles::context(call, context)?;
    if pointer.value == 0 && call.options.parameter_validation {
        return Err(call.fail(ZE_RESULT_ERROR_INVALID_NULL_POINTER, "the pointer is null"));
    }
    check_output(call, out.cast(), ze_memory_allocation_properties_t::STYPE)?;
    call.forward()
}

pub fn zeMemGetAddressRange(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    _pointer: Address,
    _base: Address,
    _size: Address,
) -> Outcome {
    handles::context(call, context)?;
    call.forward()
}

fn change_residency(
    call: &mut Call<impl Driver>,
    (context, device): (ze_context_handle_t, ze_device_handle_t),
    pointer: Address,
    is_eviction: bool,
) -> Outcome {
    let context = handles::context(call, context)?;
    handles::device_in(call, context, device)?;
    let pointer = pointer.required(call)?;
    let base = regions::named(call, context, pointer)?;
    if let Some(base) = base.filter(|_| is_eviction) {
        regions::judge_release(call, base, Release::Evict)?;
    }
    call.forward()?;
    let now = call.tracker.next_tick();
    if let Some(resident) = base.and_then(|it| Some(&mut call.tracker.regions.at_mut(it)?.resident))
    {
        *resident = match is_eviction {
            true => resident.start..resident.end.min(now),
            // Kernels from an earlier stay may still have to run, and keep their right to it.
            false if resident.end > resident.start => resident.start..u64::MAX,
            false => now..u64::MAX,
        };
    }
    Ok(())
}

pub fn zeContextMakeMemoryResident(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    pointer: Address,
    _size: usize,
) -> Outcome {
    change_residency(call, (context, device), pointer, false)
}

pub fn zeContextEvictMemory(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    pointer: Address,
    _size: usize,
) -> Outcome {
    change_residency(call, (context, device), pointer, true)
}

pub fn zeMemGetIpcHandle<D: Driver>(
    call: &mut Call<D>,
    context: ze_context_handle_t,
    pointer: Address,
    out: Out<ze_ipc_mem_handle_t>,
) -> Outcome {
    let (context, address) = (handles::context(call, context)?, pointer.required(call)?);
    out.required(call)?;
    // The specification lets a handle of physical memory pose as the pointer.
    if call.tracker.regions.at(address).is_none()
        && matches!(call.driver.identify(address), Identity::Object(_))
    {
        handles::find_id(call, address, ObjectKind::PhysicalMemory)?;
    } else {
        regions::named(call, context, address)?;
    }
    call.forward()
}

pub fn zeMemGetIpcHandleWithProperties(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    pointer: Address,
    next: Chain,
    out: Out<ze_ipc_mem_handle_t>,
) -> Outcome {
    next.check(call)?;
    zeMemGetIpcHandle(call, context, pointer, out)
}

pub fn zeMemOpenIpcHandle<D: Driver>(
    call: &mut Call<D>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    _handle: ze_ipc_mem_handle_t,
    flags: u32,
    out: Out<*mut c_void>,
) -> Outcome {
    let context = handles::context(call, context)?;
    let (device, out) = (handles::device_in(call, context, device)?, out.required(call)?);
    check_range(call, "flags", flags, 0b11)?;
    objects::check_cap(call, ObjectKind::IpcMemory)?;
    call.forward()?;
    if let Some((range, kind)) = D::opened_memory(call, context, out.address()) {
        let owner = objects::record(call, range.start, Some(context), IpcMemory).id;
        regions::add(call, owner, range, (kind, (kind != MemoryKind::Host).then_some(device)));
    }
    Ok(())
}

pub fn zeMemCloseIpcHandle(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    pointer: Address,
) -> Outcome {
    let pointer = pointer.required(call)?;
    free_now(call, context, pointer, ObjectKind::IpcMemory)
}

pub fn zexMemOpenIpcHandles(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    count: u32,
    parts: In<ze_ipc_mem_handle_t>,
    flags: u32,
    out: Out<*mut c_void>,
) -> Outcome {
    let first = parts.required(call)?;
    ensure(call, count > 0, ZE_RESULT_ERROR_INVALID_SIZE, || "there are no handles")?;
    zeMemOpenIpcHandle(call, context, device, first, flags, out)
}

pub fn zexMemGetIpcHandles(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    pointer: Address,
    count: Out<u32>,
    _out: Address,
) -> Outcome {
    count.required(call)?;
    name_allocation(call, context, pointer)
}

pub fn zexMemFreeRegisterCallbackExt(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    _desc: Address,
    pointer: Address,
) -> Outcome {
    name_allocation(call, context, pointer)
}

/// Passes on a call about the live memory at `pointer`.
fn name_allocation(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    pointer: Address,
) -> Outcome {
    let (context, address) = (handles::context(call, context)?, pointer.required(call)?);
    regions::named(call, context, address)?;
    call.forward()
}

pub fn zeMemSetAtomicAccessAttributeExp(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    pointer: Address,
    _size: usize,
    flags: u32,
) -> Outcome {
    let (context, address) = (handles::context(call, context)?, pointer.required(call)?);
    (!device.is_null()).then(|| handles::device_in(call, context, device)).transpose()?;
    check_range(call, "attr", flags, 0b111_1111)?;
    let owner = call.tracker.regions.at(address).map(|region| region.owner);
    if owner.is_some() {
        regions::named(call, context, address)?;
        call.judge(Step::SetAtomics(address))?;
    }
    call.forward()?;
    if let Some(allocation) = owner.and_then(|it| call.tracker.objects.body_mut::<Allocation>(it)) {
        allocation.atomics = Some(flags);
    }
    Ok(())
}
