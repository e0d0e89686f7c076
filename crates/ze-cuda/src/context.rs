//! Contexts. All contexts of a GPU share its primary CUDA context.

use std::ffi::c_void;
use std::time::{Duration, Instant};
use std::{hint, ptr, thread};

use cudarc::driver::sys::{CUcontext, CUdeviceptr, CUevent, CUevent_flags, CUpointer_attribute};
use level_zero_sys::*;

use crate::abi::{Object, Out};
use crate::builtin::Builtins;
use crate::error::{Failure, Result};
use crate::gpu::Gpu;
use crate::host_events::HostEvents;
use crate::memory::Allocations;

/// A GPU that has been started.
pub(crate) struct Primary {
    context: CUcontext,
    pub(crate) gpu: &'static Gpu,
    pub(crate) builtins: Builtins,
    pub(crate) allocations: Allocations,
    pub(crate) host_events: HostEvents,
}

// SAFETY: CUDA's contexts and functions may be used from any thread; the other fields are `Send`.
unsafe impl Send for Primary {}
// SAFETY: as for `Send`, and the other fields are `Sync`.
unsafe impl Sync for Primary {}

impl Primary {
    pub(crate) fn retain(gpu: &'static Gpu) -> Result<Self> {
        let mut context = ptr::null_mut();
        // SAFETY: CUDA writes one handle.
        unsafe { cuda!(cuDevicePrimaryCtxRetain(&mut context, gpu.device)) }?;
        // SAFETY: the context is never released.
        unsafe { cuda!(cuCtxSetCurrent(context)) }?;
        let builtins = Builtins::load()?;
        Ok(Self {
            context,
            gpu,
            builtins,
            allocations: Allocations::default(),
            host_events: HostEvents::default(),
        })
    }

    pub(crate) fn raw(&self) -> CUcontext {
        self.context
    }

    /// Directs this thread's CUDA calls to the GPU.
    #[inline]
    pub(crate) fn enter(&self) -> Result {
        // SAFETY: the context is never released.
        unsafe { cuda!(cuCtxSetCurrent(self.context)) }
    }

    /// Fails if a kernel has faulted. It does not wait.
    pub(crate) fn status(&self) -> Result {
        self.enter()?;
        // SAFETY: null is the default stream, which always exists.
        match unsafe { cuda!(cuStreamQuery(ptr::null_mut())) } {
            Err(Failure { code: ZE_RESULT_NOT_READY, .. }) => Ok(()),
            status => status,
        }
    }

    /// Repeats `query` until it is not `NOT_READY`, the GPU faults or `timeout` nanoseconds are over.
    pub(crate) fn poll(&self, timeout: u64, query: impl Fn() -> Result) -> Result {
        /// Longer than a short command takes, so that waiting for one costs no system call.
        const SPIN: Duration = Duration::from_micros(100);

        let mut start = None;
        loop {
            match query() {
                Err(Failure { code: ZE_RESULT_NOT_READY, .. }) => {}
                outcome => return outcome,
            }
            let waited = start.get_or_insert_with(Instant::now).elapsed();
            let expired = waited >= Duration::from_nanos(timeout);
            if waited < SPIN && !expired {
                hint::spin_loop();
                continue;
            }
            // A stream that has faulted never writes its words.
            self.status()?;
            if expired {
                return Err(Failure::NOT_READY);
            }
            thread::yield_now();
        }
    }

    /// Whether the GPU can reach `address`: in an allocation, or in a variable of a module.
    pub(crate) fn reaches(&self, address: CUdeviceptr) -> Result<bool> {
        let (mut kind, what) = (0_u32, CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
        self.enter()?;
        // SAFETY: any address may be asked about, and CUDA writes one integer.
        match unsafe { cuda!(cuPointerGetAttribute((&raw mut kind).cast(), what, address)) } {
            Err(Failure { code: ZE_RESULT_ERROR_INVALID_ARGUMENT, .. }) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    pub(crate) fn create_event(&self) -> Result<CUevent> {
        let (mut event, flags) = (ptr::null_mut(), CUevent_flags::CU_EVENT_DISABLE_TIMING as u32);
        // SAFETY: CUDA writes one handle.
        self.with_room(|| unsafe { cuda!(cuEventCreate(&mut event, flags)) })?;
        Ok(event)
    }

    /// Makes something that takes memory; see [`HostEvents::with_room`].
    pub(crate) fn with_room(&self, create: impl FnMut() -> Result) -> Result {
        self.enter()?;
        self.host_events.with_room(create)
    }

    /// Gives something back to CUDA with a call that never waits. That fails only after a fault,
    /// when there is nothing left to give back.
    pub(crate) fn destroy(&self, destroy: impl FnOnce() -> Result) {
        let _ = self.enter().and_then(|()| destroy());
    }

    /// Carries out the releases that were put off, if no host event is pending by now.
    pub(crate) fn catch_up(&self) -> Result {
        self.release(|| Ok(()))
    }

    /// Gives something back to CUDA with a call that may wait for the whole GPU; see [`HostEvents`].
    pub(crate) fn release(&self, release: impl FnOnce() -> Result + Send + 'static) -> Result {
        self.enter()?;
        self.host_events.release(Box::new(release))
    }
}

pub(crate) struct Context {
    pub(crate) primary: &'static Primary,
}

pub(crate) fn create(
    gpu: &'static Gpu,
    _: &ze_context_desc_t,
    context: Out<ze_context_handle_t>,
) -> Result {
    context.write(Context { primary: gpu.primary()? }.into_handle());
    Ok(())
}

#[expect(clippy::boxed_local, reason = "the box is what the handle owned")]
pub(crate) fn destroy(context: Box<Context>) -> Result {
    context.primary.catch_up()
}

pub(crate) fn status(context: &Context) -> Result {
    context.primary.status()
}

pub(crate) fn device_status(gpu: &'static Gpu) -> Result {
    gpu.primary()?.status()
}

/// All memory of a GPU is always resident.
pub(crate) fn make_resident(_: &Context, _: &'static Gpu, _: *mut c_void, _: usize) -> Result {
    Ok(())
}
