//! Listening for events. A reading that passes a threshold raises one, and so does the script.

use std::mem;
use std::time::{Duration, Instant};

use ze_validate::layer::handles;

use super::prelude::*;
use super::sensor::EVENT;

pub(crate) fn zesDeviceEventRegister(
    call: &mut Call,
    device: DeviceIndex,
    events: zes_event_type_flags_t,
) -> Outcome {
    check_range(call, "events", events, 2 * ZES_EVENT_TYPE_FLAG_SURVIVABILITY_MODE_DETECTED - 1)?;
    let controls = Part::of(call, device, Family::Events)?.controls(call);
    controls.registered_events = events;
    controls.raised_events &= events;
    // With nothing left to wait for, a listener returns.
    call.sleepers.wake(EVENT);
    Ok(())
}

pub(crate) fn zesDriverEventListen(
    call: &mut Call,
    driver: ze_driver_handle_t,
    milliseconds: u32,
    count: u32,
    devices: In<ze_device_handle_t>,
    signalled: Out<u32>,
    out: Out<zes_event_type_flags_t>,
) -> Outcome {
    let milliseconds = if milliseconds == u32::MAX { u64::MAX } else { milliseconds.into() };
    zesDriverEventListenEx(call, driver, milliseconds, count, devices, signalled, out)
}

/// Like Intel's driver, it succeeds with no event when the time is up, or when another thread
/// withdraws the registrations.
pub(crate) fn zesDriverEventListenEx(
    call: &mut Call,
    _: ze_driver_handle_t,
    milliseconds: u64,
    count: u32,
    devices: In<ze_device_handle_t>,
    signalled: Out<u32>,
    out: Out<zes_event_type_flags_t>,
) -> Outcome {
    let (start, signalled, out) = (Instant::now(), signalled.required(call)?, out.required(call)?);
    let mut parts = Vec::new();
    for handle in devices.array(call, count as usize)? {
        let root = DeviceIndex::of(handles::device(call, handle)?.handle).root;
        parts.push(Part { root, sensor: Family::Events.into() });
    }
    for part in &parts {
        let [scripted] = part.read(call, [catalog::RAISED])?;
        part.raise(call, scripted.or(0));
    }
    let is_registered =
        |call: &mut Call| parts.iter().any(|it| it.controls(call).registered_events != 0);
    let was_registered = is_registered(call);
    while parts.iter().all(|part| part.controls(call).raised_events == 0)
        && (is_registered(call) || !was_registered)
        && let Some(left) = Duration::from_millis(milliseconds).checked_sub(start.elapsed())
    {
        call.sleep(EVENT, left.min(Duration::from_secs(3600)));
        if call.is_lost {
            return Err(call.fail(ZE_RESULT_ERROR_DEVICE_LOST, "the device was lost"));
        }
    }
    let events =
        Vec::from_iter(parts.iter().map(|it| mem::take(&mut it.controls(call).raised_events)));
    out.items(count).zip(&events).for_each(|(out, &events)| out.set(events));
    signalled.set(events.iter().filter(|&&events| events != 0).count() as u32);
    Ok(())
}
