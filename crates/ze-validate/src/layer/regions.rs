//! Adding, finding and ending regions of memory.

use std::ops::Range;

use level_zero_sys::*;

use super::driver::{Driver, Ended, Feature};
use super::handles;
use crate::checker::{Call, Outcome};
use crate::names::Id;
use crate::order::{Access, Target};
use crate::rules::{Outside, Release, Step};
use crate::system::foreign;
use crate::tracker::{Command, Device, Freed, MemoryKind, Placement, Protection, Region};

/// What is known of the commands that use a region as it ends.
#[derive(Debug)]
pub enum Users {
    /// The host has seen all finish that are known to use it.
    Seen,
    /// Kernels that declare indirect access may still run. Only a real access will be an error.
    Declared,
    /// Some may still run, and that is allowed or has been reported. These are those that name it.
    Pending(Vec<Target>),
}

impl Users {
    pub fn of<D>(call: &Call<D>, base: usize) -> Self {
        let is_busy = |region: &&Region| call.tracker.unseen_user(region).is_some();
        call.tracker
            .regions
            .at(base)
            .filter(is_busy)
            .map_or(Self::Seen, |it| Self::pending(call, it))
    }

    pub(super) fn pending<D>(call: &Call<D>, region: &Region) -> Self {
        Self::Pending(call.tracker.named_users(region).collect())
    }
}

/// A region that the current call makes, to live as long as `owner`.
pub(super) fn new<D: Driver>(
    call: &mut Call<D>,
    owner: Id,
    range: Range<usize>,
    (kind, device): (MemoryKind, Option<Device>),
) -> Region {
    Region {
        owner,
        gap_end: call.driver.gap_end(&range),
        range,
        kind,
        device,
        protection: Protection::ReadWrite,
        allocated: call.here(),
        born: call.tracker.next_tick(),
        resident: 0..0,
        freed: None,
        is_reserved: false,
        mapping: None,
    }
}

/// Makes and tracks a region.
pub fn add<D: Driver>(
    call: &mut Call<D>,
    owner: Id,
    range: Range<usize>,
    place: (MemoryKind, Option<Device>),
) {
    if !D::IS_EXHAUSTIVE {
        // The addresses may have had other contents, whose users the host never saw finish.
        call.tracker.races.forget(range.clone());
    }
    let region = new(call, owner, range, place);
    call.tracker.regions.insert(region);
}

/// Judges the release of the region at `base`, which nothing may use any more.
pub(super) fn judge_release<D>(call: &mut Call<D>, base: usize, how: Release) -> Outcome<Users> {
    let counts_only_touches = call.options.counts_only_touches;
    let is_error = call.judge(Step::Release { base, how, counts_only_touches })?;
    let region = call.tracker.regions.at(base);
    Ok(match region.and_then(|it| Some((it, call.tracker.unseen_user(it)?.is_indirect))) {
        Some((_, true)) if !is_error => Users::Declared,
        Some((region, _)) => Users::pending(call, region),
        None => Users::Seen,
    })
}

/// Takes `owner`'s region at `base` from the program. Commands that were submitted before keep it.
pub fn end<D: Driver>(call: &mut Call<D>, owner: Id, base: usize, users: Users) {
    let (site, tick) = (call.here(), call.tracker.next_tick());
    let has_launches = call.tracker.has_launches();
    // A real driver may have given the addresses to another thread by now.
    let Some(region) = call.tracker.regions.at_mut(base).filter(|it| it.owner == owner) else {
        return;
    };
    region.freed = Some(Freed { tick, site, is_settled: matches!(users, Users::Pending(_)) });
    let (range, life) = (region.range.clone(), region.born..tick);
    let (users, reachable) = match users {
        Users::Pending(users) => (users, life),
        // Only running a kernel tells whether it reaches memory that it did not name.
        Users::Declared => (Vec::new(), life),
        Users::Seen if has_launches && !region.resident.is_empty() => (Vec::new(), life),
        Users::Seen => (Vec::new(), 0..0),
    };
    D::release(call, Ended { range, users, reachable });
}

/// Forgets the freed regions in `range`, last first, while `is_reused` says so of an address in each.
#[inline]
pub(crate) fn forget_freed<D: Driver>(
    call: &mut Call<D>,
    range: Range<usize>,
    is_reused: impl Fn(usize) -> bool,
) {
    while !D::IS_EXHAUSTIVE
        && let Some(region) = call.tracker.regions.overlapping(range.clone())
        && region.freed.is_some()
        && is_reused(region.base().max(range.start))
    {
        let bytes = region.range.clone();
        call.tracker.regions.forget(bytes.start);
        call.tracker.races.forget(bytes);
    }
}

/// Forgets the freed regions in `range` that the program may have got back as memory of its own, or
/// from a call that went unchecked.
#[inline]
pub(super) fn forget_reused<D: Driver>(call: &mut Call<D>, range: Range<usize>) {
    let misses_objects = call.tracker.misses_objects;
    forget_freed(call, range, |address| misses_objects || foreign::read(address, &mut [0]));
}

/// The address of the live region of `context` that a call names by `pointer`, if there is one.
pub(super) fn named<D: Driver>(
    call: &mut Call<D>,
    context: Id,
    pointer: usize,
) -> Outcome<Option<usize>> {
    forget_reused(call, pointer..pointer.saturating_add(1));
    call.judge(Step::NameMemory(pointer))?;
    let Some(&Region { owner: id, range: Range { start, .. }, .. }) =
        call.tracker.regions.at(pointer)
    else {
        return match D::IS_EXHAUSTIVE {
            true => {
                Err(call
                    .fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the pointer is not in any allocation"))
            }
            false => Ok(None),
        };
    };
    call.judge(Step::UseIn { id, context }).map(|_| Some(start))
}

/// Checks that `device` can reach what is at `address`, if that is device memory.
#[inline]
pub(super) fn check_peer_access<D: Driver>(
    call: &mut Call<D>,
    device: Device,
    address: usize,
) -> Outcome {
    if !call.driver.has(Feature::PeerAccess)
        && let Some(&Region { owner, kind: MemoryKind::Device, device: Some(home), .. }) =
            call.tracker.regions.live_at(address)
    {
        call.judge(Step::PeerAccess { owner, home, device })?;
    }
    Ok(())
}

/// Makes `command` a user of `size` bytes at `address`, which are of the placement's context or the
/// program's own.
pub(super) fn operand<D: Driver>(
    call: &mut Call<D>,
    command: &mut Command,
    Placement { context, device, .. }: Placement,
    (access, address, size): (Access, usize, usize),
) -> Outcome {
    let end = address.saturating_add(size);
    forget_reused(call, address..end.max(address.saturating_add(1)));
    if size > 0 {
        check_peer_access(call, device, address)?;
    }
    command.uses.extend(call.tracker.imports.at(address).map(|(_, &id)| id));
    let region = call.tracker.regions.at(address);
    let outside =
        if region.is_none() && size > 0 { D::locate(address, size) } else { Outside::Mapped };
    let live = region.filter(|it| it.is_reserved || it.freed.is_none());
    let live = live.map(|region| (region.owner, region.is_reserved));
    let is_faulty = call.judge(Step::Operand { command, address, size, outside })?;
    // No memory reaches the end of the addresses, and no later sum has to mind that.
    command.is_faulty |= is_faulty || end == usize::MAX;
    if let Some((id, is_reserved)) = live
        && handles::check_alive(call, id)?
    {
        command.pages.extend((is_reserved && !is_faulty).then_some((access, address..end)));
        command.uses.push(id);
        call.judge(Step::UseIn { id, context })?;
    }
    Ok(())
}
