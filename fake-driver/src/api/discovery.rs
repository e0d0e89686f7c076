//! Initialisation, and finding the driver and its devices.

use super::prelude::*;
use crate::objects::Topology;

impl State {
    /// Fails as Intel's loader does when no driver has a device of the wanted kind.
    pub(super) fn initialize(&mut self, wants_gpus: bool) -> Outcome {
        if !wants_gpus || Topology::of(&self.settings).roots().is_empty() {
            return Err(self.fail(ZE_RESULT_ERROR_UNINITIALIZED, "no such device is visible"));
        }
        self.is_initialized = true;
        Ok(())
    }

    pub(super) fn list_devices(
        &mut self,
        devices: &[Device],
        count: Out<u32>,
        out: Out<ze_device_handle_t>,
    ) -> Outcome {
        let handles = Vec::from_iter(devices.iter().map(|&device| self.device_handle(device)));
        out.enumerate(self, count, &handles)
    }
}

pub(crate) fn zeInit(call: &mut Call, flags: u32) -> Outcome {
    call.check_range("flags", flags, ZE_INIT_FLAG_GPU_ONLY | ZE_INIT_FLAG_VPU_ONLY)?;
    // Any driver that is already initialised makes it succeed.
    let wants_gpus = flags != ZE_INIT_FLAG_VPU_ONLY || call.is_initialized;
    call.initialize(wants_gpus)
}

pub(crate) fn zeInitDrivers(
    call: &mut Call,
    count: Out<u32>,
    out: Out<ze_driver_handle_t>,
    desc: In<ze_init_driver_type_desc_t>,
) -> Outcome {
    let flags = desc.descriptor(call)?.flags;
    if flags == 0 {
        call.dubious(ZE_RESULT_ERROR_INVALID_ENUMERATION, "`flags` names no type of driver")?;
    }
    call.initialize(flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU != 0).inspect_err(|_| count.set(0))?;
    zeDriverGet(call, count, out)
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
    let driver = call.driver_handle();
    out.enumerate(call, count, &[driver])
}

pub(crate) fn zeDeviceGet(
    call: &mut Call,
    driver: ze_driver_handle_t,
    count: Out<u32>,
    out: Out<ze_device_handle_t>,
) -> Outcome {
    call.driver(driver)?;
    let roots = Topology::of(&call.settings).roots();
    call.list_devices(&roots, count, out)
}

pub(crate) fn zeDeviceGetSubDevices(
    call: &mut Call,
    device: ze_device_handle_t,
    count: Out<u32>,
    out: Out<ze_device_handle_t>,
) -> Outcome {
    let (device, topology) = (call.device(device)?, Topology::of(&call.settings));
    call.list_devices(topology.sub_devices(device), count, out)
}

pub(crate) fn zeDeviceGetRootDevice(
    call: &mut Call,
    device: ze_device_handle_t,
    out: Out<ze_device_handle_t>,
) -> Outcome {
    let parent = Topology::of(&call.settings).parent(call.device(device)?);
    let handle = parent.map_or(Handle::NULL, |parent| call.device_handle(parent));
    out.answer(call, handle)
}

pub(crate) fn zerTranslateDeviceHandleToIdentifier(
    call: &mut Call,
    device: ze_device_handle_t,
) -> Outcome<u32> {
    let device = call.device(device)?;
    let index = Topology::of(&call.settings).roots().iter().position(|&root| root == device);
    let missing = || call.fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, "a sub-device has no identifier");
    index.map(|index| index as u32).ok_or_else(missing)
}

pub(crate) fn zerTranslateIdentifierToDeviceHandle(
    call: &mut Call,
    identifier: u32,
) -> Outcome<ze_device_handle_t> {
    let root = Topology::of(&call.settings).roots().get(identifier as usize).copied();
    let handle = root.map(|root| call.device_handle(root));
    handle
        .ok_or_else(|| call.fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, "no device has this identifier"))
}
