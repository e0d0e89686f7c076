//! The results that Intel's driver and its validation layer give for each kind of mistake.

use std::ffi::CStr;
use std::ptr::{from_ref, null, null_mut};

use level_zero_sys::*;
use ze_fake::Profile;
use ze_report::Rule;

use crate::gpu::*;

const OK: ze_result_t = ZE_RESULT_SUCCESS;
const ARGUMENT: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;
const ENUMERATION: ze_result_t = ZE_RESULT_ERROR_INVALID_ENUMERATION;
const HANDLE: ze_result_t = ZE_RESULT_ERROR_INVALID_NULL_HANDLE;
const IN_USE: ze_result_t = ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
const POINTER: ze_result_t = ZE_RESULT_ERROR_INVALID_NULL_POINTER;
const SIZE: ze_result_t = ZE_RESULT_ERROR_INVALID_SIZE;
const UNSUPPORTED_SIZE: ze_result_t = ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
const UNSUPPORTED: ze_result_t = ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;

type Mistake = fn(&Gpu) -> ze_result_t;

fn pool(gpu: &Gpu, desc: ze_event_pool_desc_t) -> ze_result_t {
    ze!(zeEventPoolCreate(gpu.context, &desc, 0, null_mut(), &mut Default::default()))
}

fn queue(gpu: &Gpu, ordinal: u32, index: u32) -> ze_result_t {
    let desc = ze_command_queue_desc_t { ordinal, index, ..Default::default() };
    ze!(zeCommandQueueCreate(gpu.context, gpu.device, &desc, &mut Default::default()))
}

fn fill_with(gpu: &Gpu, pattern_size: usize, size: usize) -> ze_result_t {
    let (list, pattern) = (gpu.in_order(), from_ref(&0_u64).cast());
    ze!(zeCommandListAppendMemoryFill(
        list,
        gpu.memory(),
        pattern,
        pattern_size,
        size,
        NO_EVENT,
        0,
        null_mut()
    ))
}

fn twice<H: Copy>(handle: H, call: impl Fn(H) -> ze_result_t) -> ze_result_t {
    call(handle);
    call(handle)
}

fn execute(queue: Queue, mut list: List, fence: ze_fence_handle_t) -> ze_result_t {
    ze!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, fence))
}

fn closed(list: List) -> List {
    ok!(zeCommandListClose(list));
    list
}

fn event(pool: ze_event_pool_handle_t, index: u32) -> ze_result_t {
    let desc = ze_event_desc_t { index, ..Default::default() };
    ze!(zeEventCreate(pool, &desc, &mut Event::default()))
}

