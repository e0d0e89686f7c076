//! The appends that order commands, tell the time or call the host.

use crate::memory::Access;

use super::prelude::*;
use super::{Event, Events, timestamps};
use crate::abi::host_function::HostFunction;
use crate::engine::{Command, Ordering};
use crate::profile::Spec;

pub(crate) fn zeCommandListAppendBarrier(
    call: &mut Call,
    list: ze_command_list_handle_t,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let list = call.open_list(list)?;
    // With a wait list it waits for those events alone.
    let ordering = if count == 0 { Ordering::AfterFinish } else { Ordering::AfterStart };
    let barrier = Command::instant("a barrier", call.here(), ordering);
    call.append(list, barrier, Events(signal, count, waits))
}

pub(crate) fn zeCommandListAppendMemoryRangesBarrier(
    call: &mut Call,
    list: ze_command_list_handle_t,
    ranges: u32,
    sizes: In<usize>,
    addresses: In<*const c_void>,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let list = call.open_list(list)?;
    sizes.array(call, ranges as usize)?;
    let context = call[list].engine.context;
    for address in addresses.array(call, ranges as usize)? {
        // The ranges are only checked: Intel's driver orders all memory, whatever they are.
        call.named_region(context, address.addr()).ok();
    }
    let barrier = Command::instant("a barrier", call.here(), Ordering::AfterFinish);
    call.append(list, barrier, Events(signal, count, waits))
}

pub(crate) fn zeCommandListAppendSignalEvent(
    call: &mut Call,
    list: ze_command_list_handle_t,
    event: ze_event_handle_t,
) -> Outcome {
    let list = call.open_list(list)?;
    if event.is_null() {
        call.find::<Event>(event)?;
    }
    let signal = Command::instant("a signal", call.here(), Ordering::AfterStart);
    call.append(list, signal, Events::signalling(event))
}

pub(crate) fn zeCommandListAppendWaitOnEvents(
    call: &mut Call,
    list: ze_command_list_handle_t,
    count: u32,
    events: In<ze_event_handle_t>,
) -> Outcome {
    let list = call.open_list(list)?;
    if count > 0 {
        events.required(call)?;
    }
    let wait = Command::instant("a wait", call.here(), Ordering::AfterStart);
    call.append(list, wait, Events(Handle::NULL, count, events))
}

pub(crate) fn zeCommandListAppendEventReset(
    call: &mut Call,
    list: ze_command_list_handle_t,
    event: ze_event_handle_t,
) -> Outcome {
    let list = call.open_list(list)?;
    let flag = call.event_for(list, event)?;
    if flag.signal.is_counter_based {
        let problem = "a counter-based event cannot be reset";
        return Err(call.invalid(ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    let reset = Command::instant("a reset", call.here(), Ordering::AfterStart);
    call.append(list, Command { reset: Some(flag), ..reset }, Events::signalling(Handle::NULL))
}

pub(crate) fn zeCommandListAppendWriteGlobalTimestamp(
    call: &mut Call,
    list: ze_command_list_handle_t,
    to: Address,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let (list, to) = (call.open_list(list)?, to.required(call)?);
    let mut command = Command::new("a timestamp", call.here());
    call.list_operand(&mut command, list, Access::Write, to, size_of::<u64>());
    let mask = u64::MAX >> (64 - call.spec().timestamp_bits);
    let command = command.action(move |bus| {
        let ticks = bus.state.scheduler.now() / Spec::TIMER_RESOLUTION;
        bus.write(to, &(ticks & mask).to_ne_bytes());
    });
    call.append(list, command, Events(signal, count, waits))
}

pub(crate) fn zeCommandListAppendQueryKernelTimestamps(
    call: &mut Call,
    list: ze_command_list_handle_t,
    event_count: u32,
    events: In<ze_event_handle_t>,
    to: Address,
    offsets: In<usize>,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    const SIZE: usize = size_of::<ze_kernel_timestamp_result_t>();
    let (list, to) = (call.open_list(list)?, to.required(call)?);
    let events = events.array(call, event_count as usize)?;
    let offsets = if offsets.is_null() {
        (0..events.len()).map(|index| index * SIZE).collect()
    } else {
        offsets.array(call, events.len())?
    };
    let mut command = Command::new("a query of timestamps", call.here());
    let mut queries = Vec::new();
    for (event, offset) in events.into_iter().zip(offsets) {
        let (event, address) = (call.find::<Event>(event)?, to.wrapping_add(offset));
        call.check_timestamps(event);
        call.list_operand(&mut command, list, Access::Write, address, SIZE);
        command.uses.extend(call[event].counter_based.is_none().then_some(event.id));
        queries.push((call.event_flag(event).signal, address));
    }
    let command = command.action(move |bus| {
        for (signal, address) in &queries {
            let time = timestamps(bus.state.spec(), signal.times()).global;
            let words = [time.kernelStart, time.kernelEnd].map(u64::to_ne_bytes);
            bus.write(*address, &words.as_flattened().repeat(2));
        }
    });
    call.append(list, command, Events(signal, count, waits))
}

pub(crate) fn zeCommandListAppendHostFunction(
    call: &mut Call,
    list: ze_command_list_handle_t,
    function: ze_host_function_callback_t,
    data: Address,
    next: Chain,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let list = call.open_list(list)?;
    next.check(call)?;
    let Some(function) = HostFunction::new(function, data) else {
        return Err(call.invalid(ZE_RESULT_ERROR_INVALID_NULL_POINTER, "`pfnHostFunction` is null"));
    };
    let command =
        Command { callback: Some(function), ..Command::new("a host function", call.here()) };
    call.append(list, command, Events(signal, count, waits))
}
