//! Turning return codes into errors, and remembering the ones that outlast a call.

use std::ffi::CStr;
use std::fmt;
use std::ptr;
use std::sync::{Arc, OnceLock};

use level_zero_sys::*;
use parking_lot::Mutex;

use crate::sync::contain_panic;
use crate::watcher::Watcher;
use crate::{Error, ErrorKind, Ledger, Result};

/// One backend's functions, and the account of what was made with them.
#[derive(Debug)]
pub(crate) struct Api {
    pub(crate) table: Table,
    pub(crate) ledger: Ledger,
}

/// Makes calls on behalf of one context, and outlives it so that its destruction can be reported.
pub(crate) struct Caller {
    api: Arc<Api>,
    /// The driver to ask for a message after a failure, if it keeps one.
    explainer: Option<ze_driver_handle_t>,
    /// Set by the first failure after which the device's progress is unknown.
    poison: OnceLock<Error>,
    /// Filled by a `Drop` that failed; drained by `Context::close`.
    unreported: Mutex<Option<Error>>,
    watcher: Arc<Watcher>,
}

/// The return code of one call.
#[must_use]
pub(super) struct Reply<'a> {
    caller: &'a Caller,
    pub(super) call: Function,
    pub(super) code: ze_result_t,
}

impl Caller {
    pub(crate) fn new(api: Arc<Api>, explainer: Option<ze_driver_handle_t>) -> Self {
        Self {
            api,
            explainer,
            poison: OnceLock::new(),
            unreported: Mutex::new(None),
            watcher: Arc::default(),
        }
    }

    #[inline]
    pub(super) fn table(&self) -> &Table {
        &self.api.table
    }

    /// What wakes the context's futures.
    pub(crate) fn watcher(&self) -> &Arc<Watcher> {
        &self.watcher
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        &self.api.ledger
    }

    #[inline]
    pub(super) fn reply(&self, call: Function, code: ze_result_t) -> Reply<'_> {
        log(|| tracing::trace!(call = call.name(), ?code));
        Reply { caller: self, call, code }
    }

    /// Fails if the context is poisoned.
    #[inline]
    pub(crate) fn check_health(&self) -> Result<()> {
        self.poison.get().map_or(Ok(()), |failure| Err(Error::poisoned_by(failure.clone())))
    }

    pub(crate) fn poison(&self, failure: &Error) {
        if self.poison.set(failure.clone()).is_ok() {
            log(
                || tracing::error!(%failure, "the context is poisoned; what may be in use will leak"),
            );
        }
    }

    /// Keeps a failure that cannot be returned, for `Context::close`.
    pub(crate) fn report_later(&self, failure: Error) {
        self.warn("clean-up failed", &failure);
        self.unreported.lock().get_or_insert(failure);
    }

    pub(super) fn warn(&self, effect: &str, failure: &Error) {
        log(|| tracing::warn!(%failure, "{effect}"));
    }

    pub(crate) fn take_unreported(&self) -> Result<()> {
        self.unreported.lock().take().map_or(Ok(()), Err)
    }

    fn last_message(&self) -> Option<String> {
        let mut message = ptr::null();
        // SAFETY: the driver's handle is valid for ever.
        let code =
            unsafe { self.table().zeDriverGetLastErrorDescription(self.explainer?, &mut message) };
        if code != ZE_RESULT_SUCCESS || message.is_null() {
            return None;
        }
        // SAFETY: the driver keeps the string until this thread's next failure.
        let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
        Some(message.trim().to_owned()).filter(|message| !message.is_empty())
    }
}

/// Emits a `tracing` event. A subscriber is the user's code, and runs between a call and the
/// bookkeeping of its effect, or inside a `Drop`. So it must not unwind.
#[inline]
fn log(emit: impl FnOnce()) {
    contain_panic(emit);
}

impl Reply<'_> {
    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        if self.code == ZE_RESULT_SUCCESS { Ok(()) } else { Err(self.failure()) }
    }

    /// For a wait or a query: whether the work is done. A failed one proves nothing, so it poisons.
    #[inline]
    pub(super) fn is_ready(&self) -> Result<bool> {
        if self.code == ZE_RESULT_NOT_READY {
            return Ok(false);
        }
        self.check().map(|()| true).inspect_err(|failure| self.caller.poison(failure))
    }

    /// Like `is_ready`, for a query of status that a driver may lack.
    pub(super) fn check_status(&self) -> Result<()> {
        if self.code == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE {
            Ok(())
        } else {
            self.is_ready().map(drop)
        }
    }

    #[cold]
    fn failure(&self) -> Error {
        let failure = Error::driver(self.call, self.code, self.caller.last_message());
        if failure.kind() == ErrorKind::DeviceLost {
            self.caller.poison(&failure);
        }
        failure
    }
}

impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller").field("poison", &self.poison).finish_non_exhaustive()
    }
}
