//! The best that CUDA's driver API offers: events without timing, and the stream-ordered allocator
//! with a pool that never shrinks.

use std::ffi::{CString, c_void};
use std::ptr;

use cudarc::driver::sys::{self, *};

use crate::contender::{Contender, Policy};

/// Calls a CUDA function, which must succeed.
macro_rules! cu {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: this module passes only live handles, and memory that outlives the call.
        check(stringify!($function), unsafe { sys::$function($($argument),*) })
    };
}

/// Like `cu!`, for a function whose first parameter receives the result.
macro_rules! cu_new {
    ($function:ident($($argument:expr),*)) => {{
        let mut made = Default::default();
        cu!($function(&mut made, $($argument),*));
        made
    }};
}

#[track_caller]
fn check(function: &str, result: CUresult) {
    assert_eq!(result, CUresult::CUDA_SUCCESS, "{function} failed");
}

const NO_TIMING: u32 = CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;

pub(crate) struct Cuda {
    policy: Policy,
    device: CUdevice,
    context: CUcontext,
    stream: CUstream,
    module: CUmodule,
    watch: CUfunction,
    /// Device memory with one address: its own.
    addresses: CUdeviceptr,
    /// One is enough, since recording it again needs no reset.
    event: CUevent,
}

impl Cuda {
    /// Opens the first GPU. ze-cuda must have started the driver.
    pub(crate) fn new(policy: Policy) -> Self {
        let device = cu_new!(cuDeviceGet(0));
        let context = cu_new!(cuDevicePrimaryCtxRetain(device));
        cu!(cuCtxSetCurrent(context));

        let pool = cu_new!(cuDeviceGetDefaultMemPool(device));
        let mut keep_everything = u64::MAX;
        let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        cu!(cuMemPoolSetAttribute(pool, threshold, (&raw mut keep_everything).cast()));

        let ptx = CString::new(crate::PTX).expect("PTX is text");
        let module = cu_new!(cuModuleLoadData(ptx.as_ptr().cast()));
        let addresses: CUdeviceptr = cu_new!(cuMemAlloc_v2(8));
        cu!(cuMemcpyHtoD_v2(addresses, (&raw const addresses).cast(), 8));
        cu!(cuCtxSynchronize());
        Self {
            policy,
            device,
            context,
            stream: cu_new!(cuStreamCreate(CUstream_flags::CU_STREAM_NON_BLOCKING as u32)),
            module,
            watch: cu_new!(cuModuleGetFunction(module, c"watch".as_ptr())),
            addresses,
            event: cu_new!(cuEventCreate(NO_TIMING)),
        }
    }
}

impl Contender for Cuda {
    const NAME: &'static str = "cuda";
    type Block = CUdeviceptr;

    fn free_blocks(&self) -> bool {
        self.policy == Policy::Blocking
    }

    /// CUDA's events are born complete, so there is nothing to signal.
    fn event_churner(&self, _signal: bool) -> impl FnMut() + Send {
        let mut context = Some(self.context.expose_provenance());
        move || {
            if let Some(context) = context.take() {
                cu!(cuCtxSetCurrent(ptr::with_exposed_provenance_mut(context)));
            }
            let event = cu_new!(cuEventCreate(NO_TIMING));
            cu!(cuEventDestroy_v2(event));
        }
    }

    fn allocate(&mut self, bytes: usize) -> Self::Block {
        match self.policy {
            Policy::Deferred => cu_new!(cuMemAllocAsync(bytes, self.stream)),
            Policy::Blocking => cu_new!(cuMemAlloc_v2(bytes)),
        }
    }

    fn free(&mut self, block: Self::Block) {
        match self.policy {
            Policy::Deferred => cu!(cuMemFreeAsync(block, self.stream)),
            Policy::Blocking => cu!(cuMemFree_v2(block)),
        }
    }

    fn launch(&mut self, out: &mut Self::Block, rounds: u32) {
        let mut arguments: [*mut c_void; 3] = [
            (&raw mut self.addresses).cast(),
            ptr::from_mut(out).cast(),
            (&raw const rounds).cast_mut().cast(),
        ];
        let arguments = arguments.as_mut_ptr();
        cu!(cuLaunchKernel(
            self.watch,
            1,
            1,
            1,
            1,
            1,
            1,
            0,
            self.stream,
            arguments,
            ptr::null_mut()
        ));
        cu!(cuEventRecord(self.event, self.stream));
    }

    fn launch_and_wait(&mut self, out: &mut Self::Block, rounds: u32) {
        self.launch(out, rounds);
        cu!(cuEventSynchronize(self.event));
    }

    fn finish(&mut self) {
        cu!(cuStreamSynchronize(self.stream));
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        self.finish();
        cu!(cuEventDestroy_v2(self.event));
        cu!(cuStreamDestroy_v2(self.stream));
        cu!(cuMemFree_v2(self.addresses));
        cu!(cuModuleUnload(self.module));
        cu!(cuDevicePrimaryCtxRelease_v2(self.device));
    }
}
