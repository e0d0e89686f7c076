//! What a GPU says about itself, in Level Zero's terms: a multiprocessor is a sub-slice with one
//! execution unit, a warp is a sub-group, and shared memory is local memory.

use std::ffi::{CStr, c_char, c_void};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUuuid;
use level_zero_sys::*;

use crate::abi::{self, Array, Out, Text};
use crate::builtin::MAX_PATTERN;
use crate::error::{Failure, Result};
use crate::gpu::Gpu;

const NVIDIA: u32 = 0x10de;
const NAME_SIZE: usize = 256;

pub(crate) fn api_version(_: &'static Gpu, version: Out<ze_api_version_t>) -> Result {
    // The first version with all that is implemented here, of which `zeInitDrivers` came last.
    version.write(ZE_API_VERSION_1_10);
    Ok(())
}

pub(crate) fn driver(gpu: &'static Gpu, properties: &mut ze_driver_properties_t) -> Result {
    properties.uuid.id = uuid(gpu)?;
    properties.driverVersion = gpu.driver_version;
    // SAFETY: the chain is the caller's.
    let free = unsafe { chained::<ze_driver_memory_free_ext_properties_t>(properties.pNext) };
    if let Some(free) = free {
        free.freePolicies = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE;
    }
    Ok(())
}

pub(crate) fn extensions(
    _: &'static Gpu,
    count: &mut u32,
    out: Array<ze_driver_extension_properties_t>,
) -> Result {
    let names = [
        ZE_MEMORY_FREE_POLICIES_EXT_NAME,
        ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME,
        ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME,
        ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME,
    ];
    let version = ZE_API_VERSION_1_0.0;
    let extensions = names.map(|it| ze_driver_extension_properties_t { name: name(it), version });
    // SAFETY: `count` is the array's length.
    unsafe { out.answer(count, &extensions) }
}

/// There are none. A checker above this driver answers here for its own.
pub(crate) fn extension_function(_: &'static Gpu, Text(name): Text, _: Out<*mut c_void>) -> Result {
    let cause = format!("there is no extension function {name:?}");
    Err(Failure::new(ZE_RESULT_ERROR_INVALID_ARGUMENT, cause))
}

pub(crate) fn device(gpu: &'static Gpu, properties: &mut ze_device_properties_t) -> Result {
    let warp = gpu.attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?;
    let flag = |attribute, flag| Ok(if gpu.attribute(attribute)? == 0 { 0 } else { flag });
    // The GPU's timer counts nanoseconds, which the newer structure states as a frequency.
    let as_frequency = properties.stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    *properties = ze_device_properties_t {
        stype: properties.stype,
        pNext: properties.pNext,
        type_: ZE_DEVICE_TYPE_GPU,
        vendorId: NVIDIA,
        flags: flag(CU_DEVICE_ATTRIBUTE_INTEGRATED, ZE_DEVICE_PROPERTY_FLAG_INTEGRATED)?
            | flag(CU_DEVICE_ATTRIBUTE_ECC_ENABLED, ZE_DEVICE_PROPERTY_FLAG_ECC)?,
        coreClockRate: gpu.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000,
        maxMemAllocSize: total_memory(gpu)?,
        maxHardwareContexts: 1,
        numThreadsPerEU: gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)? / warp,
        physicalEUSimdWidth: warp,
        numEUsPerSubslice: 1,
        numSubslicesPerSlice: gpu.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        numSlices: 1,
        timerResolution: if as_frequency { 1_000_000_000 } else { 1 },
        timestampValidBits: 64,
        kernelTimestampValidBits: 64,
        uuid: ze_device_uuid_t { id: uuid(gpu)? },
        ..Default::default()
    };
    // SAFETY: CUDA writes at most `NAME_SIZE` bytes, the last of them a NUL.
    unsafe { cuda!(cuDeviceGetName(properties.name.as_mut_ptr(), NAME_SIZE as i32, gpu.device)) }?;

    // SAFETY: the chain is the caller's.
    let usable = unsafe { chained::<ze_device_usablemem_size_ext_properties_t>(properties.pNext) };
    if let Some(usable) = usable {
        gpu.primary()?.catch_up()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: CUDA writes two integers.
        unsafe { cuda!(cuMemGetInfo_v2(&mut free, &mut total)) }?;
        usable.currUsableMemSize = free as u64;
    }
    Ok(())
}

