//! All the queues of a context, including those that were dropped with work in flight.

use std::sync::Arc;
use std::time::Duration;

use super::Ticket;
use super::queue_state::QueueState;
use crate::deadline::Deadline;
use crate::raw::Caller;
use crate::sync::{self, Mutex};
use crate::{Error, Result};

/// How long one of several busy queues is waited for before the next gets its turn.
const TURN: Duration = Duration::from_millis(1);

/// None once the context is closed.
#[derive(Debug)]
pub(crate) struct QueueSet(Mutex<Option<Vec<Arc<QueueState>>>>);

impl QueueSet {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(Some(Vec::new())))
    }

    pub(crate) fn add(&self, queue: &Arc<QueueState>) -> Result<()> {
        self.0.lock().as_mut().ok_or_else(Error::closed)?.push(Arc::clone(queue));
        Ok(())
    }

    /// Lets go of the dropped queues whose work is done.
    pub(crate) fn prune(&self) {
        let spent = self.queues().into_iter().filter(|queue| queue.is_spent());
        for queue in spent {
            self.0.lock().iter_mut().for_each(|all| all.retain(|it| !Arc::ptr_eq(it, &queue)));
        }
    }

    pub(crate) fn poll(&self) -> Result<()> {
        self.for_each(QueueState::poll)
    }

    pub(crate) fn finish(&self) -> Result<()> {
        self.for_each(QueueState::flush)?;
        self.for_each(QueueState::finish)
    }

    /// The last command of each queue.
    pub(crate) fn last_commands(&self) -> Vec<Ticket> {
        self.queues().iter().map(|queue| queue.last_command()).collect()
    }

    /// The last launch with indirect access of each queue.
    pub(crate) fn last_indirect(&self) -> Vec<Ticket> {
        self.queues().iter().map(|queue| queue.last_indirect()).collect()
    }

    /// The last command of each queue that did not flush the cache.
    pub(crate) fn last_unflushed(&self) -> Vec<Ticket> {
        self.queues().iter().map(|queue| queue.last_unflushed()).collect()
    }

    pub(crate) fn trim(&self) {
        self.queues().iter().for_each(|queue| queue.with_submitter(|submitter| submitter.trim()));
    }

    /// Refuses new work and finishes the old. After a failure, what is still pending leaks.
    pub(crate) fn close(&self, caller: &Caller) -> Result<()> {
        let queues = self.0.lock().take().unwrap_or_default();
        queues.iter().for_each(|queue| queue.close());
        let finished = (queues.iter().try_for_each(|queue| queue.signal_user_events()))
            .and_then(|()| queues.iter().try_for_each(|queue| queue.finish()))
            // Before the queues go, so that no ticket takes their end for success.
            .inspect_err(|failure| caller.poison(failure));
        queues.iter().for_each(|queue| queue.with_submitter(|submitter| submitter.trim()));
        finished
    }

    fn queues(&self) -> Vec<Arc<QueueState>> {
        self.0.lock().clone().unwrap_or_default()
    }

    fn for_each(&self, mut visit: impl FnMut(&QueueState) -> Result<()>) -> Result<()> {
        self.queues().iter().try_for_each(|queue| visit(queue))?;
        self.prune();
        Ok(())
    }

    /// Waits until something retires. False if nothing is in flight, or the time is up.
    pub(crate) fn retire_some(&self, deadline: Deadline) -> Result<bool> {
        loop {
            let busy = Vec::from_iter(self.queues().into_iter().filter(|queue| !queue.is_idle()));
            if busy.is_empty() || deadline.has_passed() {
                return Ok(false);
            }
            for queue in &busy {
                let turn = if busy.len() == 1 { deadline } else { Deadline::after(TURN) };
                if queue.retire_oldest(turn)? {
                    return Ok(true);
                }
            }
            sync::yield_now();
        }
    }
}
