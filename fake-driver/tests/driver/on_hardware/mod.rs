//! The checker over a driver that it knows only as a table of C functions.

use std::ptr::null_mut;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use level_zero_sys::*;
use ze_fake::{Fake, Schedule, Settings};
use ze_report::Rule;
use ze_validate::Options;

use crate::gpu::*;
use crate::layered::{Layered, spawn};

mod reuse;

const GRACE: Duration = Duration::from_millis(10);

fn options() -> Options {
    Options { num_callers: 0, ..Options::default() }
}

fn layered(settings: Settings) -> Layered {
    Layered::with(settings, Fake::table().clone(), options())
}

fn impatient(below: Table) -> Layered {
    Layered::with(settings(), below, Options { deadlock_grace: GRACE, ..options() })
}

/// `program` breaks just `rule` if its flag is set, and otherwise nothing. The driver takes no harm.
#[track_caller]
fn twins(rule: Rule, program: impl Fn(&Gpu, bool)) {
    for (is_wrong, expected) in [(true, vec![rule]), (false, vec![])] {
        for schedule in SCHEDULES {
            let gpu = layered(settings().schedule(schedule));
            program(&gpu, is_wrong);
            assert_eq!(gpu.found(), expected, "under {schedule:?}:\n{}", gpu.layer.finish());
            gpu.assert_unharmed();
        }
    }
}

#[test]
fn memory_that_a_kernel_names_is_not_freed_under_it() {
    twins(Rule::FreeInFlight, |gpu, is_wrong| {
        let (list, word) = (gpu.immediate(), gpu.memory());
        launch(list, kernel_in(gpu.module(WORK), c"count", &[word]), 64);
        if !is_wrong {
            finish(list);
        }
        gpu.free(word);
        finish(list);
    });
}

#[test]
fn a_function_that_was_looked_up_by_name_is_checked_too() {
    type Free =
        extern "C" fn(ze_context_handle_t, &ze_memory_free_ext_desc_t, Memory) -> ze_result_t;
    twins(Rule::FreeInFlight, |gpu, is_wrong| {
        let address =
            get!(zeDriverGetExtensionFunctionAddress(gpu.driver, c"zeMemFreeExt".as_ptr()));
        // SAFETY: that is the function's signature.
        let free = unsafe { std::mem::transmute::<Memory, Free>(address) };
        let memory = gpu.memory();
        fill(gpu.immediate(), memory, NO_EVENT, &[]);
        let policy = if is_wrong { 0 } else { ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE };
        let desc = ze_memory_free_ext_desc_t { freePolicy: policy, ..Default::default() };
        assert_eq!(free(gpu.context, &desc, memory), ZE_RESULT_SUCCESS);
    });
}

#[test]
fn an_event_in_flight_stays_in_the_driver_with_its_pool() {
    twins(Rule::DestroyInFlight, |gpu, is_wrong| {
        let pool = gpu.pool(1);
        let event = event_in(pool, 0);
        fill(gpu.immediate(), gpu.memory(), event, &[]);
        if !is_wrong {
            wait(event);
        }
        ok!(zeEventDestroy(event));
        ok!(zeEventPoolDestroy(pool));
    });
}

#[test]
fn a_dead_handle_is_not_passed_on() {
    twins(Rule::UseAfterDestroy, |gpu, is_wrong| {
        let event = gpu.event();
        if is_wrong {
            ok!(zeEventDestroy(event));
        }
        assert_eq!(ze!(zeEventHostSignal(event)) != ZE_RESULT_SUCCESS, is_wrong);
    });
}

#[test]
fn a_copy_past_the_end_is_not_passed_on() {
    twins(Rule::OutOfBounds, |gpu, is_wrong| {
        let (list, to, from) = (gpu.immediate(), gpu.memory(), gpu.shared(2 * BYTES));
        let size = BYTES + usize::from(is_wrong);
        let result =
            ze!(zeCommandListAppendMemoryCopy(list, to, from, size, NO_EVENT, 0, null_mut()));
        assert_eq!(result != ZE_RESULT_SUCCESS, is_wrong);
    });
}

#[test]
fn a_pool_stays_in_the_driver_for_its_events() {
    twins(Rule::ParentBeforeChild, |gpu, is_wrong| {
        let pool = gpu.pool(1);
        let event = event_in(pool, 0);
        if is_wrong {
            ok!(zeEventPoolDestroy(pool));
        }
        ok!(zeEventDestroy(event));
    });
}

#[test]
fn a_context_stays_in_the_driver_for_its_pools() {
    twins(Rule::ContextBeforeChild, |gpu, is_wrong| {
        let pool = gpu.pool(1);
        if is_wrong {
            ok!(zeContextDestroy(gpu.context));
        }
        ok!(zeEventPoolDestroy(pool));
    });
}

#[test]
fn copies_race_with_no_help_from_the_driver() {
    twins(Rule::DataRace, |gpu, is_wrong| {
        let (memory, filled) = (gpu.memory(), [gpu.event()]);
        fill(gpu.immediate(), memory, filled[0], &[]);
        let waits = if is_wrong { &[][..] } else { &filled };
        copy(gpu.immediate(), gpu.memory(), memory, NO_EVENT, waits);
    });
}