/// Each with its result on the bare driver, with parameter validation, and with handle lifetimes.
const MISTAKES: &[(Mistake, [ze_result_t; 3])] = &[
    (|gpu| ze!(zeContextCreate(gpu.driver, null(), &mut Default::default())), [POINTER; 3]),
    (|gpu| ze!(zeContextCreate(gpu.driver, &Default::default(), null_mut())), [POINTER; 3]),
    (|_| ze!(zeEventDestroy(Handle::NULL)), [HANDLE; 3]),
    (|_| ze!(zeEventDestroy(Handle::from_addr(0x1234_5678))), [HANDLE; 3]),
    (|gpu| ze!(zeEventDestroy(Handle::from_addr(gpu.queue().addr()))), [HANDLE; 3]),
    (|gpu| ze!(zeEventDestroy(Handle::from_addr(gpu.event().addr() + 1))), [HANDLE; 3]),
    (
        |gpu| pool(gpu, ze_event_pool_desc_t { flags: 16, count: 1, ..Default::default() }),
        [OK, ENUMERATION, OK],
    ),
    (
        |gpu| {
            pool(
                gpu,
                ze_event_pool_desc_t { stype: Default::default(), count: 1, ..Default::default() },
            )
        },
        [OK, ARGUMENT, OK],
    ),
    (|gpu| pool(gpu, Default::default()), [OK, SIZE, OK]),
    (|gpu| (gpu.list(), ze!(zeContextDestroy(gpu.context))).1, [OK, OK, IN_USE]),
    (|gpu| (gpu.memory(), ze!(zeContextDestroy(gpu.context))).1, [OK; 3]),
    (
        |gpu| {
            let pool = gpu.pool(1);
            event_in(pool, 0);
            ze!(zeEventPoolDestroy(pool))
        },
        [OK, OK, IN_USE],
    ),
    (|gpu| gpu.try_allocate(0, 0), [UNSUPPORTED_SIZE; 3]),
    (|gpu| gpu.try_allocate(64, 24), [OK, ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, OK]),
    (|gpu| ze!(zeMemFree(gpu.context, null_mut())), [ARGUMENT, POINTER, ARGUMENT]),
    (|gpu| gpu.free_with(4, gpu.memory()), [OK, ENUMERATION, OK]),
    (|gpu| queue(gpu, 99, 0), [ARGUMENT; 3]),
    (|gpu| queue(gpu, 0, 99), [ARGUMENT; 3]),
    (
        |gpu| {
            let list = gpu.list();
            ok!(zeCommandListClose(list));
            ze!(zeCommandListAppendBarrier(list, NO_EVENT, 0, null_mut()))
        },
        [OK, OK, ARGUMENT],
    ),
    (|gpu| ze!(zeCommandListAppendBarrier(gpu.list(), NO_EVENT, 1, null_mut())), [SIZE; 3]),
    (
        |gpu| ze!(zeCommandListAppendBarrier(gpu.list(), NO_EVENT, u32::MAX, &mut gpu.event())),
        [SIZE; 3],
    ),
    (|gpu| twice(gpu.context, |it| ze!(zeContextDestroy(it))), [HANDLE; 3]),
    (|gpu| twice(gpu.pool(1), |it| ze!(zeEventPoolDestroy(it))), [HANDLE; 3]),
    (|gpu| twice(gpu.event(), |it| ze!(zeEventDestroy(it))), [HANDLE; 3]),
    (|gpu| twice(gpu.list(), |it| ze!(zeCommandListDestroy(it))), [HANDLE; 3]),
    (|gpu| twice(gpu.memory(), |it| ze!(zeMemFree(gpu.context, it))), [ARGUMENT; 3]),
    (|gpu| twice(gpu.memory(), |it| gpu.free_with(2, it)), [ARGUMENT; 3]),
    (
        |gpu| {
            let queue = gpu.queue();
            fence(queue);
            ze!(zeCommandQueueDestroy(queue))
        },
        [OK, OK, IN_USE],
    ),
    (
        |gpu| {
            let module = gpu.module(KERNELS);
            kernel_in(module, c"idle", &[]);
            ze!(zeModuleDestroy(module))
        },
        [OK, OK, IN_USE],
    ),
    (|gpu| event(gpu.pool(1), 1), [ARGUMENT; 3]),
    (|gpu| twice(gpu.pool(1), |it| event(it, 0)), [OK; 3]),
    (|gpu| ze!(zeEventHostSignal(gpu.counter_event())), [UNSUPPORTED; 3]),
    (|gpu| ze!(zeEventHostReset(gpu.counter_event())), [UNSUPPORTED; 3]),
    (|gpu| ze!(zeCommandListAppendSignalEvent(gpu.list(), gpu.counter_event())), [ARGUMENT; 3]),
    (|gpu| ze!(zeCommandListAppendEventReset(gpu.in_order(), gpu.counter_event())), [ARGUMENT; 3]),
    (|gpu| ze!(zeMemFree(gpu.context, [0_u8; 8].as_mut_ptr().cast())), [ARGUMENT; 3]),
    (|gpu| ze!(zeMemFree(gpu.context, gpu.memory().wrapping_byte_add(8))), [OK; 3]),
    (
        |gpu| ze!(zeMemFree(get!(zeContextCreate(gpu.driver, &Default::default())), gpu.memory())),
        [OK; 3],
    ),
    (
        |gpu| {
            let desc =
                ze_command_list_desc_t { commandQueueGroupOrdinal: 99, ..Default::default() };
            ze!(zeCommandListCreate(gpu.context, gpu.device, &desc, &mut List::default()))
        },
        [ARGUMENT; 3],
    ),
    (|gpu| execute(gpu.queue(), gpu.list(), Handle::NULL), [ARGUMENT; 3]),
    (|gpu| execute(gpu.queue(), gpu.immediate(), Handle::NULL), [ARGUMENT; 3]),
    (|gpu| execute(gpu.queue(), closed(gpu.list()), fence(gpu.queue())), [OK; 3]),
    (
        |gpu| {
            let (list, memory) = (gpu.list(), gpu.memory());
            fill(list, memory, NO_EVENT, &[]);
            gpu.free(memory);
            execute(gpu.queue(), closed(list), Handle::NULL)
        },
        [OK; 3],
    ),
    (
        |gpu| {
            let desc = ze_command_queue_desc_t { ordinal: 1, ..Default::default() };
            execute(
                get!(zeCommandQueueCreate(gpu.context, gpu.device, &desc)),
                closed(gpu.list()),
                Handle::NULL,
            )
        },
        [OK; 3],
    ),
    (
        |gpu| {
            let (list, mut bytes) = (gpu.list(), [0_u8]);
            ze!(zeCommandListAppendMemoryFill(
                list,
                bytes.as_mut_ptr().cast(),
                gpu.memory(),
                1,
                1,
                NO_EVENT,
                0,
                null_mut()
            ))
        },
        [ARGUMENT; 3],
    ),
    (|gpu| fill_with(gpu, 4, 10), [OK, SIZE, OK]),
    (|gpu| fill_with(gpu, 3, BYTES), [SIZE; 3]),
    (|gpu| fill_with(gpu, 1 << 60, BYTES), [SIZE; 3]),
    (|gpu| fill_with(gpu, 1, usize::MAX), [OK; 3]),
    (|gpu| ze!(zeKernelSetArgumentValue(gpu.kernel(c"idle", &[]), 0, 0, null())), [ARGUMENT; 3]),
    (
        |gpu| ze!(zeKernelSetGroupSize(gpu.kernel(c"idle", &[]), u32::MAX, u32::MAX, 2)),
        [ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION; 3],
    ),
];

