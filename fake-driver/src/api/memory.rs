//! Allocating memory, and asking about it.

use ze_validate::names::Bytes;
use ze_validate::system::foreign::PAGE;
use ze_validate::tracker::MemoryKind;

use super::external::{check_export, export, import_block};
use super::prelude::*;
use crate::execution::progress;
use crate::host::overruns;
use crate::memory::{Exposure, Place};
use crate::settings::KernelChecks;

/// Fails unless the budget has room for `size` more bytes. It may give up the lock.
pub(super) fn make_room(call: &mut Call, place: Place, size: usize) -> Outcome {
    let left =
        |call: &Call| place.root().map_or(u64::MAX, |root| call.driver.memory.budget().left(root));
    if left(call) < size as u64 && !call.driver.deferred_frees.is_empty() {
        // A device would have got round to these frees by itself.
        progress::finish_all(call, false);
    }
    if left(call) < size as u64 {
        let cause = format!("{} do not fit in the {} B that are left", Bytes(size), left(call));
        return Err(call.fail(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, &cause));
    }
    Ok(())
}

/// The address of new memory, within the budget. An `alignment` of 0 leaves it to the driver.
///
/// It may give up the lock.
pub(crate) fn new_block(
    call: &mut Call,
    place: Place,
    exposure: Exposure,
    size: usize,
    alignment: usize,
) -> Outcome<usize> {
    make_room(call, place, size)?;
    // Pools count on large allocations starting at a page of the device.
    let natural = [Spec::PAGE_SIZE, PAGE].into_iter().find(|&page| size >= page).unwrap_or(64);
    let (alignment, may_reuse) =
        (alignment.max(natural).checked_next_power_of_two(), call.driver.settings.reuse_addresses);
    let exposure = call.driver.exposure(exposure);
    let base = alignment.and_then(|alignment| {
        call.driver.memory.allocate((place, exposure), size, alignment, may_reuse)
    });
    let cause = "the system has no memory or addresses left";
    let base = base.ok_or_else(|| call.fail(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, cause))?;
    overruns::allocated(call, base, exposure);
    Ok(base)
}

/// Checks the ordinal of a descriptor, and gives its chain.
fn device_chain(call: &mut Call, desc: In<ze_device_mem_alloc_desc_t>) -> Outcome<Chain> {
    let ze_device_mem_alloc_desc_t { ordinal, pNext, .. } = desc.required(call)?;
    if ordinal != 0 {
        let problem = format!("`ordinal` is {ordinal}, and the device has one memory");
        let finding = call.misuse(Rule::InvalidArgument, problem).warning();
        call.note(finding.note("Intel's driver ignores it"));
    }
    Ok(Chain::of(pNext))
}

fn allocate(
    call: &mut Call,
    (place, exposure): (Place, Exposure),
    (size, alignment): (usize, usize),
    chains: &[Chain],
    out: Out<*mut c_void>,
) -> Outcome<usize> {
    for &chain in chains {
        check_export(call, chain)?;
        if let Some(import) = chain.find() {
            return import_block(call, (place, exposure), import, size)
                .inspect(|&base| out.set_address(base));
        }
    }
    let is_relaxed = chains.iter().any(|chain| {
        chain.has::<ze_relaxed_allocation_limits_exp_desc_t>()
            || chain.has::<ze_relaxed_allocation_limits_ext_desc_t>()
    });
    if size == 0 && !call.driver.is_old_driver() {
        return Err(call.fail(ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "the size is 0"));
    }
    // Programs probe for the largest size, so this is a failed create and no finding.
    let largest = if is_relaxed { isize::MAX as u64 } else { call.driver.spec().max_allocation };
    if size as u64 > largest {
        let cause = format!("{} is more than the largest allocation, {largest} B", Bytes(size));
        return Err(call.fail(ZE_RESULT_ERROR_UNSUPPORTED_SIZE, &cause));
    }
    new_block(call, place, exposure, size, alignment).inspect(|&base| out.set_address(base))
}

pub(crate) fn zeMemAllocDevice(
    call: &mut Call,
    _: ze_context_handle_t,
    desc: In<ze_device_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    device: DeviceIndex,
    out: Out<*mut c_void>,
) -> Outcome {
    let chain = device_chain(call, desc)?;
    let kind = (Place::Device(device.root), Exposure::Hidden);
    let base = allocate(call, kind, (size, alignment), &[chain], out)?;
    // The host may write the other kinds unseen, and so may the owner of imported memory.
    let is_imported = chain.has::<ze_external_memory_import_fd_t>();
    if call.driver.settings.kernel_checks == KernelChecks::All && !is_imported {
        call.driver.memory.follow_writes(base);
    }
    Ok(())
}

pub(crate) fn zeMemAllocHost(
    call: &mut Call,
    _: ze_context_handle_t,
    desc: In<ze_host_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    out: Out<*mut c_void>,
) -> Outcome {
    let chains = [Chain::of(desc.required(call)?.pNext)];
    allocate(call, (Place::Host, Exposure::Fenced), (size, alignment), &chains, out).map(drop)
}

pub(crate) fn zeMemAllocShared(
    call: &mut Call,
    _: ze_context_handle_t,
    on_device: In<ze_device_mem_alloc_desc_t>,
    on_host: In<ze_host_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    device: DeviceIndex,
    out: Out<*mut c_void>,
) -> Outcome {
    let chains = [device_chain(call, on_device)?, Chain::of(on_host.required(call)?.pNext)];
    let kind = (Place::Device(device.root), Exposure::Fenced);
    allocate(call, kind, (size, alignment), &chains, out).map(drop)
}

pub(crate) fn zeMemGetAllocProperties(
    call: &mut Call,
    _: ze_context_handle_t,
    pointer: Address,
    out: Out<ze_memory_allocation_properties_t>,
    device: Out<ze_device_handle_t>,
) -> Outcome {
    const DEVICE_PAGE: u64 = Spec::PAGE_SIZE as u64;
    let region = call.tracker.regions.live_at(pointer.value);
    let (type_, pageSize) = match region.map(|region| region.kind) {
        Some(MemoryKind::Host) => (ZE_MEMORY_TYPE_HOST, PAGE as u64),
        Some(MemoryKind::Device) => (ZE_MEMORY_TYPE_DEVICE, DEVICE_PAGE),
        Some(MemoryKind::Shared) => (ZE_MEMORY_TYPE_SHARED, DEVICE_PAGE),
        None => (ZE_MEMORY_TYPE_UNKNOWN, 0),
    };
    let id = region.map_or(0, |region| region.born);
    let owner = region.and_then(|region| region.device);
    device.set(owner.map_or(Handle::NULL, |owner| Handle::from_addr(owner.handle)));
    let is_typed = out.input().required(call)?.stype == ze_memory_allocation_properties_t::STYPE;
    let properties =
        ze_memory_allocation_properties_t { type_, id, pageSize, ..Default::default() };
    let chain = describe(call, out, properties)?;
    if is_typed && type_ != ZE_MEMORY_TYPE_UNKNOWN {
        export(call, chain, pointer.value)
    } else {
        Ok(())
    }
}

pub(crate) fn zeMemGetAddressRange(
    call: &mut Call,
    _: ze_context_handle_t,
    pointer: Address,
    base: Out<*mut c_void>,
    size: Out<usize>,
) -> Outcome {
    let Some(region) = call.tracker.regions.live_at(pointer.value) else {
        return Err(
            call.fail(ZE_RESULT_ERROR_ADDRESS_NOT_FOUND, "the pointer is not in any allocation")
        );
    };
    base.set_address(region.base());
    size.set(region.range.len());
    Ok(())
}
