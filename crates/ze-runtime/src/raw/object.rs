//! The one RAII type behind every handle.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use level_zero_sys::*;
use ze_report::ObjectKind;

use super::Caller;
use super::caller::Reply;
use crate::Result;
use crate::ledger::{Entry, Origin};

/// Who destroys a handle that the runtime imports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ownership {
    /// The runtime, once it is dropped and no work uses it.
    Owned,
    /// The lender. The runtime never destroys, pools or counts it.
    Borrowed,
}

/// What an object must not outlive.
pub(crate) trait Parent {
    fn caller(&self) -> &Caller;
}

impl Parent for Caller {
    #[inline]
    fn caller(&self) -> &Caller {
        self
    }
}

/// A handle's part in the ledger, and so whether it is ours to destroy.
#[derive(Debug)]
pub(super) struct Accounting {
    /// None for a borrowed handle.
    entry: Option<Entry>,
    exported: AtomicBool,
}

impl Accounting {
    pub(super) fn created(caller: &Caller, kind: ObjectKind, call: &str, origin: Origin) -> Self {
        Self::with(Some(caller.ledger().created(kind, call, origin)))
    }

    pub(super) fn imported(
        caller: &Caller,
        kind: ObjectKind,
        ownership: Ownership,
        origin: Origin,
    ) -> Self {
        Self::with((ownership == Ownership::Owned).then(|| caller.ledger().imported(kind, origin)))
    }

    fn with(entry: Option<Entry>) -> Self {
        Self { entry, exported: AtomicBool::new(false) }
    }

    /// The ledger's entry, while the handle is ours.
    #[inline]
    pub(super) fn owned(&self) -> Option<&Entry> {
        self.entry.as_ref().filter(|_| !self.exported.load(Ordering::Relaxed))
    }

    pub(super) fn give_up(&self, caller: &Caller) {
        if let Some(entry) = &self.entry
            && !self.exported.swap(true, Ordering::Relaxed)
        {
            caller.ledger().exported(entry);
        }
    }

    #[inline]
    pub(super) fn reissue(&self, origin: Origin) {
        if let Some(entry) = &self.entry {
            entry.reissue(origin);
        }
    }
}

/// A handle with a destroy call.
pub(super) trait Destroy: Handle {
    const KIND: ObjectKind;

    /// # Safety
    ///
    /// The handle must be alive, and unused from now on.
    unsafe fn destroy(self, caller: &Caller) -> Reply<'_>;
}

macro_rules! destroyed_by {
    ($($handle:ty: $kind:ident, $function:ident;)*) => {$(
        impl Destroy for $handle {
            const KIND: ObjectKind = ObjectKind::$kind;

            unsafe fn destroy(self, caller: &Caller) -> Reply<'_> {
                // SAFETY: the caller's promise is all that the function asks.
                unsafe { call!(caller, $function(self)) }
            }
        }
    )*};
}

destroyed_by! {
    ze_context_handle_t: Context, zeContextDestroy;
    ze_command_queue_handle_t: Queue, zeCommandQueueDestroy;
    ze_command_list_handle_t: CommandList, zeCommandListDestroy;
    ze_fence_handle_t: Fence, zeFenceDestroy;
    ze_event_pool_handle_t: EventPool, zeEventPoolDestroy;
    ze_event_handle_t: Event, zeEventDestroy;
    ze_module_handle_t: Module, zeModuleDestroy;
    ze_module_build_log_handle_t: BuildLog, zeModuleBuildLogDestroy;
    ze_kernel_handle_t: Kernel, zeKernelDestroy;
    ze_image_handle_t: Image, zeImageDestroy;
    ze_sampler_handle_t: Sampler, zeSamplerDestroy;
}

/// A live handle, which keeps its parent alive and is destroyed on drop if it is ours.
#[derive(Debug)]
pub(super) struct Object<H: Destroy, P: Parent> {
    pub(super) handle: H,
    pub(super) accounting: Accounting,
    pub(super) parent: Arc<P>,
}

impl<H: Destroy, P: Parent> Object<H, P> {
    /// Runs a create call, which `create` makes with the place for the new handle.
    pub(super) fn create(
        parent: &Arc<P>,
        origin: Origin,
        create: impl for<'a> FnOnce(&'a Caller, &mut H) -> Reply<'a>,
    ) -> Result<Self> {
        let mut handle = H::NULL;
        let reply = create(parent.caller(), &mut handle);
        reply.check()?;
        Ok(Self::created(parent, handle, reply.call.name(), origin))
    }

    pub(super) fn created(parent: &Arc<P>, handle: H, call: &str, origin: Origin) -> Self {
        let accounting = Accounting::created(parent.caller(), H::KIND, call, origin);
        Self { handle, accounting, parent: Arc::clone(parent) }
    }

    /// # Safety
    ///
    /// `handle` must belong to `parent`, and stay alive until this is dropped.
    pub(super) unsafe fn import(
        parent: &Arc<P>,
        handle: H,
        ownership: Ownership,
        origin: Origin,
    ) -> Self {
        let accounting = Accounting::imported(parent.caller(), H::KIND, ownership, origin);
        Self { handle, accounting, parent: Arc::clone(parent) }
    }

    #[inline]
    pub(super) fn caller(&self) -> &Caller {
        self.parent.caller()
    }

    /// Leaves the handle for someone else to destroy.
    pub(super) fn export(&self) -> H {
        self.accounting.give_up(self.caller());
        self.handle
    }

    /// Destroys the handle if it is ours, and says whether it is gone.
    pub(super) fn destroy(&mut self) -> bool {
        let Some(entry) = self.accounting.owned().cloned() else { return false };
        self.accounting.entry = None;
        // SAFETY: the handle is ours, and its children and the work that uses it all hold `self`.
        let reply = unsafe { self.handle.destroy(self.caller()) };
        match reply.check() {
            Ok(()) => self.caller().ledger().destroyed(&entry, reply.call.name()),
            Err(failure) => {
                self.caller().report_later(failure);
                // The handle lives on, so its parent must too.
                mem::forget(Arc::clone(&self.parent));
            }
        }
        reply.code == ZE_RESULT_SUCCESS
    }
}

impl<H: Destroy, P: Parent> Drop for Object<H, P> {
    fn drop(&mut self) {
        self.destroy();
    }
}
