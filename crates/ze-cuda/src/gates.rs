//! Keeps frees from waiting on work that only the caller can release.
//!
//! A *gate* is an event that a stream waits on although nothing that signals it has been submitted,
//! such as a user event. CUDA's frees and unloads may wait until the whole GPU is idle, and Level
//! Zero's do not, so a correct program may free something and then open its gate. While a gate is
//! closed, such calls are therefore put off until the first one that finds all gates open, or until
//! their memory is needed.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire};

use level_zero_sys::ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
use parking_lot::Mutex;

use crate::error::{Failure, Result};

type Release = Box<dyn FnOnce() -> Result + Send>;

/// Nothing signals the event, and nothing waits for it.
const IDLE: u8 = 0;
/// The event is signalled, or a command that signals it has been submitted.
const PROMISED: u8 = 1;
/// A stream waits for the event, and nothing signals it yet.
const CLOSED: u8 = 2;

/// What [`Gates`] knows of one event. All zeroes are a new event.
#[derive(Default)]
pub(crate) struct Gate(AtomicU8);

impl Gate {
    #[inline]
    pub(crate) fn reset(&self) {
        // A closed gate stays closed. Only a reset leaves `PROMISED`, so nothing comes in between.
        if self.0.load(Acquire) == PROMISED {
            self.0.store(IDLE, Ordering::Release);
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.load(Acquire) == CLOSED
    }
}

#[derive(Default)]
pub(crate) struct Gates(Mutex<State>);

#[derive(Default)]
struct State {
    closed: usize,
    put_off: Vec<Release>,
}

impl Gates {
    /// Call this before a stream is told to wait for the event.
    pub(crate) fn before_wait(&self, gate: &Gate) {
        if gate.0.load(Acquire) == IDLE {
            let mut state = self.0.lock();
            if gate.0.compare_exchange(IDLE, CLOSED, AcqRel, Acquire).is_ok() {
                state.closed += 1;
            }
        }
    }

    /// Runs `signal`, which signals the event or submits a command that will.
    #[inline]
    pub(crate) fn open<T>(&self, gate: &Gate, signal: impl FnOnce() -> T) -> T {
        // The gate is touched first: whoever sees the signal may at once destroy the event.
        let was_closed = gate.0.swap(PROMISED, AcqRel) == CLOSED;
        let outcome = signal();
        if was_closed {
            self.0.lock().closed -= 1;
        }
        outcome
    }

    /// Runs `release` and those that were put off, or puts it off too. Returns the first failure.
    pub(crate) fn when_open(&self, release: Release) -> Result {
        // The lock is held throughout, so that no gate closes under a release that has begun.
        let mut state = self.0.lock();
        state.put_off.push(release);
        if state.closed > 0 { Ok(()) } else { state.catch_up() }
    }

    /// Runs `create`; and if memory runs out, runs the releases that were put off and tries again.
    pub(crate) fn with_room(&self, mut create: impl FnMut() -> Result) -> Result {
        let (code, cause) = match create() {
            Err(Failure { code: code @ ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, cause }) => {
                (code, cause)
            }
            outcome => return outcome,
        };
        let mut state = self.0.lock();
        let put_off = state.put_off.len();
        ensure!(
            state.closed == 0 || put_off == 0,
            code,
            "{cause}; {put_off} frees must wait until the host signals an event that a queue waits for"
        );
        // Even with nothing left to release: another thread may just have done it.
        state.catch_up()?;
        drop(state);
        create()
    }
}

impl State {
    fn catch_up(&mut self) -> Result {
        let outcomes: Vec<Result> = self.put_off.drain(..).map(|release| release()).collect();
        outcomes.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// Asks for a release called `name`, and returns the names of all that have run since.
    fn releaser(gates: &Gates) -> impl Fn(char) -> String {
        let (sender, released) = mpsc::channel();
        move |name| {
            let sender = sender.clone();
            let release = move || {
                sender.send(name).unwrap();
                Ok(())
            };
            gates.when_open(Box::new(release)).unwrap();
            released.try_iter().collect()
        }
    }

    #[test]
    fn releases_are_put_off_until_every_gate_is_open() {
        let (gates, first, second) = (Gates::default(), Gate::default(), Gate::default());
        let release = releaser(&gates);
        for gate in [&first, &first, &second] {
            gates.before_wait(gate);
        }
        assert_eq!(release('a'), "");
        gates.open(&first, || ());
        assert_eq!(release('b'), "");
        gates.open(&second, || ());
        assert_eq!(release('c'), "abc");
    }

    #[test]
    fn running_out_of_memory_runs_the_releases_that_were_put_off() {
        let (gates, gate) = (Gates::default(), Gate::default());
        let (sender, freed) = mpsc::channel();
        let full = || Failure::new(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "full");
        let allocate = || gates.with_room(|| freed.try_recv().map_err(|_| full()));
        gates.before_wait(&gate);
        gates.when_open(Box::new(move || sender.send(()).map_err(|_| full()))).unwrap();
        assert!(allocate().unwrap_err().cause.starts_with("full; 1 frees must wait"));
        gates.open(&gate, || ());
        assert_eq!(allocate(), Ok(()));
        assert_eq!(allocate(), Err(full()));
    }

    #[test]
    fn a_promised_event_is_no_gate_until_it_is_reset() {
        let (gates, gate) = (Gates::default(), Gate::default());
        let release = releaser(&gates);
        gates.open(&gate, || ());
        gates.before_wait(&gate);
        assert_eq!(release('a'), "a");
        gate.reset();
        gates.before_wait(&gate);
        gate.reset();
        assert_eq!(release('b'), "");
    }
}
