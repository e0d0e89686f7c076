//! A chain of work that CUDA launches with one call.

use std::ptr;

use cudarc::driver::sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED;
use cudarc::driver::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D, CUdeviceptr, CUgraph, CUgraphExec, CUgraphNode,
    CUstream,
};

use crate::context::Primary;
use crate::error::Result;
use crate::work::{Launch, Work};

pub(crate) struct Graph {
    primary: &'static Primary,
    raw: CUgraphExec,
}

/// The description that a [`Graph`] is made from. It is built node by node, because capturing a
/// stream would fail if another thread waited for the GPU meanwhile.
struct Chain {
    raw: CUgraph,
    last: Option<CUgraphNode>,
}

impl Graph {
    pub(crate) fn new<'a>(
        primary: &'static Primary,
        works: impl IntoIterator<Item = &'a Work>,
    ) -> Result<Self> {
        primary.enter()?;
        let mut chain = Chain::new()?;
        for work in works {
            match *work {
                Work::Nothing => {}
                Work::Copy { to, from, size } => chain.copy(primary, to, from, size)?,
                Work::Launch(ref launch) => chain.launch(launch)?,
            }
        }
        let mut raw = ptr::null_mut();
        // SAFETY: CUDA writes one handle, to a copy of the chain.
        let instantiate = || unsafe { cuda!(cuGraphInstantiateWithFlags(&mut raw, chain.raw, 0)) };
        primary.with_room(instantiate)?;
        Ok(Self { primary, raw })
    }

    pub(crate) fn enqueue(&self, stream: CUstream) -> Result {
        // SAFETY: whoever executes a list keeps alive what its commands name.
        unsafe { cuda!(cuGraphLaunch(self.raw, stream)) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: this is the graph's last use; CUDA lets its launches finish.
        self.primary.destroy(|| unsafe { cuda!(cuGraphExecDestroy(self.raw)) });
    }
}

impl Chain {
    fn new() -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: CUDA writes one handle.
        unsafe { cuda!(cuGraphCreate(&mut raw, 0)) }?;
        Ok(Self { raw, last: None })
    }

    /// `add` is given room for the new node, the graph, and the nodes to follow with their number.
    fn push(
        &mut self,
        add: impl FnOnce(&mut CUgraphNode, CUgraph, *const CUgraphNode, usize) -> Result,
    ) -> Result {
        let mut node = ptr::null_mut();
        let after = self.last.as_ref().map_or(ptr::null(), ptr::from_ref);
        add(&mut node, self.raw, after, self.last.iter().len())?;
        self.last = Some(node);
        Ok(())
    }

    fn launch(&mut self, launch: &Launch) -> Result {
        launch.with_extra(|extra| {
            let parameters = CUDA_KERNEL_NODE_PARAMS {
                func: launch.function,
                gridDimX: launch.groups[0],
                gridDimY: launch.groups[1],
                gridDimZ: launch.groups[2],
                blockDimX: launch.group_size[0],
                blockDimY: launch.group_size[1],
                blockDimZ: launch.group_size[2],
                sharedMemBytes: launch.local_bytes,
                kernelParams: ptr::null_mut(),
                extra,
                kern: ptr::null_mut(),
                ctx: ptr::null_mut(),
            };
            // SAFETY: CUDA copies the parameters before it returns.
            self.push(|node, graph, after, count| unsafe {
                cuda!(cuGraphAddKernelNode_v2(node, graph, after, count, &parameters))
            })
        })
    }

    fn copy(
        &mut self,
        primary: &Primary,
        to: CUdeviceptr,
        from: CUdeviceptr,
        size: usize,
    ) -> Result {
        let copy = CUDA_MEMCPY3D {
            srcXInBytes: 0,
            srcY: 0,
            srcZ: 0,
            srcLOD: 0,
            srcMemoryType: CU_MEMORYTYPE_UNIFIED,
            srcHost: ptr::null(),
            srcDevice: from,
            srcArray: ptr::null_mut(),
            reserved0: ptr::null_mut(),
            srcPitch: 0,
            srcHeight: 0,
            dstXInBytes: 0,
            dstY: 0,
            dstZ: 0,
            dstLOD: 0,
            dstMemoryType: CU_MEMORYTYPE_UNIFIED,
            dstHost: ptr::null_mut(),
            dstDevice: to,
            dstArray: ptr::null_mut(),
            reserved1: ptr::null_mut(),
            dstPitch: 0,
            dstHeight: 0,
            WidthInBytes: size,
            Height: 1,
            Depth: 1,
        };
        // SAFETY: CUDA copies the description before it returns.
        self.push(|node, graph, after, count| unsafe {
            cuda!(cuGraphAddMemcpyNode(node, graph, after, count, &copy, primary.raw()))
        })
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        // SAFETY: this is the chain's last use. It fails only after a fault.
        let _ = unsafe { cuda!(cuGraphDestroy(self.raw)) };
    }
}
