//! An instance's lock, and the threads that sleep on it.
//!
//! These are the standard library's locks, which keep no list of threads and so survive `fork`.

use std::sync::atomic::AtomicBool;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::state::State;

pub(crate) struct Instance {
    state: Mutex<State>,
    progress: Condvar,
    /// Cleared when its `Fake` is dropped, for the threads that remember it.
    pub is_registered: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Sleepers {
    count: usize,
    /// The tick that they were last woken for.
    woken_for: u64,
    /// A tick, and how many threads found at that tick that their endless waits cannot end.
    pub stuck: (u64, usize),
}

impl Instance {
    pub(crate) fn new(state: State) -> Self {
        Self {
            state: Mutex::new(state),
            progress: Condvar::new(),
            is_registered: AtomicBool::new(true),
        }
    }

    /// A panic under the lock is a finding, after which the program goes on.
    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Wakes the sleepers if anything has happened. Call it before giving up the lock.
    pub(crate) fn announce(&self, state: &mut State) {
        let tick = state.tick();
        if std::mem::replace(&mut state.sleepers.woken_for, tick) != tick
            && state.sleepers.count > 0
        {
            self.progress.notify_all();
        }
    }

    /// Gives up the lock until something happens, or for `limit`.
    pub(crate) fn sleep<'a>(
        &self,
        mut state: MutexGuard<'a, State>,
        limit: Duration,
    ) -> MutexGuard<'a, State> {
        self.announce(&mut state);
        state.sleepers.count += 1;
        let (mut state, _) =
            self.progress.wait_timeout(state, limit).unwrap_or_else(PoisonError::into_inner);
        state.sleepers.count -= 1;
        state
    }
}
