//! The part of Level Zero that `ze-runtime` uses, on an NVIDIA GPU.
//!
//! It lets tests and benchmarks meet real asynchrony on the GPU runners that most people have. It
//! is a thin translation and caches nothing. NVIDIA's driver is loaded at run time, so building
//! needs no CUDA.
//!
//! ```
//! match ze_cuda::table() {
//!     Ok(table) => assert!(table.zeMemAllocDevice.is_some()),
//!     Err(missing) => eprintln!("{missing}"),
//! }
//! ```
//!
//! | Level Zero | CUDA |
//! |---|---|
//! | Driver with one device; context | One GPU; its primary context, retained for good |
//! | Queue, immediate list | A stream |
//! | Regular list | Commands that are replayed on a stream; from its second execution on, as graphs |
//! | Event pool; event | Pinned host memory; a word that streams write and wait on |
//! | Counter-based event; fence | An event |
//! | Host and shared memory | Pinned host memory |
//! | Native module | PTX or a cubin |
//! | Argument in local memory | A 32-bit parameter: its offset in dynamic shared memory |
//!
//! # Limits
//!
//! - There is no SPIR-V, image, sampler or deferred free.
//! - A region is copied only between memory that Level Zero allocated.
//! - A wait for a counter-based event binds when it is executed, not when it is appended.
//! - A submission that fails after a part of it has reached the GPU returns `DEVICE_LOST`, and its
//!   queue or list takes nothing more. After any other failure, none of the work runs.
//! - Calls leave the GPU's primary context current on the calling thread.
//! - CUDA may make the caller wait for earlier work when it loads a module, copies to or from
//!   memory that Level Zero did not allocate, has about 500 commands pending in one stream, or
//!   makes dozens of streams. Do none of these while work waits for an event that the same thread
//!   is to signal.
//! - A free may wait for the whole GPU. While work waits for the host, even a blocking one is put off.
//! - Streams share hardware queues, of which there are `CUDA_DEVICE_MAX_CONNECTIONS` (8 by default,
//!   32 at most). With more streams than that, one that waits for an event can hold up another.

#[macro_use]
mod error;

mod abi;
mod append;
mod arguments;
mod builtin;
mod context;
mod event;
mod gpu;
mod graph;
mod host_events;
mod kernel;
mod list;
mod memory;
mod module;
mod properties;
mod queue;
mod recording;
mod region;
mod stream;
mod work;

use level_zero_sys::Table;

use crate::abi::entry;
pub use crate::error::Error;

/// Loads NVIDIA's driver, and returns the Level Zero functions that run on it.
///
/// # Errors
///
/// If there is no driver, it is older than CUDA 12.4, or it finds no GPU.
pub fn table() -> Result<Table, Error> {
    gpu::all()?;
    Ok(entry_points())
}

