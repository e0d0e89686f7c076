//! The fake's own threads: a running kernel holds up nobody, and they do the program no harm.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{fs, thread};

use level_zero_sys::*;
use ze_fake::embed::{self, Observer};
use ze_fake::{Schedule, Settings};
use ze_report::{Finding, Rule};

use crate::gpu::*;
use crate::process::*;

const MILLISECOND: u64 = 1_000_000;
/// The schedules under which a poll starts work.
const AUTOMATIC: [Schedule; 3] = [Schedule::Lazy, Schedule::Eager, Schedule::Random(1)];

/// Submits a kernel that spins, and polls until it has started.
fn start_spinning(gpu: &Gpu) -> Spinner<'_> {
    let spinner = Spinner::submit(gpu);
    until(|| {
        assert_eq!(ze!(zeEventQueryStatus(spinner.done)), ZE_RESULT_NOT_READY);
        spinner.is_running()
    });
    spinner
}

#[test]
fn polls_and_timed_waits_return_while_a_kernel_runs() {
    for schedule in AUTOMATIC {
        let gpu = Gpu::new(settings().schedule(schedule));
        let (spinner, copied) = (start_spinning(&gpu), gpu.memory());
        let (queue, list) = (gpu.queue(), gpu.list());
        let fence = fence(queue);
        fill(list, copied, NO_EVENT, &[spinner.done]);
        submit_with(queue, list, fence);
        for timeout in [0, MILLISECOND] {
            let results = [
                ze!(zeEventHostSynchronize(spinner.done, timeout)),
                ze!(zeCommandListHostSynchronize(spinner.list, timeout)),
                ze!(zeCommandQueueSynchronize(queue, timeout)),
                ze!(zeFenceHostSynchronize(fence, timeout)),
            ];
            assert_eq!(results, [ZE_RESULT_NOT_READY; 4]);
        }
        assert!(spinner.is_running() && last(copied) != 7);
        spinner.let_go();
        until(|| ze!(zeFenceQueryStatus(fence)) == ZE_RESULT_SUCCESS);
        assert_eq!((last(copied), gpu.rules()), (7, [].into()));
    }
}

#[test]
fn a_timed_wait_ends_with_the_kernel_and_not_with_its_time() {
    let gpu = Gpu::default();
    let spinner = Spinner::submit(&gpu);
    thread::scope(|scope| {
        scope.spawn(|| (until(|| spinner.is_running()), spinner.let_go()));
        let start = Instant::now();
        ok!(zeEventHostSynchronize(spinner.done, 2 * LIMIT.as_nanos() as u64));
        assert!(start.elapsed() < LIMIT);
    });
    assert_eq!(gpu.rules(), [].into());
}

#[test]
fn a_timed_wait_starts_all_the_long_kernels_that_it_needs() {
    let gpu = Gpu::default();
    let (spinners, all_done) = ([(); 4].map(|()| Spinner::submit(&gpu)), gpu.event());
    barrier(gpu.immediate(), all_done, &spinners.each_ref().map(|it| it.done));
    thread::scope(|scope| {
        scope.spawn(|| ok!(zeEventHostSynchronize(all_done, 2 * LIMIT.as_nanos() as u64)));
        until(|| spinners.iter().all(Spinner::is_running));
        spinners.iter().for_each(Spinner::let_go);
    });
    assert_eq!(gpu.rules(), [].into());
}

#[test]
fn other_threads_and_other_lists_go_on_while_a_kernel_runs() {
    clean(|gpu| {
        let spinner = Spinner::submit(gpu);
        thread::scope(|scope| {
            scope.spawn(|| wait(spinner.done));
            until(|| spinner.is_running());
            let (list, from, to) = (gpu.in_order(), gpu.memory(), gpu.memory());
            launch(list, gpu.kernel(c"number", &[from]), WORDS);
            copy(list, to, from, NO_EVENT, &[]);
            finish(list);
            assert_eq!(last(to), 255);
            gpu.free(from);
            assert!(spinner.is_running());
            spinner.let_go();
        });
    });
}

#[test]
fn no_append_waits_for_a_kernel_however_many_commands_follow_it() {
    clean(|gpu| {
        let spinner = Spinner::submit(gpu);
        (0..300).for_each(|_| barrier(spinner.list, NO_EVENT, &[]));
        spinner.let_go();
        finish(spinner.list);
    });
}

