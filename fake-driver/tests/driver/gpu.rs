//! A fake with one context, and shorthand for raw calls on it.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use level_zero_sys::*;
use ze_fake::{Fake, Schedule, Settings};
use ze_report::Rule;
pub(crate) use ze_seeds::{for_seeds, scaled};

/// Calls a function of the fake, or of a layer over it, and gives its result.
#[collapse_debuginfo(yes)]
macro_rules! ze {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        #[allow(unused_unsafe, reason = "one call may be an argument of another")]
        // SAFETY: tests pass pointers that are valid or null, and the fake checks all else.
        let result = unsafe { $crate::layered::table().$function($($argument),*) };
        // An optimised tail call would leave the test's line out of the backtrace.
        std::hint::black_box(result)
    }};
}

/// Calls a function that has to succeed.
#[collapse_debuginfo(yes)]
macro_rules! ok {
    ($($call:tt)*) => {
        assert_eq!(ze!($($call)*), level_zero_sys::ZE_RESULT_SUCCESS, "{}", stringify!($($call)*))
    };
}

/// Calls a function that has to succeed, and gives what it wrote through one more argument.
#[collapse_debuginfo(yes)]
macro_rules! get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut out = Default::default();
        ok!($function($($argument,)* &mut out));
        out
    }};
}

pub(crate) type Event = ze_event_handle_t;
pub(crate) type Kernel = ze_kernel_handle_t;
pub(crate) type List = ze_command_list_handle_t;
pub(crate) type Memory = *mut c_void;
pub(crate) type Queue = ze_command_queue_handle_t;

pub(crate) const FOREVER: u64 = u64::MAX;
/// The words and the bytes in [`Gpu::memory`].
pub(crate) const WORDS: usize = 256;
pub(crate) const BYTES: usize = WORDS * size_of::<u32>();
pub(crate) const NO_EVENT: Event = Event::NULL;
pub(crate) const KERNELS: &[u8] = include_bytes!("../kernels/checks.debug.spv");
pub(crate) const FEATURES: &[u8] = include_bytes!("../kernels/features.spv");
pub(crate) const WORK: &[u8] = include_bytes!("../kernels/work.spv");
/// The flags of a counter-based event that immediate and regular lists may both signal.
pub(crate) const ANY_LIST: u32 =
    ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE | ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE;

pub(crate) const SCHEDULES: [Schedule; 5] =
    [Schedule::Lazy, Schedule::Eager, Schedule::Manual, Schedule::Random(1), Schedule::Random(2)];

pub(crate) struct Gpu {
    pub fake: Fake,
    pub driver: ze_driver_handle_t,
    pub device: ze_device_handle_t,
    pub context: ze_context_handle_t,
}

/// Settings with no backtraces, since most tests do not read them.
pub(crate) fn settings() -> Settings {
    Settings::default().num_callers(0)
}

/// Runs `program` under every schedule. Leaks aside, it has to break exactly these rules.
#[track_caller]
pub(crate) fn breaks(rules: &[Rule], settings: &Settings, program: impl Fn(&Gpu)) {
    for schedule in SCHEDULES {
        let gpu = Gpu::new(settings.clone().schedule(schedule));
        program(&gpu);
        let expected = BTreeSet::from_iter(rules.iter().copied());
        assert_eq!(gpu.rules(), expected, "under {schedule:?}:\n{}", gpu.fake.finish());
    }
}

/// Under every schedule `program` breaks just `rule` if its flag is set, and otherwise nothing.
#[track_caller]
pub(crate) fn twins(rule: Rule, program: impl Fn(&Gpu, bool)) {
    breaks(&[rule], &settings(), |gpu| program(gpu, true));
    breaks(&[], &settings(), |gpu| program(gpu, false));
}

/// Under every schedule `program` breaks no rule.
#[track_caller]
pub(crate) fn clean(program: impl Fn(&Gpu)) {
    breaks(&[], &settings(), program);
}

impl Default for Gpu {
    fn default() -> Self {
        Self::new(settings())
    }
}

impl Gpu {
    pub(crate) fn new(settings: Settings) -> Self {
        let fake = Fake::new(settings);
        let driver = fake.enter(|| {
            ok!(zeInit(0));
            get!(zeDriverGet(&mut 1))
        });
        let device = get!(zeDeviceGet(driver, &mut 1));
        Self { fake, driver, device, context: get!(zeContextCreate(driver, &Default::default())) }
    }

    /// The rules that have been broken, but for `leak`.
    pub(crate) fn rules(&self) -> BTreeSet<Rule> {
        let rules = self.fake.finish().findings.into_iter().map(|finding| finding.rule);
        rules.filter(|&rule| rule != Rule::Leak).collect()
    }

    pub(crate) fn queue(&self) -> Queue {
        get!(zeCommandQueueCreate(self.context, self.device, &Default::default()))
    }

    /// A regular list whose commands only start in order.
    pub(crate) fn list(&self) -> List {
        self.list_with(0)
    }

