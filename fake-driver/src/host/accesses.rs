//! Judges what the host is doing to memory, and makes way for it: after a finding it goes on.

use std::ops::Range;
use std::sync::Arc;

use ze_guard::signals::Fault;
use ze_guard::stack::{self, Backtrace};
use ze_guard::{Claim, Home, Role, pages};
use ze_validate::layer::host;
use ze_validate::names::Site;
use ze_validate::rules::{Act, HostAccess, HostStep};
use ze_validate::tracker::{MemoryKind, Region};

use super::{findings, overruns};
use crate::host_watch::{CLAIMS, User};
use crate::memory::{self, Exposure};
use crate::simulator::Call;

/// Ends the claims that `act` on `range` breaks, and reports each. Says whether there were any.
pub(super) fn break_claims(
    call: &mut Call,
    act: Act,
    range: &Range<usize>,
    site: impl FnOnce(&mut Call) -> Site,
) -> bool {
    let Some(host) = &mut call.driver.host else { return false };
    let breaks = |claim: &Claim<User>| {
        let forbids = match act {
            Act::Free | Act::Leave => true,
            _ if claim.home() == Home::Constant => false,
            Act::Read => claim.role != Role::Read,
            Act::Write | Act::Change => true,
        };
        forbids && claim.first_in(range).is_some()
    };
    if !host.watch.claims().iter().any(breaks) {
        return false;
    }
    // A claim that this act has spoilt already is not reported a second time as changed.
    let mut broken = host.watch.end(breaks);
    let (changed, others): (Vec<_>, _) =
        host.watch.take_changes().into_iter().partition(|it| breaks(&it.claim));
    broken.extend(changed.into_iter().map(|change| change.claim));
    let site = site(call);
    for claim in &broken {
        let address = claim.first_in(range).map_or(range.start, |bytes| bytes.start);
        findings::broken(call, claim, HostAccess { act, address, site });
    }
    for change in others {
        findings::broken(
            call,
            &change.claim,
            HostAccess { act: Act::Change, address: change.bytes.start, site },
        );
    }
    true
}

/// The place that `backtrace` is of.
pub(super) fn site_of(backtrace: &Backtrace) -> impl FnOnce(&mut Call) -> Site {
    |call| host::site_at(call, backtrace.addresses())
}

/// Reports the claims on the part of the calling thread's stack that it has left.
#[inline]
pub(super) fn check_stack(call: &mut Call) {
    if !CLAIMS.is_empty() && CLAIMS.overlaps(&stack::own()) {
        let claims = call.driver.host.iter().flat_map(|host| host.watch.claims());
        for bytes in Vec::from_iter(claims.filter(|it| it.is_out_of_scope()).map(Claim::bounds)) {
            break_claims(call, Act::Leave, &bytes, |_| Site::THIS_CALL);
        }
    }
}

/// Judges an access that was denied, and says whether it was ours to deny.
pub(super) fn faulted(call: &mut Call, Fault { address, is_write, backtrace }: &Fault) -> bool {
    let (address, act) = (*address, if *is_write { Act::Write } else { Act::Read });
    let byte = address..address.saturating_add(1);
    if break_claims(call, act, &byte, site_of(backtrace)) {
        return true;
    }
    let region = call.tracker.regions.nearest(address).cloned();
    let is_stray = match &region {
        _ if memory::was_freed(address) => {
            let meant = call
                .tracker
                .regions
                .at(address)
                .or(region.as_ref().filter(|it| is_just_after(it, address)));
            let meant = meant.cloned();
            report_stray(call, act, address, meant.as_ref(), backtrace);
            return memory::map_stray_page(address);
        }
        Some(region) if region.freed.is_some() || region.kind == MemoryKind::Device => true,
        // No claim forbids it, so the program has protected the page itself.
        Some(region) if region.range.contains(&address) => return false,
        // A library's wide load may end past an allocation.
        Some(_) => *is_write,
        None => false,
    };
    let is_open = region.as_ref().is_some_and(|region| open(call, region, address));
    if is_stray && is_open {
        report_stray(call, act, address, region.as_ref(), backtrace);
    }
    is_open
}

/// Whether an access has run on from the end of `region`.
fn is_just_after(region: &Region, address: usize) -> bool {
    region.freed.is_none() && (region.range.end..region.gap_end + pages::size()).contains(&address)
}

fn report_stray(
    call: &mut Call,
    act: Act,
    address: usize,
    region: Option<&Region>,
    backtrace: &Backtrace,
) {
    let site = site_of(backtrace)(call);
    host::accessed(call, &HostAccess { act, address, site }, HostStep::Stray { region });
    region.inspect(|region| overruns::forget(call, region.base()));
}

/// Lets the host at `address`, which is in or beside `region`. Says whether that was ours to do.
fn open(call: &mut Call, region: &Region, address: usize) -> bool {
    let driver = &mut call.driver;
    let (Some(host), Some(block)) = (&mut driver.host, driver.memory.block_at(region.base()))
    else {
        return false;
    };
    if block.exposure() == Exposure::Open {
        return false;
    }
    host.watch.lift(address..address + 1);
    let opened = block.open(address);
    if block.exposure() == Exposure::Hidden {
        host.opened.extend(opened.clone().map(|pages| (Arc::clone(block), pages)));
    }
    opened.is_some()
}

/// What `address` is, for the report of a crash. `None` if it is nothing of ours.
pub(super) fn describe(call: &Call, address: usize) -> Option<String> {
    let Some(region) = call.tracker.regions.nearest(address) else {
        return memory::was_freed(address)
            .then(|| "in an allocation that was freed long ago".to_owned());
    };
    let offset = address.wrapping_sub(region.base()).cast_signed();
    let state = if region.freed.is_some() { ", which was freed" } else { "" };
    Some(format!("at offset {offset} of {}, {region}{state}", region.owner))
}
