//! The part of the system-management API that runtimes use to ask about memory.
//!
//! A device has one handle for both APIs, which also stands for its one memory module. The affinity
//! mask hides nothing here.

use super::discovery::{initialize, list_devices, zeDriverGet};
use super::prelude::*;
use crate::profile::c_text;
use crate::sysman_types::*;

fn cards(call: &Call) -> Vec<DeviceIndex> {
    (0..call.driver.settings.devices).map(|root| DeviceIndex { root, sub: None }).collect()
}

pub(crate) fn zesInit(call: &mut Call, _flags: u32) -> Outcome {
    initialize(call, true)
}

pub(crate) fn zesDriverGet(
    call: &mut Call,
    count: Out<u32>,
    out: Out<ze_driver_handle_t>,
) -> Outcome {
    zeDriverGet(call, count, out)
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
        driverVersion: c_text(&spec.release.version_string()),
        ..Default::default()
    };
    describe(call, out, properties)?.describe(zes_device_ext_properties_t {
        uuid: zes_uuid_t { id: core.uuid.id },
        type_: core.type_.0,
        flags: core.flags,
        ..Default::default()
    });
    Ok(())
}

pub(crate) fn zesDeviceEnumMemoryModules(
    call: &mut Call,
    device: DeviceIndex,
    count: Out<u32>,
    out: Out<ze_device_handle_t>,
) -> Outcome {
    let card = device.whole();
    list_devices(call, &[card], count, out)
}

pub(crate) fn zesMemoryGetProperties(
    call: &mut Call,
    _: DeviceIndex,
    out: Out<zes_mem_properties_t>,
) -> Outcome {
    let is_integrated = call.driver.spec().flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0;
    let (module, _) = Spec::memory_module(call.driver.memory.budget().size());
    let properties = zes_mem_properties_t {
        type_: ZES_MEM_TYPE_DDR,
        location: if is_integrated { ZES_MEM_LOC_SYSTEM } else { ZES_MEM_LOC_DEVICE },
        physicalSize: module.totalSize,
        busWidth: module.maxBusWidth.cast_signed(),
        numChannels: -1,
        ..Default::default()
    };
    describe(call, out, properties).map(drop)
}

pub(crate) fn zesMemoryGetState(
    call: &mut Call,
    memory: DeviceIndex,
    out: Out<zes_mem_state_t>,
) -> Outcome {
    let (free, size) =
        (call.driver.memory.budget().left(memory.root), call.driver.memory.budget().size());
    let state = zes_mem_state_t { health: ZES_MEM_HEALTH_OK, free, size, ..Default::default() };
    describe(call, out, state).map(drop)
}

pub(crate) fn zesDeviceGetCardPowerDomain(
    call: &mut Call,
    _: DeviceIndex,
    _out: Address,
) -> Outcome {
    Err(call.fail(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "the device has no power domain"))
}

/// Lists a kind of part that a software device does not have.
pub(crate) fn list_no_parts(
    call: &mut Call,
    _: DeviceIndex,
    count: Out<u32>,
    _parts: Address,
) -> Outcome {
    count.answer(call, 0)
}

pub(crate) use {
    list_no_parts as zesDeviceEnumEngineGroups, list_no_parts as zesDeviceEnumFabricPorts,
    list_no_parts as zesDeviceEnumFans, list_no_parts as zesDeviceEnumFrequencyDomains,
    list_no_parts as zesDeviceEnumPowerDomains, list_no_parts as zesDeviceEnumTemperatureSensors,
};
