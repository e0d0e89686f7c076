//! A copy engine does not see the compute engine's cache. So a new copy-only queue flushes for the
//! commands from before it was made.

use crate::progress::Ticket;
use crate::{Context, Queue, Result};

/// A copy-only queue's way to the bytes of commands that did not flush.
#[derive(Debug)]
pub(super) struct CatchUp {
    /// Runs barriers that wait for a command's dependencies, and then flush.
    pub(super) flusher: Queue,
    /// The last such command of each queue.
    unflushed: Vec<Ticket>,
}

impl CatchUp {
    /// For a new copy-only queue. From now on every command of the context flushes.
    #[track_caller]
    pub(super) fn begin(context: &Context) -> Result<Option<Self>> {
        if !context.shared.caches.flush_from_now_on() {
            return Ok(None);
        }
        let unflushed = context.shared.queues.last_unflushed();
        Ok(Some(Self { flusher: context.queue()?, unflushed }))
    }

    /// Whether one more flush covers everything.
    pub(super) fn is_last(&self) -> bool {
        self.unflushed.iter().all(Ticket::is_known_complete)
    }
}
