//! The property structures that depend on the profile alone.

use std::ffi::c_char;

use level_zero_sys::*;

use super::{DriverVersion, Spec};
use crate::handles::DeviceIndex;

const INTEL: u32 = 0x8086;
const CACHE_LINE: usize = 64;
/// No driver reports this or the clock rate without hardware. Clients divide by them, so they are not 0.
const CACHE_SIZE: usize = 1 << 20;

const IEEE_754: u32 = ZE_DEVICE_FP_FLAG_DENORM
    | ZE_DEVICE_FP_FLAG_INF_NAN
    | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST
    | ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO
    | ZE_DEVICE_FP_FLAG_ROUND_TO_INF
    | ZE_DEVICE_FP_FLAG_FMA;

/// `text` in a C array, cut short if need be and always terminated.
pub(crate) fn c_text<const N: usize>(text: &str) -> [c_char; N] {
    let mut array = [0; N];
    array[..N - 1].iter_mut().zip(text.bytes()).for_each(|(to, byte)| *to = byte as c_char);
    array
}

impl DriverVersion {
    pub(crate) fn api_version(self) -> ze_api_version_t {
        match self {
            Self::V22_43 => ZE_API_VERSION_1_3,
            Self::V26_27 => ZE_API_VERSION_1_15,
        }
    }

    fn build(self) -> u32 {
        match self {
            Self::V22_43 => 24595,
            Self::V26_27 => 39122,
        }
    }

    /// Such as `1.15.39122`. Unified Runtime picks its way of launching kernels by it.
    pub(crate) fn version_string(self) -> String {
        let api = self.api_version().0;
        format!("{}.{}.{}", api >> 16, api & 0xffff, self.build())
    }

    pub(crate) fn properties(self) -> ze_driver_properties_t {
        let driver_version = 0x0103_0000 | self.build();
        let mut id = *b"\0\0\0\0ze-fake\0\0\0\0\0";
        id[..4].copy_from_slice(&driver_version.to_le_bytes());
        ze_driver_properties_t {
            uuid: ze_driver_uuid_t { id },
            driverVersion: driver_version,
            ..Default::default()
        }
    }
}

impl Spec {
    pub(crate) fn pci(device: DeviceIndex) -> ze_pci_ext_properties_t {
        let address = ze_pci_address_ext_t { bus: device.root + 1, ..Default::default() };
        let unknown = ze_pci_speed_ext_t { genVersion: -1, width: -1, maxBandwidth: -1 };
        ze_pci_ext_properties_t { address, maxSpeed: unknown, ..Default::default() }
    }

    /// Intel's name for the device, marked so that a log shows what a program really ran on.
    pub(crate) fn name(&self) -> String {
        format!("Intel(R) Graphics [{:#06x}] (ze-fake)", self.device_id)
    }

    pub(crate) fn uuid(&self, device: DeviceIndex) -> [u8; 16] {
        let tile = device.sub.map_or(0, |tile| tile + 1);
        let words = [INTEL | self.device_id << 16, 0, Self::pci(device).address.bus, tile];
        std::array::from_fn(|byte| words[byte / 4].to_le_bytes()[byte % 4])
    }

    pub(crate) fn device(
        &self,
        device: DeviceIndex,
        is_sub_device: bool,
    ) -> ze_device_properties_t {
        let sub_device = if is_sub_device { ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE } else { 0 };
        ze_device_properties_t {
            type_: ZE_DEVICE_TYPE_GPU,
            vendorId: INTEL,
            deviceId: self.device_id,
            flags: self.flags | sub_device,
            subdeviceId: device.sub.filter(|_| is_sub_device).unwrap_or(0),
            coreClockRate: Self::CLOCK_MHZ,
            maxMemAllocSize: self.max_allocation,
            maxHardwareContexts: 1 << 16,
            numThreadsPerEU: self.threads_per_eu,
            physicalEUSimdWidth: self.simd_width,
            numEUsPerSubslice: self.eus_per_subslice,
            numSubslicesPerSlice: self.subslices_per_slice,
            numSlices: self.slices,
            timerResolution: Self::TIMER_RESOLUTION,
            timestampValidBits: self.timestamp_bits,
            kernelTimestampValidBits: self.kernel_timestamp_bits,
            uuid: ze_device_uuid_t { id: self.uuid(device) },
            name: c_text(&self.name()),
            ..Default::default()
        }
    }

    pub(crate) fn eu_count(&self) -> u32 {
        self.slices * self.subslices_per_slice * self.eus_per_subslice
    }

    pub(crate) fn compute(&self) -> ze_device_compute_properties_t {
        let sizes = self.sub_group_sizes;
        ze_device_compute_properties_t {
            maxTotalGroupSize: self.max_group_size,
            maxGroupSizeX: self.max_group_size,
            maxGroupSizeY: self.max_group_size,
            maxGroupSizeZ: self.max_group_size,
            maxGroupCountX: u32::MAX,
            maxGroupCountY: u32::MAX,
            maxGroupCountZ: u32::MAX,
            maxSharedLocalMemory: self.local_memory,
            numSubGroupSizes: sizes.len() as u32,
            subGroupSizes: std::array::from_fn(|index| sizes.get(index).copied().unwrap_or(0)),
            ..Default::default()
        }
    }

