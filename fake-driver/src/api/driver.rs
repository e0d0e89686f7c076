//! What the driver says of itself: its versions and its extensions.

use std::ffi::c_char;

use super::prelude::*;
use crate::extensions::extensions;
use crate::profile::c_text;
use crate::settings::{Capability, Settings};

pub(crate) fn zeDriverGetApiVersion(
    call: &mut Call,
    _: ze_driver_handle_t,
    out: Out<ze_api_version_t>,
) -> Outcome {
    // The version is all that tells a client of these two, which came with 1.6 and 1.9.
    let mut version = call.driver.spec().release.api_version();
    if !call.driver.settings.has(Capability::ListSynchronize) {
        version = version.min(ZE_API_VERSION_1_5);
    } else if !call.driver.settings.has(Capability::InOrderLists) {
        version = version.min(ZE_API_VERSION_1_8);
    }
    out.answer(call, version)
}

pub(crate) fn zeDriverGetProperties(
    call: &mut Call,
    _: ze_driver_handle_t,
    out: Out<ze_driver_properties_t>,
) -> Outcome {
    let properties = call.driver.spec().release.properties();
    describe(call, out, properties)?.describe(ze_driver_memory_free_ext_properties_t {
        freePolicies: free_policies(&call.driver.settings),
        ..Default::default()
    });
    Ok(())
}

/// Intel's driver leaves them at 0, so they are spelt out only where the settings differ from it.
fn free_policies(settings: &Settings) -> u32 {
    let policies = |settings: &Settings| {
        let flag = |capability, flag| if settings.has(capability) { flag } else { 0 };
        flag(Capability::BlockingFree, ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE)
            | flag(Capability::DeferredFree, ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE)
    };
    let intels = policies(&Settings::default().profile(settings.profile));
    Some(policies(settings)).filter(|&ours| ours != intels).unwrap_or(0)
}

pub(crate) fn zeDriverGetIpcProperties(
    call: &mut Call,
    _: ze_driver_handle_t,
    out: Out<ze_driver_ipc_properties_t>,
) -> Outcome {
    let flags = ZE_IPC_PROPERTY_FLAG_MEMORY | ZE_IPC_PROPERTY_FLAG_EVENT_POOL;
    describe(call, out, ze_driver_ipc_properties_t { flags, ..Default::default() }).map(drop)
}

pub(crate) fn zeDriverGetExtensionProperties(
    call: &mut Call,
    _: ze_driver_handle_t,
    count: Out<u32>,
    out: Out<ze_driver_extension_properties_t>,
) -> Outcome {
    let listed = Vec::from_iter(extensions(&call.driver.settings).map(|extension| {
        ze_driver_extension_properties_t { name: c_text(extension.name), version: 0x1_0000 }
    }));
    out.enumerate(call, count, &listed)
}

/// Clients probe with it, so an unknown name is no finding.
pub(crate) fn zeDriverGetExtensionFunctionAddress(
    call: &mut Call,
    _: ze_driver_handle_t,
    name: In<c_char>,
    out: Out<*mut c_void>,
) -> Outcome {
    let (name, out) = (name.text(call)?, out.required(call)?);
    // No driver lists the checker's own extension, so that the lists stay those of Intel's.
    let is_listed = name.starts_with("zexCheck")
        || extensions(&call.driver.settings).any(|it| it.functions.contains(&name.as_str()));
    let Some(address) = (call.driver.lookup)(&name).filter(|_| is_listed) else {
        let cause = format!("no extension of this driver has a function `{name}`");
        if (call.driver.lookup)(&name).is_none() {
            let finding = call.misuse(Rule::Unsupported, format!("the fake has no `{name}`"));
            call.note(
                finding.help("a GPU's driver may have it; what needs it goes unchecked here"),
            );
        }
        return Err(call.fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, &cause));
    };
    out.set(address.as_ptr());
    Ok(())
}

/// As on Intel's driver, the size does not count a NUL and none is written.
pub(crate) fn zeIntelGetDriverVersionString(
    call: &mut Call,
    _: ze_driver_handle_t,
    out: Out<u8>,
    size: Out<usize>,
) -> Outcome {
    let version = call.driver.spec().release.version_string();
    out.enumerate(call, size, version.as_bytes())
}