    pub(crate) fn in_order_list(&self) -> List {
        self.list_with(ZE_COMMAND_LIST_FLAG_IN_ORDER)
    }

    pub(crate) fn list_with(&self, flags: u32) -> List {
        let desc = ze_command_list_desc_t { flags, ..Default::default() };
        get!(zeCommandListCreate(self.context, self.device, &desc))
    }

    /// An immediate list whose commands only start in order.
    pub(crate) fn immediate(&self) -> List {
        self.immediate_with(0, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS)
    }

    pub(crate) fn in_order(&self) -> List {
        self.immediate_with(ZE_COMMAND_QUEUE_FLAG_IN_ORDER, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS)
    }

    /// An immediate list on a copy engine, whose commands only start in order.
    pub(crate) fn copy_engine(&self) -> List {
        let desc = ze_command_queue_desc_t { ordinal: 1, ..Default::default() };
        get!(zeCommandListCreateImmediate(self.context, self.device, &desc))
    }

    pub(crate) fn immediate_with(&self, flags: u32, mode: ze_command_queue_mode_t) -> List {
        let desc = ze_command_queue_desc_t { flags, mode, ..Default::default() };
        get!(zeCommandListCreateImmediate(self.context, self.device, &desc))
    }

    pub(crate) fn pool(&self, count: u32) -> ze_event_pool_handle_t {
        let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
        let desc = ze_event_pool_desc_t { flags, count, ..Default::default() };
        get!(zeEventPoolCreate(self.context, &desc, 0, null_mut()))
    }

    /// An event in a pool of its own.
    pub(crate) fn event(&self) -> Event {
        event_in(self.pool(1), 0)
    }

    /// An event with a signal scope, in a host-visible pool of its own with these further flags.
    pub(crate) fn event_with(&self, pool_flags: u32, signal: u32) -> Event {
        let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | pool_flags;
        let desc = ze_event_pool_desc_t { flags, count: 1, ..Default::default() };
        let pool = get!(zeEventPoolCreate(self.context, &desc, 0, null_mut()));
        get!(zeEventCreate(pool, &ze_event_desc_t { signal, ..Default::default() }))
    }

    pub(crate) fn counter_event(&self) -> Event {
        self.counter_event_with(0)
    }

    pub(crate) fn counter_event_with(&self, flags: u32) -> Event {
        let desc = ze_event_counter_based_desc_t { flags, ..Default::default() };
        get!(zeEventCounterBasedCreate(self.context, self.device, &desc))
    }

    /// [`BYTES`] of shared memory.
    pub(crate) fn memory(&self) -> Memory {
        self.shared(BYTES)
    }

    pub(crate) fn shared(&self, size: usize) -> Memory {
        let (on_device, on_host) = Default::default();
        get!(zeMemAllocShared(self.context, &on_device, &on_host, size, 0, self.device))
    }

    pub(crate) fn try_allocate(&self, size: usize, alignment: usize) -> ze_result_t {
        let (desc, out) = (Default::default(), &mut null_mut());
        ze!(zeMemAllocDevice(self.context, &desc, size, alignment, self.device, out))
    }

    pub(crate) fn free(&self, memory: Memory) {
        ok!(zeMemFree(self.context, memory));
    }

    pub(crate) fn free_with(&self, policy: u32, memory: Memory) -> ze_result_t {
        let desc = ze_memory_free_ext_desc_t { freePolicy: policy, ..Default::default() };
        ze!(zeMemFreeExt(self.context, &desc, memory))
    }

    pub(crate) fn module(&self, spirv: &[u8]) -> ze_module_handle_t {
        let mut module = Handle::NULL;
        ok!(zeModuleCreate(
            self.context,
            self.device,
            &module_desc(spirv),
            &mut module,
            null_mut()
        ));
        module
    }

    /// A kernel of [`KERNELS`] in a module of its own, with groups of 64 and these arguments.
    pub(crate) fn kernel(&self, name: &CStr, pointers: &[Memory]) -> Kernel {
        kernel_in(self.module(KERNELS), name, pointers)
    }
}

pub(crate) fn module_desc(spirv: &[u8]) -> ze_module_desc_t {
    ze_module_desc_t { inputSize: spirv.len(), pInputModule: spirv.as_ptr(), ..Default::default() }
}

pub(crate) fn kernel_in(module: ze_module_handle_t, name: &CStr, pointers: &[Memory]) -> Kernel {
    let desc = ze_kernel_desc_t { pKernelName: name.as_ptr(), ..Default::default() };
    let kernel = get!(zeKernelCreate(module, &desc));
    ok!(zeKernelSetGroupSize(kernel, 64, 1, 1));
    (0..).zip(pointers).for_each(|(index, pointer)| set_argument(kernel, index, pointer));
    kernel
}

