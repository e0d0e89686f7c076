//! A driver that gives out a handle or an address again as soon as it has it back, and whose device
//! memory the host cannot read.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::ptr::{self, null_mut};
use std::thread;

use level_zero_sys::*;
use ze_fake::Fake;
use ze_report::{ObjectKind, Rule};

use super::options;
use crate::gpu::*;
use crate::layered::{Layered, spawn};

/// Where it puts everything. No process has such an address.
const ADDRESS: Memory = ptr::without_provenance_mut(0xff00 << 48);
const PAGE: usize = 64 << 10;

thread_local! {
    /// Runs on another thread, between this one's next release and the return of that call.
    static MEANWHILE: Cell<Option<Box<dyn FnOnce() + Send>>> = const { Cell::new(None) };
    static RELEASES: Cell<u32> = const { Cell::new(0) };
}

fn on_new_thread(body: impl FnOnce() + Send) {
    thread::scope(|scope| drop(spawn(scope, body)));
}

fn release() -> ze_result_t {
    RELEASES.set(RELEASES.get() + 1);
    MEANWHILE.take().into_iter().for_each(on_new_thread);
    ZE_RESULT_SUCCESS
}

fn answer<T>(out: *mut T, value: T) -> ze_result_t {
    write(out.cast(), 0, value);
    ZE_RESULT_SUCCESS
}

macro_rules! replace {
    ($table:ident: $($function:ident($($parameter:tt: $type:ty),*) => $body:expr;)*) => {$({
        extern "C" fn stub($($parameter: $type),*) -> ze_result_t {
            $body
        }
        $table.$function = Some(stub);
    })*};
}

fn reusing() -> Layered {
    type Context = ze_context_handle_t;
    let mut table = Fake::table().clone();
    replace! { table:
        zeMemAllocDevice(
            _: Context, _: *const ze_device_mem_alloc_desc_t, _: usize, _: usize,
            _: ze_device_handle_t, out: *mut Memory
        ) => answer(out, ADDRESS);
        zeMemFree(_: Context, _: Memory) => release();
        zeModuleGetGlobalPointer(
            _: ze_module_handle_t, _: *const c_char, _: *mut usize, out: *mut Memory
        ) => answer(out, ADDRESS);
        zeVirtualMemReserve(_: Context, _: *const c_void, _: usize, out: *mut Memory)
            => answer(out, ADDRESS);
        zeVirtualMemMap(
            _: Context, _: *const c_void, _: usize, _: ze_physical_mem_handle_t, _: usize,
            _: ze_memory_access_attribute_t
        ) => ZE_RESULT_SUCCESS;
        zeVirtualMemFree(_: Context, _: *const c_void, _: usize) => release();
        zeCommandListAppendMemoryCopy(
            _: List, _: Memory, _: *const c_void, _: usize, _: Event, _: u32, _: *mut Event
        ) => ZE_RESULT_SUCCESS;
        // Tests run side by side, and layers share handles. So each test takes a filter of its own.
        zeSamplerCreate(
            _: Context, _: ze_device_handle_t, desc: *const ze_sampler_desc_t,
            out: *mut ze_sampler_handle_t
        ) => {
            let filter = read::<ze_sampler_desc_t>(desc.cast_mut().cast(), 0).filterMode;
            answer(out, Handle::from_addr(PAGE + filter.0 as usize))
        };
        zeSamplerDestroy(_: ze_sampler_handle_t) => release();
    }
    Layered::with(settings(), table, options())
}

fn allocate(context: ze_context_handle_t, device: ze_device_handle_t) -> Memory {
    get!(zeMemAllocDevice(context, &Default::default(), BYTES, 0, device))
}

fn try_copy(gpu: &Gpu, to: Memory) -> ze_result_t {
    let (list, from) = (gpu.immediate(), gpu.memory());
    ze!(zeCommandListAppendMemoryCopy(list, to, from, BYTES, NO_EVENT, 0, null_mut()))
}

fn sampler(
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    filter: ze_sampler_filter_mode_t,
) -> ze_sampler_handle_t {
    let desc = ze_sampler_desc_t { filterMode: filter, ..Default::default() };
    get!(zeSamplerCreate(context, device, &desc))
}

#[test]
fn a_use_after_free_is_found_however_often_the_address_has_been_reused() {
    let gpu = reusing();
    for _ in 0..17_000 {
        gpu.free(allocate(gpu.context, gpu.device));
    }
    assert_ne!(try_copy(&gpu, ADDRESS), ZE_RESULT_SUCCESS);
    assert_eq!(gpu.found(), [Rule::UseAfterDestroy]);
}

#[test]
fn a_variable_of_a_module_may_lie_where_an_allocation_was() {
    let gpu = reusing();
    gpu.free(allocate(gpu.context, gpu.device));
    let variable = get!(zeModuleGetGlobalPointer(gpu.module(WORK), c"any".as_ptr(), null_mut()));
    assert_eq!((try_copy(&gpu, variable), gpu.found()), (ZE_RESULT_SUCCESS, vec![]));
}

#[test]
fn another_thread_may_get_an_address_before_its_free_returns() {
    for is_reservation in [false, true] {
        let gpu = reusing();
        let Gpu { context, device, .. } = *gpu;
        MEANWHILE.set(Some(Box::new(move || _ = allocate(context, device))));
        if is_reservation {
            let desc = ze_physical_mem_desc_t { size: PAGE, ..Default::default() };
            let physical = get!(zePhysicalMemCreate(context, device, &mut { desc }));
            let start: Memory = get!(zeVirtualMemReserve(context, ptr::null(), PAGE));
            let access = ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE;
            ok!(zeVirtualMemMap(context, start, PAGE, physical, 0, access));
            ok!(zeVirtualMemFree(context, start, PAGE));
        } else {
            gpu.free(allocate(context, device));
        }
        assert_eq!((try_copy(&gpu, ADDRESS), gpu.found()), (ZE_RESULT_SUCCESS, vec![]));
    }
}

#[test]
fn another_layer_may_get_a_handle_before_its_destroy_returns() {
    let older = reusing();
    let newer = reusing();
    let Gpu { context, device, .. } = *older;
    MEANWHILE.set(Some(Box::new(move || {
        let sampler = sampler(context, device, ZE_SAMPLER_FILTER_MODE_NEAREST);
        on_new_thread(|| ok!(zeSamplerDestroy(sampler)));
    })));
    ok!(zeSamplerDestroy(sampler(newer.context, newer.device, ZE_SAMPLER_FILTER_MODE_NEAREST)));
    for gpu in [&older, &newer] {
        assert_eq!((gpu.found(), gpu.layer.live(ObjectKind::Sampler)), (vec![], 0));
    }
}

#[test]
fn of_two_threads_that_destroy_one_object_only_one_reaches_the_driver() {
    let gpu = reusing();
    let sampler = sampler(gpu.context, gpu.device, ZE_SAMPLER_FILTER_MODE_LINEAR);
    let (sender, releases) = std::sync::mpsc::channel();
    MEANWHILE.set(Some(Box::new(move || {
        ok!(zeSamplerDestroy(sampler));
        sender.send(RELEASES.get()).unwrap();
    })));
    assert_ne!(ze!(zeSamplerDestroy(sampler)), ZE_RESULT_SUCCESS);
    assert_eq!((releases.recv(), gpu.found()), (Ok(0), vec![Rule::DoubleDestroy]));
}
