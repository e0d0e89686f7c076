//! Everything that one checker knows, behind its one lock.

use std::ffi::CString;
use std::mem::{self, ManuallyDrop};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError, Weak};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::calls::Calls;
use super::options::Options;
use super::sleepers::Sleepers;
use super::stalls::Stalls;
use crate::diagnostics::Log;
use crate::tracker::Tracker;

/// The parts of a checker, each of which keeps its own state. `D` is that of the driver below.
#[derive(Debug)]
pub struct State<D> {
    pub options: Options,
    pub tracker: Tracker,
    pub log: Log,
    pub calls: Calls,
    pub sleepers: Sleepers,
    pub(crate) stalls: Stalls,
    pub driver: D,
    /// Whether this process has initialised Level Zero.
    pub is_initialized: bool,
    pub is_lost: bool,
    /// Whether a wait was given up, so that the device may be stuck for good.
    pub(crate) has_deadlocked: bool,
    /// What went wrong last, by [`crate::system::threads::token`].
    pub last_errors: FxHashMap<usize, CString>,
}

impl<D> State<D> {
    fn new(options: Options, driver: D) -> Self {
        Self {
            tracker: Tracker::default(),
            log: Log::new(options.num_callers, options.note.clone()),
            calls: Calls::default(),
            sleepers: Sleepers::default(),
            stalls: Stalls::default(),
            options,
            driver,
            is_initialized: false,
            is_lost: false,
            has_deadlocked: false,
            last_errors: FxHashMap::default(),
        }
    }

    /// Starts afresh in a child process, which owes nothing for its parent's objects.
    pub(crate) fn become_child(&mut self, driver: D) {
        let fresh = Self::new(self.options.clone(), driver);
        // The program may still read the parent's memory, so none of it is freed.
        let mut parent = ManuallyDrop::new(mem::replace(self, fresh));
        mem::swap(&mut self.log, &mut parent.log);
        self.log.clear();
        self.tracker = Tracker::for_child(&mut parent.tracker);
    }
}

#[derive(Debug)]
pub struct Checker<D> {
    state: Mutex<State<D>>,
    number: u32,
    /// Cleared when its owner is dropped, for the threads that remember it.
    is_open: AtomicBool,
    this: Weak<Self>,
}

impl<D> Checker<D> {
    pub(crate) fn new(number: u32, options: Options, driver: D) -> Arc<Self> {
        let (state, is_open) = (Mutex::new(State::new(options, driver)), AtomicBool::new(true));
        Arc::new_cyclic(|this| Self { state, number, is_open, this: this.clone() })
    }

    /// Tells it from the other checkers of the process.
    #[inline]
    pub fn number(&self) -> u32 {
        self.number
    }

    /// For a thread of the driver's, which must not keep it alive.
    pub fn downgrade(&self) -> Weak<Self> {
        self.this.clone()
    }

    /// A panic under the lock is a finding, after which the program goes on.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, State<D>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the lock comes free within `limit`. It does not if the calling thread holds it.
    pub fn comes_free(&self, limit: Duration) -> bool {
        let start = Instant::now();
        while matches!(self.state.try_lock(), Err(TryLockError::WouldBlock)) {
            if start.elapsed() > limit {
                return false;
            }
            std::thread::sleep(Duration::from_micros(100));
        }
        true
    }

    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Relaxed)
    }

    pub(crate) fn close(&self) {
        self.is_open.store(false, Ordering::Relaxed);
    }
}
