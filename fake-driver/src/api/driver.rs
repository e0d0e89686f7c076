//! What the driver says of itself: its versions and its extensions.

use std::ffi::c_char;

use super::prelude::*;
use super::{zeDriverGetDefaultContext, zeDriverGetLastErrorDescription};
use crate::profile::{c_text, extensions};

pub(crate) fn zeDriverGetApiVersion(
    call: &mut Call,
    driver: ze_driver_handle_t,
    out: Out<ze_api_version_t>,
) -> Outcome {
    call.driver(driver)?;
    // The version is all that tells a client of these two, which came with 1.6 and 1.9.
    let mut version = call.spec().release.api_version();
    if !call.settings.has(Capability::ListSynchronize) {
        version = version.min(ZE_API_VERSION_1_5);
    } else if !call.settings.has(Capability::InOrderLists) {
        version = version.min(ZE_API_VERSION_1_8);
    }
    out.answer(call, version)
}

pub(crate) fn zeDriverGetProperties(
    call: &mut Call,
    driver: ze_driver_handle_t,
    out: Out<ze_driver_properties_t>,
) -> Outcome {
    call.driver(driver)?;
    let properties = call.spec().release.properties();
    out.describe(call, properties)?.describe(ze_driver_memory_free_ext_properties_t {
        freePolicies: free_policies(call),
        ..Default::default()
    });
    Ok(())
}

/// Intel's driver leaves them at 0, so they are spelt out only where the settings differ from it.
fn free_policies(state: &State) -> u32 {
    let policies = |settings: &crate::Settings| {
        let flag = |capability, flag| if settings.has(capability) { flag } else { 0 };
        flag(Capability::BlockingFree, ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE)
            | flag(Capability::DeferredFree, ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE)
    };
    let intels = policies(&crate::Settings::default().profile(state.settings.profile));
    Some(policies(&state.settings)).filter(|&ours| ours != intels).unwrap_or(0)
}

pub(crate) fn zeDriverGetIpcProperties(
    call: &mut Call,
    driver: ze_driver_handle_t,
    out: Out<ze_driver_ipc_properties_t>,
) -> Outcome {
    call.driver(driver)?;
    let flags = ZE_IPC_PROPERTY_FLAG_MEMORY | ZE_IPC_PROPERTY_FLAG_EVENT_POOL;
    out.describe(call, ze_driver_ipc_properties_t { flags, ..Default::default() }).map(drop)
}

pub(crate) fn zeDriverGetExtensionProperties(
    call: &mut Call,
    driver: ze_driver_handle_t,
    count: Out<u32>,
    out: Out<ze_driver_extension_properties_t>,
) -> Outcome {
    call.driver(driver)?;
    let listed = Vec::from_iter(extensions(&call.settings).map(|extension| {
        ze_driver_extension_properties_t { name: c_text(extension.name), version: 0x1_0000 }
    }));
    out.enumerate(call, count, &listed)
}

/// Clients probe with it, so an unknown name is no finding.
pub(crate) fn zeDriverGetExtensionFunctionAddress(
    call: &mut Call,
    driver: ze_driver_handle_t,
    name: In<c_char>,
    out: Out<*mut c_void>,
) -> Outcome {
    call.driver(driver)?;
    let (name, out) = (name.text(call)?, out.required(call)?);
    let is_listed = extensions(&call.settings).any(|it| it.functions.contains(&name.as_str()));
    let Some(address) = crate::embed::lookup(&name).filter(|_| is_listed) else {
        let cause = format!("no extension of this driver has a function `{name}`");
        return Err(call.fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, &cause));
    };
    out.set(address.as_ptr());
    Ok(())
}

/// As on Intel's driver, the size does not count a NUL and none is written.
pub(crate) fn zeIntelGetDriverVersionString(
    call: &mut Call,
    driver: ze_driver_handle_t,
    out: Out<u8>,
    size: Out<usize>,
) -> Outcome {
    call.driver(driver)?;
    let version = call.spec().release.version_string();
    out.enumerate(call, size, version.as_bytes())
}

pub(crate) fn zerGetDefaultContext(call: &mut Call) -> Outcome<ze_context_handle_t> {
    let driver = call.driver_handle();
    zeDriverGetDefaultContext(call, driver)
}

pub(crate) fn zerGetLastErrorDescription(call: &mut Call, out: Out<*const c_char>) -> Outcome {
    let driver = call.driver_handle();
    zeDriverGetLastErrorDescription(call, driver, out)
}
