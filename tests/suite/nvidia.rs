//! What `ze-cuda` must get right by itself. These are plain, unchecked calls, since the runtime and
//! the checker would refuse the mistakes first. Some lose the device for the process, so each needs
//! one of its own, which `cargo xtask hw-test` gives it.

use std::ffi::c_void;
use std::ptr;
use std::time::{Duration, Instant};

use level_zero_sys::*;
use rstest::{fixture, rstest};
use ze_runtime::{Code, Context, FreePolicy, Module, QueueMode, Result};
use ze_suite::native::Native;
use ze_suite::{Rig, Setup, create, ze};
use ze_testing::Target;

const FOR_EVER: u64 = u64::MAX;
const NO_EVENT: ze_event_handle_t = Handle::NULL;
const NO_WAITS: *mut ze_event_handle_t = ptr::null_mut();

#[fixture]
fn rig() -> Rig {
    let rig = Setup::new(QueueMode::Immediate, FreePolicy::Deferred).unchecked_rig();
    assert!(rig.target() == Target::Cuda, "cannot run on this backend: it is about `ze-cuda`");
    rig
}

/// A word of host memory, and launches that add to it. The native objects end with the process.
struct Counter<'a> {
    native: Native<'a>,
    module: Module,
    word: *mut c_void,
}

impl<'a> Counter<'a> {
    fn new(rig: &'a Rig) -> Result<Self> {
        let native = Native::of(rig);
        let word = native.host_memory(4);
        // SAFETY: the allocation is new, and holds a word.
        unsafe { word.cast::<u32>().write(0) };
        Ok(Self { native, module: rig.module()?, word })
    }

    fn read(&self) -> u32 {
        // SAFETY: the tests wait before they read.
        unsafe { self.word.cast::<u32>().read_volatile() }
    }

    fn launch(
        &self,
        list: ze_command_list_handle_t,
        (word, value): (*mut c_void, u32),
        rows: u32,
        signal: ze_event_handle_t,
    ) -> ze_result_t {
        let (native, kernel) =
            (self.native, self.native.kernel(self.module.native(), c"add_scalar"));
        ze!(native, zeKernelSetArgumentValue(kernel, 0, 8, (&raw const word).cast()));
        ze!(native, zeKernelSetArgumentValue(kernel, 1, 4, (&raw const value).cast()));
        let groups = ze_group_count_t { groupCountX: 1, groupCountY: rows, groupCountZ: 1 };
        // SAFETY: the handles are alive.
        unsafe {
            native.ze.zeCommandListAppendLaunchKernel(list, kernel, &groups, signal, 0, NO_WAITS)
        }
    }

    fn add(&self, list: ze_command_list_handle_t, value: u32, signal: ze_event_handle_t) {
        assert_eq!(self.launch(list, (self.word, value), 1, signal), ZE_RESULT_SUCCESS);
    }
}

fn copy(native: Native, list: ze_command_list_handle_t, ends: [*mut c_void; 2], size: usize) {
    let [from, to] = ends;
    ze!(native, zeCommandListAppendMemoryCopy(list, to, from, size, NO_EVENT, 0, NO_WAITS));
}

fn execute(
    native: Native,
    queue: ze_command_queue_handle_t,
    lists: &mut [ze_command_list_handle_t],
) -> ze_result_t {
    let (count, lists) = (lists.len() as u32, lists.as_mut_ptr());
    // SAFETY: the handles are alive.
    unsafe { native.ze.zeCommandQueueExecuteCommandLists(queue, count, lists, Handle::NULL) }
}

#[rstest]
#[ignore = "needs an NVIDIA GPU"]
fn too_many_groups_are_refused_at_the_append(rig: Rig) -> Result<()> {
    let counter = Counter::new(&rig)?;
    let (native, list, queue) = (counter.native, counter.native.list(), counter.native.queue());
    counter.add(list, 1, NO_EVENT);
    let refusal = counter.launch(list, (counter.word, 10), 65_536, NO_EVENT);
    assert_eq!(refusal, ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION);
    ze!(native, zeCommandListClose(list));
    assert_eq!(execute(native, queue, &mut [list]), ZE_RESULT_SUCCESS);
    ze!(native, zeCommandQueueSynchronize(queue, FOR_EVER));
    assert_eq!(counter.read(), 1);
    Ok(())
}

