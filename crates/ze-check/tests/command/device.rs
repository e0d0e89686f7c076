//! The checker over a real loader, which here is an unpacked copy of the fake.
//!
//! That copy prints its own findings, so the tests can tell which calls have reached it.
//! `cargo xtask cases --intel-sim` does the same with Intel's driver.

use ze_report::Rule::{DoubleDestroy, FreeInFlight, Incomplete, Leak};

use crate::harness::{Check, check};

const LOADER: &str = "real/lib/libze_loader.so.1";

fn on_device(options: &str) -> Check {
    let check = check(&format!("--loader={LOADER} {options}"));
    let mut unpack = std::process::Command::new(check.command.get_program());
    assert!(
        unpack.arg("--unpack").arg(check.folder.path().join("real")).status().unwrap().success()
    );
    check
}

tests! {
    fn a_correct_program_passes() {
        let run = on_device("").subject("copy number allocate old-table");
        assert_eq!(run.exits(0).finds(&[]).stderr, "ze-check: no errors\n");
    }

    fn a_call_that_could_crash_the_driver_does_not_reach_it() {
        for (steps, rule) in [("destroy-twice", DoubleDestroy), ("open-by-path", DoubleDestroy), ("free-under-a-kernel", FreeInFlight)] {
            let run = on_device("").subject(steps);
            run.exits(1).finds(&[(rule, 1)]);
            assert_eq!(run.stderr.matches(&format!("error[{rule}]")).count(), 1, "{}", run.stderr);
        }
    }

    fn leaks_have_their_tests_and_can_be_suppressed() {
        on_device("").subject("begin:a leak end").exits(1).says("in test `a`");
        let known = on_device("--suppressions=known").file("known", "[[suppress]]\nrule = 'leak'");
        known.subject("leak").exits(0).says("1 suppressed");
    }

    fn faults_are_injected() {
        on_device("--fail=zeMemAllocDevice:2").subject("allocate").prints("ok 0x70000002 ok fresh\n");
        on_device("--max-live=memory=2").subject("allocate").prints("ok ok 0x70000002 fresh\n");
        on_device("--fail=zeMemAllocDevice:2").subject("careless").exits(1).says("error[leak]");
        on_device("--sweep").subject("abort-on-failure").exits(1).says("the program crashes");
    }

    fn a_child_owes_only_for_its_own_objects() {
        let report = on_device("").subject("fork-and-leak").exits(1).report();
        assert_eq!(Vec::from_iter(report.errors().map(|it| (it.rule, it.count))), [(Leak, 1)]);
    }

    fn an_option_that_needs_the_simulator_is_refused() {
        let options = "--profile=dg2 --devices=2 --schedule=eager --seed=1 --as-driver --with=graphs \
            --without=graphs --kernel-checks=bounds --sub-group-size=32";
        for option in options.split_whitespace() {
            let name = option.split('=').next().unwrap();
            let run = check(&format!("--on-device {option}")).shell("echo ran");
            run.exits(125).says(&format!("{name} needs the simulator")).prints("");
        }
        check("--on-device --sensors=s.toml").subject("").exits(125).says("--sensors needs the simulator");
        check("--on-device --fail=zesInit").subject("").exits(125).says("system management needs the simulator");
    }

    fn a_loader_that_cannot_be_used_is_named() {
        check("--loader=missing.so").subject("").exits(125).says("cannot use the loader missing.so");
        check("--loader=text").file("text", "text").subject("").exits(125).says("not a shared library");
        let run = check("--loader=cut").file("cut", "\x7fELF").subject("");
        run.exits(3).finds(&[(Incomplete, 1)]).says("the real loader cannot be used");
    }
}
