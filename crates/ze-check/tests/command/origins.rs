//! Which process and which test a finding belongs to.

use crate::harness::{Outcome, check};

/// The rule, the count and the test of each error.
fn tests_of(run: &Outcome) -> Vec<String> {
    let findings = run.report().findings.into_iter().filter(|finding| finding.is_error());
    findings
        .map(|it| format!("{} {} {}", it.rule, it.count, it.test.unwrap_or("-".into())))
        .collect()
}

tests! {
    fn each_command_has_its_own_errors() {
        let run = check("").shell("subject destroy-twice; subject copy destroy-twice");
        let (report, json) = (run.report(), run.json("report.json"));
        for (index, arguments) in [&["destroy-twice"][..], &["copy", "destroy-twice"]].into_iter().enumerate() {
            let process = report.findings[index].process.as_ref().unwrap();
            assert_eq!(process.command[2..], *arguments);
            assert_eq!(json["processes"][index]["pid"], process.pid);
            run.says(&format!("  in process {} (`", process.pid));
        }
    }

    fn one_backtrace_fails_each_test_that_comes_to_it() {
        let steps = "begin:a destroy-twice end begin:b end destroy-twice begin:c destroy-twice destroy-twice end";
        let run = check("").subject(steps);
        run.prints("error[double-destroy]\npassed\nerror[double-destroy]\n").says("  in test `a`\n");
        assert_eq!(tests_of(&run), ["double-destroy 1 a", "double-destroy 1 -", "double-destroy 2 c"]);
    }

    fn a_suppressed_error_fails_no_test() {
        let known = check("--suppressions=known").file("known", "[[suppress]]\nrule = 'double-destroy'");
        known.subject("begin:a destroy-twice end").exits(0).prints("passed\n");
    }

    fn work_that_a_test_leaves_pending_is_its_own() {
        let run = check("").subject("begin:a overrun-and:end");
        assert_eq!(tests_of(run.prints("error[out-of-bounds]\n")), ["out-of-bounds 1 a"]);
    }

    fn a_leak_belongs_to_the_test_that_made_the_object() {
        let run = check("").subject("begin:a leak end begin:b end leak begin:c leak leak end begin:d end");
        assert_eq!(tests_of(run.prints(&"passed\n".repeat(4))), ["leak 1 a", "leak 1 -", "leak 2 c"]);
    }

    fn a_test_can_answer_for_its_leaks_at_its_end() {
        let run = check("").subject("leak begin:a allocate end:leaks begin:b leak end:leaks");
        run.prints("ok ok ok fresh\npassed\nerror[leak]\n");
    }

    fn a_count_that_grows_from_test_to_test_is_not_kept() {
        let steps = "begin:a leak end begin:b leak end";
        check("--allow-kept").subject(steps).exits(1);
        let entry = "[[suppress]]\nrule = 'leak'\nat_most = 1";
        check("--suppressions=known").file("known", entry).subject(steps).exits(1);
    }

    fn a_runner_that_starts_a_process_for_a_test_names_it() {
        for (variable, value, test) in [
            ("NEXTEST_TEST_NAME", "gpu::adds", "gpu::adds"),
            ("PYTEST_CURRENT_TEST", "test_a.py::test_b[x (y)] (call)", "test_a.py::test_b[x (y)]"),
        ] {
            let run = check("").env(variable, value).subject("destroy-twice leak");
            assert_eq!(tests_of(&run), [format!("double-destroy 1 {test}"), format!("leak 1 {test}")]);
        }
    }
}
