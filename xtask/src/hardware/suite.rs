//! Runs each test of the suite in a process of its own, so that one that hangs or loses the device
//! takes no other with it, and a leak that Intel's checker prints at exit has a test's name.

use std::path::Path;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::backend::Target;
use super::process::{Ending, run_limited};

/// How the fixture starts the message of a test that needs what the backend lacks.
const CANNOT_RUN: &str = "cannot run on this backend: ";
/// Tests in a module of this name measure the whole device, so nothing runs beside them.
const ALONE: &str = "alone";
/// Tests in a module of this name make mistakes on purpose, which Intel's checkers would fail.
const PLANTED: &str = "planted";
/// The lifetime checker stays off: it refuses every append to an immediate list.
const INTEL_CHECKERS: [&str; 3] = [
    "ZE_ENABLE_VALIDATION_LAYER",
    "ZE_ENABLE_PARAMETER_VALIDATION",
    "ZEL_ENABLE_BASIC_LEAK_CHECKER",
];

#[derive(Debug, PartialEq, Eq)]
enum Verdict {
    Passed,
    CannotRun { reason: String },
    Failed { how: String, output: String },
}

impl Verdict {
    fn of(ending: Ending, output: String) -> Self {
        let reason = output.lines().find_map(|line| line.strip_prefix(CANNOT_RUN));
        let how = match (ending, reason) {
            // Any other end is a crash, perhaps while the test unwound.
            (Ending::Failed(status), Some(reason)) if status.code() == Some(101) => {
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
}

pub(super) struct Run<'a> {
    pub(super) program: &'a Path,
    pub(super) target: &'a Target,
    pub(super) time_limit: Duration,
    pub(super) jobs: usize,
}

fn is_in(test: &str, module: &str) -> bool {
    test.split("::").any(|part| part == module)
}

impl Run<'_> {
    pub(super) fn all(&self, filter: Option<&str>) -> Result<()> {
        let names = self.list(filter)?;
        ensure!(!names.is_empty(), "no test's name contains `{}`", filter.unwrap_or_default());
        let (alone, together): (Vec<_>, Vec<_>) =
            names.iter().map(String::as_str).partition(|name| is_in(name, ALONE));
        let mut verdicts = self.several(&together, self.jobs);
        verdicts.extend(self.several(&alone, 1));
        verdicts.sort_by_key(|&(name, _)| name);
        self.summarize(&verdicts)
    }

    fn list(&self, filter: Option<&str>) -> Result<Vec<String>> {
        let mut command = self.target.command(self.program);
        command.args(["--list", "--format=terse", "--"]).args(filter);
        let (ending, output) = run_limited(command, self.time_limit)?;
        ensure!(ending == Ending::Succeeded, "listing the tests {ending}:\n{output}");
        Ok(output
            .lines()
            .filter_map(|line| line.strip_suffix(": test"))
            .map(str::to_owned)
            .collect())
    }

    fn several<'n>(&self, names: &[&'n str], jobs: usize) -> Vec<(&'n str, Verdict)> {
        let pending = Mutex::new(names.iter());
        let next = || pending.lock().expect("taking a name cannot panic").next();
        let work =
            || std::iter::from_fn(next).map(|&name| (name, self.one(name))).collect::<Vec<_>>();
        thread::scope(|scope| {
            let workers: Vec<_> = (0..jobs.min(names.len())).map(|_| scope.spawn(work)).collect();
            workers.into_iter().flat_map(|it| it.join().expect("a worker panicked")).collect()
        })
    }

    fn one(&self, name: &str) -> Verdict {
        let mut command = self.target.command(self.program);
        // Uncaptured, so that a test that hangs still shows how far it came. `cargo test` ignores
        // those that need a certain GPU; here they say so themselves.
        command.args(["--exact", name, "--nocapture", "--include-ignored"]);
        if self.target.backend.uses_loader() && !is_in(name, PLANTED) {
            command.envs(INTEL_CHECKERS.map(|name| (name, "1")));
        }
        let verdict = match run_limited(command, self.time_limit) {
            Ok((ending, output)) => Verdict::of(ending, output),
            Err(error) => {
                Verdict::Failed { how: "did not start".to_owned(), output: format!("{error:#}") }
            }
        };
        match &verdict {
            Verdict::Passed => println!("test {name} ... ok"),
            Verdict::CannotRun { .. } => println!("test {name} ... cannot run"),
            Verdict::Failed { .. } => println!("test {name} ... FAILED"),
        }
        verdict
    }

    fn summarize(&self, verdicts: &[(&str, Verdict)]) -> Result<()> {
        let (mut passed, mut not_run, mut failed) = (0, Vec::new(), Vec::new());
        for (name, verdict) in verdicts {
            match verdict {
                Verdict::Passed => passed += 1,
                Verdict::CannotRun { reason } => not_run.push((reason, name)),
                Verdict::Failed { how, output } => {
                    println!("\n---- {name} {how} ----\n{}", output.trim());
                    failed.push(name);
                }
            }
        }
        not_run.sort();
        for alike in not_run.chunk_by(|a, b| a.0 == b.0) {
            println!("\nCannot run on {}: {}", self.target.backend, alike[0].0);
            alike.iter().for_each(|(_, name)| println!("    {name}"));
        }
        if !failed.is_empty() {
            println!("\nFailed:");
            failed.iter().for_each(|name| println!("    {name}"));
        }
        println!(
            "\n{}: {passed} passed, {} failed, {} cannot run",
            self.target,
            failed.len(),
            not_run.len()
        );
        ensure!(failed.is_empty(), "the suite failed on {}", self.target.backend);
        ensure!(passed > 0, "none of these tests can run on {}", self.target.backend);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;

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
}
