//! What the driver says of itself: its versions and its extensions.

use std::ffi::c_char;

use super::prelude::*;
use crate::extensions::{extensions, withholds};
use crate::profile::c_text;
use crate::settings::{Capability, Settings};

pub(crate) fn zeDriverGetApiVersion(
    call: &mut Call,
    _: ze_driver_handle_t,
    out: Out<ze_api_version_t>,
) -> Outcome {
    // The version is all that tells a client of these two, which came with 1.6 and 1.9.
    let mut version = call.driver.spec().driver.api_version();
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
    let properties = call.driver.spec().driver.properties();
    let chain = describe(call, out, properties)?;
    chain.describe(ze_driver_ddi_handles_ext_properties_t::default());
    chain.describe(ze_driver_memory_free_ext_properties_t {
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
        ze_driver_extension_properties_t {
            name: c_text(extension.name),
            version: extension.version,
        }
    }));
    out.enumerate(call, count, &listed)
}

/// It gives any function that the fake implements, where Intel's driver gives only the newer ones.
pub(crate) fn zeDriverGetExtensionFunctionAddress(
    call: &mut Call,
    _: ze_driver_handle_t,
    name: In<c_char>,
    out: Out<*mut c_void>,
) -> Outcome {
    let (name, out) = (name.text(call)?, out.required(call)?);
    if withholds(&call.driver.settings, &name) {
        let cause = format!("no extension of this driver has a function `{name}`");
        return Err(call.fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, &cause));
    }
    let address = (call.driver.lookup)(&name).ok_or_else(|| {
        let finding = call.misuse(Rule::Unsupported, format!("the fake has no `{name}`"));
        let help = "a GPU's driver may have it; what needs it goes unchecked here";
        call.refuse(finding.help(help), ZE_RESULT_ERROR_INVALID_ARGUMENT)
    })?;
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
    let version = call.driver.spec().driver.version_string();
    out.enumerate(call, size, version.as_bytes())
}