#[test]
fn mistakes_are_findings_with_the_results_of_intels_driver_and_layer() {
    let modes =
        [settings(), settings().parameter_validation(true), settings().handle_lifetime(true)];
    for (index, (mistake, results)) in MISTAKES.iter().enumerate() {
        for (mode, &result) in modes.iter().zip(results) {
            let gpu = Gpu::new(mode.clone());
            assert_eq!(
                (mistake(&gpu), gpu.rules().len()),
                (result, 1),
                "mistake {index} under {mode:?}"
            );
        }
    }
}

#[test]
fn release_22_43_takes_an_empty_allocation_and_an_open_list() {
    let gpu = Gpu::new(settings().profile(Profile::Tgllp));
    gpu.free(gpu.shared(0));
    ok!(zeCommandQueueExecuteCommandLists(gpu.queue(), 1, &mut gpu.list(), Handle::NULL));
    assert_eq!(gpu.rules(), [Rule::InvalidArgument, Rule::ListState].into());
}

#[test]
fn what_correct_programs_do_is_no_finding() {
    clean(|gpu| {
        assert_eq!(gpu.try_allocate(usize::MAX, 0), UNSUPPORTED_SIZE);
        assert_ne!(gpu.try_allocate(1, 1 << 63), OK);
        let unknown = ze_base_desc_t { stype: ze_structure_type_t(0x3001b), pNext: null() };
        let next = from_ref(&unknown).cast();
        assert_eq!(
            pool(gpu, ze_event_pool_desc_t { pNext: next, count: u32::MAX, ..Default::default() }),
            OK
        );
        ok!(zeCommandListAppendBarrier(gpu.list(), NO_EVENT, 0, &mut Default::default()));
        ok!(zeKernelSetArgumentValue(gpu.kernel(c"number", &[]), 0, 8, null()));
        ok!(zeKernelSetArgumentValue(gpu.kernel(c"exotic", &[]), 0, 8, from_ref(&0_u64).cast()));
    });
}

#[test]
fn a_chain_that_never_ends_is_refused() {
    let gpu = Gpu::default();
    let mut link = ze_base_desc_t::default();
    link.pNext = (&raw const link).cast();
    for next in [link.pNext, std::ptr::without_provenance(0xdead_0000_0000)] {
        assert_eq!(
            pool(&gpu, ze_event_pool_desc_t { pNext: next, count: 1, ..Default::default() }),
            ARGUMENT
        );
    }
}

#[test]
fn the_last_error_says_what_was_wrong() {
    let gpu = Gpu::default();
    queue(&gpu, 0, 99);
    let text = get!(zeDriverGetLastErrorDescription(gpu.driver));
    // SAFETY: the text lives until this thread's next failure.
    let text = unsafe { CStr::from_ptr(text) };
    assert_eq!(text, c"zeCommandQueueCreate: the index is 99, of 1 queues");
}

#[test]
fn memory_of_another_api_is_refused_and_not_replaced_by_new_memory() {
    let (gpu, import) = (Gpu::default(), ze_external_memory_import_fd_t::default());
    let desc = ze_device_mem_alloc_desc_t { pNext: from_ref(&import).cast(), ..Default::default() };
    let result = ze!(zeMemAllocDevice(gpu.context, &desc, 8, 0, gpu.device, &mut null_mut()));
    assert_eq!((result, gpu.rules()), (UNSUPPORTED, [Rule::Unsupported].into()));
}
