//! Judging tests by the output and the ending of their process.

use super::process::Ending;

/// How the fixture starts the message of a test that needs what the backend lacks.
const CANNOT_RUN: &str = "cannot run on this backend: ";
/// The exit code of a test program that ended in order, with failures.
const SOME_FAILED: i32 = 101;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Passed,
    CannotRun { reason: String },
    Failed { how: String, output: String },
}

impl Verdict {
    /// Of a test that had a process to itself.
    pub(super) fn of(ending: Ending, output: String) -> Self {
        let reason = reason_not_to_run(&output);
        let how = match (ending, reason) {
            // Any other end is a crash, perhaps while the test unwound.
            (Ending::Failed(status), Some(reason)) if status.code() == Some(SOME_FAILED) => {
                return Self::CannotRun { reason: reason.to_owned() };
            }
            (Ending::Succeeded, _) if output.contains("---> LEAK") => "leaked".to_owned(),
            (Ending::Succeeded, _) if output.contains("test result: ok. 1 passed") => {
                return Self::Passed;
            }
            (Ending::Succeeded, _) => "did not run".to_owned(),
            (ending, _) => ending.to_string(),
        };
        Self::Failed { how, output }
    }

    /// Of tests that one process ran in this order, as far as it came. There is at least one, and
    /// a crash or a hang fails the last.
    pub(super) fn of_each(ending: Ending, output: &str, names: &[&str]) -> Vec<Self> {
        let failed = |how: String, output: &str| Self::Failed { how, output: output.to_owned() };
        let starts = names.iter().map_while(|name| output.find(&format!("\ntest {name} ... ")));
        let bounds = Vec::from_iter(starts.chain([output.len()]));
        let mut parts =
            Vec::from_iter(bounds.windows(2).map(|it| output.get(it[0]..it[1]).unwrap_or(output)));
        let is_orderly = match ending {
            Ending::Succeeded => true,
            Ending::Failed(status) => status.code() == Some(SOME_FAILED),
            Ending::TimedOut(_) => false,
        };
        let is_whole =
            is_orderly && parts.len() == names.len() && output.contains("\ntest result: ");
        let last = (!is_whole).then(|| {
            failed(format!("was running when its process {ending}"), parts.pop().unwrap_or(output))
        });
        let judge = |part: &str| {
            let (_, said) = part.split_once(" ... ").unwrap_or_default();
            match (
                said.lines().rfind(|line| ["ok", "FAILED"].contains(line)),
                reason_not_to_run(said),
            ) {
                (Some("ok"), _) => Self::Passed,
                (Some(_), Some(reason)) => Self::CannotRun { reason: reason.to_owned() },
                _ => failed("failed in a process that it shared".to_owned(), part),
            }
        };
        parts.into_iter().map(judge).chain(last).collect()
    }
}

fn reason_not_to_run(output: &str) -> Option<&str> {
    output.lines().find_map(|line| line.strip_prefix(CANNOT_RUN))
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;
    use std::time::Duration;

    use super::*;

    const PASSED: &str = "test result: ok. 1 passed; 0 failed";

    fn how_it_failed(ending: Ending, output: &str) -> String {
        match Verdict::of(ending, output.to_owned()) {
            Verdict::Failed { how, .. } => how,
            verdict => panic!("not a failure: {verdict:?}"),
        }
    }

    #[test]
    fn only_a_test_that_ran_and_leaked_nothing_passes() {
        assert_eq!(Verdict::of(Ending::Succeeded, PASSED.to_owned()), Verdict::Passed);
        assert_eq!(how_it_failed(Ending::Succeeded, "test result: ok. 0 passed"), "did not run");
        let leaked = format!("{PASSED}\n zeMemFree = 1 ---> LEAK = 1");
        assert_eq!(how_it_failed(Ending::Succeeded, &leaked), "leaked");
    }

    #[test]
    fn a_missing_need_is_listed_unless_the_process_then_crashed_or_hung() {
        let output = "thread 't' panicked at t.rs:1:1:\ncannot run on this backend: no images\n";
        let panicked = Ending::Failed(ExitStatus::from_raw(101 << 8));
        let reason = "no images".to_owned();
        assert_eq!(Verdict::of(panicked, output.to_owned()), Verdict::CannotRun { reason });
        let crashed = Ending::Failed(ExitStatus::from_raw(11));
        assert_eq!(how_it_failed(crashed, output), "failed with signal: 11 (SIGSEGV)");
        let hung = Ending::TimedOut(Duration::from_secs(2));
        assert_eq!(how_it_failed(hung, output), "was ended after 2s");
    }

    /// The first letter of each verdict on the tests `a` to `d`.
    fn initials(ending: Ending, output: &str) -> String {
        let verdicts = Verdict::of_each(ending, output, &["a", "b", "c", "d"]);
        verdicts.iter().map(|verdict| format!("{verdict:?}").remove(0)).collect()
    }

    #[test]
    fn tests_that_share_a_process_are_judged_one_by_one() {
        let output = "\nrunning 4 tests\ntest a ... ok\n\
            test b ... \ncannot run on this backend: no images\nFAILED\n\
            test c ... \nok\nassertion failed\nFAILED\n\
            test d ... 3 seeds\nok\n\nfailures:\n    b\n    c\n\ntest result: FAILED. 2 passed";
        let [panicked, crashed] = [101 << 8, 11].map(|it| Ending::Failed(ExitStatus::from_raw(it)));
        assert_eq!(initials(panicked, output), "PCFP");
        assert_eq!(initials(crashed, output), "PCFF");
        let (until_b, _) = output.split_once("FAILED").unwrap();
        assert_eq!(initials(Ending::TimedOut(Duration::ZERO), until_b), "PF");
        assert_eq!(initials(Ending::Succeeded, until_b), "PF");
        assert_eq!(initials(crashed, ""), "F");
    }
}
