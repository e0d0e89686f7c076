//! Waking futures when the device has come far enough.
//!
//! Level Zero has no callback for a completion, so a thread asks on behalf of the futures of one
//! context. It is started by the first that has to wait, and ends soon after the last.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use crate::sync::{self, Mutex, thread};
use crate::{Error, ErrorKind, Result};

/// For this long after anything has happened, the thread asks again at once.
const EAGER: Duration = Duration::from_micros(100);
/// After that it sleeps for an eighth of the time that has passed, and this long at most.
const LONGEST_PAUSE: Duration = Duration::from_millis(1);
/// How long it stays with nothing to watch, so that a series of futures shares one thread.
const LINGER: Duration = if cfg!(shuttle) { Duration::ZERO } else { Duration::from_millis(20) };

#[derive(Debug, Default)]
pub(crate) struct Watcher(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    /// Filled by `add`; taken by the thread.
    arrivals: Vec<Arc<Watch>>,
    thread: Option<thread::Thread>,
}

/// A place in a sequence that completes in order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Turn {
    pub(crate) sequence: u64,
    pub(crate) position: u64,
}

type Probe = Box<dyn FnMut() -> Result<bool> + Send>;

struct Watch {
    turn: Option<Turn>,
    /// Held while the probe runs, so that a dropped future is sure to have let go of everything.
    stage: Mutex<Stage>,
}

enum Stage {
    /// With a waker, the thread has it.
    Waiting(Probe, Option<Waker>),
    Done(Result<()>),
}

/// Resolves when its probe says yes, or fails.
#[derive(Debug)]
pub(crate) struct Until {
    watcher: Arc<Watcher>,
    watch: Arc<Watch>,
}

impl Watcher {
    /// `probe` must not block. It cannot say yes before those of earlier turns do.
    pub(crate) fn until(
        self: &Arc<Self>,
        turn: Option<Turn>,
        probe: impl FnMut() -> Result<bool> + Send + 'static,
    ) -> Until {
        let stage = Mutex::new(Stage::Waiting(Box::new(probe), None));
        Until { watcher: Arc::clone(self), watch: Arc::new(Watch { turn, stage }) }
    }

    fn add(self: &Arc<Self>, watch: &Arc<Watch>) -> Result<()> {
        let mut state = self.0.lock();
        match &state.thread {
            Some(thread) => thread.unpark(),
            None => {
                let watcher = Arc::clone(self);
                let thread = thread::Builder::new().name("ze-watcher".to_owned());
                let started = thread.spawn(move || watcher.run()).map_err(|failure| {
                    let message = format!("cannot start the thread that wakes futures: {failure}");
                    Error::new(ErrorKind::OutOfMemory, message)
                })?;
                state.thread = Some(started.thread().clone());
            }
        }
        state.arrivals.push(Arc::clone(watch));
        Ok(())
    }

    fn run(&self) {
        let (mut watches, mut last_change) = (Vec::new(), Instant::now());
        loop {
            let mut state = self.0.lock();
            if !state.arrivals.is_empty() {
                watches.append(&mut state.arrivals);
                last_change = Instant::now();
            } else if watches.is_empty() && last_change.elapsed() >= LINGER {
                state.thread = None;
                return;
            }
            drop(state);

            let (before, mut stalled) = (watches.len(), Vec::new());
            watches.retain(|watch| watch.is_still_waiting(&mut stalled));
            if watches.len() < before {
                last_change = Instant::now();
            }
            match last_change.elapsed() {
                quiet if quiet < EAGER || cfg!(shuttle) => sync::yield_now(),
                _ if watches.is_empty() => thread::park_timeout(LINGER),
                quiet => thread::park_timeout(LONGEST_PAUSE.min(quiet / 8)),
            }
        }
    }
}

impl Watch {
    /// Wakes the future if it is done. `stalled` has the turns that were not, in this round.
    fn is_still_waiting(&self, stalled: &mut Vec<Turn>) -> bool {
        let mut stage = self.stage.lock();
        let Stage::Waiting(probe, waker) = &mut *stage else { return false };
        let is_behind = |turn: Turn| {
            stalled.iter().any(|it| it.sequence == turn.sequence && it.position <= turn.position)
        };
        if self.turn.is_some_and(is_behind) {
            return true;
        }
        let outcome = probe();
        if matches!(outcome, Ok(false)) {
            stalled.extend(self.turn);
            return true;
        }
        let waker = waker.take();
        *stage = Stage::Done(outcome.map(drop));
        drop(stage);
        sync::contain_panic(|| waker.into_iter().for_each(Waker::wake));
        false
    }
}

impl Future for Until {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<()>> {
        let waker = context.waker().clone();
        let mut stage = self.watch.stage.lock();
        let (probe, known) = match &mut *stage {
            Stage::Waiting(probe, known) => (probe, known),
            Stage::Done(outcome) => return Poll::Ready(outcome.clone()),
        };
        let outcome = probe().and_then(|is_done| {
            if !is_done && known.is_none() {
                self.watcher.add(&self.watch)?;
            }
            Ok(is_done)
        });
        // Dropping a waker may drop its task, and so this future: it comes after the unlock.
        if matches!(outcome, Ok(false)) {
            let _replaced = known.replace(waker);
            drop(stage);
            return Poll::Pending;
        }
        let _ended = mem::replace(&mut *stage, Stage::Done(outcome.clone().map(drop)));
        drop(stage);
        Poll::Ready(outcome.map(drop))
    }
}

impl Drop for Until {
    fn drop(&mut self) {
        let _ended = mem::replace(&mut *self.watch.stage.lock(), Stage::Done(Ok(())));
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("turn", &self.turn).finish_non_exhaustive()
    }
}
