//! All the queues of a context, including those that were dropped with work in flight.

use std::sync::Arc;
use std::time::Duration;

use super::Ticket;
use super::queue_state::QueueState;
use crate::deadline::Deadline;
use crate::raw::Caller;
use crate::sync::{self, Mutex, RwLock};
use crate::{Error, Result};

/// How long one of several busy queues is waited for before the next gets its turn.
const TURN: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub(crate) struct QueueSet {
    /// None once the context is closed.
    open: Mutex<Option<Vec<Arc<QueueState>>>>,
    /// Shared by the threads that look into the queues for another context. Such a thread holds a
    /// queue, and what it retires there, for a moment. So the context has not ended until it has left.
    visitors: RwLock<()>,
}

impl QueueSet {
    pub(crate) fn new() -> Self {
        Self { open: Mutex::new(Some(Vec::new())), visitors: RwLock::new(()) }
    }

    pub(crate) fn add(&self, queue: &Arc<QueueState>) -> Result<()> {
        self.open.lock().as_mut().ok_or_else(Error::closed)?.push(Arc::clone(queue));
        Ok(())
    }

    /// Lets go of the dropped queues whose work is done.
    pub(crate) fn prune(&self) {
        let spent = self.queues().into_iter().filter(|queue| queue.is_spent());
        for queue in spent {
            self.open.lock().iter_mut().for_each(|all| all.retain(|it| !Arc::ptr_eq(it, &queue)));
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

    /// `last_indirect` for another context: says whether `visit` accepts each of those launches.
    pub(crate) fn visit_launches(&self, visit: impl FnMut(Ticket) -> bool) -> bool {
        // Only `close` keeps a visitor out, and by then there is no queue.
        let Some(_visit) = self.visitors.try_read() else { return true };
        self.last_indirect().into_iter().all(visit)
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
        let queues = self.open.lock().take().unwrap_or_default();
        queues.iter().for_each(|queue| queue.close());
        let finished = (queues.iter().try_for_each(|queue| queue.signal_user_events()))
            .and_then(|()| queues.iter().try_for_each(|queue| queue.finish()))
            // Before the queues go, so that no ticket takes their end for success.
            .inspect_err(|failure| caller.poison(failure));
        queues.iter().for_each(|queue| queue.with_submitter(|submitter| submitter.trim()));
        // What a visitor waits for has finished. After a failure, its own wait is bounded.
        drop(self.visitors.write());
        finished
    }

    fn queues(&self) -> Vec<Arc<QueueState>> {
        self.open.lock().clone().unwrap_or_default()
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