pub(crate) fn compute(
    gpu: &'static Gpu,
    properties: &mut ze_device_compute_properties_t,
) -> Result {
    let groups = gpu.most_groups()?;
    *properties = ze_device_compute_properties_t {
        maxTotalGroupSize: gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        maxGroupSizeX: gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
        maxGroupSizeY: gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
        maxGroupSizeZ: gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        maxGroupCountX: groups[0],
        maxGroupCountY: groups[1],
        maxGroupCountZ: groups[2],
        maxSharedLocalMemory: gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?,
        numSubGroupSizes: 1,
        subGroupSizes: [gpu.attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?, 0, 0, 0, 0, 0, 0, 0],
        ..*properties
    };
    Ok(())
}

pub(crate) fn modules(_: &'static Gpu, properties: &mut ze_device_module_properties_t) -> Result {
    *properties = ze_device_module_properties_t {
        pNext: properties.pNext,
        spirvVersionSupported: 0,
        flags: ZE_DEVICE_MODULE_FLAG_FP16
            | ZE_DEVICE_MODULE_FLAG_FP64
            | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS,
        maxArgumentsSize: 4096,
        ..Default::default()
    };
    Ok(())
}

pub(crate) fn memories(
    gpu: &'static Gpu,
    count: &mut u32,
    out: Array<ze_device_memory_properties_t>,
) -> Result {
    let memory = ze_device_memory_properties_t {
        maxClockRate: gpu.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)? / 1000,
        maxBusWidth: gpu.attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?,
        totalSize: total_memory(gpu)?,
        name: name(c"global"),
        ..Default::default()
    };
    // SAFETY: `count` is the array's length.
    unsafe { out.answer(count, &[memory]) }
}

pub(crate) fn memory_access(
    _: &'static Gpu,
    properties: &mut ze_device_memory_access_properties_t,
) -> Result {
    *properties = ze_device_memory_access_properties_t {
        pNext: properties.pNext,
        hostAllocCapabilities: ZE_MEMORY_ACCESS_CAP_FLAG_RW,
        deviceAllocCapabilities: ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC,
        sharedSingleDeviceAllocCapabilities: ZE_MEMORY_ACCESS_CAP_FLAG_RW,
        ..Default::default()
    };
    Ok(())
}

/// Limits of zero say that there are no images.
pub(crate) fn images(_: &'static Gpu, properties: &mut ze_device_image_properties_t) -> Result {
    *properties = ze_device_image_properties_t { pNext: properties.pNext, ..Default::default() };
    Ok(())
}

pub(crate) fn queue_groups(
    _: &'static Gpu,
    count: &mut u32,
    out: Array<ze_command_queue_group_properties_t>,
) -> Result {
    let group = ze_command_queue_group_properties_t {
        flags: ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE
            | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY,
        maxMemoryFillPatternSize: MAX_PATTERN,
        numQueues: 1,
        ..Default::default()
    };
    // SAFETY: `count` is the array's length.
    unsafe { out.answer(count, &[group]) }
}

pub(crate) fn total_memory(gpu: &Gpu) -> Result<u64> {
    let mut bytes = 0;
    // SAFETY: CUDA writes one integer.
    unsafe { cuda!(cuDeviceTotalMem_v2(&mut bytes, gpu.device)) }?;
    Ok(bytes as u64)
}

fn uuid(gpu: &Gpu) -> Result<[u8; 16]> {
    let mut uuid = CUuuid { bytes: [0; 16] };
    // SAFETY: CUDA writes one UUID.
    unsafe { cuda!(cuDeviceGetUuid_v2(&mut uuid, gpu.device)) }?;
    Ok(uuid.bytes.map(|byte| byte as u8))
}

fn name(text: &CStr) -> [c_char; NAME_SIZE] {
    std::array::from_fn(|at| text.to_bytes().get(at).map_or(0, |&byte| byte as c_char))
}

/// The structure of type `T` in a `pNext` chain.
///
/// # Safety
///
/// `next` must start a chain of structures that this call may write.
unsafe fn chained<'a, T: Structure>(next: *mut c_void) -> Option<&'a mut T> {
    // SAFETY: the caller's promise.
    unsafe { abi::find(next).map(|mut found| found.as_mut()) }
}
