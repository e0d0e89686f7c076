//! The options that set up the fake.

use std::collections::BTreeSet;

use ze_report::Rule::{Deadlock, FreeInFlight};

use crate::harness::check;

tests! {
    fn each_profile_is_another_device() {
        let profiles = ["dg2", "pvc", "bmg", "lnl", "tgllp-22.43"];
        let describe = |name| check(&format!("--profile={name}")).subject("describe").stdout;
        assert_eq!(BTreeSet::from(profiles.map(describe)).len(), profiles.len());
        check("").subject("describe").prints(&describe("bmg"));
    }

    fn devices_have_sub_devices() {
        let run = check("--devices=3 --sub-devices=2").subject("describe");
        assert!(run.stdout.starts_with("3 devices, 2 parts"), "{}", run.stdout);
    }

    fn the_schedule_says_when_work_runs() {
        check("").subject("copy").prints("late\n");
        check("--schedule=eager").subject("copy").prints("early\n");
    }

    fn a_random_schedule_repeats_from_its_seed() {
        let steps = "copy ".repeat(20);
        let first = check("--schedule=random").subject(&steps);
        let option = format!("--seed {}", first.json("report.json")["seed"]);
        check(&option).subject(&steps).prints(&first.exits(0).says(&option).stdout);
    }

    fn faults_and_limits_strike_the_right_calls() {
        for (options, results) in [
            ("", "ok ok ok fresh\n"),
            ("--reuse-addresses", "ok ok ok reused\n"),
            ("--memory-budget=8K", "ok ok 0x70000003 fresh\n"),
            ("--max-live=memory=1", "ok 0x70000002 0x70000002 fresh\n"),
            ("--fail=zeMemAllocDevice", "0x70000002 0x70000002 0x70000002 fresh\n"),
            ("--fail=zeMemAllocDevice:2=out-of-device-memory", "ok 0x70000003 ok fresh\n"),
            ("--lose-device=zeMemAllocDevice:3", "ok ok 0x70000001 fresh\n"),
        ] {
            check(options).subject("allocate").prints(results).exits(0);
        }
    }

    fn indirect_access_counts_as_declared_or_as_touched() {
        check("").subject("free-under-a-kernel").exits(1).says("--indirect-access=touched");
        let run = check("--indirect-access=touched").subject("free-under-a-kernel");
        run.exits(0).says("warning[free-in-flight]");
    }

    fn suppressing_a_declared_access_hides_no_real_one() {
        let entry = "[[suppress]]\nmessage = '* indirect access*'";
        for schedule in ["lazy", "eager"] {
            let known = || check(&format!("--suppressions=known --schedule={schedule}")).file("known", entry);
            known().subject("free-under-a-kernel").exits(0).says("1 suppressed");
            let run = known().subject("free-under-a-kernel free-behind-a-pointer");
            run.exits(1).finds(&[(FreeInFlight, 1)]);
            let unsuppressed = check(&format!("--schedule={schedule}")).subject("free-behind-a-pointer");
            unsuppressed.exits(1).finds(&[(FreeInFlight, 1)]);
        }
    }

    fn a_kernel_that_passes_the_step_limit_is_endless() {
        check("").subject("number").exits(0);
        check("--kernel-steps=1").subject("number").exits(1).says("error[endless-kernel]");
    }

    fn a_fault_that_never_strikes_is_pointed_out() {
        check("--fail=1000").subject("").exits(0).says("no call matched --fail");
    }

    fn a_deadlock_among_threads_ends_with_the_grace_period() {
        check("--grace-period=10ms").subject("deadlock").exits(1).finds(&[(Deadlock, 1)]);
    }
}
