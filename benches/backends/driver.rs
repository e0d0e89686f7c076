//! The plain Level Zero calls, as a good C programmer would make them: on an in-order immediate
//! list with one counter-based event, where the driver has those.

use std::ffi::{CStr, c_void};
use std::ptr;

use level_zero_sys::*;
use ze_runtime::Device;

use crate::contender::{Contender, MOST_READ, Policy};
use crate::groups::Work;

/// How many launches may be in flight with plain events, which is the size of the runtime's event pools.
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
    /// Host memory for the addresses of the blocks that a launch reads.
    address_table: *mut c_void,
    recorded: Option<ze_command_list_handle_t>,
    pool: ze_event_pool_handle_t,
    /// Whether the one event is counter-based, so that each launch can signal it with no reset.
    has_counter: bool,
    events: Vec<ze_event_handle_t>,
    /// How many of `events`, from the front, launches are using.
    in_flight: usize,
    /// Whether launches with no event may be in flight.
    has_detached: bool,
}

impl<'a> Driver<'a> {
    /// Whether the driver can do the same work as the others.
    pub(crate) fn can_do(table: &'a Table, device: &Device, work: Work) -> bool {
        match work {
            Work::Replay => has_extension(device, ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME),
            _ => !work.defers_frees() || Self::new(table, device, Policy::Blocking).can_defer(),
        }
    }

    pub(crate) fn new(table: &'a Table, device: &Device, policy: Policy) -> Self {
        let offers_counters = has_extension(device, ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME);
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
        let has_counter = in_order && offers_counters;
        let (pool, events) =
            (create_pool(table, context, has_counter), if has_counter { 1 } else { EVENTS });
        let table_size = MOST_READ * size_of::<u64>();
        let mut this = Self {
            table,
            device,
            context,
            list: ze_new!(table, zeCommandListCreateImmediate(context, device, &queue)),
            in_order,
            free_policy: match policy {
                Policy::Deferred => ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE,
                Policy::Blocking => ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE,
            },
            module,
            kernel: ze_new!(table, zeKernelCreate(module, &watch)),
            addresses: ptr::null_mut(),
            address_table: ze_new!(
                table,
                zeMemAllocHost(context, &Default::default(), table_size, 0)
            ),
            recorded: None,
            pool,
            has_counter,
            events: (0..events).map(|index| create_event(table, pool, index)).collect(),
            in_flight: 0,
            has_detached: false,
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

    fn set_arguments(&self, addresses: *mut c_void, out: *mut c_void, rounds: u32) {
        self.set_argument(0, &addresses);
        self.set_argument(1, &out);
        self.set_argument(2, &rounds);
    }

    /// The event for the next command to signal, and the number and list of those to wait for.
    fn next_events(&mut self) -> (ze_event_handle_t, u32, *mut ze_event_handle_t) {
        if self.has_counter {
            self.in_flight = 0;
        } else if self.in_flight == self.events.len() {
            self.finish();
        }
        let waits = u32::from(!self.in_order && self.in_flight > 0);
        self.in_flight += 1;
        (
            self.events[self.in_flight - 1],
            waits,
            &raw mut self.events[self.in_flight.saturating_sub(2)],
        )
    }

    fn append_without_event(&self, list: ze_command_list_handle_t) {
        let (one, none) = (&row_of(1), ptr::null_mut());
        ze!(
            self.table,
            zeCommandListAppendLaunchKernel(list, self.kernel, one, Handle::NULL, 0, none)
        );
    }

    fn append_launch(&mut self, items: u32) {
        let (groups, (signal, count, waits)) = (row_of(items), self.next_events());
        ze!(
            self.table,
            zeCommandListAppendLaunchKernel(self.list, self.kernel, &groups, signal, count, waits)
        );
    }
}

impl Contender for Driver<'_> {
    const NAME: &'static str = "driver";
    type Block = *mut c_void;

    fn event_churner(&self, signal: bool) -> impl FnMut() + Send {
        // `zeEventCreate` is not thread-safe on one pool.
        let own = OwnPool { table: self.table, pool: create_pool(self.table, self.context, false) };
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
        self.set_arguments(self.addresses, *out, rounds);
        self.append_launch(1);
    }

    fn launch_detached(&mut self, out: &mut Self::Block, rounds: u32) {
        if !self.in_order {
            return self.launch(out, rounds);
        }
        self.set_arguments(self.addresses, *out, rounds);
        self.append_without_event(self.list);
        self.has_detached = true;
    }

    fn launch_reading(&mut self, blocks: &[Self::Block], out: &mut Self::Block, rounds: u32) {
        assert!(blocks.len() <= MOST_READ);
        // SAFETY: the table has room, and the device is idle.
        unsafe {
            self.address_table.cast::<Self::Block>().copy_from(blocks.as_ptr(), blocks.len());
        };
        self.set_arguments(self.address_table, *out, rounds);
        self.append_launch(blocks.len() as u32);
    }

    fn record(&mut self, out: &mut Self::Block, launches: u32) {
        let (table, none) = (self.table, ptr::null_mut());
        // Intel's driver patches an in-order list at each run, so barriers are the cheaper order.
        let list =
            ze_new!(table, zeCommandListCreate(self.context, self.device, &Default::default()));
        self.set_arguments(self.addresses, *out, 1);
        for _ in 0..launches {
            self.append_without_event(list);
            ze!(table, zeCommandListAppendBarrier(list, Handle::NULL, 0, none));
        }
        ze!(table, zeCommandListClose(list));
        self.recorded = Some(list);
    }

    fn replay(&mut self) {
        let mut list = self.recorded.expect("it has been recorded");
        let (signal, count, waits) = self.next_events();
        ze!(
            self.table,
            zeCommandListImmediateAppendCommandListsExp(
                self.list, 1, &mut list, signal, count, waits
            )
        );
    }

    fn launch_and_wait(&mut self, out: &mut Self::Block, rounds: u32) {
        self.launch(out, rounds);
        self.finish();
    }

    fn finish(&mut self) {
        if std::mem::take(&mut self.has_detached) {
            ze!(self.table, zeCommandListHostSynchronize(self.list, u64::MAX));
        }
        let used = &self.events[..std::mem::take(&mut self.in_flight)];
        if let Some(&last) = used.last() {
            ze!(self.table, zeEventHostSynchronize(last, u64::MAX));
        }
        for &event in used.iter().filter(|_| !self.has_counter) {
            ze!(self.table, zeEventHostReset(event));
        }
    }
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        self.finish();
        self.free_idle(self.addresses);
        self.free_idle(self.address_table);
        for list in self.recorded.into_iter().chain([self.list]) {
            ze!(self.table, zeCommandListDestroy(list));
        }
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

fn has_extension(device: &Device, extension: &CStr) -> bool {
    device.driver().extensions().iter().any(|known| known.as_bytes() == extension.to_bytes())
}

fn row_of(groups: u32) -> ze_group_count_t {
    ze_group_count_t { groupCountX: groups, groupCountY: 1, groupCountZ: 1 }
}

fn create_pool(
    table: &Table,
    context: ze_context_handle_t,
    counter_based: bool,
) -> ze_event_pool_handle_t {
    let counter = ze_event_pool_counter_based_exp_desc_t {
        flags: ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE,
        ..Default::default()
    };
    let desc = ze_event_pool_desc_t {
        pNext: if counter_based { (&raw const counter).cast() } else { ptr::null() },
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
