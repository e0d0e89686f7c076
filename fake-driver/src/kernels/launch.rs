//! Runs one launch.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use ze_report::Rule;
use ze_spirv::Touched;
use ze_validate::diagnostics::FindingBuilder;
use ze_validate::layer::ordering;
use ze_validate::order::{Access, Footprint, Run, Work};
use ze_validate::system::with_large_stack;
use ze_validate::tracker::Launch;

use super::memory::{Cancelled, KernelMemory};
use super::{annotated, arguments, faults};
use crate::modules::Code;
use crate::simulator::Call;

/// Of a kernel that demands no other. Every profile has it.
pub(crate) const SUB_GROUP_SIZE: u32 = 16;

/// A launch of more work-items than this for each allowed step counts as endless without running.
const ITEMS_PER_STEP: u128 = 8;

/// Runs `groups` groups without the lock, and gives the bytes that they accessed.
pub(crate) fn run(
    call: &mut Call,
    work: &Arc<Work>,
    launch: &Launch,
    groups: [u32; 3],
) -> Vec<(Access, Footprint)> {
    const DEFAULT_STEPS: u64 = ze_spirv::Launch::DEFAULT_STEP_LIMIT;
    let steps = call.driver.settings.kernel_steps.unwrap_or(DEFAULT_STEPS);
    let items: u128 = groups.iter().chain(&launch.group_size).map(|&it| u128::from(it)).product();
    if items == 0 {
        return Vec::new();
    }
    if items > u128::from(steps.max(DEFAULT_STEPS)) * ITEMS_PER_STEP {
        let message = format!("{} has {items} work-items, too many to run", work.origin.what);
        let finding = FindingBuilder::new(Rule::EndlessKernel, message).origin(&work.origin);
        call.note(finding.help("check the group counts, or raise the limit on kernel steps"));
        return Vec::new();
    }
    let Code { kernel, linkage } = Code::of(&launch.signature);
    let settings = ze_spirv::Launch::new(groups, launch.group_size)
        .offset(launch.offset)
        .sub_group_size(SUB_GROUP_SIZE)
        .arguments(Vec::from_iter(launch.arguments.iter().map(arguments::convert)))
        .slices(annotated::slices(launch))
        .data(linkage.data())
        .step_limit(steps);
    let mut memory = KernelMemory::new(call, launch, work.submitted);
    let execute = || {
        let outcome = kernel.run(&settings, &mut memory);
        // A kernel cannot tell whether anyone reads what it prints.
        let _ = print(&outcome.output);
        outcome
    };
    let outcome = match call
        .unlocked(|| with_large_stack(|| panic::catch_unwind(AssertUnwindSafe(execute))))
    {
        Ok(outcome) => outcome,
        Err(cause) if cause.is::<Cancelled>() => return Vec::new(),
        Err(cause) => panic::resume_unwind(cause),
    };
    outcome.faults.iter().for_each(|fault| faults::report(call, fault, work, launch));
    let accesses = Vec::from_iter(outcome.touched.iter().flat_map(footprints));
    accesses.iter().for_each(|(_, bytes)| ordering::touched(call, work, launch, bytes));
    accesses
}

/// Writes past Rust's and C's streams, whose locks the program may hold while it waits.
fn print(output: &[u8]) -> io::Result<()> {
    if output.is_empty() {
        return Ok(());
    }
    File::from(io::stdout().as_fd().try_clone_to_owned()?).write_all(output)
}

fn footprints(touched: &Touched) -> impl Iterator<Item = (Access, Footprint)> {
    let access = match (touched.access.writes(), touched.access.is_atomic()) {
        (false, false) => Access::Read,
        (false, true) => Access::AtomicRead,
        (true, true) => Access::AtomicWrite,
        (true, false) => Access::Write,
    };
    let runs = touched.ranges.iter().map(|it| Run::from(it.start as usize..it.end as usize));
    Footprint::gather(runs).map(move |footprint| (access, footprint))
}
