//! The plain Level Zero calls, as a careful C programmer would make them.

use std::ffi::c_void;
use std::ptr;

use level_zero_sys::*;
use ze_runtime::Device;

use crate::contender::{Contender, Policy};

/// How many launches may be in flight, which is the size of the runtime's event pools.
const EVENTS: u32 = 256;

/// Calls a function of the table, which must succeed.
macro_rules! ze {
    ($table:expr, $function:ident($($argument:expr),*)) => {
        // SAFETY: this module passes only live handles, and structures that outlive the call.
        check(stringify!($function), unsafe { $table.$function($($argument),*) })
    };
}

/// Like `ze!`, for a function whose last parameter receives the result.
macro_rules! ze_new {
    ($table:expr, $function:ident($($argument:expr),*)) => {{
        let mut made = Default::default();
        ze!($table, $function($($argument,)* &mut made));
        made
    }};
}

#[track_caller]
fn check(function: &str, result: ze_result_t) {
    assert_eq!(result, ZE_RESULT_SUCCESS, "{function} failed");
}

pub(crate) struct Driver<'a> {
    table: &'a Table,
    device: ze_device_handle_t,
    context: ze_context_handle_t,
    list: ze_command_list_handle_t,
    /// Whether driver and loader have in-order lists. If not, each launch waits for the last.
    in_order: bool,
    free_policy: ze_driver_memory_free_policy_ext_flags_t,
    module: ze_module_handle_t,
    kernel: ze_kernel_handle_t,
    /// Device memory with one address: its own.
    addresses: *mut c_void,
    pool: ze_event_pool_handle_t,
    events: Vec<ze_event_handle_t>,
    /// How many of `events`, from the front, launches are using.
    in_flight: usize,
}

impl<'a> Driver<'a> {
    pub(crate) fn new(table: &'a Table, device: &Device, policy: Policy) -> Self {
        let (driver, device) = (device.driver().native(), device.native());
        let context = ze_new!(table, zeContextCreate(driver, &Default::default()));
        let version: ze_api_version_t = ze_new!(table, zeDriverGetApiVersion(driver));
        let in_order = version >= ZE_API_VERSION_1_9 && table.zeCommandListIsImmediate.is_some();
        let queue = ze_command_queue_desc_t {
            flags: if in_order { ZE_COMMAND_QUEUE_FLAG_IN_ORDER } else { 0 },
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            ..Default::default()
        };
        let module = load_kernels(table, context, device);
        let watch = ze_kernel_desc_t { pKernelName: c"watch".as_ptr(), ..Default::default() };
        let pool = create_pool(table, context);
        let mut this = Self {
            table,
            device,
            context,
            list: ze_new!(table, zeCommandListCreateImmediate(context, device, &queue)),
            in_order,
            free_policy: ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE,
            module,
            kernel: ze_new!(table, zeKernelCreate(module, &watch)),
            addresses: ptr::null_mut(),
            pool,
            events: (0..EVENTS).map(|index| create_event(table, pool, index)).collect(),
            in_flight: 0,
        };
        ze!(table, zeKernelSetIndirectAccess(this.kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE));
        ze!(table, zeKernelSetGroupSize(this.kernel, 1, 1, 1));

        this.addresses = this.allocate(8);
        let (to, pattern, done) =
            (this.addresses, (&raw const this.addresses).cast(), this.events[0]);
        ze!(
            table,
            zeCommandListAppendMemoryFill(this.list, to, pattern, 8, 8, done, 0, ptr::null_mut())
        );
        this.in_flight = 1;
        this.finish();

        if policy == Policy::Deferred && this.can_defer() {
            this.free_policy = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE;
        }
        this
    }

    /// Asks by trying, since Intel's drivers leave their list of policies empty.
    fn can_defer(&mut self) -> bool {
        let block = self.allocate(8);
        let defer = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE;
        let desc = ze_memory_free_ext_desc_t { freePolicy: defer, ..Default::default() };
        // SAFETY: the block is live, and is used again only if this did not free it.
        let freed =
            unsafe { self.table.zeMemFreeExt(self.context, &desc, block) } == ZE_RESULT_SUCCESS;
        if !freed {
            self.free_idle(block);
        }
        freed
    }

    fn set_argument<T>(&self, index: u32, value: &T) {
        let value = ptr::from_ref(value).cast();
        ze!(self.table, zeKernelSetArgumentValue(self.kernel, index, size_of::<T>(), value));
    }
}

