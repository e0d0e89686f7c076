//! Allocations. With unified addressing, pinned memory has one address on the host and the GPU.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CUdeviceptr};
use level_zero_sys::*;
use parking_lot::RwLock;

use crate::abi::Out;
use crate::context::{Context, Primary};
use crate::error::{Failure, Result};
use crate::gpu::Gpu;
use crate::properties;

/// CUDA aligns every allocation to at least this.
const NATIVE_ALIGNMENT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Allocation {
    kind: ze_memory_type_t,
    id: u64,
    /// What CUDA returned. It is below `start` if the caller asked for more alignment.
    base: CUdeviceptr,
    start: CUdeviceptr,
    size: usize,
}

/// The live allocations by their start. CUDA cannot tell shared memory from host memory.
#[derive(Default)]
pub(crate) struct Allocations {
    live: RwLock<BTreeMap<CUdeviceptr, Allocation>>,
    made: AtomicU64,
}

impl Allocations {
    fn insert(
        &self,
        kind: ze_memory_type_t,
        base: CUdeviceptr,
        size: usize,
        alignment: usize,
    ) -> CUdeviceptr {
        let start = base.next_multiple_of(alignment.max(1) as u64);
        let id = self.made.fetch_add(1, Ordering::Relaxed);
        self.live.write().insert(start, Allocation { kind, id, base, start, size });
        start
    }

    fn containing(&self, address: CUdeviceptr) -> Option<Allocation> {
        let (_, &below) = self.live.read().range(..=address).next_back()?;
        (address - below.start < below.size as u64).then_some(below)
    }

    pub(crate) fn is_pinned(&self, address: CUdeviceptr) -> bool {
        self.containing(address).is_some_and(|it| it.kind != ZE_MEMORY_TYPE_DEVICE)
    }
}

pub(crate) fn address<T>(pointer: *const T) -> CUdeviceptr {
    pointer.expose_provenance() as CUdeviceptr
}

pub(crate) fn pointer<T>(address: CUdeviceptr) -> *mut T {
    ptr::with_exposed_provenance_mut(address as usize)
}

/// Allocates host memory that the GPU can reach.
pub(crate) fn pin(primary: &Primary, size: usize) -> Result<CUdeviceptr> {
    let mut base = ptr::null_mut();
    let flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
    // SAFETY: CUDA writes one pointer.
    match primary.with_room(|| unsafe { cuda!(cuMemHostAlloc(&mut base, size, flags)) }) {
        Err(Failure { code: ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, cause }) => {
            Err(Failure::new(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, cause))
        }
        outcome => outcome.map(|()| address(base)),
    }
}

/// # Safety
///
/// `base` must come from [`pin`], and the host must not use it again.
pub(crate) unsafe fn unpin(primary: &Primary, base: CUdeviceptr) -> Result {
    // SAFETY: the caller gives the allocation up.
    primary.release(move || unsafe { cuda!(cuMemFreeHost(pointer(base))) })
}

fn allocate(
    primary: &Primary,
    kind: ze_memory_type_t,
    size: usize,
    alignment: usize,
    out: Out<*mut c_void>,
) -> Result {
    ensure!(
        alignment == 0 || alignment.is_power_of_two(),
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
        "an alignment of {alignment} is not a power of two"
    );
    let padded = size.saturating_add(alignment.saturating_sub(NATIVE_ALIGNMENT));
    ensure!(
        size > 0 && padded as u64 <= properties::total_memory(primary.gpu)?,
        ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
        "cannot allocate {size} bytes"
    );
    let mut base = 0;
    if kind == ZE_MEMORY_TYPE_DEVICE {
        // SAFETY: CUDA writes one address.
        primary.with_room(|| unsafe { cuda!(cuMemAlloc_v2(&mut base, padded)) })?;
    } else {
        base = pin(primary, padded)?;
    }
    out.write(pointer(primary.allocations.insert(kind, base, size, alignment)));
    Ok(())
}

