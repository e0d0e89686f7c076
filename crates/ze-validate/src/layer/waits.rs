//! The host's waits and polls: the only ways in which it learns what has finished.
//!
//! While a goal is blocked, the thread sleeps here and not in the driver, so that a wait which
//! nothing can end is found on any driver.

use std::mem;
use std::time::{Duration, Instant};

use level_zero_sys::*;

use super::driver::{Deadline, Driver};
use super::{handles, losses, stalls};
use crate::checker::{Alarm, Call, Outcome};
use crate::names::Id;
use crate::order::{Blockage, Cause, Goal};
use crate::rules::Step;
use crate::system::threads;

/// The timeout that means no limit.
pub(super) const FOREVER: u64 = u64::MAX;

/// How often a blocked wait looks at the rest of the process.
const RECHECK: Duration = Duration::from_millis(50);

/// While other threads go on calling, a wait gets this many graces in which its chain may move.
const GRACES: u32 = 3;

/// Waits up to `timeout` nanoseconds. Other threads may have changed anything by its return.
pub fn wait<D: Driver>(call: &mut Call<D>, goal: &Goal, timeout: u64) -> Outcome {
    let start = (timeout > 0 && call.log.timeline().is_some()).then(Instant::now);
    let outcome = match Deadline::after(timeout) {
        Deadline::Now => pursue(call, goal, Deadline::Now),
        deadline => stalls::around(call, goal, |call| pursue(call, goal, deadline)),
    };
    if let Some((start, observer)) = start.zip(call.log.timeline()) {
        observer.span("host", call.entry().name, start..Instant::now());
    }
    outcome
}

/// [`wait`] in a call on `id`, which no other thread may destroy meanwhile.
pub(super) fn wait_on<D: Driver>(call: &mut Call<D>, id: Id, goal: &Goal, timeout: u64) -> Outcome {
    let outcome = wait(call, goal, timeout);
    stalls::polled(call, id, goal, outcome);
    if timeout > 0 && call.tracker.objects.get(id).is_none() {
        handles::check_alive(call, id)?;
    }
    outcome
}

/// Waits for all that has been submitted to a queue or an immediate list.
pub(super) fn synchronize<D: Driver>(call: &mut Call<D>, stream: Id, timeout: u64) -> Outcome {
    let goal = Goal::Work(Vec::from_iter(call.tracker.order.all_of(stream)));
    wait_on(call, stream, &goal, timeout)
}

fn pursue<D: Driver>(call: &mut Call<D>, goal: &Goal, deadline: Deadline) -> Outcome {
    let mut watch = None;
    loop {
        if call.is_lost {
            return Err(call.fail(ZE_RESULT_ERROR_DEVICE_LOST, "the device was lost"));
        }
        if let Some(seen) = D::wait(call, goal, deadline)? {
            seen.iter().for_each(|target| call.tracker.order.learn(target));
            return Ok(());
        }
        let left = deadline.remaining().ok_or(ZE_RESULT_NOT_READY)?;
        let is_endless = deadline == Deadline::Never;
        if is_endless && watch.get_or_insert_with(|| Watch::new(call)).is_hopeless(call, goal) {
            give_up(call, goal)?;
        } else if !call.is_lost {
            let alarm =
                call.tracker.order.resolve(goal).map_or_else(Alarm::Order, |_| Alarm::Device);
            call.sleep_as(alarm, left.min(RECHECK), is_endless);
            stalls::tell_of_threads(call);
        }
    }
}

/// Reports a deadlock, unless the driver knows of a signal that the checker has missed.
fn give_up<D: Driver>(call: &mut Call<D>, goal: &Goal) -> Outcome {
    let blockage = Blockage::of(&call.tracker.order, goal);
    if let Cause::NeverSignalled(signal) = &blockage.cause
        && D::is_signalled_unseen(call, signal.id)
    {
        losses::lose_track(call, "an event was signalled by something that the checker cannot see");
        return Ok(());
    }
    let tick = call.tracker.tick();
    call.tracker.forgive(tick);
    call.has_deadlocked = true;
    call.judge(Step::Stuck { goal, blockage: &blockage }).map(drop)
}

/// Decides when an endless wait that is blocked has become a deadlock.
struct Watch {
    looked: Instant,
    tick: u64,
    /// How long nothing at all has happened.
    quiet: Duration,
    /// How long ago the chain was last looked at, and what it was then.
    since_chain: Duration,
    chain: Vec<(u64, u64)>,
    /// For how many graces the chain has been the same.
    graces: u32,
}

impl Watch {
    fn new<D>(call: &Call<D>) -> Self {
        let (quiet, since_chain, chain, graces) = Default::default();
        Self {
            looked: Instant::now(),
            tick: call.tracker.tick(),
            quiet,
            since_chain,
            chain,
            graces,
        }
    }

    fn is_hopeless<D: Driver>(&mut self, call: &Call<D>, goal: &Goal) -> bool {
        // A much longer gap means that the process was stopped, and its other threads with it.
        let elapsed = mem::replace(&mut self.looked, Instant::now()).elapsed().min(2 * RECHECK);
        let is_quiet = mem::replace(&mut self.tick, call.tracker.tick()) == self.tick;
        if call.driver.is_busy() {
            return false;
        }
        let grace = call.options.deadlock_grace;
        self.quiet = if is_quiet { self.quiet + elapsed } else { Duration::ZERO };
        self.since_chain += elapsed;
        // Threads that go on calling may be on their way to the signal, and a busy machine delays them.
        if self.since_chain >= grace && self.since_chain.div_f64(threads::slowdown()) >= grace {
            let chain = Blockage::of(&call.tracker.order, goal).fingerprint();
            self.graces = if chain == self.chain { self.graces + 1 } else { 1 };
            (self.since_chain, self.chain) = (Duration::ZERO, chain);
        }
        let powerless = 1 + call.sleepers.stuck() + call.driver.idle_threads();
        self.quiet >= grace || self.graces >= GRACES || threads::count() == Some(powerless)
    }
}
