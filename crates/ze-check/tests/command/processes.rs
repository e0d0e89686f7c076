//! Process trees, signals, and programs that end abruptly.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use ze_report::Rule::{DoubleDestroy, Incomplete, OutOfBounds, UsedAfterFork};

use crate::harness::{Check, check};

/// Starts the check, and signals it once the subject has reached its `wait` step.
fn signal_while_waiting(check: &mut Check, signal: i32) -> Child {
    let command = check.command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    // SAFETY: The call touches no memory.
    unsafe { libc::kill(child.id().cast_signed(), signal) };
    // The pipe closes once both processes are gone.
    child.stdout.as_mut().unwrap().read_to_end(&mut Vec::new()).unwrap();
    child
}

tests! {
    fn one_report_covers_the_tree() {
        let run = check("").shell("subject destroy-twice; subject; subject destroy-twice");
        run.exits(1).finds(&[(DoubleDestroy, 2)]);
        assert_eq!(run.json("report.json")["processes"].as_array().unwrap().len(), 3);
        assert_eq!(run.report().balance.calls("zeContextCreate"), 3);
    }

    fn a_process_that_outlives_the_program_is_checked() {
        let orphan = "(while kill -0 $$ 2>/dev/null; do :; done; subject destroy-twice) &";
        check("--linger=30").shell(orphan).exits(1).finds(&[(DoubleDestroy, 1)]);
    }

    fn a_process_that_stays_is_named() {
        let stay = "subject; (while [ -d $ZEL_LIBRARY_PATH ]; do :; done) &";
        check("--linger=0").shell(stay).exits(0).finds(&[(Incomplete, 1)]).says("left processes running (1)");
    }

    fn findings_survive_a_crash() {
        let run = check("").subject("destroy-twice destroy-twice abort");
        run.exits(128 + libc::SIGABRT).finds(&[(DoubleDestroy, 2)]).says("killed by signal 6");
    }

    fn findings_survive_an_exit_without_handlers() {
        let run = check("").subject("destroy-twice _exit");
        run.exits(1).finds(&[(DoubleDestroy, 1)]).says("leaks there are unknown");
    }

    fn an_exit_from_a_signal_handler_does_not_hang() {
        check("").subject("exit-in-a-call").exits(5).says("leaks there are unknown");
    }

    fn a_process_is_heard_after_it_becomes_another_user() {
        // The test's own folder is private, so this takes the system's.
        let check = check("").env("TMPDIR", "/tmp");
        check.subject("become-nobody destroy-twice").exits(1).finds(&[(DoubleDestroy, 1)]);
    }

    fn an_error_fails_a_process_that_has_no_file_descriptor_left() {
        for steps in ["no-files destroy-twice _exit", "no-files leak"] {
            check("").subject(steps).exits(1).says("could only print its errors");
        }
        check("").subject("no-files copy").exits(0);
        let recovered = check("").subject("no-files destroy-twice files");
        recovered.finds(&[(DoubleDestroy, 1)]).says("ze-check: 1 error\n");
    }

    fn an_error_fails_a_process_whose_disk_is_full() {
        for steps in ["fill-disk destroy-twice _exit", "fill-disk leak", "fill-folder destroy-twice _exit"] {
            check("").subject(steps).exits(1).finds(&[(Incomplete, 1)]).says("error[incomplete]");
        }
        let all = check("--suppressions=all").file("all", "[[suppress]]\nmessage = '*'");
        all.subject("fill-disk leak").exits(1);
        check("").subject("fill-disk copy").exits(0);
        // The first record is cut in the middle, and must spoil neither its repeat nor the next.
        let recovered = check("").subject("fill-disk destroy-twice free-disk destroy-twice _exit");
        assert!(recovered.exits(1).report().errors().any(|it| it.rule == DoubleDestroy));
    }

    fn a_bad_kernel_that_is_pending_at_an_abrupt_end_is_found() {
        for ending in ["_exit", "quick_exit", "exec"] {
            check("").subject(&format!("overrun-and:{ending}")).exits(1).finds(&[(OutOfBounds, 1)]);
        }
    }

    fn a_kernel_that_the_time_limit_cuts_off_keeps_its_findings() {
        let run = check("--timeout=3 --num-callers=1").subject("overrun-for-hours");
        assert_eq!(Vec::from_iter(run.report().errors().map(|it| it.rule)), [OutOfBounds]);
    }

    fn a_signal_reaches_the_program() {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGUSR1, libc::SIGABRT, libc::SIGRTMIN()] {
            let mut check = check("").of("destroy-twice wait");
            let output = signal_while_waiting(&mut check, signal).wait_with_output().unwrap();
            check.outcome(output).exits(128 + signal).finds(&[(DoubleDestroy, 1)]);
        }
    }

    fn even_a_kill_leaves_nothing_behind() {
        let mut check = check("").of("wait");
        let output = signal_while_waiting(&mut check, libc::SIGKILL).wait_with_output().unwrap();
        let deadline = Instant::now() + Duration::from_secs(30);
        while fs::read_dir(check.folder.path().join("tmp")).unwrap().next().is_some() {
            assert!(Instant::now() < deadline, "the janitor did not come");
            thread::yield_now();
        }
        assert_eq!(check.outcome(output).status, None);
    }

    fn a_time_limit_ends_the_whole_tree() {
        // The output is read to its end, which a surviving `sleep` would hold off.
        check("--timeout=0.1").shell("sleep 600 & sleep 600").exits(137).says("still running");
    }

    fn a_child_may_not_use_its_parents_handles() {
        check("").subject("fork-and-use").exits(1).finds(&[(UsedAfterFork, 1)]);
    }

    fn a_child_owes_only_for_its_own_objects() {
        check("").subject("destroy-twice fork-and-start").finds(&[(DoubleDestroy, 1)]);
        let report = check("").subject("fork-and-leak").exits(1).report();
        assert_eq!(report.errors().map(|leak| leak.count).sum::<u64>(), 1);
    }
}