#[rstest]
#[ignore = "needs an NVIDIA GPU"]
fn a_batch_that_fails_half_way_is_never_repeated(rig: Rig) -> Result<()> {
    let counter = Counter::new(&rig)?;
    let (native, list, queue) = (counter.native, counter.native.list(), counter.native.queue());
    counter.add(list, 1, NO_EVENT);
    // CUDA refuses a copy that leaves its allocations, but only once it is submitted.
    copy(native, list, [native.device_memory(8), native.device_memory(8)], 1 << 30);
    ze!(native, zeCommandListClose(list));
    let results = [(); 2].map(|()| execute(native, queue, &mut [list]));
    ze!(native, zeCommandQueueSynchronize(queue, FOR_EVER));
    assert_eq!((counter.read(), results), (1, [ZE_RESULT_ERROR_DEVICE_LOST; 2]));
    Ok(())
}

#[rstest]
#[ignore = "needs an NVIDIA GPU"]
fn no_list_runs_if_a_later_one_is_refused(rig: Rig) -> Result<()> {
    let counter = Counter::new(&rig)?;
    let (native, list, queue) = (counter.native, counter.native.list(), counter.native.queue());
    counter.add(list, 1, NO_EVENT);
    ze!(native, zeCommandListClose(list));
    let open = native.list();
    assert_eq!(execute(native, queue, &mut [list, open]), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    ze!(native, zeCommandQueueSynchronize(queue, FOR_EVER));
    assert_eq!(counter.read(), 0);
    Ok(())
}

#[rstest]
#[ignore = "needs an NVIDIA GPU"]
fn a_poll_sees_a_fault(rig: Rig, #[values(false, true)] by_waiting: bool) -> Result<()> {
    let counter = Counter::new(&rig)?;
    let (native, start) = (counter.native, Instant::now());
    let (list, event) = (native.immediate_list(), native.event(native.pool(1), 0));
    let nowhere = ptr::without_provenance_mut(8);
    assert_eq!(counter.launch(list, (nowhere, 1), 1, event), ZE_RESULT_SUCCESS);
    // SAFETY: the event is alive.
    let poll = || unsafe {
        match by_waiting {
            true => native.ze.zeEventHostSynchronize(event, 0),
            false => native.ze.zeEventQueryStatus(event),
        }
    };
    while poll() == ZE_RESULT_NOT_READY && start.elapsed() < Duration::from_secs(10) {}
    // SAFETY: the device is alive.
    let results = [poll(), unsafe { native.ze.zeDeviceGetStatus(native.device) }];
    // Nothing can be given back to a lost device.
    std::mem::forget(counter);
    std::mem::forget(rig);
    assert_eq!(results, [ZE_RESULT_ERROR_DEVICE_LOST; 2]);
    Ok(())
}

#[rstest]
#[ignore = "needs an NVIDIA GPU"]
fn a_list_does_the_same_once_it_has_become_graphs(rig: Rig) -> Result<()> {
    let counter = Counter::new(&rig)?;
    let (native, list, queue) = (counter.native, counter.native.list(), counter.native.queue());
    let pool = native.pool(2);
    let (mut gate, half_way) = (native.event(pool, 0), native.event(pool, 1));
    let (saved, mut own) = (native.device_memory(4), 0_u32);
    // The copies undo the addition between them.
    counter.add(list, 1, NO_EVENT);
    copy(native, list, [counter.word, saved], 4);
    counter.add(list, 1000, NO_EVENT);
    copy(native, list, [saved, counter.word], 4);
    counter.add(list, 2, half_way);
    ze!(native, zeCommandListAppendWaitOnEvents(list, 1, &mut gate));
    counter.add(list, 3, NO_EVENT);
    counter.add(list, 4, NO_EVENT);
    ze!(native, zeCommandListClose(list));
    let fetch = native.list();
    copy(native, fetch, [counter.word, saved], 4);
    copy(native, fetch, [saved, (&raw mut own).cast()], 4);
    ze!(native, zeCommandListClose(fetch));

    for before in [0, 10, 20] {
        assert_eq!(execute(native, queue, &mut [list]), ZE_RESULT_SUCCESS);
        ze!(native, zeEventHostSynchronize(half_way, FOR_EVER));
        assert_eq!(counter.read(), before + 3);
        ze!(native, zeEventHostSignal(gate));
        assert_eq!(execute(native, queue, &mut [fetch]), ZE_RESULT_SUCCESS);
        ze!(native, zeCommandQueueSynchronize(queue, FOR_EVER));
        assert_eq!([counter.read(), own], [before + 10; 2]);
        ze!(native, zeEventHostReset(gate));
        ze!(native, zeEventHostReset(half_way));
    }
    Ok(())
}

#[rstest]
#[ignore = "needs an NVIDIA GPU"]
fn a_region_is_copied_in_three_dimensions(rig: Rig, #[values(1, 4, 16)] unit: u32) -> Result<()> {
    let (native, bytes) = (Native::of(&rig), |units: u32| (units * unit) as usize);
    let (mut from, mut to) = (rig.host_buffer::<u8>(bytes(60))?, rig.host_buffer(bytes(8))?);
    from.write()?.iter_mut().enumerate().for_each(|(at, byte)| *byte = (at / bytes(1)) as u8);
    to.write()?.fill(0_u8);
    let packed = ze_copy_region_t { width: 2 * unit, height: 2, depth: 2, ..Default::default() };
    let inner = ze_copy_region_t { originX: unit, originY: 2, originZ: 1, ..packed };
    let list = native.immediate_list();
    let [source, target] = [&from, &to].map(|it| it.native().cast::<c_void>());
    let ([row, slice], [wide_row, wide_slice]) = ([2 * unit, 4 * unit], [5 * unit, 20 * unit]);
    ze!(
        native,
        zeCommandListAppendMemoryCopyRegion(
            list, target, &packed, row, slice, source, &inner, wide_row, wide_slice, NO_EVENT, 0,
            NO_WAITS
        )
    );
    ze!(native, zeCommandListHostSynchronize(list, FOR_EVER));
    assert_eq!(to.read()?, [31, 32, 36, 37, 51, 52, 56, 57].map(|it| vec![it; bytes(1)]).concat());
    Ok(())
}

#[rstest]
#[ignore = "needs an NVIDIA GPU"]
fn a_variable_of_a_module_is_found_by_its_name(rig: Rig) -> Result<()> {
    let ptx = b".version 6.0\n.target sm_70\n.address_size 64\n.visible .global .u32 answer = 42;";
    // SAFETY: the module has no code.
    let (module, counter) =
        (unsafe { Context::module(&rig, Code::native(ptx)) }?, Counter::new(&rig)?);
    let (native, mut size, mut start) = (counter.native, 0, ptr::null_mut());
    // SAFETY: the module is alive.
    let mut find = |name: &std::ffi::CStr| unsafe {
        native.ze.zeModuleGetGlobalPointer(module.native(), name.as_ptr(), &mut size, &mut start)
    };
    assert_eq!(find(c"question"), ZE_RESULT_ERROR_INVALID_GLOBAL_NAME);
    assert_eq!(find(c"answer"), ZE_RESULT_SUCCESS);
    let list = native.immediate_list();
    copy(native, list, [start, counter.word], size);
    ze!(native, zeCommandListHostSynchronize(list, FOR_EVER));
    assert_eq!((size, counter.read()), (4, 42));
    Ok(())
}

/// The runtime makes such a free under a lock, which the thread that is to signal may need first.
#[rstest]
#[ignore = "needs an NVIDIA GPU"]
fn a_blocking_free_does_not_wait_for_an_event_of_the_host(rig: Rig) {
    let native = Native::of(&rig);
    let (list, pool, block) = (native.immediate_list(), native.pool(1), native.device_memory(4));
    let mut gate = native.event(pool, 0);
    ze!(native, zeCommandListAppendWaitOnEvents(list, 1, &mut gate));
    let policy = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE;
    let blocking = ze_memory_free_ext_desc_t { freePolicy: policy, ..Default::default() };
    ze!(native, zeMemFreeExt(native.context, &blocking, block));
    ze!(native, zeEventHostSignal(gate));
    ze!(native, zeCommandListHostSynchronize(list, FOR_EVER));
    ze!(native, zeCommandListDestroy(list));
    ze!(native, zeEventDestroy(gate));
    ze!(native, zeEventPoolDestroy(pool));
}

/// This fills the device, so `cargo xtask hw-test` runs nothing beside it.
mod alone {
    use super::*;

    #[rstest]
    #[ignore = "needs an NVIDIA GPU"]
    fn memory_that_was_freed_behind_a_gate_serves_the_next_allocation(rig: Rig) {
        let (native, most) = (Native::of(&rig), rig.device().memory_size() as usize / 8 * 5);
        let (list, mut gate) = (native.immediate_list(), native.event(native.pool(1), 0));
        let block = native.device_memory(most);
        ze!(native, zeCommandListAppendWaitOnEvents(list, 1, &mut gate));
        ze!(native, zeMemFree(native.context, block));
        ze!(native, zeEventHostSignal(gate));
        let again: *mut c_void = create!(
            native,
            zeMemAllocDevice(native.context, &Default::default(), most, 64, native.device)
        );
        ze!(native, zeMemFree(native.context, again));
    }
}