fn entry_points() -> Table {
    let mut t = Table::default();

    t.zeInit = entry(gpu::init);
    t.zeInitDrivers = entry(gpu::init_drivers);
    t.zeDriverGet = entry(gpu::drivers);
    t.zeDeviceGet = entry(gpu::devices);
    t.zeDeviceGetSubDevices = entry(gpu::sub_devices);
    t.zeDeviceCanAccessPeer = entry(gpu::can_access_peer);
    t.zeDriverGetLastErrorDescription = entry(abi::last_error);

    t.zeDriverGetApiVersion = entry(properties::api_version);
    t.zeDriverGetProperties = entry(properties::driver);
    t.zeDriverGetExtensionProperties = entry(properties::extensions);
    t.zeDriverGetExtensionFunctionAddress = entry(properties::extension_function);
    t.zeDeviceGetProperties = entry(properties::device);
    t.zeDeviceGetComputeProperties = entry(properties::compute);
    t.zeDeviceGetModuleProperties = entry(properties::modules);
    t.zeDeviceGetMemoryProperties = entry(properties::memories);
    t.zeDeviceGetMemoryAccessProperties = entry(properties::memory_access);
    t.zeDeviceGetImageProperties = entry(properties::images);
    t.zeDeviceGetCommandQueueGroupProperties = entry(properties::queue_groups);

    t.zeContextCreate = entry(context::create);
    t.zeContextDestroy = entry(context::destroy);
    t.zeContextGetStatus = entry(context::status);
    t.zeContextMakeMemoryResident = entry(context::make_resident);
    t.zeDeviceGetStatus = entry(context::device_status);

    t.zeMemAllocDevice = entry(memory::allocate_device);
    t.zeMemAllocHost = entry(memory::allocate_host);
    t.zeMemAllocShared = entry(memory::allocate_shared);
    t.zeMemFree = entry(memory::free);
    t.zeMemFreeExt = entry(memory::free_with_policy);
    t.zeMemGetAllocProperties = entry(memory::properties);
    t.zeMemGetAddressRange = entry(memory::address_range);

    t.zeEventPoolCreate = entry(event::create_pool);
    t.zeEventPoolDestroy = entry(event::destroy_pool);
    t.zeEventCreate = entry(event::create);
    t.zeEventDestroy = entry(event::destroy);
    t.zeEventHostSignal = entry(event::signal);
    t.zeEventHostReset = entry(event::reset);
    t.zeEventHostSynchronize = entry(event::synchronize);
    t.zeEventQueryStatus = entry(event::query);
    t.zeEventQueryKernelTimestamp = entry(event::timestamp);

    t.zeCommandQueueCreate = entry(queue::create);
    t.zeCommandQueueDestroy = entry(abi::destroy::<queue::Queue>);
    t.zeCommandQueueExecuteCommandLists = entry(queue::execute);
    t.zeCommandQueueSynchronize = entry(queue::synchronize);
    t.zeFenceCreate = entry(queue::create_fence);
    t.zeFenceDestroy = entry(abi::destroy::<queue::Fence>);
    t.zeFenceHostSynchronize = entry(queue::synchronize_fence);
    t.zeFenceQueryStatus = entry(queue::query_fence);
    t.zeFenceReset = entry(queue::reset_fence);

    t.zeCommandListCreate = entry(list::create);
    t.zeCommandListCreateImmediate = entry(list::create_immediate);
    t.zeCommandListDestroy = entry(abi::destroy::<list::List>);
    t.zeCommandListIsImmediate = entry(list::is_immediate);
    t.zeCommandListClose = entry(list::close);
    t.zeCommandListReset = entry(list::reset);
    t.zeCommandListHostSynchronize = entry(list::synchronize);
    t.zeCommandListAppendBarrier = entry(append::barrier);
    t.zeCommandListAppendSignalEvent = entry(append::signal);
    t.zeCommandListAppendWaitOnEvents = entry(append::wait);
    t.zeCommandListAppendMemoryCopy = entry(append::copy);
    t.zeCommandListAppendMemoryCopyRegion = entry(append::copy_region);
    t.zeCommandListAppendMemoryFill = entry(append::fill);
    t.zeCommandListAppendLaunchKernel = entry(append::launch);
    t.zeCommandListImmediateAppendCommandListsExp = entry(append::lists);

    t.zeModuleCreate = entry(module::create);
    t.zeModuleDestroy = entry(module::destroy);
    t.zeModuleGetKernelNames = entry(module::kernel_names);
    t.zeModuleGetGlobalPointer = entry(module::global);
    t.zeModuleGetNativeBinary = entry(module::native_binary);
    t.zeModuleBuildLogGetString = entry(module::log_text);
    t.zeModuleBuildLogDestroy = entry(abi::destroy::<module::BuildLog>);

    t.zeKernelCreate = entry(kernel::create);
    t.zeKernelDestroy = entry(abi::destroy::<kernel::Kernel>);
    t.zeKernelGetName = entry(kernel::name);
    t.zeKernelGetProperties = entry(kernel::properties);
    t.zeKernelSetArgumentValue = entry(kernel::set_argument);
    t.zeKernelSetGroupSize = entry(kernel::set_group_size);
    t.zeKernelSuggestGroupSize = entry(kernel::suggest_group_size);
    t.zeKernelSetIndirectAccess = entry(kernel::set_indirect_access);
    t.zeKernelGetIndirectAccess = entry(kernel::indirect_access);

    t
}
