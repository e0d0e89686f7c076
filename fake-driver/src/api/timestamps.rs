//! The device's clock beside the host's, and the extensions that read an event's times.

use super::prelude::*;
use super::{Event, timestamps};
use crate::abi::host_clock;
use crate::engine::Goal;
use crate::profile::Spec;

pub(crate) fn zeDeviceGetGlobalTimestamps(
    call: &mut Call,
    device: ze_device_handle_t,
    on_host: Out<u64>,
    on_device: Out<u64>,
) -> Outcome {
    call.device(device)?;
    let (epoch, now) = (host_clock::at(call.scheduler.epoch), call.scheduler.now());
    let ticks = (now / Spec::TIMER_RESOLUTION) & (u64::MAX >> (64 - call.spec().timestamp_bits));
    on_device.answer(call, ticks)?;
    on_host.answer(call, epoch + now)
}

/// The times of an event in nanoseconds, or `None` if the call only asks how many there are.
fn one_result(
    call: &mut Call,
    event: ze_event_handle_t,
    device: ze_device_handle_t,
    count: Out<u32>,
    has_room: bool,
) -> Outcome<Option<std::ops::Range<u64>>> {
    let event = call.find::<Event>(event)?;
    call.device(device)?;
    call.check_timestamps(event);
    let is_wanted = count.input().required(call)? > 0 && has_room;
    count.set(1);
    if !is_wanted {
        return Ok(None);
    }
    let flag = call.event_flag(event);
    call.wait(&Goal::of(&flag), 0)?;
    Ok(Some(flag.signal.times().unwrap_or_default()))
}

pub(crate) fn zeEventQueryTimestampsExp(
    call: &mut Call,
    event: ze_event_handle_t,
    device: ze_device_handle_t,
    count: Out<u32>,
    out: Out<ze_kernel_timestamp_result_t>,
) -> Outcome {
    if let Some(times) = one_result(call, event, device, count, !out.is_null())? {
        out.set(timestamps(call.spec(), Some(times)));
    }
    Ok(())
}

pub(crate) fn zeEventQueryKernelTimestampsExt(
    call: &mut Call,
    event: ze_event_handle_t,
    device: ze_device_handle_t,
    count: Out<u32>,
    results: In<ze_event_query_kernel_timestamps_results_ext_properties_t>,
) -> Outcome {
    let results = results.optional();
    let times = one_result(call, event, device, count, results.is_some())?;
    let (Some(results), Some(times)) = (results, times) else { return Ok(()) };
    let epoch = host_clock::at(call.scheduler.epoch);
    let (kernelStart, kernelEnd) = (epoch + times.start, epoch + times.end);
    let on_host = ze_synchronized_timestamp_data_ext_t { kernelStart, kernelEnd };
    let on_host = ze_synchronized_timestamp_result_ext_t { global: on_host, context: on_host };
    crate::abi::set_nested(results.pSynchronizedTimestampsBuffer, on_host);
    crate::abi::set_nested(results.pKernelTimestampsBuffer, timestamps(call.spec(), Some(times)));
    Ok(())
}
