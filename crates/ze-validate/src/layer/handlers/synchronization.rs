//! The appends that order commands, tell the time or call the host.

use super::event::timed_event;
use super::prelude::*;
use crate::tracker::{Event, HostFunction};

fn append_instant(
    call: &mut Call<impl Driver>,
    list: Key<List>,
    (what, sequence): (&'static str, Sequence),
    events: Events,
) -> Outcome {
    let command = Command::instant(what, call.here(), sequence);
    submit::append(call, list, command, events)
}

pub fn zeCommandListAppendBarrier(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let list = submit::open_list(call, list)?;
    // With a wait list the specification has it wait for those events alone.
    let sequence = if count == 0 { Sequence::AfterAll } else { Sequence::OrderedInPractice };
    append_instant(call, list, ("a barrier", sequence), Events(signal, count, waits))
}

pub fn zeCommandListAppendMemoryRangesBarrier(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    ranges: u32,
    sizes: In<usize>,
    addresses: In<*const c_void>,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let list = submit::open_list(call, list)?;
    sizes.array(call, ranges as usize)?;
    let context = call.tracker.objects[list].placement.context;
    for address in addresses.array(call, ranges as usize)? {
        // The ranges are only checked: Intel's driver orders all memory, whatever they are.
        if call.tracker.regions.at(address.addr()).is_some() {
            regions::named(call, context, address.addr()).ok();
        }
    }
    append_instant(call, list, ("a barrier", Sequence::AfterAll), Events(signal, count, waits))
}

/// How an appended signal or reset of `event` stands to earlier commands.
///
/// The specification is silent. Intel's driver writes an event that has a scope or timestamps from
/// the end of its pipeline, and its conformance suite relies on that.
fn sequence_of(event: &Event) -> Sequence {
    if event.scopes.0 != 0 || event.has_timestamps {
        Sequence::AfterAll
    } else {
        Sequence::Unordered
    }
}

pub fn zeCommandListAppendSignalEvent<D: Driver>(
    call: &mut Call<D>,
    list: ze_command_list_handle_t,
    event: ze_event_handle_t,
) -> Outcome {
    let list = submit::open_list(call, list)?;
    let id = handles::identify(call, event.addr(), ObjectKind::Event)?;
    let sequence = call.tracker.objects.body(id).map(sequence_of).unwrap_or_default();
    append_instant(call, list, ("a signal", sequence), Events::signalling(event))
}

pub fn zeCommandListAppendWaitOnEvents(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    count: u32,
    events: In<ze_event_handle_t>,
) -> Outcome {
    let list = submit::open_list(call, list)?;
    if count > 0 {
        events.required(call)?;
    }
    append_instant(call, list, ("a wait", Sequence::Unordered), Events(Handle::NULL, count, events))
}

pub fn zeCommandListAppendEventReset(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    event: ze_event_handle_t,
) -> Outcome {
    let list = submit::open_list(call, list)?;
    let event = submit::event_for(call, list, event)?;
    if call.tracker.objects[event].counter_based.is_some() {
        let problem = "a counter-based event cannot be reset";
        return Err(reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    let mut command =
        Command::instant("a reset", call.here(), sequence_of(&call.tracker.objects[event]));
    command.links.reset = Some(call.tracker.event_signal(event));
    submit::append(call, list, command, Events::signalling(Handle::NULL))
}

pub fn zeCommandListAppendWriteGlobalTimestamp(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    to: Address,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let (list, to) = (submit::open_list(call, list)?, to.required(call)?);
    let placement = call.tracker.objects[list].placement;
    let mut command = Command::new("a timestamp", call.here(), Operation::WriteTimestamp { to });
    // The specification is silent, and on Intel's copy engines later commands see the write.
    command.links.is_instant = !placement.can_compute();
    regions::operand(call, &mut command, placement, (Access::Write, to, size_of::<u64>()))?;
    submit::append(call, list, command, Events(signal, count, waits))
}

pub fn zeCommandListAppendQueryKernelTimestamps(
    call: &mut Call<impl Driver>,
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
    let (list, to) = (submit::open_list(call, list)?, to.required(call)?);
    let placement = call.tracker.objects[list].placement;
    let events = events.array(call, event_count as usize)?;
    let offsets = match offsets.is_null() {
        true => (0..events.len()).map(|index| index * SIZE).collect(),
        false => offsets.array(call, events.len())?,
    };
    let mut command = Command::new("a query of timestamps", call.here(), Operation::Nothing);
    let mut queries = Vec::new();
    for (event, offset) in events.into_iter().zip(offsets) {
        let (event, address) = (timed_event(call, event)?, to.wrapping_add(offset));
        regions::operand(call, &mut command, placement, (Access::Write, address, SIZE))?;
        command.uses.extend((!event.state.is_counter_based).then_some(event.id));
        queries.push((event.state, address));
    }
    command.operation = Operation::QueryTimestamps(queries);
    submit::append(call, list, command, Events(signal, count, waits))
}

pub fn zeCommandListAppendHostFunction<D: Driver>(
    call: &mut Call<D>,
    list: ze_command_list_handle_t,
    function: ze_host_function_callback_t,
    data: Address,
    next: Chain,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let list = submit::open_list(call, list)?;
    next.check(call)?;
    let null = || reject(call, ZE_RESULT_ERROR_INVALID_NULL_POINTER, "`pfnHostFunction` is null");
    let function =
        HostFunction { function: function.ok_or_else(null)?, data: data.value, returned: None };
    if !D::REPORTS_RUNS {
        losses::lose_track(call, "the checker does not see the driver call a host function");
        return call.forward();
    }
    let command = Command::new("a host function", call.here(), Operation::HostFunction(function));
    submit::append(call, list, command, Events(signal, count, waits))
}
