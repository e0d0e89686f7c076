//! Exit statuses and standard streams.

use ze_report::Rule::{DoubleDestroy, Leak};

use crate::harness::check;

tests! {
    fn a_correct_program_passes() {
        check("").subject("copy").exits(0).finds(&[]).says("ze-check: no errors\n");
    }

    fn an_error_fails_the_run() {
        let run = check("").subject("destroy-twice");
        run.exits(1).finds(&[(DoubleDestroy, 1)]).says("error[double-destroy]: ").prints("");
    }

    fn the_programs_own_status_comes_first() {
        check("").shell("subject destroy-twice; exit 7").exits(7).finds(&[(DoubleDestroy, 1)]);
    }

    fn the_status_for_errors_can_be_chosen() {
        let run = check("--error-exitcode=42").subject("destroy-twice");
        assert_eq!(run.exits(42).json("report.json")["status"], 42);
        check("--error-exitcode=0").subject("destroy-twice").exits(0).says("ze-check: 1 error");
        check("--error-exitcode=42").subject("copy").exits(0);
        check("--error-exitcode=42").shell("subject destroy-twice; exit 7").exits(7);
    }

    fn a_program_that_fails_is_told_which_calls_were_refused() {
        let refusal = "zeMemAllocDevice: ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY";
        let run = check("--memory-budget=1").subject("abort-on-failure");
        assert_eq!(run.says(refusal).json("report.json")["refused"][0]["function"], "zeMemAllocDevice");
        let run = check("--memory-budget=1 --num-callers=1").subject("churn abort-on-failure");
        assert_eq!(run.says("do not fit").says("subject.rs:").stderr.matches(refusal).count(), 1);
        assert!(!check("--memory-budget=1").subject("allocate").exits(0).stderr.contains(refusal));
    }

    fn the_streams_pass_through() {
        let run = check("--quiet").shell("subject; echo out; echo err >&2");
        assert_eq!(run.exits(0).prints("out\n").stderr, "err\n");
    }

    fn a_run_without_level_zero_is_no_pass() {
        let run = check("").shell("true");
        run.exits(1).says("nothing initialised Level Zero").says("ze-check: 1 error\n");
        assert_eq!(run.json("report.json")["initialized"], false);
        check("--allow-no-init").shell("true").exits(0);
    }

    fn an_abrupt_exit_does_not_pass_for_initialisation() {
        check("").subject("only zetDebugDetach").exits(1).says("nothing initialised Level Zero");
        check("").subject("only zeInit").exits(0);
        check("").subject("only zesInit").exits(0);
    }

    fn a_program_that_cannot_run_has_the_status_of_a_shell() {
        check("-- ./missing").run().exits(127).says("cannot run `./missing`");
        check("-- ./text").file("text", "").run().exits(126).says("cannot run `./text`");
    }

    fn a_wrong_call_runs_nothing() {
        check("").run().exits(125);
        for (options, cause) in [
            ("--nonsense", "--nonsense"),
            ("--fail=zeNothing", "`zeNothing` is not"),
            ("--schedule=eager --seed=1", "--seed needs"),
            ("--report=missing/report.json", "cannot write missing/report.json"),
            ("--suppressions=missing.toml", "missing.toml"),
        ] {
            check(options).shell("echo ran").exits(125).says(cause).prints("");
        }
    }

    fn many_leaks_from_one_line_are_one_entry() {
        let report = check("").subject("leak-many").exits(1).report();
        assert_eq!(Vec::from_iter(report.errors().map(|it| (it.rule, it.count))), [(Leak, 60_000)]);
    }
}
