//! Initialisation, and finding the driver and its devices.

use super::prelude::*;

pub(crate) fn zeInit(call: &mut Call, _flags: u32) -> Outcome {
    call.is_initialized = true;
    Ok(())
}

pub(crate) fn zeDriverGet(
    call: &mut Call,
    count: Out<u32>,
    out: Out<ze_driver_handle_t>,
) -> Outcome {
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
    let roots =
        (0..call.settings.devices).map(|root| call.device_handle(Device { root, sub: None }));
    let roots = Vec::from_iter(roots);
    out.enumerate(call, count, &roots)
}
