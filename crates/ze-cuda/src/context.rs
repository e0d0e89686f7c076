//! Contexts. All contexts of a GPU share its primary CUDA context.

use std::time::{Duration, Instant};
use std::{hint, ptr, thread};

use cudarc::driver::sys::CUcontext;
use level_zero_sys::*;

use crate::abi::{Object, Out};
use crate::builtin::Builtins;
use crate::error::{Failure, Result};
use crate::gates::Gates;
use crate::gpu::Gpu;
use crate::memory::Allocations;

/// A GPU that has been started.
pub(crate) struct Primary {
    context: CUcontext,
    pub(crate) gpu: &'static Gpu,
    pub(crate) builtins: Builtins,
    pub(crate) allocations: Allocations,
    pub(crate) gates: Gates,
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
            gates: Gates::default(),
        })
    }

    /// Directs this thread's CUDA calls to the GPU.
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
                Err(Failure { code: ZE_RESULT_NOT_READY, .. }) if timeout > 0 => {}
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

    /// Gives something back to CUDA with a call that may wait for the whole GPU; see [`Gates`].
    pub(crate) fn release(&self, release: impl FnOnce() -> Result + Send + 'static) -> Result {
        self.enter()?;
        self.gates.when_open(Box::new(release))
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
    // This also carries out what earlier releases had to put off.
    context.primary.release(|| Ok(()))
}

pub(crate) fn status(context: &Context) -> Result {
    context.primary.status()
}
