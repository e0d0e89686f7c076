//! Bad arguments: the results of Intel's driver and validation layer, and no crash.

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
    (|gpu| fill_with(gpu, 3, BYTES), [SIZE; 3]),
    (|gpu| fill_with(gpu, 1 << 60, BYTES), [SIZE; 3]),
    (|gpu| fill_with(gpu, 4, usize::MAX), [OK; 3]),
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
fn wild_and_read_only_operands_are_findings() {
    static CONSTANT: [u8; BYTES] = [1; BYTES];
    for to in [std::ptr::without_provenance_mut(0x1000), CONSTANT.as_ptr().cast_mut().cast()] {
        breaks(&[Rule::OutOfBounds], &settings(), |gpu| {
            let list = gpu.in_order();
            fill(list, to, NO_EVENT, &[]);
            finish(list);
        });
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

/// Calls every function with each handle in turn as its first argument, and 0 for all others.
#[test]
fn no_function_crashes_on_nulls_or_on_handles_of_any_kind() {
    type Any = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, Stack) -> u32;
    #[repr(C)]
    struct Stack([usize; 16]);

    for &function in Function::ALL {
        let gpu = Gpu::default();
        let (queue, dead) = (gpu.queue(), gpu.event());
        ok!(zeEventDestroy(dead));
        let handles = [
            [
                0,
                gpu.driver.addr(),
                gpu.device.addr(),
                dead.addr(),
                gpu.event().addr(),
                gpu.pool(1).addr(),
            ],
            [gpu.in_order().addr(), gpu.list().addr(), fence(queue).addr(), queue.addr(), 0, 0],
            [
                gpu.kernel(c"number", &[]).addr(),
                gpu.module(KERNELS).addr(),
                0,
                0,
                0,
                gpu.context.addr(),
            ],
        ];
        for &first in handles.as_flattened() {
            // SAFETY: surplus arguments are ignored, and only the first one is not 0. A function
            // whose first parameter is a pointer is given null.
            gpu.fake.enter(|| unsafe {
                let call: Any =
                    std::mem::transmute(ze_fake::Fake::table().address_of(function).unwrap());
                call(
                    if takes_handle_first(function) { first } else { 0 },
                    0,
                    0,
                    0,
                    0,
                    0,
                    Stack([0; 16]),
                );
            });
        }
        let findings = gpu.fake.findings();
        assert!(!findings.iter().any(|it| it.message.contains("itself failed")), "{function}");
    }
}

fn takes_handle_first(function: Function) -> bool {
    macro_rules! first_types {
        ($(fn $name:ident($first:ident: $type:ty $(, $other:ident: $rest:ty)*) -> $returns:ty;)*) => {
            const FIRST_TYPES: &[&str] = &[$(stringify!($type),)*];
        };
    }
    for_each_function!(first_types);
    !FIRST_TYPES[function as usize].starts_with('*')
}
