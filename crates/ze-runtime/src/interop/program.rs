//! Native modules and kernels.

use std::panic::Location;

use level_zero_sys::*;

use super::{Ownership, check_not_null};
use crate::raw::{RawKernel, RawModule};
use crate::{Context, IndirectAccess, Kernel, Module, Result};

impl Context {
    /// A module around a native one.
    ///
    /// # Errors
    ///
    /// If the handle is null, or the context is poisoned or closed.
    ///
    /// # Safety
    ///
    /// It must be a module of this context and device. If it is borrowed, it must outlive the result,
    /// its kernels and their launches. If it is owned, its native kernels must be destroyed before those.
    #[track_caller]
    pub unsafe fn import_module(
        &self,
        handle: ze_module_handle_t,
        ownership: Ownership,
    ) -> Result<Module> {
        check_not_null("module", handle)?;
        self.shared.check_open()?;
        // SAFETY: the caller's promise.
        let raw =
            unsafe { RawModule::import(&self.shared.raw, handle, ownership, Location::caller()) };
        Ok(Module::new(self, raw))
    }
}

impl Module {
    /// The native handle, which is valid while the module or one of its kernels lives.
    pub fn native(&self) -> ze_module_handle_t {
        self.raw.handle()
    }

    /// Leaves the handle for the caller to destroy, after the module's clones, kernels and variables
    /// are dropped, with the graphs that hold them, and their commands finished.
    ///
    /// # Safety
    ///
    /// The context must be kept until the handle is destroyed.
    pub unsafe fn into_native(self) -> ze_module_handle_t {
        self.raw.export()
    }

    /// A kernel around a native one. It is taken to have indirect access, since native code can
    /// change that at any time.
    ///
    /// # Errors
    ///
    /// If the handle is null, or the driver fails.
    ///
    /// # Safety
    ///
    /// It must be a kernel of this module, which native code does not use during a launch. If it is
    /// borrowed, it must outlive the result and its launches.
    #[track_caller]
    pub unsafe fn import_kernel(
        &self,
        handle: ze_kernel_handle_t,
        ownership: Ownership,
    ) -> Result<Kernel> {
        check_not_null("kernel", handle)?;
        let origin = Location::caller();
        // SAFETY: the caller's promise.
        let import = |ownership| unsafe { RawKernel::import(&self.raw, handle, ownership, origin) };
        let borrowed = import(Ownership::Borrowed);
        let (name, properties) = (borrowed.name()?, borrowed.properties()?);
        let kernel = Kernel::new(self, import(ownership), name, &properties, IndirectAccess::ALL);
        kernel.0.state.lock().last_set = None;
        Ok(kernel)
    }
}

impl Kernel {
    /// The native handle, which is valid while the kernel lives. Each launch sets its arguments and
    /// group size anew. Native code must not give it indirect access that it was made without.
    pub fn native(&self) -> ze_kernel_handle_t {
        let mut state = self.0.state.lock();
        state.last_set = None;
        state.raw.handle()
    }

    /// Leaves the handle for the caller to destroy, after the kernel's clones are dropped, with the
    /// graphs that hold it, and its launches finished.
    ///
    /// # Safety
    ///
    /// Its [`Module`] must be kept, or its handle, until this handle is destroyed.
    pub unsafe fn into_native(self) -> ze_kernel_handle_t {
        let mut state = self.0.state.lock();
        state.last_set = None;
        state.raw.export()
    }
}
