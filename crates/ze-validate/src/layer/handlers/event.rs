//! Events as the host sees them: signals, resets, waits and timestamps.

use std::cell::OnceCell;

use super::event_pool::scopes;
use super::prelude::*;
use crate::layer::ordering;
use crate::order::Signal;
use crate::tracker::Event;

pub fn zeEventCounterBasedCreate(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_event_counter_based_desc_t>,
    out: Out<ze_event_handle_t>,
) -> Outcome {
    let desc = descriptor(call, desc)?;
    create_counter_based(call, context, device, &desc, out)
}

/// Intel's descriptor has the core one's layout and flags, under another `stype`.
pub fn zexCounterBasedEventCreate2(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_event_counter_based_desc_t>,
    out: Out<ze_event_handle_t>,
) -> Outcome {
    let desc = desc.optional().unwrap_or_default();
    Chain::of(desc.pNext).check(call)?;
    create_counter_based(call, context, device, &desc, out)
}

fn create_counter_based(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: &ze_event_counter_based_desc_t,
    out: Out<ze_event_handle_t>,
) -> Outcome {
    const TIMESTAMPS: u32 =
        ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP | ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP;
    require(call, Feature::CounterBasedEvents)?;
    let context = handles::context(call, context)?;
    handles::device_in(call, context, device)?;
    let out = out.required(call)?;
    check_range(call, "flags", desc.flags, 0b111_1111)?;
    let event = Event {
        state: OnceCell::new(),
        slot: None,
        scopes: scopes(call, desc.signal, desc.wait)?,
        has_timestamps: desc.flags & TIMESTAMPS != 0,
        counter_based: Some(desc.flags),
    };
    objects::create(call, out, Some(context), event)?;
    let chain = Chain::of(desc.pNext);
    if chain.has::<ze_event_counter_based_external_sync_allocation_desc_t>()
        || chain.has::<ze_event_counter_based_external_aggregate_storage_desc_t>()
    {
        losses::lose_track(call, "an event is signalled through the program's own memory");
    }
    Ok(())
}

/// An event that the host is about to signal or reset.
#[inline]
fn ordinary_event<D: Driver>(call: &mut Call<D>, handle: ze_event_handle_t) -> Outcome<Signal> {
    let event = handles::find::<Event, D>(call, handle)?;
    if call.tracker.objects[event].counter_based.is_some() {
        let problem = "the host cannot signal or reset a counter-based event";
        return Err(reject(call, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, problem));
    }
    Ok(call.tracker.event_signal(event))
}

pub fn zeEventHostSignal(call: &mut Call<impl Driver>, event: ze_event_handle_t) -> Outcome {
    let (signal, now) = (ordinary_event(call, event)?, call.driver.now());
    ordering::signal(call, &signal, now..now);
    call.forward().inspect_err(|_| losses::lose_track(call, "the driver refused a signal"))
}

pub fn zeEventHostReset(call: &mut Call<impl Driver>, event: ze_event_handle_t) -> Outcome {
    let signal = ordinary_event(call, event)?;
    call.judge(Step::Reset(signal.id))?;
    call.forward().map(|()| signal.state.clear())
}

pub fn zeEventHostSynchronize(
    call: &mut Call<impl Driver>,
    event: ze_event_handle_t,
    timeout: u64,
) -> Outcome {
    let event = handles::find(call, event)?;
    call.judge(Step::UseLive(event.id))?;
    call.judge(Step::Await(event))?;
    waits::wait_on(call, event.id, &Goal::Signal(call.tracker.event_signal(event)), timeout)
}

pub fn zeEventQueryStatus(call: &mut Call<impl Driver>, event: ze_event_handle_t) -> Outcome {
    zeEventHostSynchronize(call, event, 0)
}

/// An event whose timestamps a call reads.
pub(super) fn timed_event(
    call: &mut Call<impl Driver>,
    handle: ze_event_handle_t,
) -> Outcome<Signal> {
    let event = handles::find(call, handle)?;
    call.judge(Step::ReadTimestamps(event)).map(|_| call.tracker.event_signal(event))
}

/// Reading timestamps is a poll too, unless the call only asks how many there are.
fn read_timestamps(call: &mut Call<impl Driver>, signal: Signal, is_poll: bool) -> Outcome {
    if is_poll {
        waits::wait(call, &Goal::Signal(signal), 0)?;
    }
    call.forward()
}

pub fn zeEventQueryKernelTimestamp(
    call: &mut Call<impl Driver>,
    event: ze_event_handle_t,
    out: Out<ze_kernel_timestamp_result_t>,
) -> Outcome {
    let (signal, _) = (timed_event(call, event)?, out.required(call)?);
    read_timestamps(call, signal, true)
}

pub fn zeEventQueryTimestampsExp(
    call: &mut Call<impl Driver>,
    event: ze_event_handle_t,
    device: ze_device_handle_t,
    count: In<u32>,
    out: Address,
) -> Outcome {
    let (signal, _) = (timed_event(call, event)?, handles::device(call, device)?);
    let is_poll = count.required(call)? > 0 && out.value != 0;
    read_timestamps(call, signal, is_poll)
}

pub use zeEventQueryTimestampsExp as zeEventQueryKernelTimestampsExt;
