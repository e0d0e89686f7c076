//! The sweep.

use serde_json::json;
use ze_report::Rule::Incomplete;

use crate::harness::{Outcome, check};

fn outcomes(run: &Outcome) -> serde_json::Value {
    let paths = run.json("report.json")["sweep"]["paths"].take();
    json!(Vec::from_iter(paths.as_array().unwrap().iter().map(|it| &it["outcome"])))
}

tests! {
    fn a_sweep_finds_the_paths_that_leak_crash_and_hang() {
        let run = check("--sweep --timeout=3 --jobs=1").subject("careless");
        run.exits(1).says("when zeMemAllocDevice fails, the program crashes").says("error[leak]");
        let paths = run.json("report.json")["sweep"]["paths"].take();
        assert_eq!(outcomes(&run), json!(["findings", "crash", "hang"]));

        let repeated = check(&format!("--fail={}", paths[0]["calls"][0])).subject("careless");
        repeated.exits(1).says("error[leak]");
    }

    fn a_sweep_says_what_it_left_out() {
        check("--sweep").shell("subject; exit 2").exits(2).says("there was no sweep");
        let only_once = "if mkdir once; then subject; fi";
        check("--sweep").shell(only_once).says("the sweep reached 0 of the first run's 4 calls");
    }

    fn a_sweep_passes_sound_error_paths() {
        for option in ["--sweep", "--sweep=device-loss"] {
            let run = check(option).subject("allocate");
            run.exits(0).says("no bad error paths").prints("ok ok ok fresh\n");
            assert!(!run.stderr.contains("warning"), "{}", run.stderr);
            assert!(run.json("report.json")["sweep"]["calls"].as_u64() >= Some(5));
        }
    }

    fn a_crash_behind_a_script_is_a_crash() {
        for (step, signal) in [("abort-on-failure", "signal 6"), ("fault-on-failure", "signal 11")] {
            for script in ["; exit $?", " || true", " | cat"] {
                let run = check("--sweep").shell(&format!("subject {step}{script}"));
                assert_eq!(outcomes(run.exits(1).says(signal)), json!(["crash"]), "{script}");
            }
        }
        check("--sweep").shell("subject _exit-on-failure; exit $?").exits(0);
    }

    fn a_crash_is_noticed_with_the_hosts_checks_and_without() {
        for (step, signal) in [("trap-on-failure", "signal 5"), ("fault-on-failure", "signal 11")] {
            for options in ["--sweep", "--sweep --no-host-checks"] {
                let run = check(options).shell(&format!("subject {step} || true"));
                assert_eq!(outcomes(run.exits(1).says(signal)), json!(["crash"]), "{options}");
            }
        }
    }

    fn an_error_path_whose_errors_were_lost_is_bad() {
        let run = check("--sweep").subject("lose-an-error-on-failure");
        assert_eq!(outcomes(run.exits(1).says("error[incomplete]")), json!(["findings"]));
    }

    fn the_calls_that_an_earlier_program_hides_are_named() {
        let script = r#"ln -sf "$SUBJECT" second; subject && ./second --subject allocate"#;
        let run = check("--sweep").shell(script);
        run.exits(0).finds(&[(Incomplete, 1)]).says("reached 4 of the first run's 8 calls in `second`");
    }

    fn runs_go_side_by_side() {
        // Past the first, a run ends only once two have begun.
        let script = "subject; mkdir first && exit; mkdir second || touch third
                      until [ -e third ]; do sleep 0.01; done";
        check("--sweep --jobs=2").shell(script).exits(0);
    }

    fn runs_that_disturb_each_other_are_not_accused() {
        // The first two of the sweep overlap, and the second of them crashes for that.
        let script = "subject; mkdir first && exit
                      if mkdir second; then until [ -e third ]; do sleep 0.01; done
                      elif mkdir third; then kill -SEGV $$; fi";
        check("--sweep --jobs=2").shell(script).exits(0).says("no bad error paths from 4 failed calls");
    }

    fn each_call_site_can_be_taken_once() {
        let calls = |options| {
            let run = check(options).subject("churn abort-on-failure");
            assert_eq!(outcomes(run.exits(1)), json!(["crash"]));
            run.json("report.json")["sweep"]["calls"].take()
        };
        assert_eq!([calls("--sweep"), calls("--sweep --each-site-once")], [json!(15), json!(6)]);
    }
}
