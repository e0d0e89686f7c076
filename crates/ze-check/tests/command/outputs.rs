//! Backtraces, colour, suppressions, the trace and completions.

use std::fs::File;

use ze_report::Report;

use crate::harness::check;

tests! {
    fn a_backtrace_starts_at_the_programs_line() {
        let run = check("--num-callers=2").subject("destroy-twice");
        let frames = &run.report().findings[0].sites[0].frames;
        assert_eq!(frames.len(), 2);
        assert!(frames[0].function.as_ref().unwrap().ends_with("Program::destroy_twice"));
        run.says(&format!("subject.rs:{})", frames[0].line.unwrap()));
        assert_eq!(check("").subject("destroy-twice").report().findings[0].sites, []);
    }

    fn a_pipe_gets_colour_only_on_request() {
        assert!(!check("").subject("leak").stderr.contains('\x1b'));
        check("--color=always").subject("leak").says("\x1b[1;31merror[leak]\x1b[0m");
    }

    fn a_suppressed_finding_passes_and_others_do_not() {
        let known = || check("--suppressions=known").file("known", "[[suppress]]\nrule = 'leak'");
        let run = known().subject("leak");
        assert_eq!(run.exits(0).says("1 suppressed").json("report.json")["suppressed"][0]["rule"], "leak");
        known().subject("leak destroy-twice").exits(1);
    }

    fn an_error_after_a_thousand_suppressed_places_fails_the_run() {
        let known = check("--suppressions=known --num-callers=16");
        let known = known.file("known", "[[suppress]]\nrule = 'double-destroy'");
        let run = known.subject("destroy-twice-everywhere free-under-a-kernel");
        run.exits(1).says("error[free-in-flight]").says("1 error, 1024 suppressed");
    }

    fn suppressed_findings_are_shown_with_their_reasons_on_request() {
        let entry = "[[suppress]]\nreason = 'it is a cache'\nrule = 'leak'";
        let known = |options| check(options).file("known", entry).subject("leak");
        assert!(!known("--suppressions=known").stderr.contains("cache"));
        let shown = known("--suppressions=known --show-suppressed");
        shown.exits(0).says("suppressed error[leak]").says("suppressed: it is a cache");
    }

    fn a_kept_object_passes_and_a_count_that_grows_does_not() {
        let kept = |options, steps| check(&format!("--num-callers=4 {options}")).subject(steps);
        kept("--allow-kept", "leak").exits(0).says("1 kept until exit");
        kept("--allow-kept", "leak leak").exits(1);
        kept("--allow-kept", "leak leak-elsewhere").exits(1);
        kept("--allow-kept", "leak destroy-twice").exits(1);
        kept("--allow-kept=2", "leak leak").exits(0);
        kept("--allow-kept --allow-kept=event-pool=2", "leak leak").exits(0);
        kept("--allow-kept=event=2", "leak").exits(1);
    }

    fn a_mistake_in_the_suppressions_stops_the_run() {
        let check = check("--suppressions=known").file("known", "[[suppress]]\nrule = 'laek'");
        check.shell("echo ran").exits(125).says("known:2: ").prints("");
    }

    fn generated_suppressions_cover_the_run_and_keep_the_old_ones() {
        let old = "# mine\n[[suppress]]\nrule = 'deadlock'";
        let generate = check("--num-callers=2 --gen-suppressions=known").file("known", old);
        let known = generate.subject("destroy-twice leak").exits(1).file("known");
        assert!(known.starts_with(old) && known.contains("Program::destroy_twice"), "{known}");
        let again = || check("--num-callers=2 --suppressions=known").file("known", &known);
        again().subject("destroy-twice leak").exits(0).finds(&[]);
        again().subject("leak-elsewhere").exits(1);
    }

    fn a_wrong_call_costs_no_file() {
        let known = "[[suppress]]\nrule = 'leak'";
        for (options, content, cause) in [
            ("--trace=kept", "\x7fELF", "it is a program"),
            ("--report=kept", "#!/bin/sh", "it is a program"),
            ("--report=kept --suppressions=./kept", known, "the same file"),
            ("--trace=kept --gen-suppressions=kept", known, "the same file"),
            ("--gen-suppressions=kept", "suppress = [{ rule = 'leak' }]", "cannot add to"),
            ("--report=kept --trace=kept", "{}", "the same file"),
            ("--report=kept --trace=missing/trace", "{}", "cannot write missing/trace"),
        ] {
            let run = check(options).file("kept", content).subject("");
            assert_eq!(run.exits(125).says(cause).file("kept"), content, "{options}");
        }
    }

    fn a_report_replaces_a_longer_one() {
        check("").file("report.json", &"old ".repeat(10_000)).subject("").exits(0).finds(&[]);
    }

    fn a_report_on_a_standard_stream_follows_the_programs_output() {
        let mut check = check("--report=/dev/stdout");
        check.command.stdout(File::create(check.folder.path().join("log")).unwrap());
        let log = check.subject("copy").exits(0).file("log");
        assert!(Report::from_json(log.strip_prefix("late\n").expect(&log)).unwrap().is_clean());
    }

    fn the_trace_has_commands_waits_and_findings() {
        let trace = check("--trace=trace").subject("copy destroy-twice abort").json("trace");
        let events = trace["traceEvents"].as_array().unwrap();
        let names = |phase: &str| -> Vec<_> {
            events.iter().filter(|it| it["ph"] == phase).map(|it| it["name"].to_string()).collect()
        };
        let spans = names("X").join(" ").to_lowercase();
        assert!(spans.contains("copy") && spans.contains("synchronize"), "{spans}");
        assert_eq!(names("i"), [r#""double-destroy""#]);
    }

    fn the_trace_is_bounded() {
        let run = check("--trace=trace --trace-limit=3").subject(&"copy ".repeat(10));
        assert_eq!(run.says("the trace stops early").file("trace").matches(r#""X""#).count(), 3);
    }

    fn completions_know_the_options() {
        let run = check("--completions=bash").run();
        assert!(run.exits(0).stdout.contains("--num-callers"));
    }
}