#[test]
fn two_threads_may_wait_for_one_running_kernel() {
    clean(|gpu| {
        let (spinner, after) = (Spinner::submit(gpu), gpu.memory());
        fill(spinner.list, after, NO_EVENT, &[]);
        thread::scope(|scope| {
            scope.spawn(|| wait(spinner.done));
            until(|| spinner.is_running());
            scope.spawn(|| finish(spinner.list));
            until_called(gpu, Function::zeCommandListHostSynchronize, 1);
            assert_ne!(last(after), 7);
            spinner.let_go();
        });
        assert_eq!(last(after), 7);
    });
}

#[test]
fn a_free_under_a_running_kernel_leaves_it_its_memory() {
    twins(Rule::FreeInFlight, |gpu, bug| {
        let spinner = Spinner::submit(gpu);
        thread::scope(|scope| {
            scope.spawn(|| wait(spinner.done));
            until(|| spinner.is_running());
            let policy = if bug { 0 } else { ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE };
            assert_eq!(gpu.free_with(policy, spinner.memory()), ZE_RESULT_SUCCESS);
            assert!(spinner.is_running());
            spinner.let_go();
        });
    });
}

#[test]
fn a_running_kernel_races_with_what_overtakes_it() {
    let gpu = Gpu::default();
    let (spinner, list) = (start_spinning(&gpu), gpu.in_order());
    let zero = std::ptr::from_ref(&0_u32).cast();
    let (flag, waits) = (spinner.memory(), std::ptr::null_mut());
    ok!(zeCommandListAppendMemoryFill(list, flag, zero, 4, 4, NO_EVENT, 0, waits));
    finish(list);
    wait(spinner.done);
    assert_eq!(gpu.rules(), [Rule::DataRace].into());
}

#[test]
fn losing_or_dropping_the_fake_does_not_wait_for_a_kernel() {
    alone(|| {
        let gpu = Gpu::new(settings().kernel_steps(u64::MAX));
        let spinner = start_spinning(&gpu);
        thread::scope(|scope| {
            let waiter = scope.spawn(|| ze!(zeEventHostSynchronize(spinner.done, FOREVER)));
            until_called(&gpu, Function::zeEventHostSynchronize, 1);
            gpu.fake.lose_device();
            assert_eq!(waiter.join().unwrap(), ZE_RESULT_ERROR_DEVICE_LOST);
        });
        let other = Gpu::new(settings().kernel_steps(u64::MAX));
        start_spinning(&other);
        drop((gpu, other));
        until(|| threads().len() == 1);
    });
}

#[test]
fn the_verdict_includes_a_kernel_that_is_still_running() {
    let gpu = Gpu::default();
    let kernel = kernel_in(gpu.module(WORK), c"churn", &[gpu.shared(BYTES - 1)]);
    let list = gpu.in_order();
    set_argument(kernel, 1, &5000_u32);
    launch(list, kernel, WORDS);
    assert_eq!(ze!(zeCommandListHostSynchronize(list, 0)), ZE_RESULT_NOT_READY);
    assert_eq!(gpu.rules(), [Rule::OutOfBounds].into());
}

fn threads() -> BTreeSet<std::path::PathBuf> {
    fs::read_dir("/proc/self/task").unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// A bit for each signal that a thread blocks. `None` if it has ended.
fn blocked_signals(thread: &std::path::Path) -> Option<u64> {
    let status = fs::read_to_string(thread.join("status")).ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:")).unwrap();
    Some(u64::from_str_radix(mask.trim(), 16).unwrap())
}

#[test]
fn no_thread_of_the_fake_takes_a_signal_of_the_program() {
    alone(|| {
        let own = threads().pop_first().unwrap();
        let own_mask = blocked_signals(&own);
        let gpu = Gpu::new(settings().longest_delay(LIMIT));
        let (list, (sender, called)) = (gpu.in_order(), mpsc::channel());
        append_host_function(list, Box::leak(Box::new(move || sender.send(()).unwrap())), NO_EVENT);
        called.recv_timeout(LIMIT).unwrap();
        let spinner = start_spinning(&gpu);

        let others = threads().into_iter().filter(|thread| *thread != own);
        let masks = Vec::from_iter(others.filter_map(|thread| blocked_signals(&thread)));
        assert!(!masks.is_empty());
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGUSR1, libc::SIGCHLD, libc::SIGRTMAX()]
        {
            assert!(masks.iter().all(|mask| mask >> (signal - 1) & 1 == 1), "signal {signal}");
        }
        assert_eq!(blocked_signals(&own), own_mask);
        spinner.let_go();
    });
}

