//! When an endless wait becomes a `deadlock`, while other threads exist.
//!
//! The grace is a span of real time, so some of these tests have to let time pass.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use level_zero_sys::*;
use ze_report::Rule;

use crate::gpu::*;
use crate::process::*;

/// Long enough that a loaded machine does not keep a thread from running for all of it.
const GRACE: Duration = Duration::from_millis(500);

/// Waits for `gate` in several ways, each on a thread of its own, while `open` runs.
fn waits_end_well(gpu: &Gpu, gate: Event, open: impl FnOnce()) {
    let (list, queue, recorded) = (gpu.in_order(), gpu.queue(), gpu.list());
    barrier(list, NO_EVENT, &[gate]);
    barrier(recorded, NO_EVENT, &[gate]);
    submit(queue, recorded);
    thread::scope(|scope| {
        scope.spawn(|| wait(gate));
        scope.spawn(|| finish(list));
        scope.spawn(|| drain(queue));
        until_called(gpu, Function::zeEventHostSynchronize, 1);
        until_called(gpu, Function::zeCommandListHostSynchronize, 1);
        until_called(gpu, Function::zeCommandQueueSynchronize, 1);
        open();
    });
    assert_eq!(gpu.rules(), [].into());
}

#[test]
fn unrelated_calls_do_not_hide_a_deadlock() {
    let chores: [fn(&Gpu, List, Event, Event); 5] = [
        |gpu, _, _, _| gpu.free(gpu.memory()),
        |_, _, gate, _| assert_eq!(ze!(zeEventQueryStatus(gate)), ZE_RESULT_NOT_READY),
        |_, _, _, own| {
            ok!(zeEventHostSignal(own));
            ok!(zeEventHostReset(own));
        },
        |_, list, _, _| {
            barrier(list, NO_EVENT, &[]);
            finish(list);
        },
        |gpu, list, _, _| {
            launch(list, gpu.kernel(c"idle", &[]), 64);
            finish(list);
        },
    ];
    for (index, chore) in chores.into_iter().enumerate() {
        let gpu = Gpu::new(settings().deadlock_grace(Duration::from_millis(20)));
        let (stuck, gate, list, own) = (gpu.in_order(), gpu.event(), gpu.in_order(), gpu.event());
        barrier(stuck, NO_EVENT, &[gate]);
        thread::scope(|scope| {
            let waiter = scope.spawn(|| ze!(zeCommandListHostSynchronize(stuck, FOREVER)));
            let start = Instant::now();
            while !waiter.is_finished() && start.elapsed() < LIMIT {
                chore(&gpu, list, gate, own);
            }
            ok!(zeEventHostSignal(gate));
            assert_eq!(waiter.join().unwrap(), ZE_RESULT_ERROR_DEVICE_LOST, "chore {index}");
        });
        assert_eq!(gpu.rules(), [Rule::Deadlock].into(), "chore {index}");
    }
}

#[test]
fn a_thread_that_makes_calls_has_more_than_the_grace() {
    let gpu = Gpu::new(settings().deadlock_grace(GRACE));
    let gate = gpu.event();
    waits_end_well(&gpu, gate, || {
        let start = Instant::now();
        while start.elapsed() < GRACE * 3 / 2 {
            gpu.free(gpu.memory());
            thread::sleep(GRACE / 50);
        }
        ok!(zeEventHostSignal(gate));
    });
}

#[test]
fn a_chain_that_keeps_moving_is_no_deadlock() {
    let gpu = Gpu::new(settings().deadlock_grace(GRACE));
    let (far, done, gates) = (gpu.in_order(), gpu.event(), [(); 16].map(|()| gpu.event()));
    // Half of the progress is within one wait list.
    gates[..8].iter().for_each(|&gate| barrier(far, NO_EVENT, &[gate]));
    barrier(far, done, &gates[8..]);
    waits_end_well(&gpu, done, || {
        for gate in gates {
            thread::sleep(GRACE / 4);
            ok!(zeEventHostSignal(gate));
        }
    });
}

#[test]
fn the_time_of_a_long_kernel_does_not_count() {
    let gpu = Gpu::new(settings().deadlock_grace(GRACE).kernel_steps(u64::MAX));
    let (spinner, gate) = (Spinner::submit(&gpu), gpu.event());
    waits_end_well(&gpu, gate, || {
        thread::scope(|scope| {
            scope.spawn(|| (thread::sleep(GRACE * 7 / 2), spinner.let_go()));
            wait(spinner.done);
            ok!(zeEventHostSignal(gate));
        });
    });
}

#[test]
fn the_time_that_the_process_is_stopped_does_not_count() {
    alone(|| {
        let gpu = Gpu::new(settings().deadlock_grace(GRACE));
        let gate = gpu.event();
        waits_end_well(&gpu, gate, || {
            let seconds = (GRACE * 7 / 2).as_secs_f64();
            let script = format!("kill -STOP $PPID; sleep {seconds}; kill -CONT $PPID");
            assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
            // The waiting threads get the first look at the time.
            thread::sleep(GRACE / 5);
            ok!(zeEventHostSignal(gate));
        });
    });
}

#[test]
fn threads_that_come_and_go_are_no_deadlock() {
    /// Each thread starts the next and ends, so that a count of the threads is never sure.
    fn relay(left: u32, gate: Event, own: Event) {
        if left == 0 {
            return ok!(zeEventHostSignal(gate));
        }
        ok!(zeEventHostSignal(own));
        ok!(zeEventHostReset(own));
        thread::spawn(move || relay(left - 1, gate, own));
    }
    alone(|| {
        let gpu = Gpu::new(settings().deadlock_grace(Duration::MAX));
        let gate = gpu.event();
        relay(scaled(2000) as u32, gate, gpu.event());
        wait(gate);
        assert_eq!(gpu.rules(), [].into());
    });
}

#[test]
fn a_waiter_that_has_been_woken_and_has_not_run_is_not_stuck() {
    alone(|| {
        let gpu = Gpu::new(settings().deadlock_grace(Duration::MAX));
        let events = [(); 8].map(|()| gpu.event());
        let turns = |place: usize| {
            for _ in 0..scaled(200) {
                wait(events[place]);
                ok!(zeEventHostReset(events[place]));
                ok!(zeEventHostSignal(events[(place + 1) % events.len()]));
            }
        };
        ok!(zeEventHostSignal(events[0]));
        thread::scope(|scope| {
            (1..events.len()).for_each(|place| drop(scope.spawn(move || turns(place))));
            turns(0);
        });
        assert_eq!(gpu.rules(), [].into());
    });
}

#[test]
fn a_deadlock_needs_no_grace_once_the_last_other_thread_has_ended() {
    alone(|| {
        let settings = settings().deadlock_grace(Duration::MAX).longest_delay(LIMIT);
        let (gpu, has_ended) = (Gpu::new(settings), AtomicBool::new(false));
        // Idle threads of the fake could not end the wait either.
        let (list, gate) = (gpu.in_order(), gpu.event());
        launch(list, gpu.kernel(c"idle", &[]), 64);
        append_host_function(list, &|| {}, NO_EVENT);
        until(|| ze!(zeCommandListHostSynchronize(list, 0)) == ZE_RESULT_SUCCESS);
        thread::scope(|scope| {
            scope.spawn(|| {
                until_called(&gpu, Function::zeEventHostSynchronize, 1);
                has_ended.store(true, Ordering::Release);
            });
            assert_eq!(ze!(zeEventHostSynchronize(gate, FOREVER)), ZE_RESULT_ERROR_DEVICE_LOST);
            assert!(has_ended.load(Ordering::Acquire));
        });
    });
}
