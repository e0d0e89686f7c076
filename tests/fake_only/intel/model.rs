//! The fake, wrapped in what Intel's driver does on hardware and no specification says.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ffi::c_void;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use level_zero_sys::*;
use ze_runtime::{Backend, Context, Result};
use ze_testing::{Fake, Settings};

/// The most bytes that the driver copies with the CPU.
const CPU_COPY_BYTES: usize = 50 << 10;

thread_local!(static CURRENT: RefCell<Option<Arc<Model>>> = const { RefCell::new(None) });

pub(super) struct Model {
    pub(super) fake: Fake,
    state: Mutex<State>,
    walkers_changed: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    /// What would have gone wrong on hardware.
    pub(super) faults: Vec<&'static str>,
    /// The destinations whose new bytes are only in the compute engine's cache.
    pub(super) cached: HashSet<u64>,
    pub(super) flushes: usize,
    pub(super) offloading_lists: usize,
    pub(super) is_hung: bool,
    /// How long a walk of the deferred frees lasts, unless another begins.
    pub(super) walk_time: Duration,
    walkers: usize,
    deferred: Vec<(ze_context_handle_t, usize)>,
    counter_pools: HashSet<ze_event_pool_handle_t>,
    counter_events: HashSet<ze_event_handle_t>,
    flushing_events: HashSet<ze_event_handle_t>,
    /// Plain events that a command has signalled. Where no flush is needed, they stay counter-based.
    pub(super) converted_events: HashSet<ze_event_handle_t>,
    lists: HashMap<ze_command_list_handle_t, List>,
}

#[derive(Clone, Copy, Default)]
struct List {
    only_copies: bool,
    copies_with_cpu: bool,
}

impl Model {
    /// A model for this thread's calls.
    pub(super) fn new(settings: Settings) -> Arc<Self> {
        let fake = Fake::new(settings.num_callers(0));
        let model = Self { fake, state: Mutex::default(), walkers_changed: Condvar::new() };
        let model = Arc::new(model);
        model.serve_this_thread();
        model
    }

    pub(super) fn serve_this_thread(self: &Arc<Self>) {
        CURRENT.set(Some(Arc::clone(self)));
    }

