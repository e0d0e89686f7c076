//! Command lists. Every list runs in order, which is one of the orders that any list allows.

use std::ffi::c_void;
use std::slice;

use level_zero_sys::*;
use parking_lot::Mutex;

use crate::abi::{self, Array, Object, Out};
use crate::builtin::MAX_PATTERN;
use crate::command::{Command, Work};
use crate::context::{Context, Primary};
use crate::error::{Failure, Result};
use crate::event::Event;
use crate::gpu::Gpu;
use crate::kernel::Kernel;
use crate::memory::address;
use crate::stream::Stream;

pub(crate) struct List {
    primary: &'static Primary,
    mode: Mode,
}

enum Mode {
    Immediate(Stream),
    Regular(Mutex<Recording>),
}

#[derive(Default)]
struct Recording {
    commands: Vec<Command>,
    closed: bool,
}

type Waits = Array<ze_event_handle_t>;

impl List {
    fn append(&self, work: Work, signal: Option<&Event>, count: u32, waits: Waits) -> Result {
        // SAFETY: every append passes the count that came with the array.
        let waits = unsafe { waits.objects::<&Event>(count) }?.into_iter().copied().collect();
        self.push(Command { waits, work, signal: signal.copied() })
    }

    fn push(&self, command: Command) -> Result {
        match &self.mode {
            Mode::Immediate(stream) => stream.submit(&[command]),
            Mode::Regular(recording) => {
                let mut recording = recording.lock();
                ensure!(!recording.closed, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is closed");
                recording.commands.push(command);
                Ok(())
            }
        }
    }

    pub(crate) fn replay(&self, stream: &Stream) -> Result {
        let Mode::Regular(recording) = &self.mode else {
            return Err(Failure::new(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is immediate"));
        };
        let recording = recording.lock();
        ensure!(recording.closed, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is open");
        stream.submit(&recording.commands)
    }
}

pub(crate) fn create(
    &Context { primary }: &Context,
    _: &'static Gpu,
    _: &ze_command_list_desc_t,
    list: Out<ze_command_list_handle_t>,
) -> Result {
    list.write(List { primary, mode: Mode::Regular(Mutex::default()) }.into_handle());
    Ok(())
}

pub(crate) fn create_immediate(
    &Context { primary }: &Context,
    _: &'static Gpu,
    desc: &ze_command_queue_desc_t,
    list: Out<ze_command_list_handle_t>,
) -> Result {
    list.write(List { primary, mode: Mode::Immediate(Stream::new(primary, desc)?) }.into_handle());
    Ok(())
}

pub(crate) fn is_immediate(list: &List, answer: Out<ze_bool_t>) -> Result {
    answer.write(matches!(list.mode, Mode::Immediate(_)).into());
    Ok(())
}

pub(crate) fn close(list: &List) -> Result {
    if let Mode::Regular(recording) = &list.mode {
        recording.lock().closed = true;
    }
    Ok(())
}

pub(crate) fn reset(list: &List) -> Result {
    if let Mode::Regular(recording) = &list.mode {
        *recording.lock() = Recording::default();
    }
    Ok(())
}

pub(crate) fn synchronize(list: &List, timeout: u64) -> Result {
    match &list.mode {
        Mode::Immediate(stream) => stream.synchronize(timeout),
        Mode::Regular(_) => {
            Err(Failure::new(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is not immediate"))
        }
    }
}

pub(crate) fn append_barrier(
    list: &List,
    signal: Option<&Event>,
    count: u32,
    waits: Waits,
) -> Result {
    list.append(Work::Nothing, signal, count, waits)
}

pub(crate) fn append_signal(list: &List, event: &Event) -> Result {
    list.push(Command { waits: Default::default(), work: Work::Nothing, signal: Some(*event) })
}

pub(crate) fn append_wait(list: &List, count: u32, waits: Waits) -> Result {
    list.append(Work::Nothing, None, count, waits)
}

pub(crate) fn append_copy(
    list: &List,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
    signal: Option<&Event>,
    count: u32,
    waits: Waits,
) -> Result {
    if to.is_null() || from.is_null() {
        return Err(abi::null_pointer());
    }
    let (to, from) = (address(to), address(from));
    let Primary { allocations, builtins, .. } = list.primary;
    let work = if allocations.is_pinned(to) && allocations.is_pinned(from) {
        Work::Launch(builtins.copy(to, from, size))
    } else {
        Work::Copy { to, from, size }
    };
    list.append(work, signal, count, waits)
}

#[expect(clippy::too_many_arguments, reason = "the signature is that of the C API")]
pub(crate) fn append_fill(
    list: &List,
    to: *mut c_void,
    pattern: *const c_void,
    pattern_size: usize,
    size: usize,
    signal: Option<&Event>,
    count: u32,
    waits: Waits,
) -> Result {
    if to.is_null() || pattern.is_null() {
        return Err(abi::null_pointer());
    }
    ensure!(
        pattern_size.is_power_of_two() && pattern_size <= MAX_PATTERN,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "a pattern of {pattern_size} bytes is not a power of two up to {MAX_PATTERN}"
    );
    // SAFETY: the caller passes a pattern of that size.
    let pattern = unsafe { slice::from_raw_parts(pattern.cast(), pattern_size) };
    let fill = list.primary.builtins.fill(address(to), size, pattern);
    list.append(Work::Launch(fill), signal, count, waits)
}

pub(crate) fn append_launch(
    list: &List,
    kernel: &Kernel,
    groups: &ze_group_count_t,
    signal: Option<&Event>,
    count: u32,
    waits: Waits,
) -> Result {
    let groups = [groups.groupCountX, groups.groupCountY, groups.groupCountZ];
    // CUDA refuses an empty grid.
    let work =
        if groups.contains(&0) { Work::Nothing } else { Work::Launch(kernel.launch(groups)) };
    list.append(work, signal, count, waits)
}
