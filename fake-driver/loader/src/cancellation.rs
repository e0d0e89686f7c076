//! Keeps a `pthread_cancel` from unwinding a call, which would abort the process.
//!
//! Holding it off would slow the shortest calls by a sixth, so that begins only when the program first
//! cancels a thread. A call may be under way by then. So what a long one does is always shielded: the
//! work on a large stack, and the journal.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use ze_validate::system::threads::without_cancellation;

static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// The program is about to cancel a thread, or could do so unseen.
pub(crate) fn expect() {
    IS_IN_USE.store(true, SeqCst);
}

#[inline]
pub(crate) fn hold_off<R>(call: impl FnOnce() -> R) -> R {
    if IS_IN_USE.load(SeqCst) { without_cancellation(call) } else { call() }
}