pub(crate) fn allocate_device(
    context: &Context,
    _: &ze_device_mem_alloc_desc_t,
    size: usize,
    alignment: usize,
    _: &'static Gpu,
    out: Out<*mut c_void>,
) -> Result {
    allocate(context.primary, ZE_MEMORY_TYPE_DEVICE, size, alignment, out)
}

pub(crate) fn allocate_host(
    context: &Context,
    _: &ze_host_mem_alloc_desc_t,
    size: usize,
    alignment: usize,
    out: Out<*mut c_void>,
) -> Result {
    allocate(context.primary, ZE_MEMORY_TYPE_HOST, size, alignment, out)
}

pub(crate) fn allocate_shared(
    context: &Context,
    _: &ze_device_mem_alloc_desc_t,
    _: &ze_host_mem_alloc_desc_t,
    size: usize,
    alignment: usize,
    _: ze_device_handle_t,
    out: Out<*mut c_void>,
) -> Result {
    allocate(context.primary, ZE_MEMORY_TYPE_SHARED, size, alignment, out)
}

pub(crate) fn free(&Context { primary }: &Context, start: *mut c_void) -> Result {
    let Some(Allocation { kind, base, .. }) =
        primary.allocations.live.write().remove(&address(start))
    else {
        let cause = format!("{start:?} is not the start of a live allocation");
        return Err(Failure::new(ZE_RESULT_ERROR_INVALID_ARGUMENT, cause));
    };
    if kind == ZE_MEMORY_TYPE_DEVICE {
        // SAFETY: the allocation has left the table, so this is its only free.
        primary.release(move || unsafe { cuda!(cuMemFree_v2(base)) })
    } else {
        // SAFETY: as above.
        unsafe { unpin(primary, base) }
    }
}

pub(crate) fn free_with_policy(
    context: &Context,
    desc: &ze_memory_free_ext_desc_t,
    start: *mut c_void,
) -> Result {
    match desc.freePolicy {
        0 => {}
        ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE => {
            // CUDA's frees only *may* wait. This waits for the whole GPU, so it is put off as they are.
            // SAFETY: a context is current.
            context.primary.release(|| unsafe { cuda!(cuCtxSynchronize()) })?;
        }
        _ => {
            let cause = "the only free policy is the blocking one";
            return Err(Failure::new(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, cause));
        }
    }
    free(context, start)
}

pub(crate) fn properties(
    &Context { primary }: &Context,
    at: *const c_void,
    properties: &mut ze_memory_allocation_properties_t,
    device: Option<Out<ze_device_handle_t>>,
) -> Result {
    let found = primary.allocations.containing(address(at));
    (properties.type_, properties.id) =
        found.map_or((ZE_MEMORY_TYPE_UNKNOWN, 0), |it| (it.kind, it.id));
    properties.pageSize = 4096;
    if let Some(device) = device {
        let has_device = matches!(properties.type_, ZE_MEMORY_TYPE_DEVICE | ZE_MEMORY_TYPE_SHARED);
        device.write(if has_device { primary.gpu.handle() } else { Handle::NULL });
    }
    Ok(())
}

pub(crate) fn address_range(
    context: &Context,
    at: *const c_void,
    start: Option<Out<*mut c_void>>,
    size: Option<Out<usize>>,
) -> Result {
    let found = context.primary.allocations.containing(address(at)).ok_or_else(|| {
        Failure::new(ZE_RESULT_ERROR_ADDRESS_NOT_FOUND, format!("{at:?} is in no allocation"))
    })?;
    if let Some(start) = start {
        start.write(pointer(found.start));
    }
    if let Some(size) = size {
        size.write(found.size);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_aligned_allocation_covers_its_own_bytes_and_no_padding() {
        let allocations = Allocations::default();
        assert_eq!(allocations.insert(ZE_MEMORY_TYPE_SHARED, 0x1100, 16, 0x1000), 0x2000);
        let base_at = |address| allocations.containing(address).map(|it| it.base);
        assert_eq!(
            [0x1fff, 0x2000, 0x200f, 0x2010].map(base_at),
            [None, Some(0x1100), Some(0x1100), None]
        );
    }
}
