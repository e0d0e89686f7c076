//! Runs one launch.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, LazyLock};
use std::thread;

use ze_report::Rule;
use ze_spirv::{Checks, SharedMemory, Touched};
use ze_validate::diagnostics::FindingBuilder;
use ze_validate::layer::ordering;
use ze_validate::order::{Access, Footprint, Run, Work};
use ze_validate::system::with_large_stack;
use ze_validate::tracker::{Argument, Launch};

use super::memory::KernelMemory;
use super::{annotated, arguments, faults};
use crate::modules::Code;
use crate::settings::KernelChecks;
use crate::simulator::Call;

/// The cores that the process may use. Asking takes several system calls.
static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// A launch of more work-items than this for each allowed step counts as endless without running.
const ITEMS_PER_STEP: u128 = 8;

/// What only running a command shows.
#[derive(Default)]
pub(crate) struct Effects {
    /// What it accessed besides the bytes that it names.
    pub accesses: Vec<(Access, Footprint)>,
    /// Whether it did an atomic that the host could synchronise with.
    pub has_released: bool,
}

/// Runs `groups` groups without the lock, and adds what they did to `effects`.
pub(crate) fn run(
    call: &mut Call,
    work: &Arc<Work>,
    launch: &Launch,
    groups: [u32; 3],
    effects: &mut Effects,
) {
    const DEFAULT_STEPS: u64 = ze_spirv::Launch::DEFAULT_STEP_LIMIT;
    let steps = call.driver.settings.kernel_steps.unwrap_or(DEFAULT_STEPS);
    let items: u128 = groups.iter().chain(&launch.group_size).map(|&it| u128::from(it)).product();
    if items == 0 {
        return;
    }
    if items > u128::from(steps.max(DEFAULT_STEPS)) * ITEMS_PER_STEP {
        let message = format!("{} has {items} work-items, too many to run", work.origin.what);
        let finding = FindingBuilder::new(Rule::EndlessKernel, message).origin(&work.origin);
        call.note(finding.help("check the group counts, or raise the limit on kernel steps"));
        count_as_written(call, launch);
        return;
    }
    let Code { kernel, linkage } = Code::of(&launch.signature);
    let settings = ze_spirv::Launch::new(groups, launch.group_size)
        .offset(launch.offset)
        .sub_group_size(call.driver.settings.sub_group_size)
        .checks(match call.driver.settings.kernel_checks {
            KernelChecks::All => Checks::All,
            KernelChecks::Bounds => Checks::Bounds,
        })
        .threads(*CORES)
        .arguments(Vec::from_iter(launch.arguments.iter().map(arguments::convert)))
        .slices(annotated::slices(launch))
        .data(linkage.data())
        .step_limit(steps);
    let memory = KernelMemory::new(call, work, launch);
    let execute = || {
        let outcome = kernel.run_shared(&settings, &memory);
        // A kernel cannot tell whether anyone reads what it prints.
        let _ = print(&outcome.output);
        outcome
    };
    let outcome = call.unlocked(|| with_large_stack(execute));
    if memory.is_cancelled() {
        return;
    }
    if !outcome.completed {
        count_as_written(call, launch);
    }
    for fault in &outcome.faults {
        let finding = faults::finding(&call.tracker, fault, work, launch);
        call.note(finding);
    }
    memory.into_provisional().withdraw(call);
    let accesses = Vec::from_iter(outcome.touched.iter().flat_map(footprints));
    accesses.iter().for_each(|(_, bytes)| ordering::touched(call, work, launch, bytes));
    effects.accesses.extend(accesses);
    effects.has_released |= outcome.has_released;
}

/// A launch that was cut short might have written any of its buffers, so their readers get no blame.
fn count_as_written(call: &Call, launch: &Launch) {
    for argument in &launch.arguments {
        if let &Argument::Pointer(pointer) = argument
            && let Some((unwritten, _)) =
                call.driver.memory.unwritten(&call.tracker, pointer..pointer.saturating_add(1))
        {
            unwritten.write(0..u64::MAX);
        }
    }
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
