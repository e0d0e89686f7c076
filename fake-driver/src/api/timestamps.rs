//! The device's clock beside the host's, and the times of events.

use std::ops::Range;

use ze_validate::layer::abi::set_nested;
use ze_validate::tracker::Event;

use super::prelude::*;

pub(crate) fn zeDeviceGetGlobalTimestamps(
    call: &mut Call,
    _: DeviceIndex,
    on_host: Out<u64>,
    on_device: Out<u64>,
) -> Outcome {
    let now = call.driver.clock.now();
    on_device.answer(call, call.driver.clock.ticks(now, call.driver.spec().timestamp_bits))?;
    on_host.answer(call, call.driver.clock.on_host(now))
}

/// When what signalled `event` ran, in nanoseconds.
fn times(call: &Call, event: ze_event_handle_t) -> Outcome<Option<Range<u64>>> {
    Ok(tracked::<Event>(call, event)?.state.get().and_then(|state| state.times()))
}

fn in_ticks(call: &Call, event: ze_event_handle_t) -> Outcome<ze_kernel_timestamp_result_t> {
    Ok(call.driver.clock.kernel_timestamps(call.driver.spec(), times(call, event)?))
}

pub(crate) fn zeEventQueryKernelTimestamp(
    call: &mut Call,
    event: ze_event_handle_t,
    out: Out<ze_kernel_timestamp_result_t>,
) -> Outcome {
    out.answer(call, in_ticks(call, event)?)
}

pub(crate) fn zeEventQueryTimestampsExp(
    call: &mut Call,
    event: ze_event_handle_t,
    _: DeviceIndex,
    count: Out<u32>,
    out: Out<ze_kernel_timestamp_result_t>,
) -> Outcome {
    out.enumerate(call, count, &[in_ticks(call, event)?])
}

pub(crate) fn zeEventQueryKernelTimestampsExt(
    call: &mut Call,
    event: ze_event_handle_t,
    _: DeviceIndex,
    count: Out<u32>,
    results: In<ze_event_query_kernel_timestamps_results_ext_properties_t>,
) -> Outcome {
    let has_room = count.input().required(call)? > 0;
    count.set(1);
    let Some(results) = results.optional().filter(|_| has_room) else { return Ok(()) };
    let times = times(call, event)?.unwrap_or_default();
    let [kernelStart, kernelEnd] =
        [times.start, times.end].map(|time| call.driver.clock.on_host(time));
    let on_host = ze_synchronized_timestamp_data_ext_t { kernelStart, kernelEnd };
    let on_host = ze_synchronized_timestamp_result_ext_t { global: on_host, context: on_host };
    set_nested(results.pSynchronizedTimestampsBuffer, on_host);
    set_nested(results.pKernelTimestampsBuffer, in_ticks(call, event)?);
    Ok(())
}
