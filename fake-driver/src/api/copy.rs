//! Copies, fills and hints about memory.

use crate::memory::{Access, foreign};

use super::prelude::*;
use super::{Events, List};
use crate::engine::{Bus, Command, Ordering};

impl State {
    /// [`Self::operand`], for memory that has to be of the list's context.
    pub(crate) fn list_operand(
        &mut self,
        command: &mut Command,
        list: Key<List>,
        access: Access,
        address: usize,
        size: usize,
    ) {
        self.operand(command, self[list].engine.context, access, address, size);
    }
}

fn append_copy(
    call: &mut Call,
    list: Key<List>,
    to: Address,
    (source_context, from): (Id, Address),
    size: usize,
    events: Events,
) -> Outcome {
    let (to, from) = (to.required(call)?, from.required(call)?);
    let mut command = Command::new("a copy", call.here());
    call.list_operand(&mut command, list, Access::Write, to, size);
    call.operand(&mut command, source_context, Access::Read, from, size);
    call.append(list, command.action(move |bus| bus.copy(to, from, size)), events)
}

pub(crate) fn zeCommandListAppendMemoryCopy(
    call: &mut Call,
    list: ze_command_list_handle_t,
    to: Address,
    from: Address,
    size: usize,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let list = call.open_list(list)?;
    let source = (call[list].engine.context, from);
    append_copy(call, list, to, source, size, Events(signal, count, waits))
}

