//! The commands of a list. Each is checked here, so that a recorded list does not fail half-way.

use std::ffi::c_void;
use std::slice;

use level_zero_sys::*;

use crate::abi::{self, Array};
use crate::builtin::MAX_PATTERN;
use crate::context::Primary;
use crate::error::Result;
use crate::event::Event;
use crate::kernel::Kernel;
use crate::list::{self, List};
use crate::memory::address;
use crate::region::{self, Rows};
use crate::work::Work;

type Waits = Array<ze_event_handle_t>;

#[inline]
fn append(list: &List, work: Work, signal: Option<&Event>, count: u32, waits: Waits) -> Result {
    // SAFETY: every append passes the count that came with the array.
    list.push(&unsafe { waits.objects::<&Event>(count) }?, work, signal)
}

pub(crate) fn barrier(list: &List, signal: Option<&Event>, count: u32, waits: Waits) -> Result {
    append(list, Work::Nothing, signal, count, waits)
}

pub(crate) fn signal(list: &List, event: &Event) -> Result {
    list.push(&[], Work::Nothing, Some(event))
}

pub(crate) fn wait(list: &List, count: u32, waits: Waits) -> Result {
    append(list, Work::Nothing, None, count, waits)
}

pub(crate) fn copy(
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
    let work = if size == 0 {
        Work::Nothing
    } else if allocations.is_pinned(to) && allocations.is_pinned(from) {
        Work::Launch(builtins.copy(to, from, size))
    } else {
        Work::Copy { to, from, size }
    };
    append(list, work, signal, count, waits)
}

#[expect(clippy::too_many_arguments, reason = "the signature is that of the C API")]
pub(crate) fn copy_region(
    list: &List,
    to: *mut c_void,
    to_region: &ze_copy_region_t,
    to_pitch: u32,
    to_slice_pitch: u32,
    from: *const c_void,
    from_region: &ze_copy_region_t,
    from_pitch: u32,
    from_slice_pitch: u32,
    signal: Option<&Event>,
    count: u32,
    waits: Waits,
) -> Result {
    let extent = region::extent(from_region);
    ensure!(
        extent == region::extent(to_region),
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the two regions of a copy differ in size"
    );
    if extent.contains(&0) {
        return append(list, Work::Nothing, signal, count, waits);
    }
    let to = Rows::new(address(to), to_region, to_pitch, to_slice_pitch);
    let from = Rows::new(address(from), from_region, from_pitch, from_slice_pitch);
    let primary = list.primary;
    ensure!(
        primary.reaches(to.start)? && primary.reaches(from.start)?,
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
        "a region is copied only between memory that Level Zero allocated"
    );
    append(list, Work::Launch(primary.builtins.copy_rows(to, from, extent)), signal, count, waits)
}

#[expect(clippy::too_many_arguments, reason = "the signature is that of the C API")]
pub(crate) fn fill(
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
    append(list, Work::Launch(fill), signal, count, waits)
}

#[inline]
pub(crate) fn launch(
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
        if groups.contains(&0) { Work::Nothing } else { Work::Launch(kernel.launch(groups)?) };
    append(list, work, signal, count, waits)
}

pub(crate) fn lists(
    list: &List,
    list_count: u32,
    lists: Array<ze_command_list_handle_t>,
    signal: Option<&Event>,
    count: u32,
    waits: Waits,
) -> Result {
    let stream = list.stream()?;
    // SAFETY: `list_count` is the array's length.
    let lists = unsafe { lists.objects::<&List>(list_count) }?;
    // SAFETY: `count` is the array's length.
    let waits = unsafe { waits.objects::<&Event>(count) }?;
    stream.submit(|submission| {
        list::prepare(&lists)?;
        submission.wait(waits)?;
        submission.signal_after(signal, |submission| list::replay(&lists, submission))
    })
}
