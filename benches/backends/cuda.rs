//! The best that CUDA's driver API offers: events without timing, and the stream-ordered allocator
//! with a pool that never shrinks.

use std::ffi::{CString, c_void};
use std::ptr;

use cudarc::driver::sys::{self, *};

use crate::contender::{Contender, MOST_READ, Policy};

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

/// By default the pool gives its memory back at every wait.
pub(crate) fn keep_freed_memory(device: CUdevice) {
    let pool = cu_new!(cuDeviceGetDefaultMemPool(device));
    let mut keep_everything = u64::MAX;
    let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
    cu!(cuMemPoolSetAttribute(pool, threshold, (&raw mut keep_everything).cast()));
}

pub(crate) struct Cuda {
    policy: Policy,
    device: CUdevice,
    context: CUcontext,
    stream: CUstream,
    module: CUmodule,
    watch: CUfunction,
    /// Device memory with one address: its own.
    addresses: CUdeviceptr,
    /// Pinned memory for the addresses of the blocks that a launch reads.
    table: *mut c_void,
    graph: Option<CUgraphExec>,
    /// One is enough, since recording it again needs no reset.
    event: CUevent,
}

impl Cuda {
    /// Opens the first GPU. ze-cuda must have started the driver.
    pub(crate) fn new(policy: Policy) -> Self {
        let device = cu_new!(cuDeviceGet(0));
        let context = cu_new!(cuDevicePrimaryCtxRetain(device));
        cu!(cuCtxSetCurrent(context));

        keep_freed_memory(device);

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
            table: cu_new!(cuMemAllocHost_v2(MOST_READ * size_of::<CUdeviceptr>())),
            graph: None,
            event: cu_new!(cuEventCreate(NO_TIMING)),
        }
    }

    fn enqueue(&self, table: CUdeviceptr, items: u32, out: CUdeviceptr, rounds: u32) {
        let arguments: [*const c_void; 3] =
            [(&raw const table).cast(), (&raw const out).cast(), (&raw const rounds).cast()];
        let (arguments, extra) = (arguments.as_ptr().cast_mut().cast(), ptr::null_mut());
        cu!(cuLaunchKernel(self.watch, items, 1, 1, 1, 1, 1, 0, self.stream, arguments, extra));
    }
}

impl Contender for Cuda {
    const NAME: &'static str = "cuda";
    type Block = CUdeviceptr;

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
        self.enqueue(self.addresses, 1, *out, rounds);
        cu!(cuEventRecord(self.event, self.stream));
    }

    fn launch_detached(&mut self, out: &mut Self::Block, rounds: u32) {
        self.enqueue(self.addresses, 1, *out, rounds);
    }

    fn launch_and_wait(&mut self, out: &mut Self::Block, rounds: u32) {
        self.launch(out, rounds);
        cu!(cuEventSynchronize(self.event));
    }

    fn launch_reading(&mut self, blocks: &[Self::Block], out: &mut Self::Block, rounds: u32) {
        assert!(blocks.len() <= MOST_READ);
        // SAFETY: the table has room, and the device is idle.
        unsafe { self.table.cast::<CUdeviceptr>().copy_from(blocks.as_ptr(), blocks.len()) };
        self.enqueue(self.table.addr() as CUdeviceptr, blocks.len() as u32, *out, rounds);
        cu!(cuEventRecord(self.event, self.stream));
    }

    fn record(&mut self, out: &mut Self::Block, launches: u32) {
        let (mode, mut graph) =
            (CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, ptr::null_mut());
        cu!(cuStreamBeginCapture_v2(self.stream, mode));
        (0..launches).for_each(|_| self.enqueue(self.addresses, 1, *out, 1));
        cu!(cuStreamEndCapture(self.stream, &mut graph));
        self.graph = Some(cu_new!(cuGraphInstantiateWithFlags(graph, 0)));
        cu!(cuGraphDestroy(graph));
    }

    fn replay(&mut self) {
        let graph = self.graph.expect("it has been recorded");
        cu!(cuGraphLaunch(graph, self.stream));
        cu!(cuEventRecord(self.event, self.stream));
    }

    fn finish(&mut self) {
        cu!(cuStreamSynchronize(self.stream));
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        self.finish();
        if let Some(graph) = self.graph {
            cu!(cuGraphExecDestroy(graph));
        }
        cu!(cuMemFreeHost(self.table));
        cu!(cuEventDestroy_v2(self.event));
        cu!(cuStreamDestroy_v2(self.stream));
        cu!(cuMemFree_v2(self.addresses));
        cu!(cuModuleUnload(self.module));
        cu!(cuDevicePrimaryCtxRelease_v2(self.device));
    }
}
