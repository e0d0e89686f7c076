//! The host's waits and polls: the only ways in which it learns what has finished.

use std::time::{Duration, Instant};

use level_zero_sys::*;

use super::order::Awaited;
use super::signal::Source;
use super::{SignalRef, Target};
use crate::Schedule;
use crate::call::{Call, Outcome};
use crate::objects::Id;
use crate::state::State;

/// The timeout that means no limit.
pub(crate) const FOREVER: u64 = u64::MAX;
/// A timeout of a day or more is meant as no limit too.
const ENDLESS: Duration = Duration::from_secs(24 * 60 * 60);
/// How often an endless wait looks whether the other threads have ended.
const RECHECK: Duration = Duration::from_millis(50);

/// What the host waits for.
pub(crate) enum Goal {
    /// Whatever signals an ordinary event or a fence.
    Flag(SignalRef),
    Work(Vec<Target>),
}

impl Goal {
    pub(crate) fn of(flag: &SignalRef) -> Self {
        match Awaited::of(flag) {
            Some(Awaited::Flag(flag)) => Self::Flag(flag),
            Some(Awaited::Work(work)) => Self::Work(vec![Target::alone(&work)]),
            None => Self::Work(Vec::new()),
        }
    }
}

impl FromIterator<Target> for Goal {
    fn from_iter<I: IntoIterator<Item = Target>>(targets: I) -> Self {
        Self::Work(Vec::from_iter(targets))
    }
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Patience {
    /// Answers with what has run so far, then runs what the goal needs. So a loop of polls ends,
    /// while a program that ignores the answer has learnt nothing.
    Poll,
    Wait,
}

impl State {
    /// Whether `goal` is reached, in which case the host has now seen it.
    pub(super) fn pursue(&mut self, goal: &Goal, patience: Patience) -> bool {
        let flag = match goal {
            Goal::Work(targets) => return self.reach(targets, patience),
            Goal::Flag(flag) => flag,
        };
        let (mut source, stale) = {
            let state = flag.signal.lock();
            (state.current.clone(), state.stale_for(self.engine.host()))
        };
        if let Some((earlier, reset)) = stale {
            // Until it has seen the flag down, the host cannot tell the old signal from a new one.
            let is_up = source.as_ref().is_some_and(|source| match source {
                Source::Host { .. } => true,
                Source::Work(work) => work.times().is_some(),
            });
            let reset = [Target::alone(&reset)];
            if patience == Patience::Poll && !is_up && self.reach(&reset, patience) {
                return self.pursue(goal, patience);
            }
            source = Some(earlier);
        }
        match source {
            Some(Source::Host { .. }) => true,
            Some(Source::Work(work)) => self.reach(&[Target::alone(&work)], patience),
            None => false,
        }
    }

    fn reach(&mut self, targets: &[Target], patience: Patience) -> bool {
        if targets.iter().any(|target| target.work.clock().is_none()) {
            return false;
        }
        if targets.iter().any(|target| self.still_to_run(target).is_some()) {
            let is_poll = patience == Patience::Poll;
            if self.scheduler.is_stopped()
                || (is_poll && self.scheduler.schedule == Schedule::Manual)
            {
                return false;
            }
            targets.iter().for_each(|target| self.run_for(target));
            if is_poll {
                return false;
            }
        }
        targets.iter().for_each(|target| self.learn(target));
        true
    }
}

impl Call<'_> {
    /// Waits up to `timeout` nanoseconds. Other threads may have changed anything by its return.
    pub(crate) fn wait(&mut self, goal: &Goal, timeout: u64) -> Outcome {
        if timeout == 0 {
            if self.pursue(goal, Patience::Poll) {
                return Ok(());
            }
            self.hurry_callbacks();
            return Err(ZE_RESULT_NOT_READY);
        }
        let start = self.scheduler.now();
        let outcome = self.block(goal, Duration::from_nanos(timeout));
        let (function, end) = (self.function(), self.scheduler.now());
        self.trace(|| ("host".to_owned(), function.to_owned()), start..end);
        outcome
    }

    /// [`Self::wait`] in a call on `id`, which no other thread may destroy meanwhile.
    pub(crate) fn wait_on(&mut self, id: Id, goal: &Goal, timeout: u64) -> Outcome {
        let outcome = self.wait(goal, timeout);
        if timeout > 0 && self.objects.get(id).is_none() {
            self.check_usable(id);
        }
        outcome
    }

    fn block(&mut self, goal: &Goal, timeout: Duration) -> Outcome {
        let start = Instant::now();
        let is_endless = timeout >= ENDLESS;
        let mut quiet_since = (start, self.tick());
        loop {
            if self.scheduler.is_lost {
                return Err(self.fail(ZE_RESULT_ERROR_DEVICE_LOST, "the device was lost"));
            }
            if self.pursue(goal, Patience::Wait) {
                return Ok(());
            }
            // Another thread may be watching memory for the work that can be done.
            if self.scheduler.schedule != Schedule::Manual {
                self.run_all();
            }
            self.hurry_callbacks();
            if quiet_since.1 != self.tick() {
                quiet_since = (Instant::now(), self.tick());
            }
            if !is_endless {
                let left = timeout.checked_sub(start.elapsed()).ok_or(ZE_RESULT_NOT_READY)?;
                self.sleep(left);
            } else if self.is_hopeless(quiet_since.0.elapsed()) {
                return Err(self.report_deadlock(goal));
            } else {
                self.sleep_stuck(RECHECK);
            }
        }
    }

    /// Whether nothing is left that could end a wait, after `quiet` without any progress.
    fn is_hopeless(&self, quiet: Duration) -> bool {
        if self.callbacks.is_busy() && !self.scheduler.is_held {
            return false;
        }
        let ours = usize::from(self.callbacks.has_thread()) + usize::from(self.watchdog.has_thread);
        let stuck = 1 + self.stuck_threads() + ours;
        quiet >= self.settings.deadlock_grace || threads().is_some_and(|threads| threads <= stuck)
    }
}

/// How many threads the process has.
fn threads() -> Option<usize> {
    Some(std::fs::read_dir("/proc/self/task").ok()?.count())
}
