//! Allocating, freeing and asking about memory, and its residency.

use super::Context;
use super::prelude::*;
use crate::engine::FOREVER;
use crate::findings::{Bytes, noun};
use crate::memory::foreign::PAGE;
use crate::memory::{Allocation, MemoryKind, Region, was_freed};
use crate::profile::Spec;

/// What the three allocating calls have in common.
struct Request {
    context: Key<Context>,
    kind: MemoryKind,
    device: Option<Device>,
    size: usize,
    alignment: usize,
    /// Whether a descriptor lifts the limit on the size.
    is_relaxed: bool,
}

/// Checks the chain of a descriptor, and says whether it is relaxed.
fn read_chain(call: &mut Call, next: *const c_void) -> Outcome<bool> {
    let chain = Chain::of(next);
    chain.refuse::<ze_external_memory_import_fd_t>(call, "imported memory")?;
    chain.refuse::<ze_external_memmap_sysmem_ext_desc_t>(call, "imported memory")?;
    Ok(chain.find::<ze_relaxed_allocation_limits_exp_desc_t>().is_some()
        || chain.find::<ze_relaxed_allocation_limits_ext_desc_t>().is_some())
}

/// Checks the descriptor, and says whether it is relaxed.
fn device_desc(call: &mut Call, desc: In<ze_device_mem_alloc_desc_t>) -> Outcome<bool> {
    let desc = desc.descriptor(call)?;
    call.check_range("flags", desc.flags, 0b111)?;
    read_chain(call, desc.pNext)
}

/// Checks the descriptor, and says whether it is relaxed.
fn host_desc(call: &mut Call, desc: In<ze_host_mem_alloc_desc_t>) -> Outcome<bool> {
    let desc = desc.descriptor(call)?;
    call.check_range("flags", desc.flags, 0b1_1111)?;
    read_chain(call, desc.pNext)
}

fn allocate(call: &mut Call, request: Request, out: Out<*mut c_void>) -> Outcome {
    let Request { context, kind, device, size, alignment, is_relaxed } = request;
    let out = out.required(call)?;
    if size == 0 {
        let draft = call.misuse(Rule::InvalidArgument, "the size is 0");
        if !call.is_old_driver() {
            return Err(call.refuse(draft, ZE_RESULT_ERROR_UNSUPPORTED_SIZE));
        }
        call.tolerate(draft, Layer::Parameters, ZE_RESULT_ERROR_UNSUPPORTED_SIZE)?;
    }
    // Programs probe for the largest size, so this is a failed create and no finding.
    let largest = if is_relaxed { isize::MAX as u64 } else { call.spec().max_allocation };
    if size as u64 > largest {
        let cause = format!("{} is more than the largest allocation, {largest} B", Bytes(size));
        return Err(call.fail(ZE_RESULT_ERROR_UNSUPPORTED_SIZE, &cause));
    }
    if alignment != 0 && !alignment.is_power_of_two() {
        let problem = format!("the alignment is {alignment}, not a power of two");
        call.dubious(ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, problem)?;
    }
    let block = call.new_block(kind, device, size, alignment)?;
    let allocation = call.create(context, Allocation { kind, size })?;
    out.set_address(call.map_region(allocation, block, kind, device));
    Ok(())
}

pub(crate) fn zeMemAllocDevice(
    call: &mut Call,
    context: ze_context_handle_t,
    desc: In<ze_device_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    device: ze_device_handle_t,
    out: Out<*mut c_void>,
) -> Outcome {
    let context = call.context(context)?;
    let (kind, device) = (MemoryKind::Device, Some(call.device_in(context, device)?));
    let is_relaxed = device_desc(call, desc)?;
    allocate(call, Request { context, kind, device, size, alignment, is_relaxed }, out)
}

pub(crate) fn zeMemAllocHost(
    call: &mut Call,
    context: ze_context_handle_t,
    desc: In<ze_host_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    out: Out<*mut c_void>,
) -> Outcome {
    let (context, kind) = (call.context(context)?, MemoryKind::Host);
    let is_relaxed = host_desc(call, desc)?;
    allocate(call, Request { context, kind, device: None, size, alignment, is_relaxed }, out)
}