pub(crate) fn zeCommandListAppendMemoryCopyWithParameters(
    call: &mut Call,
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

pub(crate) fn zeCommandListAppendMemoryCopyFromContext(
    call: &mut Call,
    list: ze_command_list_handle_t,
    to: Address,
    source_context: ze_context_handle_t,
    from: Address,
    size: usize,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let list = call.open_list(list)?;
    let source = (call.context(source_context)?.id, from);
    append_copy(call, list, to, source, size, Events(signal, count, waits))
}

pub(crate) fn zeCommandListAppendMemoryFill(
    call: &mut Call,
    list: ze_command_list_handle_t,
    to: Address,
    pattern: In<c_void>,
    pattern_size: usize,
    size: usize,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let (list, to) = (call.open_list(list)?, to.required(call)?);
    let longest = call[list].engine.group.max_fill_pattern;
    if !pattern_size.is_power_of_two() || pattern_size > longest {
        let limit =
            if pattern_size > longest { format!(" up to {longest}") } else { String::new() };
        let problem = format!("the pattern has {pattern_size} bytes, not a power of two{limit}");
        return Err(call.invalid(ZE_RESULT_ERROR_INVALID_SIZE, problem));
    }
    if !size.is_multiple_of(pattern_size) {
        let problem = format!("the size is {size}, not a multiple of the pattern's {pattern_size}");
        call.dubious(ZE_RESULT_ERROR_INVALID_SIZE, problem)?;
    }
    if call.space.overlapping(to..to.saturating_add(size.max(1))).is_none()
        && foreign::is_mapped(to, 1)
    {
        let problem = "only a copy can write the host's own memory";
        return Err(call.invalid(ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    let pattern = pattern.cast::<u8>().array(call, pattern_size)?;
    let mut command = Command::new("a fill", call.here());
    call.list_operand(&mut command, list, Access::Write, to, size);
    let command = command.action(move |bus| bus.fill(to, &pattern, size));
    call.append(list, command, Events(signal, count, waits))
}

pub(crate) fn zeCommandListAppendMemoryFillWithParameters(
    call: &mut Call,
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

/// A box of bytes in a pitched array.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    /// The address of the first byte of the first row.
    pub start: usize,
    pub width: usize,
    pub height: usize,
    pub depth: usize,
    pub pitch: usize,
    pub slice_pitch: usize,
}

impl Rows {
    fn new(base: usize, region: ze_copy_region_t, pitch: u32, slice_pitch: u32) -> Self {
        let ze_copy_region_t { originX, originY, originZ, width, height, depth } = region;
        // A depth of 0 means two dimensions, where the slice pitch is ignored.
        let (pitch, slice_pitch) =
            (pitch as usize, if depth == 0 { 0 } else { slice_pitch as usize });
        let offsets = [originX as usize, originY as usize * pitch, originZ as usize * slice_pitch];
        let start = offsets.into_iter().fold(base, usize::saturating_add);
        let (width, height, depth) = (width as usize, height as usize, depth.max(1) as usize);
        Self { start, width, height, depth, pitch, slice_pitch }
    }

    /// The bytes from the first of the box to its last.
    pub(crate) fn span(self) -> usize {
        if self.width == 0 || self.height == 0 || self.depth == 0 {
            return 0;
        }
        let rows = (self.height - 1).saturating_mul(self.pitch);
        (self.depth - 1)
            .saturating_mul(self.slice_pitch)
            .saturating_add(rows)
            .saturating_add(self.width)
    }

    /// The address of each row.
    pub(crate) fn starts(self) -> impl Iterator<Item = usize> {
        let depth = if self.span() == 0 { 0 } else { self.depth };
        let slices = (0..depth).map(move |z| self.start + z * self.slice_pitch);
        slices.flat_map(move |slice| (0..self.height).map(move |y| slice + y * self.pitch))
    }

    /// Whether no two rows share a byte. Then there are no more bytes to move than [`Self::span`].
    fn is_disjoint(self) -> bool {
        self.width.saturating_mul(self.height).saturating_mul(self.depth) <= self.span()
    }

    /// Copies the rows of `from`, which has the same size.
    pub(crate) fn copy_from(self, from: Self, bus: &mut Bus) {
        self.starts()
            .zip(from.starts())
            .for_each(|(row, source)| bus.copy(row, source, self.width));
    }

    fn overlaps(self, other: Self) -> bool {
        let mut theirs = other.starts().peekable();
        self.start < other.start + other.span()
            && other.start < self.start + self.span()
            && self.starts().any(|row| {
                while theirs.next_if(|theirs| theirs + other.width <= row).is_some() {}
                theirs.peek().is_some_and(|&theirs| theirs < row + self.width)
            })
    }
}

impl State {
    /// Whether one region can be copied to the other. Intel's driver accepts those that cannot.
    pub(super) fn check_regions(&mut self, to: Rows, from: Rows) -> bool {
        let problem = if (to.width, to.height, to.depth) != (from.width, from.height, from.depth) {
            "the two regions differ in size"
        } else if !to.is_disjoint() {
            "the destination's pitches are too small for its rows"
        } else if to.overlaps(from) {
            "the two regions overlap"
        } else {
            return true;
        };
        let draft = self.misuse(Rule::InvalidArgument, problem);
        self.report(draft);
        false
    }
}

pub(crate) fn zeCommandListAppendMemoryCopyRegion(
    call: &mut Call,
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
    let list = call.open_list(list)?;
    let (to_base, from_base) = (to.required(call)?, from.required(call)?);
    let to = Rows::new(to_base, to_region.required(call)?, to_pitch, to_slice_pitch);
    let from = Rows::new(from_base, from_region.required(call)?, from_pitch, from_slice_pitch);
    let mut command = Command::new("a region copy", call.here());
    for (access, base, rows) in [(Access::Write, to_base, to), (Access::Read, from_base, from)] {
        // From the base, so that an origin far outside an allocation is still held against it.
        let start = if call.space.at(base).is_some() { base } else { rows.start };
        let size = (rows.start - start).saturating_add(rows.span());
        call.list_operand(&mut command, list, access, start, size);
    }
    command.is_faulty = command.is_faulty || !call.check_regions(to, from);
    let command = command.action(move |bus| to.copy_from(from, bus));
    call.append(list, command, Events(signal, count, waits))
}

/// A hint moves no bytes and may cover too much, but its memory has to be alive.
fn append_hint(call: &mut Call, list: Key<List>, address: Address) -> Outcome {
    let address = address.required(call)?;
    let mut command = Command::instant("a memory hint", call.here(), Ordering::AfterStart);
    call.list_operand(&mut command, list, Access::Read, address, 0);
    call.append(list, command, Events::signalling(Handle::NULL))
}

pub(crate) fn zeCommandListAppendMemoryPrefetch(
    call: &mut Call,
    list: ze_command_list_handle_t,
    address: Address,
    _size: usize,
) -> Outcome {
    let list = call.open_list(list)?;
    append_hint(call, list, address)
}

pub(crate) fn zeCommandListAppendMemAdvise(
    call: &mut Call,
    list: ze_command_list_handle_t,
    device: ze_device_handle_t,
    address: Address,
    _size: usize,
    advice: ze_memory_advice_t,
) -> Outcome {
    let list = call.open_list(list)?;
    call.device(device)?;
    call.check_range(
        "advice",
        advice.0,
        ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION.0,
    )?;
    append_hint(call, list, address)
}
