//! Copies, fills and hints about memory.

use super::prelude::*;
use crate::system::foreign;
use crate::tracker::{CopiedRows, Placement, Rows};

fn append_copy(
    call: &mut Call<impl Driver>,
    list: Key<List>,
    to: Address,
    (source_context, from): (Id, Address),
    size: usize,
    events: Events,
) -> Outcome {
    let (to, from) = (to.required(call)?, from.required(call)?);
    let placement = call.tracker.objects[list].placement;
    let mut command = Command::new("a copy", call.here(), Operation::Copy { to, from, size });
    regions::operand(call, &mut command, placement, (Access::Write, to, size))?;
    regions::operand(
        call,
        &mut command,
        Placement { context: source_context, ..placement },
        (Access::Read, from, size),
    )?;
    submit::append(call, list, command, events)
}

pub fn zeCommandListAppendMemoryCopy(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    to: Address,
    from: Address,
    size: usize,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let list = submit::open_list(call, list)?;
    let source = (call.tracker.objects[list].placement.context, from);
    append_copy(call, list, to, source, size, Events(signal, count, waits))
}

pub fn zeCommandListAppendMemoryCopyWithParameters(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    to: Address,
    from: Address,
    size: usize,
    next: Chain,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    next.check(call)?;
    zeCommandListAppendMemoryCopy(call, list, to, from, size, signal, count, waits)
}

pub fn zeCommandListAppendMemoryCopyFromContext(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    to: Address,
    source_context: ze_context_handle_t,
    from: Address,
    size: usize,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let list = submit::open_list(call, list)?;
    let source = (handles::context(call, source_context)?, from);
    append_copy(call, list, to, source, size, Events(signal, count, waits))
}

pub fn zeCommandListAppendMemoryFill<D: Driver>(
    call: &mut Call<D>,
    list: ze_command_list_handle_t,
    to: Address,
    pattern: In<c_void>,
    pattern_size: usize,
    size: usize,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let (list, to) = (submit::open_list(call, list)?, to.required(call)?);
    let placement = call.tracker.objects[list].placement;
    let longest = placement.group.max_fill_pattern;
    if !pattern_size.is_power_of_two() || pattern_size > longest {
        let limit =
            if pattern_size > longest { format!(" up to {longest}") } else { String::new() };
        let problem = format!("the pattern has {pattern_size} bytes, not a power of two{limit}");
        return Err(reject(call, ZE_RESULT_ERROR_INVALID_SIZE, problem));
    }
    ensure(call, size.is_multiple_of(pattern_size), ZE_RESULT_ERROR_INVALID_SIZE, || {
        format!("the size is {size}, not a multiple of the pattern's {pattern_size}")
    })?;
    if !to.is_multiple_of(pattern_size) {
        let problem =
            format!("the address is not a multiple of the pattern's {pattern_size} bytes");
        let finding = call.misuse(Rule::InvalidArgument, problem).warning();
        call.note(finding.note("Intel's driver accepts it today, but the specification does not"));
    }
    if !call.driver.has(Feature::SharedSystemMemory)
        && call.tracker.imports.at(to).is_none()
        && call.tracker.regions.overlapping(to..to.saturating_add(size.max(1))).is_none()
        && foreign::is_mapped(to, 1)
    {
        let problem = "only a copy can write the host's own memory";
        return Err(reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    let pattern = pattern.cast::<u8>().array(call, pattern_size)?.into();
    let mut command = Command::new("a fill", call.here(), Operation::Fill { to, size, pattern });
    regions::operand(call, &mut command, placement, (Access::Write, to, size))?;
    submit::append(call, list, command, Events(signal, count, waits))
}

pub fn zeCommandListAppendMemoryFillWithParameters(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    to: Address,
    pattern: In<c_void>,
    pattern_size: usize,
    size: usize,
    next: Chain,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    next.check(call)?;
    zeCommandListAppendMemoryFill(call, list, to, pattern, pattern_size, size, signal, count, waits)
}

/// Makes `command` a copy of rows, if it is not faulty and they can be copied.
pub(super) fn copy_rows(
    call: &mut Call<impl Driver>,
    command: &mut Command,
    to: Rows,
    from: Rows,
) -> Outcome {
    command.is_faulty = command.is_faulty || call.judge(Step::CopyRows { to, from })?;
    command.operation = Operation::CopyRows(Box::new(CopiedRows { to, from }));
    Ok(())
}

pub fn zeCommandListAppendMemoryCopyRegion(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    to: Address,
    to_region: In<ze_copy_region_t>,
    to_pitch: u32,
    to_slice_pitch: u32,
    from: Address,
    from_region: In<ze_copy_region_t>,
    from_pitch: u32,
    from_slice_pitch: u32,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let list = submit::open_list(call, list)?;
    let placement = call.tracker.objects[list].placement;
    let (to_base, from_base) = (to.required(call)?, from.required(call)?);
    let to = Rows::new(to_base, to_region.required(call)?, to_pitch, to_slice_pitch);
    let from = Rows::new(from_base, from_region.required(call)?, from_pitch, from_slice_pitch);
    let mut command = Command::new("a region copy", call.here(), Operation::Nothing);
    for (access, base, rows) in [(Access::Write, to_base, to), (Access::Read, from_base, from)] {
        // From the base, so that an origin far outside an allocation is still held against it.
        let start = if call.tracker.regions.at(base).is_some() { base } else { rows.start };
        let size = (rows.start - start).saturating_add(rows.span());
        regions::operand(call, &mut command, placement, (access, start, size))?;
    }
    copy_rows(call, &mut command, to, from)?;
    submit::append(call, list, command, Events(signal, count, waits))
}

/// A hint moves no bytes and may cover too much, but its memory has to be alive.
fn append_hint(call: &mut Call<impl Driver>, list: Key<List>, address: Address) -> Outcome {
    let (address, placement) = (address.required(call)?, call.tracker.objects[list].placement);
    let mut command = Command::instant("a memory hint", call.here(), Sequence::Unordered);
    regions::operand(call, &mut command, placement, (Access::Read, address, 0))?;
    submit::append(call, list, command, Events::signalling(Handle::NULL))
}

pub fn zeCommandListAppendMemoryPrefetch(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    address: Address,
    _size: usize,
) -> Outcome {
    let list = submit::open_list(call, list)?;
    append_hint(call, list, address)
}

pub fn zeCommandListAppendMemAdvise(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    device: ze_device_handle_t,
    address: Address,
    _size: usize,
    advice: ze_memory_advice_t,
) -> Outcome {
    let list = submit::open_list(call, list)?;
    handles::device(call, device)?;
    check_range(
        call,
        "advice",
        advice.0,
        ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION.0,
    )?;
    append_hint(call, list, address)
}
