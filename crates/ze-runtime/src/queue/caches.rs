//! Which commands must flush the compute engine's cache.
//!
//! A flush is dear, and only the host, copy engines and other devices need one. So a command flushes
//! if it writes what the host can read. Every command does once the context has a copy-only queue, and
//! that queue [catches up](CatchUp) on the commands from before.

use crate::progress::Ticket;
use crate::raw::DriverFacts;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::{Context, Queue, Result};

#[derive(Debug)]
pub(crate) struct Caches {
    /// Read under a queue's lock, so that a command is either told or in the next `CatchUp`.
    flush_always: AtomicBool,
    /// Whether a queue has been made that might not flush.
    may_be_dirty: AtomicBool,
}

/// A copy-only queue's way to the bytes of commands that did not flush.
#[derive(Debug)]
pub(super) struct CatchUp {
    /// Runs barriers that wait for a command's dependencies, and then flush.
    pub(super) flusher: Queue,
    /// The last such command of each queue.
    unflushed: Vec<Ticket>,
}

impl Caches {
    pub(crate) fn new(driver: &DriverFacts) -> Self {
        let is_alone = matches!(&driver.devices[..], [only] if only.sub_devices.is_empty());
        Self { flush_always: AtomicBool::new(!is_alone), may_be_dirty: AtomicBool::new(false) }
    }

    #[inline]
    pub(super) fn flush_always(&self) -> bool {
        self.flush_always.load(Ordering::SeqCst)
    }

    /// Before the first command of a queue whose events do not flush.
    pub(super) fn note_unflushed_queue(&self) {
        if !self.flush_always() {
            self.may_be_dirty.store(true, Ordering::SeqCst);
        }
    }
}

impl CatchUp {
    /// For a new copy-only queue. From now on every command of the context flushes.
    #[track_caller]
    pub(super) fn begin(context: &Context) -> Result<Option<Self>> {
        let caches = &context.shared.caches;
        caches.flush_always.store(true, Ordering::SeqCst);
        if !caches.may_be_dirty.load(Ordering::SeqCst) {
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
