//! All the queues of a context, including those that were dropped with work in flight.

use std::sync::Arc;
use std::time::Duration;

use super::Ticket;
use super::track::Track;
use crate::deadline::Deadline;
use crate::raw::Caller;
use crate::sync::{self, Mutex};
use crate::{Error, Result};

/// How long one of several busy queues is waited for before the next gets its turn.
const TURN: Duration = Duration::from_millis(1);

/// None once the context is closed.
#[derive(Debug)]
pub(crate) struct QueueSet(Mutex<Option<Vec<Arc<Track>>>>);

impl QueueSet {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(Some(Vec::new())))
    }

    pub(crate) fn add(&self, track: &Arc<Track>) -> Result<()> {
        self.0.lock().as_mut().ok_or_else(Error::closed)?.push(Arc::clone(track));
        Ok(())
    }

    /// Lets go of the dropped queues whose work is done.
    pub(crate) fn prune(&self) {
        let spent = self.tracks().into_iter().filter(|track| track.is_spent());
        for track in spent {
            self.0.lock().iter_mut().for_each(|all| all.retain(|it| !Arc::ptr_eq(it, &track)));
        }
    }

    pub(crate) fn poll(&self) -> Result<()> {
        self.for_each(Track::poll)
    }

    pub(crate) fn finish(&self) -> Result<()> {
        self.for_each(Track::flush)?;
        self.for_each(Track::finish)
    }

    /// The last command of each queue.
    pub(crate) fn last_commands(&self) -> Vec<Ticket> {
        self.tracks().iter().map(|track| track.last_command()).collect()
    }

    /// The last launch with indirect access of each queue.
    pub(crate) fn last_indirect(&self) -> Vec<Ticket> {
        self.tracks().iter().map(|track| track.last_indirect()).collect()
    }

    /// The last command of each queue that did not flush the cache.
    pub(crate) fn last_unflushed(&self) -> Vec<Ticket> {
        self.tracks().iter().map(|track| track.last_unflushed()).collect()
    }

    pub(crate) fn trim(&self) {
        self.tracks().iter().for_each(|track| track.with_engine(|engine| engine.trim()));
    }

    /// Refuses new work and finishes the old. After a failure, what is still pending leaks.
    pub(crate) fn close(&self, caller: &Caller) -> Result<()> {
        let tracks = self.0.lock().take().unwrap_or_default();
        tracks.iter().for_each(|track| track.close());
        let finished = (tracks.iter().try_for_each(|track| track.open_gates()))
            .and_then(|()| tracks.iter().try_for_each(|track| track.finish()))
            // Before the tracks go, so that no ticket takes their end for success.
            .inspect_err(|failure| caller.poison(failure));
        tracks.iter().for_each(|track| track.with_engine(|engine| engine.trim()));
        finished
    }

    fn tracks(&self) -> Vec<Arc<Track>> {
        self.0.lock().clone().unwrap_or_default()
    }

    fn for_each(&self, mut visit: impl FnMut(&Track) -> Result<()>) -> Result<()> {
        self.tracks().iter().try_for_each(|track| visit(track))?;
        self.prune();
        Ok(())
    }

    /// Waits until something retires. False if nothing is in flight, or the time is up.
    pub(crate) fn retire_some(&self, deadline: Deadline) -> Result<bool> {
        loop {
            let busy = Vec::from_iter(self.tracks().into_iter().filter(|track| !track.is_idle()));
            if busy.is_empty() || deadline.has_passed() {
                return Ok(false);
            }
            for track in &busy {
                let turn = if busy.len() == 1 { deadline } else { Deadline::after(TURN) };
                if track.retire_oldest(turn)? {
                    return Ok(true);
                }
            }
            sync::yield_now();
        }
    }
}
