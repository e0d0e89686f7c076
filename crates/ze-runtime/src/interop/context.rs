//! Native contexts.

use std::panic::Location;

use level_zero_sys::ze_context_handle_t;

use super::{Ownership, check_not_null};
use crate::raw::RawContext;
use crate::{Context, ContextBuilder, Result};

impl ContextBuilder {
    /// Makes the context around a native one.
    ///
    /// # Errors
    ///
    /// If the handle is null or a setting is wrong.
    ///
    /// # Safety
    ///
    /// `handle` must be a context of the device's driver that can use all its devices. If it is
    /// borrowed, it must outlive the result and all that is made from it. If it is owned, native
    /// objects in it must be destroyed before those.
    #[track_caller]
    pub unsafe fn import(
        self,
        handle: ze_context_handle_t,
        ownership: Ownership,
    ) -> Result<Context> {
        check_not_null("context", handle)?;
        let (caller, origin) = (self.prepare()?, Location::caller());
        // SAFETY: the caller's promise.
        let raw = unsafe {
            RawContext::import(
                &caller,
                &self.device.driver().0.facts,
                handle,
                ownership,
                self.wait_slice,
                origin,
            )
        };
        Ok(self.around(raw))
    }
}

impl Context {
    /// The native handle, which is valid while the context or anything made from it lives.
    pub fn native(&self) -> ze_context_handle_t {
        self.shared.raw.handle()
    }

    /// Ends the context as [`close`](Self::close) does, but leaves its handle for the caller to
    /// destroy, after all objects made from it are dropped.
    ///
    /// # Errors
    ///
    /// If its work cannot be finished. The handle then stays the runtime's.
    pub fn into_native(self) -> Result<ze_context_handle_t> {
        self.shared.end()?;
        Ok(self.shared.raw.export())
    }
}
