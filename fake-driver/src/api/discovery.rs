//! Initialisation, and finding the driver and its devices.

use super::prelude::*;
use crate::topology::Topology;

/// Fails as Intel's loader does when no driver has a device of the wanted kind.
pub(super) fn initialize(call: &mut Call, wants_gpus: bool) -> Outcome {
    if !wants_gpus || Topology::of(&call.driver.settings).roots().is_empty() {
        return Err(call.fail(ZE_RESULT_ERROR_UNINITIALIZED, "no such device is visible"));
    }
    Ok(())
}

pub(super) fn list_devices(
    call: &mut Call,
    devices: &[DeviceIndex],
    count: Out<u32>,
    out: Out<ze_device_handle_t>,
) -> Outcome {
    let handles = Vec::from_iter(devices.iter().map(|&device| call.driver.handles.device(device)));
    out.enumerate(call, count, &handles)
}

pub(crate) fn zeInit(call: &mut Call, flags: u32) -> Outcome {
    // Any driver that is already initialised makes it succeed.
    initialize(call, flags != ZE_INIT_FLAG_VPU_ONLY || call.is_initialized)
}

pub(crate) fn zeInitDrivers(
    call: &mut Call,
    count: Out<u32>,
    out: Out<ze_driver_handle_t>,
    desc: In<ze_init_driver_type_desc_t>,
) -> Outcome {
    let wants_gpus = desc.required(call)?.flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU != 0;
    initialize(call, wants_gpus).inspect_err(|_| count.set(0))?;
    out.enumerate(call, count, &[call.driver.handles.driver()])
}

/// Libraries call it first to learn whether they have to initialise, so that is no finding.
pub(crate) fn zeDriverGet(
    call: &mut Call,
    count: Out<u32>,
    out: Out<ze_driver_handle_t>,
) -> Outcome {
    if !call.is_initialized {
        return Err(call.fail(ZE_RESULT_ERROR_UNINITIALIZED, "zeInit has not been called"));
    }
    out.enumerate(call, count, &[call.driver.handles.driver()])
}

pub(crate) fn zeDeviceGet(
    call: &mut Call,
    _: ze_driver_handle_t,
    count: Out<u32>,
    out: Out<ze_device_handle_t>,
) -> Outcome {
    list_devices(call, &Topology::of(&call.driver.settings).roots(), count, out)
}

pub(crate) fn zeDeviceGetSubDevices(
    call: &mut Call,
    device: DeviceIndex,
    count: Out<u32>,
    out: Out<ze_device_handle_t>,
) -> Outcome {
    list_devices(call, Topology::of(&call.driver.settings).sub_devices(device), count, out)
}

pub(crate) fn zeDeviceGetRootDevice(
    call: &mut Call,
    device: DeviceIndex,
    out: Out<ze_device_handle_t>,
) -> Outcome {
    let parent = Topology::of(&call.driver.settings).parent(device);
    out.answer(call, parent.map_or(Handle::NULL, |parent| call.driver.handles.device(parent)))
}

pub(crate) fn zerTranslateDeviceHandleToIdentifier(
    call: &mut Call,
    device: DeviceIndex,
) -> Outcome<usize> {
    let index = Topology::of(&call.driver.settings).roots().iter().position(|&root| root == device);
    index.ok_or_else(|| {
        call.fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, "a sub-device has no identifier")
    })
}

pub(crate) fn zerTranslateIdentifierToDeviceHandle(
    call: &mut Call,
    identifier: u32,
) -> Outcome<usize> {
    let root = Topology::of(&call.driver.settings).roots().get(identifier as usize).copied();
    let handle = root.map(|root| call.driver.handles.device(root).addr());
    handle
        .ok_or_else(|| call.fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, "no device has this identifier"))
}

/// The first call gives the handle of the next context, which the checker then records.
pub(crate) fn zerGetDefaultContext(call: &mut Call) -> Outcome<usize> {
    let known = call.tracker.default_contexts.first().copied();
    let context = known.unwrap_or_else(|| call.tracker.objects.next_id(ObjectKind::Context));
    Ok(call.driver.handles.address(context))
}

pub(crate) fn zeDriverGetDefaultContext(call: &mut Call, _: ze_driver_handle_t) -> Outcome<usize> {
    zerGetDefaultContext(call)
}
