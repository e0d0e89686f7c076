//! What follows from submitted commands: their clocks, their races, and the threads that they free.

use std::ops::Range;
use std::sync::Arc;

use super::driver::{Driver, Feature};
use crate::checker::{Alarm, Call, State};
use crate::order::{Access, Footprint, Ordered, Signal, Trigger, Use, Work};
use crate::rules::Step;
use crate::tracker::{Launch, MemoryKind, Operation, Submission};

/// Orders every command that can be, and hands it to the driver.
pub(super) fn settle<D: Driver>(call: &mut Call<D>) {
    while let Some(mut ordered) = call.tracker.order.next_ordered() {
        if matches!(ordered.command.operation(), Operation::QueryTimestamps(_)) {
            bind_timestamps(call, &mut ordered);
        }
        let Ordered { command: submission, work, host, .. } = &ordered;
        call.sleepers.wake(Alarm::Order(Trigger::Timeline(work.timeline)));
        if let Some(signal) = &submission.command.links.signal {
            call.sleepers.wake(Alarm::Order(Trigger::of(signal)));
        }
        let operation = submission.operation();
        let awaits_bytes = D::REPORTS_RUNS && matches!(operation, Operation::Launch(_));
        if !matches!(operation, Operation::Nothing)
            && !call.tracker.races.postpone(work, host, awaits_bytes)
        {
            record_accesses(call, work, &operation.accesses());
        }
        call.driver.ordered(ordered);
    }
    for hazard in call.tracker.order.take_hazards() {
        judge_outcome(call, Step::Hazard(&hazard));
    }
}

/// Ties a query to the signals that come before it. By the time that it runs, later commands may
/// have been ordered that reset those events.
#[cold]
fn bind_timestamps<D>(call: &mut Call<D>, Ordered { command, work, .. }: &mut Ordered<Submission>) {
    let operation = &mut Arc::make_mut(&mut command.command).operation;
    let (Operation::QueryTimestamps(queries), Some(clock)) = (operation, work.clock()) else {
        return;
    };
    for (state, _) in queries {
        match state.frozen_for(clock) {
            Some(frozen) => *state = frozen,
            None => judge_outcome(call, Step::EarlyQuery(work)),
        }
    }
}

/// Judges what has happened already, so that there is no call left to refuse.
fn judge_outcome<D>(call: &mut Call<D>, step: Step) {
    let _ = call.judge(step);
}

fn record_accesses<D>(call: &mut Call<D>, work: &Arc<Work>, accesses: &[(Access, Footprint)]) {
    let State { tracker, .. } = &mut **call;
    if accesses.is_empty() || tracker.has_lost_track() {
        return;
    }
    let recorded = tracker.races.record(&tracker.order, work, accesses);
    if let Some(race) = &recorded.race {
        judge_outcome(call, Step::Race(race));
    }
    if recorded.has_overflowed {
        judge_outcome(call, Step::HistoryOverflow);
    }
}

/// Signals an ordinary event from the host, as having run between two `times` of the device's clock.
pub fn signal<D: Driver>(call: &mut Call<D>, signal: &Signal, times: Range<u64>) {
    let site = call.here();
    call.tracker.next_tick();
    call.tracker.order.signal_from_host(signal, site, times);
    call.sleepers.wake(Alarm::Order(Trigger::of(signal)));
    settle(call);
}

/// A simulator tells that a kernel has touched `bytes` of one allocation.
pub fn touched<D: Driver>(
    call: &mut Call<D>,
    work: &Arc<Work>,
    launch: &Launch,
    bytes: &Footprint,
) {
    let Some(region) = call.tracker.regions.at(bytes.bounds().start) else { return };
    let (owner, base, is_reserved) = (region.owner, region.base(), region.is_reserved);
    // An observer may excuse a release for which the declaration alone is to blame.
    let matters =
        call.options.counts_only_touches || (call.log.observer().is_some() && !region.is_evicted());
    // The arguments were judged when it was appended.
    let home = region
        .device
        .filter(|_| region.kind == MemoryKind::Device && !launch.named.contains(&owner));
    let is_news = match launch.declares(region, work.submitted) {
        true => matters && !launch.named.contains(&owner),
        false => region.resident.contains(&work.submitted),
    };
    if is_news {
        let user = Use::by(work);
        judge_outcome(call, Step::Touch { user: &user, base });
        call.tracker.add_use(owner, user);
    }
    if let Some(home) = home.filter(|_| !call.driver.has(Feature::PeerAccess)) {
        judge_outcome(call, Step::IndirectPeerAccess { work, base, home });
    }
    if is_reserved {
        bytes.pieces().for_each(|range| call.tracker.claim_pages(range, work));
    }
}

/// A simulator tells that a command has run, with what it accessed besides the bytes that it names.
///
/// It does so for every command, in an order that agrees with their clocks.
#[inline]
pub fn ran<D>(
    call: &mut Call<D>,
    work: &Arc<Work>,
    submission: &Submission,
    further: Vec<(Access, Footprint)>,
) {
    if call.tracker.races.resume(work) {
        let mut accesses = submission.operation().accesses();
        accesses.extend(further);
        record_accesses(call, work, &accesses);
    }
}
