//! Tells the observer of the waits, and the loops of polls, that last.

use level_zero_sys::ZE_RESULT_NOT_READY;

use crate::checker::{Call, Outcome, Waiter};
use crate::names::Id;
use crate::order::{Blockage, Goal};
use crate::rules::{self, Scene, Step};
use crate::system::threads;

fn is_wanted<D>(call: &Call<D>) -> bool {
    call.log.observer().is_some_and(|observer| observer.wants_stalls())
}

/// Runs `wait`, which may sleep for as long as `goal` is not reached.
pub(super) fn around<D>(
    call: &mut Call<D>,
    goal: &Goal,
    wait: impl FnOnce(&mut Call<D>) -> Outcome,
) -> Outcome {
    if !is_wanted(call) {
        return wait(call);
    }
    let waiter = Waiter::Thread(threads::token());
    note(call, waiter, goal);
    let outcome = wait(call);
    end(call, waiter);
    outcome
}

/// Notes how a poll, or a wait with a limit, of `id` has ended.
#[inline]
pub(super) fn polled<D>(call: &mut Call<D>, id: Id, goal: &Goal, outcome: Outcome) {
    if outcome == Err(ZE_RESULT_NOT_READY) && is_wanted(call) {
        note(call, Waiter::Polls(id), goal);
        tell(call, Waiter::Polls(id));
    } else if !call.stalls.is_empty() {
        end(call, Waiter::Polls(id));
    }
}

/// Tells of the threads that have been inside a wait for long. Someone has to, twice a second.
pub fn tell_of_threads<D>(call: &mut Call<D>) {
    call.stalls.threads().into_iter().for_each(|waiter| tell(call, waiter));
}

fn note<D>(call: &mut Call<D>, waiter: Waiter, goal: &Goal) {
    let (function, site) = (call.entry().name, call.here());
    call.stalls.note(waiter, goal, function, site);
}

fn end<D>(call: &mut Call<D>, waiter: Waiter) {
    if let Some((serial, observer)) = call.stalls.end(waiter).zip(call.log.observer()) {
        observer.resumed(serial);
    }
}

fn tell<D>(call: &mut Call<D>, waiter: Waiter) {
    let Some((stall, observer)) = call.stalls.take_due(waiter).zip(call.log.observer()) else {
        return;
    };
    let blockage = &Blockage::of(&call.tracker.order, &stall.goal);
    let (mut scene, is_poll) =
        (Scene::new(&call.tracker, stall.function), matches!(waiter, Waiter::Polls(_)));
    rules::judge(
        &Step::Stalled { goal: &stall.goal, blockage, site: stall.site, is_poll },
        &mut scene,
    );
    for finding in scene.into_objections().into_iter().filter_map(|it| it.finding) {
        observer.stalled(stall.serial, &call.log.render(&finding), stall.validity());
    }
}