pub(crate) fn set_argument<T>(kernel: Kernel, index: u32, value: &T) {
    ok!(zeKernelSetArgumentValue(kernel, index, size_of::<T>(), std::ptr::from_ref(value).cast()));
}

pub(crate) fn event_in(pool: ze_event_pool_handle_t, index: u32) -> Event {
    get!(zeEventCreate(pool, &ze_event_desc_t { index, ..Default::default() }))
}

pub(crate) fn fence(queue: Queue) -> ze_fence_handle_t {
    get!(zeFenceCreate(queue, &Default::default()))
}

/// The count and the pointer of a wait list.
pub(crate) fn wait_list(events: &[Event]) -> (u32, *mut Event) {
    (events.len() as u32, events.as_ptr().cast_mut())
}

/// Fills [`BYTES`] with the word 7.
pub(crate) fn fill(list: List, to: Memory, signal: Event, waits: &[Event]) {
    let (pattern, (count, waits)) = (std::ptr::from_ref(&7_u32).cast(), wait_list(waits));
    ok!(zeCommandListAppendMemoryFill(list, to, pattern, 4, BYTES, signal, count, waits));
}

/// Copies [`BYTES`].
pub(crate) fn copy(list: List, to: Memory, from: Memory, signal: Event, waits: &[Event]) {
    let (count, waits) = wait_list(waits);
    ok!(zeCommandListAppendMemoryCopy(list, to, from, BYTES, signal, count, waits));
}

/// Copies `height` rows of `width` bytes. Each side is an address with its pitch.
pub(crate) fn copy_rows(
    list: List,
    (to, to_pitch): (Memory, usize),
    (from, from_pitch): (Memory, usize),
    (width, height): (usize, usize),
    signal: Event,
    waits: &[Event],
) {
    let [to_pitch, from_pitch, width, height] =
        [to_pitch, from_pitch, width, height].map(|it| it as u32);
    let (rows, (count, waits)) =
        (&ze_copy_region_t { width, height, ..Default::default() }, wait_list(waits));
    ok!(zeCommandListAppendMemoryCopyRegion(
        list, to, rows, to_pitch, 0, from, rows, from_pitch, 0, signal, count, waits
    ));
}

pub(crate) fn barrier(list: List, signal: Event, waits: &[Event]) {
    let (count, waits) = wait_list(waits);
    ok!(zeCommandListAppendBarrier(list, signal, count, waits));
}

/// Launches groups of 64.
pub(crate) fn launch(list: List, kernel: Kernel, items: usize) {
    let groups =
        ze_group_count_t { groupCountX: items as u32 / 64, groupCountY: 1, groupCountZ: 1 };
    ok!(zeCommandListAppendLaunchKernel(
        list,
        kernel,
        &groups,
        NO_EVENT,
        0,
        null::<Event>().cast_mut()
    ));
}

/// Closes and executes a list.
pub(crate) fn submit(queue: Queue, list: List) {
    submit_with(queue, list, Handle::NULL);
}

pub(crate) fn submit_with(queue: Queue, mut list: List, fence: ze_fence_handle_t) {
    ok!(zeCommandListClose(list));
    ok!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, fence));
}

/// Executes lists that are closed.
pub(crate) fn execute(queue: Queue, lists: &[List], fence: ze_fence_handle_t) {
    let (count, lists) = (lists.len() as u32, lists.as_ptr().cast_mut());
    ok!(zeCommandQueueExecuteCommandLists(queue, count, lists, fence));
}

pub(crate) fn drain(queue: Queue) {
    ok!(zeCommandQueueSynchronize(queue, FOREVER));
}

/// Waits for an immediate list.
pub(crate) fn finish(list: List) {
    ok!(zeCommandListHostSynchronize(list, FOREVER));
}

pub(crate) fn wait(event: Event) {
    ok!(zeEventHostSynchronize(event, FOREVER));
}

/// The `index`th value in an allocation.
pub(crate) fn read<T: Copy>(memory: Memory, index: usize) -> T {
    // SAFETY: tests read inside memory that the fake still has.
    unsafe { memory.cast::<T>().add(index).read() }
}

pub(crate) fn write<T>(memory: Memory, index: usize, value: T) {
    // SAFETY: tests write inside live allocations.
    unsafe { memory.cast::<T>().add(index).write(value) }
}

/// The last word of [`BYTES`].
pub(crate) fn last(memory: Memory) -> u32 {
    read(memory, WORDS - 1)
}

/// `structure`, as the `pNext` of another.
pub(crate) fn next<T>(structure: &mut T) -> *mut c_void {
    std::ptr::from_mut(structure).cast()
}

/// A function that only its name gives. `F` is the type of a pointer to it.
pub(crate) fn by_name<F: Copy>(gpu: &Gpu, name: &CStr) -> F {
    let address: *mut c_void = get!(zeDriverGetExtensionFunctionAddress(gpu.driver, name.as_ptr()));
    // SAFETY: tests give each name its own signature.
    unsafe { std::mem::transmute_copy(&address) }
}
