//! Devices and their properties.

use std::fmt;
use std::sync::Arc;

use level_zero_sys::*;

use crate::raw::{self, Caller, DeviceFacts, text};
use crate::{Driver, Error, ErrorKind, Result};

/// A device or a sub-device. Its fixed properties were read when the backend was opened.
#[derive(Clone)]
pub struct Device {
    driver: Driver,
    facts: Arc<DeviceFacts>,
}

/// What sort of processor a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// A central processor.
    Cpu,
    /// Any other, such as an NPU or an FPGA.
    Other,
}

/// Hardware engines that are alike; see [`QueueBuilder::engine`](crate::QueueBuilder::engine).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EngineGroup {
    /// How many there are.
    pub engines: u32,
    /// Whether they run kernels. If not, they only copy and fill.
    pub runs_kernels: bool,
}

impl Driver {
    /// Its devices, without their sub-devices.
    pub fn devices(&self) -> Vec<Device> {
        self.0.facts.devices.iter().map(|facts| Device::new(self, facts)).collect()
    }

    /// The device or sub-device with this handle.
    pub(crate) fn find_device(&self, handle: ze_device_handle_t) -> Option<Device> {
        let mut candidates = self.devices();
        while let Some(device) = candidates.pop() {
            if device.native() == handle {
                return Some(device);
            }
            candidates.extend(device.sub_devices());
        }
        None
    }
}

impl Device {
    fn new(driver: &Driver, facts: &Arc<DeviceFacts>) -> Self {
        Self { driver: driver.clone(), facts: Arc::clone(facts) }
    }

    pub(crate) fn facts(&self) -> &DeviceFacts {
        &self.facts
    }

    /// Whether `other` is this device or a part of it.
    pub(crate) fn contains(&self, other: &Self) -> bool {
        self == other || self.sub_devices().iter().any(|part| part.contains(other))
    }

    fn caller(&self) -> Caller {
        Caller::new(Arc::clone(&self.driver.0.api), None)
    }

    /// Its driver.
    pub fn driver(&self) -> &Driver {
        &self.driver
    }

    /// Its parts, such as the tiles of a large GPU.
    pub fn sub_devices(&self) -> Vec<Self> {
        self.facts.sub_devices.iter().map(|facts| Self::new(&self.driver, facts)).collect()
    }

    /// Its product name.
    pub fn name(&self) -> String {
        text(&self.facts.general.name)
    }

    /// What sort of processor it is.
    pub fn kind(&self) -> DeviceKind {
        match self.facts.general.type_ {
            ZE_DEVICE_TYPE_GPU => DeviceKind::Gpu,
            ZE_DEVICE_TYPE_CPU => DeviceKind::Cpu,
            _ => DeviceKind::Other,
        }
    }

    /// Its PCI vendor and device numbers.
    pub fn pci_ids(&self) -> (u32, u32) {
        (self.facts.general.vendorId, self.facts.general.deviceId)
    }

    /// A number that tells it from every other device.
    pub fn uuid(&self) -> [u8; 16] {
        self.facts.general.uuid.id
    }

    /// Whether it shares the host's memory.
    pub fn is_integrated(&self) -> bool {
        self.facts.general.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0
    }

    /// The bytes of memory that it has.
    pub fn memory_size(&self) -> u64 {
        self.facts.memories.iter().map(|memory| memory.totalSize).sum()
    }

    /// The bytes of its memory that are free now. What a context has cached is not, until
    /// [`Context::trim`](crate::Context::trim).
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unsupported`] if the driver does not tell.
    pub fn available_memory(&self) -> Result<u64> {
        if !self.driver.0.facts.has_extension(ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME) {
            let cause = format_args!("the driver of {self} does not report its free memory");
            return Err(Error::new(ErrorKind::Unsupported, cause));
        }
        raw::device::free_memory(&self.caller(), self.native())
    }

    /// Whether its queues can use the buffers of `peer`.
    ///
    /// # Errors
    ///
    /// If the driver fails.
    pub fn can_access(&self, peer: &Self) -> Result<bool> {
        if self == peer || self.driver.native() != peer.driver.native() {
            return Ok(self == peer);
        }
        raw::device::can_access(&self.caller(), self.native(), peer.native())
    }

    /// How many units run groups side by side: Xe-cores, sub-slices or multiprocessors.
    pub fn compute_units(&self) -> u32 {
        self.facts.general.numSlices.saturating_mul(self.facts.general.numSubslicesPerSlice)
    }

    /// The most bytes that one buffer can have.
    #[inline]
    pub fn max_allocation(&self) -> usize {
        self.facts.general.maxMemAllocSize.try_into().unwrap_or(usize::MAX)
    }

    /// The most work-items that one group can have.
    pub fn max_group_size(&self) -> u32 {
        self.facts.compute.maxTotalGroupSize
    }

    /// The most work-items that one group can have on each axis.
    pub fn max_group_extent(&self) -> [u32; 3] {
        let limits = &self.facts.compute;
        [limits.maxGroupSizeX, limits.maxGroupSizeY, limits.maxGroupSizeZ]
    }

    /// The most groups that one launch can have on each axis.
    #[inline]
    pub fn max_group_count(&self) -> [u32; 3] {
        let limits = &self.facts.compute;
        [limits.maxGroupCountX, limits.maxGroupCountY, limits.maxGroupCountZ]
    }

    /// The bytes of local memory that one group can have.
    pub fn local_memory_size(&self) -> u32 {
        self.facts.compute.maxSharedLocalMemory
    }

    /// The sizes that a sub-group can have.
    pub fn sub_group_sizes(&self) -> &[u32] {
        let sizes = &self.facts.compute.subGroupSizes;
        sizes.get(..self.facts.compute.numSubGroupSizes as usize).unwrap_or(sizes)
    }

    /// Whether it builds modules from SPIR-V.
    pub fn has_spirv(&self) -> bool {
        self.facts.module.spirvVersionSupported != 0
    }

    /// Whether its kernels can use half-precision floats.
    pub fn has_f16(&self) -> bool {
        self.facts.module.flags & ZE_DEVICE_MODULE_FLAG_FP16 != 0
    }

    /// Whether its kernels can use `f64`.
    pub fn has_f64(&self) -> bool {
        self.facts.module.flags & ZE_DEVICE_MODULE_FLAG_FP64 != 0
    }

    /// Whether it has images and samplers.
    pub fn has_images(&self) -> bool {
        self.facts.image.maxImageDims2D != 0
    }

    /// Its hardware engines.
    pub fn engine_groups(&self) -> Vec<EngineGroup> {
        let group = |group: &ze_command_queue_group_properties_t| EngineGroup {
            engines: group.numQueues,
            runs_kernels: group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0,
        };
        self.facts.queue_groups.iter().map(group).collect()
    }

    /// The native handle.
    #[inline]
    pub fn native(&self) -> ze_device_handle_t {
        self.facts.handle
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.native() == other.native()
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({:?} at {:p})", self.name(), self.native().0)
    }
}