/// Panics when it first hears of a command that has run.
#[derive(Default)]
struct Touchy {
    has_panicked: AtomicBool,
}

impl Observer for Touchy {
    fn finding(&self, _: usize, _: &Finding) {}

    fn repeated(&self, _: usize, _: u64) {}

    fn wants_spans(&self) -> bool {
        true
    }

    fn span(&self, track: &str, _: &str, _: Range<Instant>) {
        assert!(track == "host" || self.has_panicked.swap(true, Ordering::AcqRel), "on purpose");
    }
}

#[test]
fn a_panic_on_a_thread_of_the_fake_is_a_finding_and_no_hang() {
    alone(|| {
        let starts: [fn(&Gpu, List); 3] = [
            |gpu, list| fill(list, gpu.memory(), NO_EVENT, &[]),
            |gpu, list| launch(list, gpu.kernel(c"number", &[gpu.memory()]), WORDS),
            |_, list| append_host_function(list, &|| {}, NO_EVENT),
        ];
        for start in starts {
            let gpu = Gpu::new(settings().longest_delay(Duration::from_millis(1)));
            let (list, observer) = (gpu.in_order(), Arc::new(Touchy::default()));
            embed::observe(&gpu.fake, observer.clone());
            start(&gpu, list);
            until(|| observer.has_panicked.load(Ordering::Acquire));
            ze!(zeCommandListHostSynchronize(list, FOREVER));
            until(|| gpu.fake.findings().iter().any(|it| it.to_string().contains("on purpose")));
            assert!(
                gpu.fake.findings().iter().all(|it| it.is_error() && it.rule != Rule::Deadlock)
            );
        }
    });
}

#[test]
fn printf_takes_no_lock_of_the_program() {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
        fn flockfile(file: *mut libc::FILE);
        fn funlockfile(file: *mut libc::FILE);
    }
    let output = alone(|| {
        let gpu = Gpu::default();
        let (list, kernel) = (gpu.in_order(), kernel_in(gpu.module(WORK), c"greet", &[]));
        let _lock = std::io::stdout().lock();
        // SAFETY: the C library keeps the stream open.
        unsafe { flockfile(stdout) };
        launch(list, kernel, 64);
        thread::scope(|scope| drop(scope.spawn(|| finish(list))));
        // SAFETY: this thread has locked it.
        unsafe { funlockfile(stdout) };
    });
    assert!(output.is_none_or(|output| output.matches("hello from the device\n").count() == 64));
}

#[test]
fn findings_are_made_and_named_on_a_small_stack() {
    struct Names(mpsc::Sender<Finding>);

    impl Observer for Names {
        fn finding(&self, _: usize, finding: &Finding) {
            self.0.send(finding.clone()).unwrap();
        }

        fn repeated(&self, _: usize, _: u64) {}
    }

    // Unoptimised code has far larger frames.
    const STACK: usize = if cfg!(debug_assertions) { 64 << 10 } else { 16 << 10 };
    alone(|| {
        let (gpu, (sender, heard)) = (Gpu::new(Settings::default()), mpsc::channel());
        embed::observe(&gpu.fake, Arc::new(Names(sender)));
        let (list, kernel) = (gpu.in_order(), gpu.kernel(c"number", &[gpu.shared(4)]));
        let mistakes = || {
            let memory = gpu.memory();
            fill(list, memory, NO_EVENT, &[]);
            gpu.free(memory);
            launch(list, kernel, 64);
            finish(list);
        };
        let small = thread::Builder::new().stack_size(STACK);
        thread::scope(|scope| drop(small.spawn_scoped(scope, mistakes).unwrap()));
        let findings = Vec::from_iter(heard.try_iter());
        let rules = Vec::from_iter(findings.iter().map(|finding| finding.rule));
        assert_eq!(rules, [Rule::FreeInFlight, Rule::OutOfBounds]);
        assert!(findings[0].to_string().contains("workers.rs"), "{}", findings[0]);
    });
}