#[test]
fn an_address_that_a_deferred_free_gave_back_has_no_history() {
    let gpu = layered(settings().schedule(Schedule::Eager).reuse_addresses(true));
    let (old, gate) = (gpu.memory(), gpu.event());
    fill(gpu.immediate(), old, NO_EVENT, &[gate]);
    let result = gpu.free_with(ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE, old);
    assert_eq!(result, ZE_RESULT_SUCCESS);
    ok!(zeEventHostSignal(gate));
    assert_eq!(gpu.memory(), old);
    fill(gpu.immediate(), old, NO_EVENT, &[]);
    assert_eq!(gpu.found(), []);
}

#[test]
fn dead_handles_are_still_refused_once_the_order_is_lost() {
    let gpu = layered(settings());
    let desc =
        ze_event_pool_desc_t { flags: ZE_EVENT_POOL_FLAG_IPC, count: 1, ..Default::default() };
    let pool = get!(zeEventPoolCreate(gpu.context, &desc, 0, null_mut()));
    let _: ze_ipc_event_pool_handle_t = get!(zeEventPoolGetIpcHandle(pool));
    assert_eq!(gpu.found(), [Rule::Incomplete]);
    ok!(zeEventPoolDestroy(pool));
    assert_ne!(ze!(zeEventPoolDestroy(pool)), ZE_RESULT_SUCCESS);
    assert!(gpu.found().contains(&Rule::DoubleDestroy));
    gpu.assert_unharmed();
}

#[test]
fn an_object_that_was_made_unseen_is_passed_on_and_the_report_says_so() {
    let (gpu, mut event) = (layered(settings()), NO_EVENT);
    // SAFETY: the pointers are to locals.
    unsafe { Fake::table().zeEventCreate(gpu.pool(1), &Default::default(), &mut event) };
    fill(gpu.immediate(), gpu.memory(), event, &[]);
    wait(event);
    assert_eq!(gpu.found(), [Rule::Incomplete]);
    assert!(gpu.layer.findings()[0].notes[0].contains("destroyed objects"));
}

#[test]
fn a_wait_that_nothing_ends_never_enters_the_driver() {
    let gpu = impatient(Fake::table().clone());
    let result = ze!(zeEventHostSynchronize(gpu.event(), FOREVER));
    assert_eq!((result, gpu.found()), (ZE_RESULT_ERROR_DEVICE_LOST, vec![Rule::Deadlock]));
    assert_eq!(gpu.fake.calls(Function::zeEventHostSynchronize), 0);
}

#[test]
fn nor_does_a_synchronous_append_that_nothing_lets_start() {
    let gpu = impatient(Fake::table().clone());
    let list = gpu.immediate_with(0, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
    let result = ze!(zeCommandListAppendWaitOnEvents(list, 1, &mut gpu.event()));
    assert_eq!((result, gpu.found()), (ZE_RESULT_ERROR_DEVICE_LOST, vec![Rule::Deadlock]));
    assert_eq!(gpu.fake.calls(Function::zeCommandListAppendWaitOnEvents), 0);
}

#[test]
fn a_synchronous_append_goes_on_when_another_thread_signals() {
    let gpu = layered(settings());
    let list = gpu.immediate_with(0, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
    let (gate, memory, layer) = (gpu.event(), gpu.memory(), &gpu.layer);
    let before = layer.total_calls();
    thread::scope(|scope| {
        spawn(scope, || {
            while layer.total_calls() == before {
                thread::yield_now();
            }
            ok!(zeEventHostSignal(gate));
        });
        fill(list, memory, NO_EVENT, &[gate]);
    });
    assert_eq!(last(memory), 7);
    gpu.free(memory);
    assert_eq!(gpu.found(), []);
}

/// Long enough for a thread that waits to look several times, each after more than [`GRACE`].
const MANY_GRACES: Duration = Duration::from_millis(250);

#[test]
fn a_thread_that_polls_long_work_may_still_signal() {
    let gpu = impatient(Fake::table().clone());
    let (done, gate) = (gpu.event(), gpu.event());
    gpu.fake.hold();
    fill(gpu.immediate(), gpu.memory(), done, &[]);
    let poll_for = |time| {
        let start = Instant::now();
        while start.elapsed() < time {
            assert_eq!(ze!(zeEventQueryStatus(done)), ZE_RESULT_NOT_READY);
            thread::sleep(GRACE);
        }
        assert_eq!(ze!(zeEventQueryStatus(done)), ZE_RESULT_NOT_READY);
    };
    poll_for(GRACE);
    thread::scope(|scope| {
        spawn(scope, || wait(gate));
        poll_for(MANY_GRACES);
        ok!(zeEventHostSignal(gate));
    });
    assert_eq!(gpu.found(), []);
}

#[test]
fn so_may_a_thread_whose_module_is_being_built() {
    extern "C" fn link(
        _: u32,
        _: *mut ze_module_handle_t,
        _: *mut ze_module_build_log_handle_t,
    ) -> ze_result_t {
        // Once when it has begun, and once when it may end.
        GATE.wait();
        GATE.wait();
        ZE_RESULT_SUCCESS
    }
    static GATE: Barrier = Barrier::new(2);

    let mut below = Fake::table().clone();
    below.zeModuleDynamicLink = Some(link);
    let gpu = impatient(below);
    let (mut module, event) = (gpu.module(WORK), gpu.event());
    thread::scope(|scope| {
        spawn(scope, || ok!(zeModuleDynamicLink(1, &mut module, null_mut())));
        GATE.wait();
        spawn(scope, || ze!(zeEventHostSynchronize(event, FOREVER)));
        thread::sleep(MANY_GRACES);
        ok!(zeEventHostSignal(event));
        GATE.wait();
    });
    assert_eq!(gpu.found(), []);
}
