//! Knowing when the device may be waiting for the host.
//!
//! A *gate* is an event that a command waits for and that only the host, or native code, signals.
//! While one is closed, a wait that the user did not ask for could be a deadlock.

use std::sync::Arc;

use crate::sync::atomic::{AtomicUsize, Ordering};

/// The number of closed gates on one driver.
#[derive(Debug, Default)]
pub(crate) struct Gates(AtomicUsize);

/// One gate, until it is dropped.
#[derive(Debug)]
pub(crate) struct ClosedGate(Arc<Gates>);

impl Gates {
    #[inline]
    pub(crate) fn are_open(&self) -> bool {
        self.0.load(Ordering::SeqCst) == 0
    }

    pub(crate) fn close(self: &Arc<Self>) -> ClosedGate {
        self.0.fetch_add(1, Ordering::SeqCst);
        ClosedGate(Arc::clone(self))
    }
}

impl Drop for ClosedGate {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::SeqCst);
    }
}
