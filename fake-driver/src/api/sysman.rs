//! The part of the system-management API that runtimes use to ask about memory.
//!
//! A device has one handle for both APIs, which also stands for its one memory module. The affinity
//! mask hides nothing here.

use super::prelude::*;
use super::zeDriverGet;
use crate::abi::sysman::*;
use crate::profile::{Spec, c_text};

fn cards(state: &State) -> Vec<Device> {
    (0..state.settings.devices).map(|root| Device { root, sub: None }).collect()
}

pub(crate) fn zesInit(call: &mut Call, flags: u32) -> Outcome {
    call.check_range("flags", flags, 1)?;
    call.initialize(true)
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
    driver: ze_driver_handle_t,
    count: Out<u32>,
    out: Out<ze_device_handle_t>,
) -> Outcome {
    call.driver(driver)?;
    let cards = cards(call);
    call.list_devices(&cards, count, out)
}

pub(crate) fn zesDriverGetDeviceByUuidExp(
    call: &mut Call,
    driver: ze_driver_handle_t,
    uuid: zes_uuid_t,
    card: Out<ze_device_handle_t>,
    is_sub_device: Out<ze_bool_t>,
    sub_device: Out<u32>,
) -> Outcome {
    call.driver(driver)?;
    let subs = (0..call.settings.sub_devices).map(Some).chain([None]);
    let mut all =
        cards(call).into_iter().flat_map(|it| subs.clone().map(move |sub| Device { sub, ..it }));
    let Some(found) = all.find(|&device| call.spec().uuid(device) == uuid.id) else {
        return Err(call.fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, "no device has this UUID"));
    };
    let handle = call.device_handle(Device { sub: None, ..found });
    card.answer(call, handle)?;
    is_sub_device.answer(call, found.sub.is_some().into())?;
    sub_device.answer(call, found.sub.unwrap_or(0))
}

pub(crate) fn zesDeviceGetProperties(
    call: &mut Call,
    device: ze_device_handle_t,
    out: Out<zes_device_properties_t>,
) -> Outcome {
    let (device, spec) = (Device { sub: None, ..call.device(device)? }, call.spec());
    let core = spec.device(device, false);
    let properties = zes_device_properties_t {
        core,
        numSubdevices: call.settings.sub_devices,
        serialNumber: c_text("unknown"),
        boardNumber: c_text("unknown"),
        brandName: c_text("Intel(R) Corporation"),
        modelName: c_text(&spec.name()),
        vendorName: c_text("Intel(R) Corporation"),
        driverVersion: c_text(&spec.release.version_string()),
        ..Default::default()
    };
    out.describe(call, properties)?.describe(zes_device_ext_properties_t {
        uuid: zes_uuid_t { id: core.uuid.id },
        type_: core.type_.0,
        flags: core.flags,
        ..Default::default()
    });
    Ok(())
}

pub(crate) fn zesDeviceEnumMemoryModules(
    call: &mut Call,
    device: ze_device_handle_t,
    count: Out<u32>,
    out: Out<ze_device_handle_t>,
) -> Outcome {
    let card = Device { sub: None, ..call.device(device)? };
    call.list_devices(&[card], count, out)
}

pub(crate) fn zesMemoryGetProperties(
    call: &mut Call,
    memory: ze_device_handle_t,
    out: Out<zes_mem_properties_t>,
) -> Outcome {
    call.device(memory)?;
    let is_integrated = call.spec().flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0;
    let (module, _) = Spec::memory_module(call.memory_budget());
    let properties = zes_mem_properties_t {
        type_: ZES_MEM_TYPE_DDR,
        location: if is_integrated { ZES_MEM_LOC_SYSTEM } else { ZES_MEM_LOC_DEVICE },
        physicalSize: module.totalSize,
        busWidth: module.maxBusWidth.cast_signed(),
        numChannels: -1,
        ..Default::default()
    };
    out.describe(call, properties).map(drop)
}

pub(crate) fn zesMemoryGetState(
    call: &mut Call,
    memory: ze_device_handle_t,
    out: Out<zes_mem_state_t>,
) -> Outcome {
    let device = call.device(memory)?;
    let (free, size) = (call.free_memory(device), call.memory_budget());
    let state = zes_mem_state_t { health: ZES_MEM_HEALTH_OK, free, size, ..Default::default() };
    out.describe(call, state).map(drop)
}

pub(crate) fn zesDeviceGetCardPowerDomain(
    call: &mut Call,
    device: ze_device_handle_t,
    _out: Address,
) -> Outcome {
    call.device(device)?;
    Err(call.fail(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "the device has no power domain"))
}

/// Lists a kind of part that a software device does not have.
pub(crate) fn list_no_parts(
    call: &mut Call,
    device: ze_device_handle_t,
    count: Out<u32>,
    _parts: Address,
) -> Outcome {
    call.device(device)?;
    count.answer(call, 0)
}

pub(crate) use {
    list_no_parts as zesDeviceEnumEngineGroups, list_no_parts as zesDeviceEnumFabricPorts,
    list_no_parts as zesDeviceEnumFans, list_no_parts as zesDeviceEnumFrequencyDomains,
    list_no_parts as zesDeviceEnumPowerDomains, list_no_parts as zesDeviceEnumTemperatureSensors,
};
