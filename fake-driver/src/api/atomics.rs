//! The attributes that say who may use atomics on shared memory.

use ze_validate::tracker::{Allocation, MemoryKind};

use super::device::memory_access;
use super::prelude::*;
use crate::settings::Capability;

const REFUSED: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;

/// The shared allocation at `address`, or `None` for shared system memory.
fn shared_at(call: &mut Call, address: usize) -> Outcome<Option<Id>> {
    match call.tracker.regions.live_at(address) {
        Some(region) if region.kind == MemoryKind::Shared => Ok(Some(region.owner)),
        None if call.driver.settings.has(Capability::SharedSystemMemory) => Ok(None),
        _ => Err(reject(call, REFUSED, "the pointer is not to shared memory")),
    }
}

/// An attribute holds for a whole allocation, and for every device. Programs try attributes to learn
/// which the device has, so a refusal of one is no finding.
pub(crate) fn zeMemSetAtomicAccessAttributeExp(
    call: &mut Call,
    _: ze_context_handle_t,
    _: ze_device_handle_t,
    pointer: Address,
    size: usize,
    flags: u32,
) -> Outcome {
    let (allocation, access) = (shared_at(call, pointer.value)?, memory_access(call));
    let own = match allocation {
        Some(_) => access.sharedSingleDeviceAllocCapabilities,
        None => access.sharedSystemAllocCapabilities,
    };
    let needs = [
        (
            ZE_MEMORY_ATOMIC_ATTR_EXP_FLAG_HOST_ATOMICS,
            access.hostAllocCapabilities & ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC,
        ),
        (
            ZE_MEMORY_ATOMIC_ATTR_EXP_FLAG_SYSTEM_ATOMICS,
            own & ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC,
        ),
    ];
    if needs.iter().any(|&(flag, capability)| flags & flag != 0 && capability == 0) {
        return Err(call.fail(REFUSED, "the device has no such atomics on this memory"));
    }
    let range = pointer.value..pointer.value.saturating_add(size);
    if allocation.is_none() && !range.is_empty() {
        call.driver.system_atomics.set(range, flags);
    }
    Ok(())
}

pub(crate) fn zeMemGetAtomicAccessAttributeExp(
    call: &mut Call,
    _: ze_context_handle_t,
    _: ze_device_handle_t,
    pointer: Address,
    _size: usize,
    out: Out<u32>,
) -> Outcome {
    let flags = match shared_at(call, pointer.value)? {
        Some(id) => call.tracker.objects.body::<Allocation>(id).and_then(|it| it.atomics),
        None => Some(call.driver.system_atomics.at(pointer.value).map_or(0, |(_, &flags)| flags)),
    };
    let flags = flags.ok_or_else(|| call.fail(REFUSED, "the allocation has no such attribute"))?;
    out.answer(call, flags)
}