impl Contender for Driver<'_> {
    const NAME: &'static str = "driver";
    type Block = *mut c_void;

    fn free_blocks(&self) -> bool {
        self.free_policy == ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE
    }

    fn event_churner(&self, signal: bool) -> impl FnMut() + Send {
        // `zeEventCreate` is not thread-safe on one pool.
        let own = OwnPool { table: self.table, pool: create_pool(self.table, self.context) };
        move || own.churn(signal)
    }

    fn allocate(&mut self, bytes: usize) -> Self::Block {
        ze_new!(
            self.table,
            zeMemAllocDevice(self.context, &Default::default(), bytes, 0, self.device)
        )
    }

    fn free(&mut self, block: Self::Block) {
        let desc = ze_memory_free_ext_desc_t { freePolicy: self.free_policy, ..Default::default() };
        ze!(self.table, zeMemFreeExt(self.context, &desc, block));
    }

    fn free_idle(&mut self, block: Self::Block) {
        ze!(self.table, zeMemFree(self.context, block));
    }

    fn launch(&mut self, out: &mut Self::Block, rounds: u32) {
        if self.in_flight == self.events.len() {
            self.finish();
        }
        self.set_argument(0, &self.addresses);
        self.set_argument(1, out);
        self.set_argument(2, &rounds);
        let one = ze_group_count_t { groupCountX: 1, groupCountY: 1, groupCountZ: 1 };
        let signal = self.events[self.in_flight];
        let waits = u32::from(!self.in_order && self.in_flight > 0);
        let previous = &raw mut self.events[self.in_flight.saturating_sub(1)];
        ze!(
            self.table,
            zeCommandListAppendLaunchKernel(self.list, self.kernel, &one, signal, waits, previous)
        );
        self.in_flight += 1;
    }

    fn launch_and_wait(&mut self, out: &mut Self::Block, rounds: u32) {
        self.launch(out, rounds);
        self.finish();
    }

    fn finish(&mut self) {
        let used = &self.events[..std::mem::take(&mut self.in_flight)];
        if let Some(&last) = used.last() {
            ze!(self.table, zeEventHostSynchronize(last, u64::MAX));
        }
        for &event in used {
            ze!(self.table, zeEventHostReset(event));
        }
    }
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        self.finish();
        self.free_idle(self.addresses);
        ze!(self.table, zeCommandListDestroy(self.list));
        for &event in &self.events {
            ze!(self.table, zeEventDestroy(event));
        }
        ze!(self.table, zeEventPoolDestroy(self.pool));
        ze!(self.table, zeKernelDestroy(self.kernel));
        ze!(self.table, zeModuleDestroy(self.module));
        ze!(self.table, zeContextDestroy(self.context));
    }
}

struct OwnPool<'a> {
    table: &'a Table,
    pool: ze_event_pool_handle_t,
}

impl OwnPool<'_> {
    fn churn(&self, signal: bool) {
        let event = create_event(self.table, self.pool, 0);
        if signal {
            ze!(self.table, zeEventHostSignal(event));
        }
        ze!(self.table, zeEventDestroy(event));
    }
}

impl Drop for OwnPool<'_> {
    fn drop(&mut self) {
        ze!(self.table, zeEventPoolDestroy(self.pool));
    }
}

fn create_pool(table: &Table, context: ze_context_handle_t) -> ze_event_pool_handle_t {
    let desc = ze_event_pool_desc_t {
        flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
        count: EVENTS,
        ..Default::default()
    };
    ze_new!(table, zeEventPoolCreate(context, &desc, 0, ptr::null_mut()))
}

fn create_event(table: &Table, pool: ze_event_pool_handle_t, index: u32) -> ze_event_handle_t {
    let desc = ze_event_desc_t { index, signal: ZE_EVENT_SCOPE_FLAG_HOST, ..Default::default() };
    ze_new!(table, zeEventCreate(pool, &desc))
}

fn load_kernels(
    table: &Table,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
) -> ze_module_handle_t {
    let properties: ze_device_module_properties_t =
        ze_new!(table, zeDeviceGetModuleProperties(device));
    let (format, code) = match properties.spirvVersionSupported {
        0 => (ZE_MODULE_FORMAT_NATIVE, crate::PTX.as_bytes()),
        _ => (ZE_MODULE_FORMAT_IL_SPIRV, crate::SPIRV),
    };
    let desc = ze_module_desc_t {
        format,
        inputSize: code.len(),
        pInputModule: code.as_ptr(),
        ..Default::default()
    };
    let mut module = Handle::NULL;
    ze!(table, zeModuleCreate(context, device, &desc, &mut module, ptr::null_mut()));
    module
}
