//! Making claims, and letting commands at claimed bytes.
//!
//! A copy claims the bytes that it names as soon as it is ordered. Before that, the host may still
//! be preparing them. A kernel claims the bytes that it turns out to have touched.

use std::mem;
use std::ops::Range;

use ze_guard::{Delivery, Home, Role};
use ze_validate::checker::State;
use ze_validate::order::{Access, Footprint};
use ze_validate::tracker::{Argument, Launch, MemoryKind, Operation, Region};

use super::{findings, overruns, sightings};
use crate::host_watch::{Pending, User};
use crate::memory::Block;
use crate::scheduling::Job;
use crate::settings::{Capability, Schedule};
use crate::simulator::{Call, Simulator};

/// Whose some bytes are.
enum Owner {
    /// The program's own.
    Program,
    /// An allocation that the host can use.
    Allocation(Home),
}

/// `None` if no claim can be made at `address`.
fn owner(State { tracker, driver, .. }: &State<Simulator>, address: usize) -> Option<Owner> {
    let Some(region) = tracker.regions.at(address) else { return Some(Owner::Program) };
    // Other processes and other mappings reach the pages of a file unseen.
    let is_private = !region.is_reserved && driver.memory.file_at(region.base()).is_none();
    let is_open = region.kind != MemoryKind::Device && region.freed.is_none();
    let block = driver.memory.block_at(region.base()).filter(|_| is_open && is_private)?;
    Some(Owner::Allocation(if block.owns_pages() {
        Home::Pages { end: region.range.end }
    } else {
        Home::Heap
    }))
}

fn claim(call: &mut Call, user: User, (access, bytes): &(Access, Footprint), delivery: Delivery) {
    let home = match owner(call, bytes.bounds().start) {
        None => return,
        Some(Owner::Program) => None,
        Some(Owner::Allocation(home)) => Some(home),
    };
    let role = if access.writes() { Role::Write } else { Role::Read };
    let delivery =
        if call.driver.settings.schedule == Schedule::Eager { Delivery::Early } else { delivery };
    if let Some(host) = &mut call.driver.host {
        host.watch.claim(user, (role, delivery), bytes.pieces(), home);
    }
}

fn claim_named(call: &mut Call, (work, submission): &Pending) {
    for access in &submission.operation().accesses() {
        claim(call, User::new(work, submission), access, Delivery::Late);
    }
}

/// Makes the claims of the commands that have been submitted or ordered.
pub(super) fn admit(call: &mut Call) {
    let Some(host) = &mut call.driver.host else { return };
    let submitted = mem::take(&mut host.submitted);
    // A kernel that waits for the host holds back what follows it, as an event would.
    let ordered =
        if host.has_early_kernels() { Default::default() } else { mem::take(&mut host.unclaimed) };
    for (work, submission) in &submitted {
        if work.times().is_none() && !ordered.contains_key(&work.submitted) {
            keep_allocated(call, User::new(work, submission), submission.operation());
        }
    }
    ordered.values().for_each(|pending| claim_named(call, pending));
}

/// Until a command is ordered, the host may do anything to its own bytes but give them back.
fn keep_allocated(call: &mut Call, user: User, operation: &Operation) {
    for (access, bytes) in operation.accesses() {
        let role = if access.writes() { Role::Write } else { Role::Read };
        if let Some(Owner::Program) = owner(call, bytes.bounds().start)
            && let Some(host) = &mut call.driver.host
        {
            host.watch.claim(
                user.clone(),
                (role, Delivery::Early),
                bytes.pieces(),
                Some(Home::Constant),
            );
        }
    }
}

/// Whether `launch` may reach memory that the host can use.
pub(crate) fn may_reach_host(call: &Call, launch: &Launch) -> bool {
    const HOST_VISIBLE: u32 = level_zero_sys::ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
        | level_zero_sys::ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
    let is_visible = |region: &Region| region.kind != MemoryKind::Device;
    let has_system_memory = call.driver.settings.has(Capability::SharedSystemMemory);
    let reaches = |address| match call.tracker.regions.at(address) {
        Some(region) => is_visible(region),
        None => (has_system_memory && address != 0) || call.tracker.imports.at(address).is_some(),
    };
    let names = |argument: &Argument| matches!(*argument, Argument::Pointer(it) if reaches(it));
    launch.arguments.iter().any(names)
        || (launch.indirect & HOST_VISIBLE != 0 && call.driver.memory.has_host_visible())
}

/// Opens the bytes that `job` names, which is about to run.
#[inline]
pub(crate) fn before_run(call: &mut Call, job: &Job) {
    let Some(host) = &mut call.driver.host else { return };
    let tick = job.work.submitted;
    if let Some(pending) = host.unclaimed.remove(&tick) {
        claim_named(call, &pending);
    }
    for (_, bytes) in job.submission.operation().accesses() {
        expose(call, tick, bytes.bounds());
    }
    findings::changes(call);
}

/// Opens `range` to the command that was submitted at `tick`, until it has run.
pub(crate) fn expose(state: &mut State<Simulator>, tick: u64, range: Range<usize>) {
    if state.driver.host.is_none() {
        return;
    }
    if let Some(freed) = state.tracker.regions.at(range.start).filter(|it| it.freed.is_some()) {
        state.driver.memory.block_at(freed.base()).map(|block| Block::unseal(block));
    }
    if let (Some(_), Some(host)) = (owner(state, range.start), &mut state.driver.host) {
        host.watch.pin(tick, range);
    }
}

/// Lifts every guard. Those that are not [exposed](expose) come back as the next call ends.
pub(crate) fn lift_guards(state: &mut State<Simulator>) {
    if let Some(host) = &mut state.driver.host {
        host.watch.lift_all();
    }
}

/// Claims what `job` has `touched` besides the bytes that it names.
///
/// It `has_released` if it did an atomic that the host could synchronise with.
#[inline]
pub(crate) fn after_run(
    call: &mut Call,
    job: &Job,
    touched: &[(Access, Footprint)],
    has_released: bool,
) {
    if call.driver.host.is_none() {
        return;
    }
    let is_signal = |(access, bytes): &(Access, Footprint)| {
        let region = call.tracker.regions.at(bytes.bounds().start);
        *access == Access::AtomicWrite && region.is_none_or(|it| it.kind != MemoryKind::Device)
    };
    if has_released && touched.iter().any(is_signal) {
        sightings::published(call, &job.work);
    } else {
        // The host may be changing those with atomics of its own.
        for access in touched.iter().filter(|(access, _)| *access != Access::AtomicRead) {
            claim(call, User::new(&job.work, &job.submission), access, Delivery::Overdue);
        }
    }
    sightings::ran(call, job);
    if let Some(host) = &mut call.driver.host {
        host.watch.unpin(job.work.submitted);
        host.abandoned.remove(&job.work.submitted);
    }
}

/// Ends the claims that reach into `pages` and may have a guard.
pub(super) fn drop_guards(call: &mut Call, pages: &Range<usize>) {
    let Some(host) = &mut call.driver.host else { return };
    host.watch.end(|claim| claim.home() != Home::Constant && claim.first_in(pages).is_some());
    findings::changes(call);
}

/// Stops watching the allocation at `range`, which is being freed or shared with other processes.
pub(crate) fn give_up(call: &mut Call, range: &Range<usize>) {
    let Some(host) = &mut call.driver.host else { return };
    host.watch.end(|claim| claim.first_in(range).is_some());
    findings::changes(call);
    overruns::check(call, range.start);
    overruns::forget(call, range.start);
}
