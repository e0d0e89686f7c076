//! Keeps frees from waiting on work that only the caller can unblock.
//!
//! An event is *pending on the host* while a stream waits for it and nothing that signals it has been
//! submitted, as with a user event. CUDA's frees and unloads may wait until the whole GPU is idle, and
//! Level Zero's do not, so a correct program may free something and then signal its event. Such calls
//! are therefore put off until one finds no event pending, or until their memory is needed.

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
const PENDING: u8 = 2;

/// What [`HostEvents`] knows of one event. All zeroes are a new event.
#[derive(Default)]
pub(crate) struct EventState(AtomicU8);

impl EventState {
    #[inline]
    pub(crate) fn reset(&self) {
        // A pending event stays pending. Only a reset leaves `PROMISED`, so nothing comes in between.
        if self.0.load(Acquire) == PROMISED {
            self.0.store(IDLE, Ordering::Release);
        }
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.0.load(Acquire) == PENDING
    }
}

#[derive(Default)]
pub(crate) struct HostEvents(Mutex<State>);

#[derive(Default)]
struct State {
    pending: usize,
    put_off: Vec<Release>,
}

impl HostEvents {
    /// Call this before a stream is told to wait for the event.
    pub(crate) fn before_wait(&self, event: &EventState) {
        if event.0.load(Acquire) == IDLE {
            let mut state = self.0.lock();
            if event.0.compare_exchange(IDLE, PENDING, AcqRel, Acquire).is_ok() {
                state.pending += 1;
            }
        }
    }

    /// Runs `signal`, which signals the event or submits a command that will.
    #[inline]
    pub(crate) fn signal<T>(&self, event: &EventState, signal: impl FnOnce() -> T) -> T {
        // The state is touched first: whoever sees the signal may at once destroy the event.
        let was_pending = event.0.swap(PROMISED, AcqRel) == PENDING;
        let outcome = signal();
        if was_pending {
            self.0.lock().pending -= 1;
        }
        outcome
    }

    /// Runs `release` and those that were put off, or puts it off too. Returns the first failure.
    pub(crate) fn release(&self, release: Release) -> Result {
        // The lock is held throughout, so that no event becomes pending under a release that has begun.
        let mut state = self.0.lock();
        state.put_off.push(release);
        if state.pending > 0 { Ok(()) } else { state.catch_up() }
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
            state.pending == 0 || put_off == 0,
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
    fn releaser(host_events: &HostEvents) -> impl Fn(char) -> String {
        let (sender, released) = mpsc::channel();
        move |name| {
            let sender = sender.clone();
            let release = move || {
                sender.send(name).unwrap();
                Ok(())
            };
            host_events.release(Box::new(release)).unwrap();
            released.try_iter().collect()
        }
    }

    #[test]
    fn releases_are_put_off_until_no_event_is_pending() {
        let (host_events, first, second) =
            (HostEvents::default(), EventState::default(), EventState::default());
        let release = releaser(&host_events);
        for event in [&first, &first, &second] {
            host_events.before_wait(event);
        }
        assert_eq!(release('a'), "");
        host_events.signal(&first, || ());
        assert_eq!(release('b'), "");
        host_events.signal(&second, || ());
        assert_eq!(release('c'), "abc");
    }

    #[test]
    fn running_out_of_memory_runs_the_releases_that_were_put_off() {
        let (host_events, event) = (HostEvents::default(), EventState::default());
        let (sender, freed) = mpsc::channel();
        let full = || Failure::new(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "full");
        let allocate = || host_events.with_room(|| freed.try_recv().map_err(|_| full()));
        host_events.before_wait(&event);
        host_events.release(Box::new(move || sender.send(()).map_err(|_| full()))).unwrap();
        assert!(allocate().unwrap_err().cause.starts_with("full; 1 frees must wait"));
        host_events.signal(&event, || ());
        assert_eq!(allocate(), Ok(()));
        assert_eq!(allocate(), Err(full()));
    }

    #[test]
    fn a_promised_event_is_not_pending_until_it_is_reset() {
        let (host_events, event) = (HostEvents::default(), EventState::default());
        let release = releaser(&host_events);
        host_events.signal(&event, || ());
        host_events.before_wait(&event);
        assert_eq!(release('a'), "a");
        event.reset();
        host_events.before_wait(&event);
        event.reset();
        assert_eq!(release('b'), "");
    }
}
