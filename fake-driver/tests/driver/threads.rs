//! Threads, host functions, child processes and several instances.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use level_zero_sys::*;
use ze_report::{ObjectKind, Rule};

use crate::gpu::*;
use crate::process::*;

#[test]
fn a_late_signal_from_another_thread_is_no_deadlock() {
    clean(|gpu| {
        let (list, gate, memory) = (gpu.in_order(), gpu.event(), gpu.memory());
        fill(list, memory, NO_EVENT, &[gate]);
        thread::scope(|scope| {
            scope.spawn(|| finish(list));
            until_called(gpu, Function::zeCommandListHostSynchronize, 1);
            ok!(zeEventHostSignal(gate));
        });
        // What one thread has seen, the program may have told the others.
        gpu.free(memory);
    });
}

#[test]
fn concurrent_use_of_one_list() {
    twins(Rule::ConcurrentUse, |gpu, bug| {
        let (list, gate) = (gpu.immediate_with(0, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS), gpu.event());
        thread::scope(|scope| {
            scope.spawn(|| barrier(list, NO_EVENT, &[gate]));
            until_called(gpu, Function::zeCommandListAppendBarrier, 1);
            ok!(zeCommandListClose(if bug { list } else { gpu.list() }));
            ok!(zeEventHostSignal(gate));
        });
    });
}

#[test]
fn an_event_outlives_the_wait_of_another_thread() {
    twins(Rule::UseAfterDestroy, |gpu, bug| {
        let event = gpu.event();
        thread::scope(|scope| {
            let waiter = scope.spawn(|| ze!(zeEventHostSynchronize(event, FOREVER)));
            until_called(gpu, Function::zeEventHostSynchronize, 1);
            if bug {
                ok!(zeEventDestroy(event));
            }
            gpu.fake.lose_device();
            assert_eq!(waiter.join().unwrap(), ZE_RESULT_ERROR_DEVICE_LOST);
        });
    });
}

#[test]
fn threads_with_their_own_pools_and_lists_share_a_context() {
    let gpu = Gpu::default();
    let work = || {
        let (list, pool, memory) = (gpu.in_order(), gpu.pool(1), gpu.memory());
        for _ in 0..100 {
            let done = event_in(pool, 0);
            fill(list, memory, done, &[]);
            wait(done);
            ok!(zeEventDestroy(done));
        }
        gpu.free(memory);
    };
    thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(work))));
    assert_eq!(gpu.fake.findings(), []);
    assert_eq!(gpu.fake.balance().calls("zeEventDestroy"), 800);
}

#[test]
fn losing_the_device_ends_a_wait() {
    let gpu = Gpu::default();
    let gate = gpu.event();
    thread::scope(|scope| {
        let waiter = scope.spawn(|| ze!(zeEventHostSynchronize(gate, FOREVER)));
        until_called(&gpu, Function::zeEventHostSynchronize, 1);
        gpu.fake.lose_device();
        assert_eq!(waiter.join().unwrap(), ZE_RESULT_ERROR_DEVICE_LOST);
    });
    assert_eq!(gpu.fake.findings(), []);
}

#[test]
fn a_host_function_runs_between_the_commands_around_it() {
    clean(|gpu| {
        let (list, from, to, done) = (gpu.in_order(), gpu.memory(), gpu.memory(), gpu.event());
        let address = from.expose_provenance();
        let double = move || {
            let memory = std::ptr::with_exposed_provenance_mut(address);
            write(memory, WORDS - 1, last(memory) * 2);
        };
        fill(list, from, NO_EVENT, &[]);
        append_host_function(list, Box::leak(Box::new(double)), done);
        copy(gpu.in_order(), to, from, NO_EVENT, &[done]);
        ok!(zeDeviceSynchronize(gpu.device));
        assert_eq!(last(to), 14);
    });
}

#[test]
fn a_host_function_runs_with_no_wait_and_tells_the_host_what_came_before() {
    let gpu = Gpu::default();
    let (list, memory, (sender, called)) = (gpu.in_order(), gpu.memory(), mpsc::channel());
    fill(list, memory, NO_EVENT, &[]);
    append_host_function(list, Box::leak(Box::new(move || sender.send(()).unwrap())), NO_EVENT);
    called.recv_timeout(LIMIT).unwrap();
    assert_eq!(last(memory), 7);
    gpu.free(memory);
    assert_eq!(gpu.fake.findings(), []);
}

#[test]
fn used_after_fork() {
    for schedule in SCHEDULES {
        let gpu = Gpu::new(settings().schedule(schedule));
        let event = gpu.event();
        assert!(in_child(|| {
            ze!(zeEventHostSignal(event)) != ZE_RESULT_SUCCESS
                && gpu.rules() == [Rule::UsedAfterFork].into()
        }));
        ok!(zeEventHostSignal(event));
        assert_eq!(gpu.fake.findings(), []);
    }
}

#[test]
fn a_child_owes_nothing_and_may_start_again() {
    for schedule in SCHEDULES {
        let gpu = Gpu::new(settings().schedule(schedule));
        fill(gpu.in_order(), gpu.memory(), gpu.event(), &[]);
        assert!(in_child(|| {
            gpu.fake.enter(|| ok!(zeInit(0)));
            ok!(zeContextDestroy(get!(zeContextCreate(gpu.driver, &Default::default()))));
            let report = gpu.fake.finish();
            report.findings.is_empty() && report.balance.is_balanced()
        }));
    }
}

#[test]
fn a_deadlock_needs_no_grace_once_every_thread_waits() {
    for other_threads in [0, 2] {
        assert!(in_child(|| {
            let gpu = Gpu::new(settings().deadlock_grace(Duration::MAX));
            let gate = gpu.event();
            let stuck =
                || ze!(zeEventHostSynchronize(gate, FOREVER)) == ZE_RESULT_ERROR_DEVICE_LOST;
            let opens = || stuck() && ze!(zeEventHostSignal(gate)) == ZE_RESULT_SUCCESS;
            thread::scope(|scope| {
                (0..other_threads).for_each(|_| drop(scope.spawn(opens)));
                opens();
            });
            gpu.rules().contains(&Rule::Deadlock)
        }));
    }
}

#[test]
fn instances_share_nothing() {
    let (first, second) = (Gpu::default(), Gpu::default());
    let (list, foreign) = (first.in_order(), second.event());
    assert_eq!(
        ze!(zeCommandListAppendSignalEvent(list, foreign)),
        ZE_RESULT_ERROR_INVALID_NULL_HANDLE
    );
    assert_eq!(first.rules(), [Rule::InvalidArgument].into());
    assert_eq!(second.fake.findings(), []);
    assert_eq!([&first, &second].map(|gpu| gpu.fake.live(ObjectKind::Event)), [0, 1]);

    drop(second);
    assert_eq!(ze!(zeEventDestroy(foreign)), ZE_RESULT_ERROR_UNINITIALIZED);
    assert_eq!(first.fake.findings().len(), 1);
}
