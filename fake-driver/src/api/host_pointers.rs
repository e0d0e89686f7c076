//! Intel's extensions for imported host memory, and for a callback before a free.

use ze_validate::layer::abi::descriptor;

use super::prelude::*;
use crate::vendor_types::zex_memory_free_callback_ext_desc_t;

pub(crate) fn zexDriverGetHostPointerBaseAddress(
    call: &mut Call,
    _: ze_driver_handle_t,
    pointer: Address,
    out: Out<*mut c_void>,
) -> Outcome {
    let Some((range, _)) = call.tracker.imports.at(pointer.value) else {
        return Err(call.fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the pointer is not imported"));
    };
    out.set_address(range.start);
    Ok(())
}

/// An allocation has one callback, so this replaces an earlier one.
pub(crate) fn zexMemFreeRegisterCallbackExt(
    call: &mut Call,
    _: ze_context_handle_t,
    desc: In<zex_memory_free_callback_ext_desc_t>,
    pointer: Address,
) -> Outcome {
    let desc = descriptor(call, desc)?;
    let null = || reject(call, ZE_RESULT_ERROR_INVALID_NULL_POINTER, "`pfnCallback` is null");
    let function = desc.pfnCallback.ok_or_else(null)?;
    let id = call.tracker.regions.at(pointer.value).ok_or(GONE)?.owner;
    call.driver.callbacks.take(id);
    call.driver.callbacks.add(id, function, desc.pUserData.expose_provenance());
    Ok(())
}

#[inline]
pub(crate) fn zeMemFree(call: &mut Call, _: ze_context_handle_t, pointer: Address) -> Outcome {
    if !call.driver.callbacks.is_empty()
        && let Some(id) = call.tracker.regions.at(pointer.value).map(|region| region.owner)
    {
        call.driver.callbacks.take(id).call(call);
    }
    Ok(())
}

pub(crate) fn zeMemFreeExt(
    call: &mut Call,
    context: ze_context_handle_t,
    _desc: Address,
    pointer: Address,
) -> Outcome {
    zeMemFree(call, context, pointer)
}
