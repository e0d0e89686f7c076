//! Ends claims as the host sees commands finish, and sees their writes flushed.
//!
//! A write is flushed by any command at or after it that signals an event with host scope, once the
//! host has seen that command, by whatever event. A wait for a queue, a list or a fence is taken to
//! flush all that the host has seen.

use std::sync::Arc;

use ze_guard::{Claim, Delivery, Home, Role, stack};
use ze_report::ObjectKind;
use ze_validate::checker::State;
use ze_validate::order::{Goal, Work};
use ze_validate::rules::Staleness;
use ze_validate::tracker::Event;

use super::overruns;
use crate::host_watch::{Flush, User};
use crate::scheduling::Job;
use crate::simulator::Call;

/// A write that has this many flushes which nothing orders counts as its own.
const MOST_FLUSHES: usize = 8;

/// Notes the flush that `job`, which has run, ends with.
pub(super) fn ran(call: &mut Call, Job { work, submission, .. }: &Job) {
    let command = &submission.command;
    let is_counter_based =
        command.links.signal.as_ref().is_some_and(|it| it.state.is_counter_based);
    let staleness = match (is_counter_based, command.has_signal_scope) {
        _ if !call.driver.spec().needs_flush => None,
        (true, _) => Some(Staleness::OnlyQueried),
        (false, false) => Some(Staleness::OnlyWaitScope),
        (false, true) => None,
    };
    let Some(host) = call.driver.host.as_mut().filter(|_| command.has_host_scope) else { return };
    for (role, user) in host.watch.owners() {
        // Whoever sees this flush has seen those before it.
        let is_implied = |earlier: &Flush| {
            (earlier.staleness.is_none() || staleness.is_some())
                && work.clock().is_some_and(|it| earlier.work.has_finished_for(it))
        };
        if role == Role::Read || !user.is_at_or_before(work) || user.flushes.iter().any(is_implied)
        {
            continue;
        }
        if user.flushes.len() < MOST_FLUSHES {
            user.flushes.push(Flush { work: Arc::clone(work), staleness });
        } else {
            user.flushes = [Flush { work: Arc::clone(&user.work), staleness: None }].into();
        }
    }
}

/// Notes that the current call has reached `goal`.
#[inline]
pub(crate) fn goal_seen(call: &mut Call, goal: &Goal) {
    if call.driver.host.is_none() {
        return;
    }
    let flushes = match goal {
        Goal::Signal(signal) if signal.id.kind() == ObjectKind::Event => {
            let event = call.tracker.objects.body::<Event>(signal.id);
            signal.state.is_counter_based
                && call.entry().name == "zeEventHostSynchronize"
                && event.is_none_or(Event::has_host_scope)
        }
        _ => true,
    };
    if flushes {
        flushed(call);
    }
}

/// Notes that all is flushed that the host has seen, or is about to.
pub(crate) fn flushed(call: &mut Call) {
    call.driver.host.iter_mut().for_each(|host| host.has_flushed = true);
}

/// Ends the claims of `kernel` and of all before it, since it may have told the host of its results.
pub(crate) fn published(call: &mut Call, kernel: &Arc<Work>) {
    if let Some(host) = &mut call.driver.host {
        host.watch.end(|claim| claim.owner.is_at_or_before(kernel));
    }
}

/// Shows the host what the commands up to `tick` have written, since it may be spinning on that.
pub(crate) fn deliver(call: &mut Call, tick: u64) {
    if let Some(host) = &mut call.driver.host {
        let is_due = |claim: &Claim<User>| {
            claim.role == Role::Write
                && claim.delivery != Delivery::Early
                && claim.owner.work.submitted <= tick
        };
        host.watch.revise(is_due, |claim| claim.delivery = Delivery::Early);
        host.unasked.start = host.unasked.start.max(tick + 1);
    }
}

/// Ends the claims of what the host has seen since the last time.
///
/// Unless the program's `frees_are_seen`, no claim on its own memory outlasts its command.
pub(super) fn update(call: &mut Call, frees_are_seen: bool) {
    let State { driver, tracker, .. } = &mut **call;
    let Some(host) =
        driver.host.as_mut().filter(|it| it.has_flushed || it.progress != tracker.progress())
    else {
        return;
    };
    let (clock, has_flushed) = (tracker.order.host(), host.has_flushed);
    (host.progress, host.has_flushed) = (tracker.progress(), false);
    let is_seen = |claim: &Claim<User>| claim.owner.work.has_finished_for(clock);
    let stays_unflushed = |claim: &Claim<User>| {
        claim.role != Role::Read
            && !has_flushed
            && claim.owner.seen_flushes(clock).all(|flush| flush.staleness.is_some())
            && claim.covers_a_page()
            && (claim.home() != Home::Heap || (frees_are_seen && !may_be_on_a_stack(claim)))
    };
    host.watch
        .end(|it| tracker.is_forgiven(&it.owner.work) || (is_seen(it) && !stays_unflushed(it)));
    host.watch.revise(|it| it.role == Role::Write && is_seen(it), |it| it.role = Role::Unflushed);
    overruns::check_some(call);
}

/// A thread gives its stack back with no free, and would die at a guard that is left there.
fn may_be_on_a_stack(claim: &Claim<User>) -> bool {
    // One that is unflushed already has passed this test.
    claim.role != Role::Unflushed && stack::may_hold(claim.bounds().start)
}
