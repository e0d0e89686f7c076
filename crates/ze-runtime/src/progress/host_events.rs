//! Knowing when the device may be waiting for the host.
//!
//! A *host event* is one that only the user, or native code, signals. It is *pending* from when a
//! command waits for it until it is signalled. Meanwhile a wait that the user did not ask for could
//! be a deadlock.

use std::sync::Arc;

use crate::sync::atomic::{AtomicUsize, Ordering};

/// How many are pending on one driver.
#[derive(Debug, Default)]
pub(crate) struct PendingHostEvents(AtomicUsize);

/// Counts as one until it is dropped.
#[derive(Debug)]
pub(crate) struct PendingHostEvent(Arc<PendingHostEvents>);

impl PendingHostEvents {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.load(Ordering::SeqCst) == 0
    }

    pub(crate) fn add(self: &Arc<Self>) -> PendingHostEvent {
        self.0.fetch_add(1, Ordering::SeqCst);
        PendingHostEvent(Arc::clone(self))
    }
}

impl Drop for PendingHostEvent {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::SeqCst);
    }
}
