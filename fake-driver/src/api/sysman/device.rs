//! Finding devices, and what concerns a whole one.

use std::ffi::c_char;

use super::prelude::*;
pub(crate) use crate::api::discovery::zeDriverGet as zesDriverGet;
use crate::api::discovery::{initialize, list_devices};
use crate::profile::c_text;

const EXTENSIONS: [&std::ffi::CStr; 8] = [
    ZES_DEVICE_ECC_DEFAULT_PROPERTIES_EXT_NAME,
    ZES_DEVICE_EXT_STATE_NAME,
    ZES_ENGINE_ACTIVITY_EXT_NAME,
    ZES_MEMORY_BANDWIDTH_COUNTER_BITS_EXP_PROPERTIES_NAME,
    ZES_POWER_DOMAIN_PROPERTIES_EXP_NAME,
    ZES_POWER_LIMITS_EXT_NAME,
    ZES_RAS_GET_STATE_EXP_NAME,
    ZES_SYSMAN_DEVICE_MAPPING_EXP_NAME,
];

fn cards(call: &Call) -> Vec<DeviceIndex> {
    (0..call.driver.settings.devices).map(|root| DeviceIndex { root, sub: None }).collect()
}

pub(crate) fn zesInit(call: &mut Call, _flags: u32) -> Outcome {
    initialize(call, true)
}

pub(crate) fn zesDriverGetExtensionProperties(
    call: &mut Call,
    _: ze_driver_handle_t,
    count: Out<u32>,
    out: Out<zes_driver_extension_properties_t>,
) -> Outcome {
    let listed = EXTENSIONS.map(|name| zes_driver_extension_properties_t {
        name: c_text(&name.to_string_lossy()),
        version: 0x1_0000,
    });
    out.enumerate(call, count, &listed)
}

/// Tools probe with it, so an unknown name is no finding.
pub(crate) fn zesDriverGetExtensionFunctionAddress(
    call: &mut Call,
    _: ze_driver_handle_t,
    name: In<c_char>,
    out: Out<*mut c_void>,
) -> Outcome {
    let (name, out) = (name.text(call)?, out.required(call)?);
    let Some(address) = (call.driver.lookup)(&name).filter(|_| name.starts_with("zes")) else {
        let cause = format!("this driver has no function `{name}`");
        return Err(call.fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, &cause));
    };
    out.set(address.as_ptr());
    Ok(())
}

pub(crate) fn zesDeviceGet(
    call: &mut Call,
    _: ze_driver_handle_t,
    count: Out<u32>,
    out: Out<ze_device_handle_t>,
) -> Outcome {
    let cards = cards(call);
    list_devices(call, &cards, count, out)
}

pub(crate) fn zesDriverGetDeviceByUuidExp(
    call: &mut Call,
    _: ze_driver_handle_t,
    uuid: zes_uuid_t,
    card: Out<ze_device_handle_t>,
    is_sub_device: Out<ze_bool_t>,
    sub_device: Out<u32>,
) -> Outcome {
    let subs = (0..call.driver.settings.sub_devices).map(Some).chain([None]);
    let mut all = cards(call)
        .into_iter()
        .flat_map(|it| subs.clone().map(move |sub| DeviceIndex { sub, ..it }));
    let Some(found) = all.find(|&device| call.driver.spec().uuid(device) == uuid.id) else {
        return Err(call.fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, "no device has this UUID"));
    };
    let handle = call.driver.handles.device(found.whole());
    card.answer(call, handle)?;
    is_sub_device.answer(call, found.sub.is_some().into())?;
    sub_device.answer(call, found.sub.unwrap_or(0))
}

pub(crate) fn zesDeviceGetProperties(
    call: &mut Call,
    device: DeviceIndex,
    out: Out<zes_device_properties_t>,
) -> Outcome {
    let (device, spec) = (device.whole(), call.driver.spec());
    let core = spec.device(device, false);
    let properties = zes_device_properties_t {
        core,
        numSubdevices: call.driver.settings.sub_devices,
        serialNumber: c_text("unknown"),
        boardNumber: c_text("unknown"),
        brandName: c_text("Intel(R) Corporation"),
        modelName: c_text(&spec.name()),
        vendorName: c_text("Intel(R) Corporation"),
        driverVersion: c_text(&spec.driver.version_string()),
        ..Default::default()
    };
    let chain = describe(call, out, properties)?;
    chain.describe(zes_oem_serial_id_ext_properties_t::default());
    chain.describe(zes_device_ext_properties_t {
        uuid: zes_uuid_t { id: core.uuid.id },
        type_: ZES_DEVICE_TYPE_GPU,
        flags: core.flags,
        ..Default::default()
    });
    Ok(())
}

pub(crate) fn zesDeviceGetSubDevicePropertiesExp(
    call: &mut Call,
    device: DeviceIndex,
    count: Out<u32>,
    out: Out<zes_subdevice_exp_properties_t>,
) -> Outcome {
    let subs = (0..call.driver.settings.sub_devices).map(|sub| zes_subdevice_exp_properties_t {
        subdeviceId: sub,
        uuid: zes_uuid_t { id: call.driver.spec().uuid(DeviceIndex { sub: Some(sub), ..device }) },
        ..Default::default()
    });
    let subs = Vec::from_iter(subs);
    describe_each(call, (count, out), &subs, drop)
}

pub(crate) fn zesDeviceGetState(
    call: &mut Call,
    device: DeviceIndex,
    out: Out<zes_device_state_t>,
) -> Outcome {
    let [reasons] = Part::of(call, device, Family::Status)?.read(call, [catalog::RESET_REASONS])?;
    let reset = reasons.or(0) | if call.is_lost { ZES_RESET_REASON_FLAG_WEDGED } else { 0 };
    let flags = match reset & ZES_RESET_REASON_FLAG_WEDGED {
        0 => ZES_DEVICE_STATE_EXT_FLAG_NORMAL,
        _ => ZES_DEVICE_STATE_EXT_FLAG_WEDGED,
    };
    describe(call, out, zes_device_state_t { reset, ..Default::default() })?
        .describe(zes_device_ext_state_t { flags, ..Default::default() });
    Ok(())
}

/// Lists a kind of part that the fake's devices do not have.
pub(crate) fn list_no_parts(
    call: &mut Call,
    _: DeviceIndex,
    count: Out<u32>,
    _parts: Address,
) -> Outcome {
    count.answer(call, 0)
}

pub(crate) use {
    list_no_parts as zesDeviceEnumActiveVFExp, list_no_parts as zesDeviceEnumDiagnosticTestSuites,
    list_no_parts as zesDeviceEnumEnabledVFExp, list_no_parts as zesDeviceEnumFabricPorts,
    list_no_parts as zesDeviceEnumFirmwares, list_no_parts as zesDeviceEnumLeds,
    list_no_parts as zesDeviceEnumOverclockDomains,
    list_no_parts as zesDeviceEnumPerformanceFactorDomains, list_no_parts as zesDeviceEnumPsus,
    list_no_parts as zesDeviceEnumSchedulers, list_no_parts as zesDeviceEnumStandbyDomains,
};