    pub(super) fn context(&self) -> Result<Context> {
        // SAFETY: the thread keeps the fake until it ends.
        let backend = self.fake.enter(|| unsafe { Backend::from_table("intel", table()) })?;
        Context::new(&backend.default_device()?)
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[track_caller]
    pub(super) fn assert_clean(&self) {
        assert_eq!(self.state().faults, [""; 0]);
        let report = self.fake.finish();
        assert!(report.findings.is_empty(), "{report}");
    }

    /// Frees what was deferred, if the device is idle. The driver does so with no lock.
    fn walk_deferred_frees(&self) {
        let mut state = self.state();
        state.walkers += 1;
        self.walkers_changed.notify_all();
        let (time, is_alone) = (state.walk_time, |state: &mut State| state.walkers == 1);
        state = self.walkers_changed.wait_timeout_while(state, time, is_alone).unwrap().0;
        if state.walkers > 1 {
            state.faults.push("two threads walked the deferred frees");
        }
        if self.fake.pending() == 0 {
            for (context, address) in state.deferred.drain(..) {
                // SAFETY: the fake takes any pointer.
                unsafe { Fake::table().zeMemFree(context, address as *mut c_void) };
            }
        }
        state.walkers -= 1;
    }
}

impl State {
    fn command(
        &mut self,
        list: ze_command_list_handle_t,
        reads: Option<*const c_void>,
        writes: Option<*mut c_void>,
        signal: ze_event_handle_t,
    ) {
        let (reads, writes) = (reads.map(|it| it as u64), writes.map(|it| it as u64));
        self.converted_events.insert(signal);
        if self.lists[&list].only_copies {
            if reads.iter().chain(&writes).any(|address| self.cached.contains(address)) {
                self.faults.push("a copy engine used bytes that are in the compute engine's cache");
            }
            return;
        }
        self.cached.extend(writes);
        if self.flushing_events.contains(&signal) {
            self.flushes += 1;
            self.cached.clear();
        }
    }
}

/// Replaces functions of the fake's table. `$pass` calls the fake's own.
macro_rules! wrap {
    ($table:ident, $model:ident, $pass:ident: $($name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$({
        #[allow(non_snake_case, unused_variables, reason = "the signature is that of the C API")]
        unsafe extern "C" fn $name($($argument: $type),*) -> ze_result_t {
            let $model = CURRENT.with_borrow(Clone::clone).expect("the thread has a model");
            // SAFETY: the arguments are the caller's, and the fake is safe with any.
            let $pass = || unsafe { Fake::table().$name($($argument),*) };
            #[allow(unused_unsafe, reason = "some bodies read no pointer")]
            // SAFETY: a body reads only the pointers that the runtime has passed.
            unsafe { $body }
        }
        $table.$name = Some($name);
    })*};
}

type Owner = ze_context_handle_t;
type Device = ze_device_handle_t;
type Event = ze_event_handle_t;
type ListHandle = ze_command_list_handle_t;

fn table() -> Table {
    let mut table = Fake::table().clone();
    model_events(&mut table);
    model_lists(&mut table);
    model_frees(&mut table);
    table
}

fn model_events(table: &mut Table) {
    wrap! { table, model, pass:
        zeEventPoolCreate(
            context: Owner, desc: *const ze_event_pool_desc_t, count: u32, devices: *mut Device,
            out: *mut ze_event_pool_handle_t
        ) {
            let result = pass();
            model.state().counter_pools.extend((!(*desc).pNext.is_null()).then_some(*out));
            result
        }
        zeEventCreate(pool: ze_event_pool_handle_t, desc: *const ze_event_desc_t, out: *mut Event) {
            let (result, mut state) = (pass(), model.state());
            if state.counter_pools.contains(&pool) {
                state.counter_events.insert(*out);
            } else if (*desc).signal != 0 {
                state.flushing_events.insert(*out);
            }
            result
        }
        // A wait makes up the flush that a counter-based event lacks. A query does not.
        zeEventHostSynchronize(event: Event, timeout: u64) {
            let (result, mut state) = (pass(), model.state());
            if result == ZE_RESULT_SUCCESS && state.counter_events.contains(&event) {
                state.cached.clear();
            }
            result
        }
        zeDeviceGetStatus(device: Device) {
            if model.state().is_hung { ZE_RESULT_ERROR_DEVICE_LOST } else { pass() }
        }
    }
}

fn model_lists(table: &mut Table) {
    wrap! { table, model, pass:
        zeCommandListCreateImmediate(
            context: Owner, device: Device, desc: *const ze_command_queue_desc_t,
            out: *mut ListHandle
        ) {
            let (result, mut state) = (pass(), model.state());
            state.lists.insert(*out, List { only_copies: (*desc).ordinal > 0, copies_with_cpu: true });
            let offloads = (*desc).flags & ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT != 0;
            state.offloading_lists += usize::from(offloads);
            result
        }
        zeCommandListCreate(
            context: Owner, device: Device, desc: *const ze_command_list_desc_t, out: *mut ListHandle
        ) {
            let (result, mut state) = (pass(), model.state());
            let only_copies = (*desc).commandQueueGroupOrdinal > 0;
            state.lists.insert(*out, List { only_copies, copies_with_cpu: false });
            let offloads = (*desc).flags & ZE_COMMAND_LIST_FLAG_COPY_OFFLOAD_HINT != 0;
            state.offloading_lists += usize::from(offloads);
            result
        }
        zeCommandListAppendBarrier(list: ListHandle, signal: Event, count: u32, waits: *mut Event) {
            let mut state = model.state();
            // An in-order list skips a barrier with no events, or with a counter-based one.
            if (count > 0 || !signal.is_null()) && !state.counter_events.contains(&signal) {
                state.lists.entry(list).or_default().copies_with_cpu = false;
            }
            state.command(list, None, None, signal);
            pass()
        }
        zeCommandListAppendMemoryCopy(
            list: ListHandle, to: *mut c_void, from: *const c_void, bytes: usize, signal: Event,
            count: u32, waits: *mut Event
        ) {
            let mut state = model.state();
            if state.lists[&list].copies_with_cpu && bytes <= CPU_COPY_BYTES && model.fake.pending() > 0 {
                state.faults.push("an append waited for the device");
            }
            state.command(list, Some(from), Some(to), signal);
            pass()
        }
        zeCommandListAppendMemoryFill(
            list: ListHandle, to: *mut c_void, pattern: *const c_void, width: usize, bytes: usize,
            signal: Event, count: u32, waits: *mut Event
        ) {
            model.state().command(list, None, Some(to), signal);
            pass()
        }
    }
}

fn model_frees(table: &mut Table) {
    wrap! { table, model, pass:
        zeMemFree(context: Owner, pointer: *mut c_void) {
            model.walk_deferred_frees();
            pass()
        }
        zeMemFreeExt(context: Owner, desc: *const ze_memory_free_ext_desc_t, pointer: *mut c_void) {
            model.walk_deferred_frees();
            // The tests keep only kernels with indirect access in flight when they free.
            match ((*desc).freePolicy, model.fake.pending()) {
                (_, 0) => return pass(),
                (ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE, _) => {
                    model.state().deferred.push((context, pointer as usize));
                }
                _ => model.state().faults.push("a free waited for the device with no limit"),
            }
            ZE_RESULT_SUCCESS
        }
        zeMemAllocDevice(
            context: Owner, desc: *const ze_device_mem_alloc_desc_t, bytes: usize,
            alignment: usize, device: Device, out: *mut *mut c_void
        ) {
            let result = pass();
            if result != ZE_RESULT_SUCCESS {
                model.walk_deferred_frees();
            }
            result
        }
        zeContextDestroy(context: Owner) {
            model.walk_deferred_frees();
            let mut state = model.state();
            if !state.deferred.is_empty() {
                state.faults.push("destroying a context waited for the work of another");
            }
            pass()
        }
    }
}
