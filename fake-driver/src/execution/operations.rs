//! What each kind of command does when it runs.

use level_zero_sys::ze_group_count_t;
use ze_validate::order::{Access, Footprint};
use ze_validate::tracker::{CopiedRows, Dispatch, GroupCounts, Operation};

use super::command_memory::{CommandMemory, Inaccessible, Transfer};
use crate::host::claims;
use crate::kernels::{self, Effects};
use crate::scheduling::Job;
use crate::simulator::Call;

/// Carries out `job`.
#[inline]
pub(super) fn perform(call: &mut Call, job: &Job) -> Effects {
    let mut effects = Effects::default();
    if let Err(failure) = try_perform(call, job, &mut effects) {
        failure.report(call, job);
    }
    effects
}

fn try_perform(call: &mut Call, job: &Job, effects: &mut Effects) -> Transfer {
    let (memory, spec) = (CommandMemory::new(call, job), call.driver.spec());
    match *job.submission.operation() {
        Operation::Nothing | Operation::HostFunction(_) => Ok(()),
        Operation::Copy { to, from, size } => memory.copy(to, from, size),
        Operation::CopyRows(ref rows) => {
            let CopiedRows { to, from } = **rows;
            to.starts()
                .zip(from.starts())
                .try_for_each(|(row, source)| memory.copy(row, source, from.width))
        }
        Operation::Fill { to, size, ref pattern } => memory.fill(to, pattern, size),
        Operation::WriteTimestamp { to } => {
            let now = call.driver.clock.now();
            let ticks = call.driver.clock.ticks(now, spec.timestamp_bits);
            CommandMemory::new(call, job).write(to, &ticks.to_ne_bytes())
        }
        Operation::QueryTimestamps(ref queries) => queries.iter().try_for_each(|(event, to)| {
            let time = call.driver.clock.kernel_timestamps(spec, event.times()).global;
            let words = [time.kernelStart, time.kernelEnd].map(u64::to_ne_bytes);
            memory.write(*to, &words.as_flattened().repeat(2))
        }),
        Operation::Launch(ref dispatch) => launch(call, job, dispatch, effects),
    }
}

fn launch(call: &mut Call, job: &Job, dispatch: &Dispatch, effects: &mut Effects) -> Transfer {
    const COUNTS: usize = size_of::<ze_group_count_t>();
    // By then the program has rightly given its own memory back.
    if job.demand.is_winding_down && kernels::program_memory::is_reachable(call) {
        return Ok(());
    }
    let [launches] = match dispatch.groups {
        GroupCounts::Indirect { launch_count: Some(address), .. } => {
            read_words(call, job, address)?
        }
        _ => [1],
    };
    for (index, launch) in dispatch.launches.iter().enumerate().take(launches as usize) {
        let groups = match dispatch.groups {
            GroupCounts::Given(groups) => groups,
            GroupCounts::Indirect { counts, .. } => {
                let address = counts + index * COUNTS;
                claims::expose(call, job.work.submitted, address..address + COUNTS);
                effects.accesses.push((Access::Read, Footprint::from(address..address + COUNTS)));
                read_words(call, job, address)?
            }
        };
        kernels::run(call, &job.work, launch, groups, effects);
    }
    Ok(())
}

/// Reads `N` words, as the device does when a launch is about to start.
fn read_words<const N: usize>(
    call: &Call,
    job: &Job,
    address: usize,
) -> Result<[u32; N], Inaccessible> {
    let mut bytes = [[0; size_of::<u32>()]; N];
    CommandMemory::new(call, job).read(address, bytes.as_flattened_mut())?;
    Ok(bytes.map(u32::from_ne_bytes))
}
