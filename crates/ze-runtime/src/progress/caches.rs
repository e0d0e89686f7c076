//! Which commands must flush the compute engine's cache.
//!
//! A flush is dear, and only the host, copy engines and other devices need one. So a command flushes
//! if it writes what the host can read. Every command does once the context has a copy-only queue, and
//! that queue catches up on the commands from before.

use crate::raw::DriverFacts;
use crate::sync::atomic::{AtomicBool, Ordering};

#[derive(Debug)]
pub(crate) struct Caches {
    /// Read under a queue's lock, so that a command is either told or in the next `CatchUp`.
    flush_always: AtomicBool,
    /// Whether a queue has been made that might not flush.
    may_be_dirty: AtomicBool,
}

impl Caches {
    pub(crate) fn new(driver: &DriverFacts) -> Self {
        let is_alone = matches!(&driver.devices[..], [only] if only.sub_devices.is_empty());
        Self { flush_always: AtomicBool::new(!is_alone), may_be_dirty: AtomicBool::new(false) }
    }

    #[inline]
    pub(crate) fn flush_always(&self) -> bool {
        self.flush_always.load(Ordering::SeqCst)
    }

    /// Before the first command of a queue whose events do not flush.
    pub(crate) fn note_unflushed_queue(&self) {
        if !self.flush_always() {
            self.may_be_dirty.store(true, Ordering::SeqCst);
        }
    }

    /// Makes every later command flush. Says whether an earlier one may not have.
    pub(crate) fn flush_from_now_on(&self) -> bool {
        self.flush_always.store(true, Ordering::SeqCst);
        self.may_be_dirty.load(Ordering::SeqCst)
    }
}