pub(crate) fn zeMemAllocShared(
    call: &mut Call,
    context: ze_context_handle_t,
    on_device: In<ze_device_mem_alloc_desc_t>,
    on_host: In<ze_host_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    device: ze_device_handle_t,
    out: Out<*mut c_void>,
) -> Outcome {
    let (context, kind) = (call.context(context)?, MemoryKind::Shared);
    let device = (!device.is_null()).then(|| call.device_in(context, device)).transpose()?;
    let is_relaxed = device_desc(call, on_device)? | host_desc(call, on_host)?;
    allocate(call, Request { context, kind, device, size, alignment, is_relaxed }, out)
}

/// The live memory of this `kind` that a free of `pointer` would end, and its address.
fn to_free(
    call: &mut State,
    context: ze_context_handle_t,
    pointer: Address,
    kind: ObjectKind,
) -> Outcome<(Id, usize)> {
    const REFUSED: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;
    let context = call.context(context)?;
    if pointer.value == 0 {
        call.dubious(ZE_RESULT_ERROR_INVALID_NULL_POINTER, "`ptr` is null")?;
        return Err(call.fail(REFUSED, "the pointer is null"));
    }
    let is_allocation = |region: &&Region| {
        region.owner.kind() == Some(kind) && pointer.value < region.end().max(region.base() + 1)
    };
    let Some(region) = call.space.at(pointer.value).filter(is_allocation) else {
        if was_freed(pointer.value) {
            let draft = call.misuse(Rule::DoubleDestroy, "the memory was freed long ago");
            return Err(call.refuse(draft.help("give it one owner, who releases it once"), REFUSED));
        }
        let problem = format!("the pointer is not in any {}", noun(kind));
        let mut draft = call.misuse(Rule::InvalidFree, problem);
        draft = match call.space.live_at(pointer.value) {
            Some(other) => other.named_in(draft).note(format!("it is in {}", other.owner)),
            None => draft.note(format!("it is {:#x}", pointer.value)),
        };
        let help = "give memory back with the call that pairs with the one that returned it";
        return Err(call.refuse(draft.help(help), REFUSED));
    };
    let (id, base) = (region.owner, region.base());
    if region.freed.is_some() {
        return Err(call.destroyed_twice(id, REFUSED));
    }
    if pointer.value != base {
        let problem = format!("the pointer is {} bytes into {region}", pointer.value - base);
        let draft = call.misuse(Rule::InvalidFree, problem);
        let draft = call.with_life(draft, id).note("Intel's driver frees the whole allocation");
        call.report(draft.help("free the pointer that the allocation returned"));
    }
    call.check_context(id, context.id);
    Ok((id, base))
}

impl State {
    /// Frees memory of this `kind`, which nothing may use any more.
    pub(super) fn free_now(
        &mut self,
        context: ze_context_handle_t,
        pointer: Address,
        kind: ObjectKind,
    ) -> Outcome {
        let (id, base) = to_free(self, context, pointer, kind)?;
        let release = self.check_region_idle(base, "freed at");
        self.unmap_region(base, release);
        self.remove(id).map(drop)
    }

    /// The address of the live region of `context` that the current call names by `pointer`.
    pub(super) fn named_region(&mut self, context: Id, pointer: usize) -> Outcome<usize> {
        const REFUSED: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;
        let (function, site) = (self.function(), self.here());
        match self.space.at(pointer) {
            Some(region) if region.freed.is_some() => {
                let draft = region.used_after_free(function).first_site("called at", site);
                Err(self.refuse(draft, REFUSED))
            }
            Some(region) => {
                let (owner, base) = (region.owner, region.base());
                self.check_context(owner, context);
                Ok(base)
            }
            None => Err(self.fail(REFUSED, "the pointer is not in any allocation")),
        }
    }
}

pub(crate) fn zeMemFree(
    call: &mut Call,
    context: ze_context_handle_t,
    pointer: Address,
) -> Outcome {
    call.free_now(context, pointer, ObjectKind::Memory)
}