    /// The SPIR-V version is that of our executor where Intel's driver takes a later one.
    pub(crate) fn module(&self) -> ze_device_module_properties_t {
        let with_fp64 = |flags| if self.has_fp64 { flags } else { 0 };
        let exact_division = with_fp64(ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT);
        ze_device_module_properties_t {
            spirvVersionSupported: match self.driver {
                DriverVersion::V22_43 => 0x1_0002,
                DriverVersion::V26_27 => 0x1_0004,
            },
            flags: ZE_DEVICE_MODULE_FLAG_FP16
                | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS
                | with_fp64(ZE_DEVICE_MODULE_FLAG_FP64),
            fp16flags: IEEE_754,
            fp32flags: IEEE_754 | exact_division,
            fp64flags: with_fp64(IEEE_754) | exact_division,
            maxArgumentsSize: Self::MAX_ARGUMENTS_SIZE,
            printfBufferSize: 4 << 20,
            nativeKernelSupported: ze_native_kernel_uuid_t { id: *b"ze-fake SPIR-V 1" },
            ..Default::default()
        }
    }

    pub(crate) fn float_atomics(&self) -> ze_float_atomic_ext_properties_t {
        if self.driver == DriverVersion::V22_43 {
            return ze_float_atomic_ext_properties_t::default();
        }
        let without_add = ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_LOAD_STORE
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_MIN_MAX
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_LOAD_STORE
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_MIN_MAX;
        let add = ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD;
        ze_float_atomic_ext_properties_t {
            fp16Flags: without_add,
            fp32Flags: without_add | add,
            fp64Flags: without_add | add,
            ..Default::default()
        }
    }

    pub(crate) fn queue_groups(&self) -> impl Iterator<Item = ze_command_queue_group_properties_t> {
        self.queue_groups.iter().map(|group| ze_command_queue_group_properties_t {
            flags: group.flags,
            maxMemoryFillPatternSize: group.max_fill_pattern,
            numQueues: group.queues,
            ..Default::default()
        })
    }

    pub(crate) fn memory_module(
        size: u64,
    ) -> (ze_device_memory_properties_t, ze_device_memory_ext_properties_t) {
        let module = ze_device_memory_properties_t {
            maxClockRate: Self::CLOCK_MHZ,
            maxBusWidth: 64,
            totalSize: size,
            name: c_text("DDR"),
            ..Default::default()
        };
        let type_ = ZE_DEVICE_MEMORY_EXT_TYPE_DDR;
        (
            module,
            ze_device_memory_ext_properties_t { type_, physicalSize: size, ..Default::default() },
        )
    }

    pub(crate) fn memory_access(&self) -> ze_device_memory_access_properties_t {
        let plain = ZE_MEMORY_ACCESS_CAP_FLAG_RW;
        let atomic = plain | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
        ze_device_memory_access_properties_t {
            hostAllocCapabilities: if self.has_host_atomics { atomic } else { plain },
            deviceAllocCapabilities: atomic,
            sharedSingleDeviceAllocCapabilities: atomic,
            ..Default::default()
        }
    }

    pub(crate) fn cache() -> (ze_device_cache_properties_t, ze_device_cache_line_size_ext_t) {
        (
            ze_device_cache_properties_t { cacheSize: CACHE_SIZE, ..Default::default() },
            ze_device_cache_line_size_ext_t { cacheLineSize: CACHE_LINE, ..Default::default() },
        )
    }

    pub(crate) fn images(&self) -> ze_device_image_properties_t {
        if !self.has_images {
            return ze_device_image_properties_t::default();
        }
        ze_device_image_properties_t {
            maxImageDims1D: 16384,
            maxImageDims2D: 16384,
            maxImageDims3D: 2048,
            maxImageBufferSize: self.max_allocation / 16,
            maxImageArraySlices: 2048,
            maxSamplers: 16,
            maxReadImageArgs: 128,
            maxWriteImageArgs: 128,
            ..Default::default()
        }
    }

    /// The widths that Intel gives for every family.
    pub(crate) fn vector_widths(&self) -> ze_device_vector_width_properties_ext_t {
        ze_device_vector_width_properties_ext_t {
            vector_width_size: self.simd_width,
            preferred_vector_width_char: 16,
            preferred_vector_width_short: 8,
            preferred_vector_width_int: 4,
            preferred_vector_width_long: 1,
            preferred_vector_width_float: 1,
            preferred_vector_width_double: 1,
            preferred_vector_width_half: 8,
            native_vector_width_char: 16,
            native_vector_width_short: 8,
            native_vector_width_int: 4,
            native_vector_width_long: 1,
            native_vector_width_float: 1,
            native_vector_width_double: 1,
            native_vector_width_half: 8,
            ..Default::default()
        }
    }
}
