//! What the checker asks a real driver for itself. Each query is quick, and may fail.

use std::ops::Range;
use std::ptr::{self, null_mut};

use level_zero_sys::*;

use crate::layer::{ImageLimits, Limits};
use crate::tracker::{MemoryKind, QueueGroup};

/// What `query` writes, if it succeeds.
fn ask<T: Default>(query: impl FnOnce(&mut T) -> ze_result_t) -> Option<T> {
    let mut answer = T::default();
    (query(&mut answer) == ZE_RESULT_SUCCESS).then_some(answer)
}

/// A driver's functions, for handles that the program has just given to it or got from it.
#[derive(Clone, Copy)]
pub(super) struct Queries(pub &'static Table);

impl Queries {
    /// The root of `device`, or the device itself if it is one.
    pub(super) fn root(self, device: ze_device_handle_t) -> Option<ze_device_handle_t> {
        // SAFETY: the program vouches for the handle, and the pointer is to a local.
        let properties = ask(|out| unsafe { self.0.zeDeviceGetProperties(device, out) })?;
        if properties.flags & ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE == 0 {
            return Some(device);
        }
        // SAFETY: as above.
        ask(|out| unsafe { self.0.zeDeviceGetRootDevice(device, out) }).filter(|it| !it.is_null())
    }

    pub(super) fn limits(self, device: ze_device_handle_t) -> Limits {
        // SAFETY: the program vouches for the handle, and `out` is null or has room for `count`.
        let groups = |count: &mut u32, out| unsafe {
            self.0.zeDeviceGetCommandQueueGroupProperties(device, count, out)
        };
        let mut count = ask(|count| groups(count, null_mut())).unwrap_or(0);
        let mut found = vec![ze_command_queue_group_properties_t::default(); count as usize];
        if groups(&mut count, found.as_mut_ptr()) != ZE_RESULT_SUCCESS {
            found.clear();
        }
        let group = |it: ze_command_queue_group_properties_t| QueueGroup {
            flags: it.flags,
            queues: it.numQueues,
            max_fill_pattern: it.maxMemoryFillPatternSize,
        };
        // SAFETY: the program vouches for the handle, and the pointer is to a local.
        let compute = ask(|out| unsafe { self.0.zeDeviceGetComputeProperties(device, out) });
        // SAFETY: as above.
        let images = ask(|out| unsafe { self.0.zeDeviceGetImageProperties(device, out) });
        Limits {
            queue_groups: found.into_iter().map(group).collect(),
            max_group_size: compute.map(|it| it.maxTotalGroupSize).filter(|&most| most > 0),
            images: images.and_then(ImageLimits::of),
        }
    }

    pub(super) fn kernel(self, kernel: ze_kernel_handle_t) -> Option<ze_kernel_properties_t> {
        // SAFETY: the driver has just made the kernel, and the pointer is to a local.
        ask(|out| unsafe { self.0.zeKernelGetProperties(kernel, out) })
    }

    /// The allocation that holds `address`.
    pub(super) fn allocation(
        self,
        context: ze_context_handle_t,
        address: usize,
    ) -> Option<(Range<usize>, MemoryKind)> {
        let pointer = ptr::with_exposed_provenance(address);
        // SAFETY: the context is alive, any pointer may be asked about, and the others are to locals.
        let (base, size) = ask(|(base, size)| unsafe {
            self.0.zeMemGetAddressRange(context, pointer, base, size)
        })?;
        // SAFETY: as above.
        let properties = ask(|out| unsafe {
            self.0.zeMemGetAllocProperties(context, pointer, out, null_mut())
        })?;
        let kind = if properties.type_ == ZE_MEMORY_TYPE_HOST {
            MemoryKind::Host
        } else {
            MemoryKind::Device
        };
        Some((base.addr()..base.addr() + size, kind))
    }

    pub(super) fn is_signalled(self, event: ze_event_handle_t) -> bool {
        // SAFETY: the caller has found the event alive, and holds the lock that a destroy needs.
        unsafe { self.0.zeEventQueryStatus(event) == ZE_RESULT_SUCCESS }
    }
}