pub(crate) fn zeMemFreeExt(
    call: &mut Call,
    context: ze_context_handle_t,
    desc: In<ze_memory_free_ext_desc_t>,
    pointer: Address,
) -> Outcome {
    let policy = desc.descriptor(call)?.freePolicy;
    call.check_range("freePolicy", policy, 0b11)?;
    let is_blocking = policy & ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE != 0;
    if !is_blocking && policy & ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE == 0 {
        return zeMemFree(call, context, pointer);
    }
    call.require(if is_blocking { Capability::BlockingFree } else { Capability::DeferredFree })?;
    let (id, base) = to_free(call, context, pointer, ObjectKind::Memory)?;
    if is_blocking && !call.scheduler.is_lost {
        let users = call.users_of(base);
        call.wait(&users, FOREVER)?;
        if call.objects.get(id).is_none() {
            return Err(call.destroyed_twice(id, ZE_RESULT_ERROR_INVALID_ARGUMENT));
        }
    }
    // Even a blocking free may have users left: those that other threads submitted meanwhile.
    let is_resident = call.space.at(base).is_some_and(|region| !region.resident.is_empty());
    let release = if is_resident { call.deferral(base) } else { call.release_of(base) };
    call.unmap_region(base, release);
    call.remove(id).map(drop)
}

pub(crate) fn zeMemGetAllocProperties(
    call: &mut Call,
    context: ze_context_handle_t,
    pointer: Address,
    out: Out<ze_memory_allocation_properties_t>,
    device: Out<ze_device_handle_t>,
) -> Outcome {
    call.context(context)?;
    if pointer.value == 0 && call.settings.parameter_validation {
        return Err(call.fail(ZE_RESULT_ERROR_INVALID_NULL_POINTER, "the pointer is null"));
    }
    let region = call.space.live_at(pointer.value);
    let owner = region.and_then(|region| region.device).map(|owner| call.device_handle(owner));
    let found = region.map(|region| (region.kind, region.born));
    out.properties(call, |properties| {
        (properties.type_, properties.id, properties.pageSize) = match found {
            Some((MemoryKind::Host, id)) => (ZE_MEMORY_TYPE_HOST, id, PAGE as u64),
            Some((kind, id)) => (kind.memory_type(), id, Spec::PAGE_SIZE as u64),
            None => (ZE_MEMORY_TYPE_UNKNOWN, 0, 0),
        };
    })?;
    device.set(owner.unwrap_or_default());
    Ok(())
}

pub(crate) fn zeMemGetAddressRange(
    call: &mut Call,
    context: ze_context_handle_t,
    pointer: Address,
    base: Out<*mut c_void>,
    size: Out<usize>,
) -> Outcome {
    call.context(context)?;
    let Some(region) = call.space.live_at(pointer.value) else {
        return Err(
            call.fail(ZE_RESULT_ERROR_ADDRESS_NOT_FOUND, "the pointer is not in any allocation")
        );
    };
    base.set_address(region.base());
    size.set(region.block.size());
    Ok(())
}

/// The address of the live region that a call about residency names.
fn resident_region(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    pointer: Address,
) -> Outcome<usize> {
    let context = call.context(context)?;
    call.device_in(context, device)?;
    let pointer = pointer.required(call)?;
    call.named_region(context.id, pointer)
}

pub(crate) fn zeContextMakeMemoryResident(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    pointer: Address,
    _size: usize,
) -> Outcome {
    let (base, now) = (resident_region(call, context, device, pointer)?, call.next_tick());
    if let Some(region) = call.space.at_mut(base).filter(|region| !region.resident.contains(&now)) {
        // Kernels from an earlier stay may still have to run, and keep their right to it.
        let since = if region.resident.is_empty() { now } else { region.resident.start };
        region.resident = since..u64::MAX;
    }
    Ok(())
}

pub(crate) fn zeContextEvictMemory(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    pointer: Address,
    _size: usize,
) -> Outcome {
    let (base, now) = (resident_region(call, context, device, pointer)?, call.next_tick());
    call.check_region_idle(base, "evicted at");
    if let Some(region) = call.space.at_mut(base) {
        region.resident.end = region.resident.end.min(now);
    }
    Ok(())
}
