//! Runs each test of the suite in a process of its own, so that one that hangs or loses the device
//! takes no other with it, and a leak that Intel's checker prints at exit has a test's name.
//!
//! CUDA takes seconds to start, one process at a time. So on `cuda` the tests that `cargo test` would
//! run share a process, and another takes over if that one ends early.

use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::backend::{Backend, Target};
use super::process::{Ending, run_limited};
use super::verdict::Verdict;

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
        let names = self.list(&[], filter)?;
        ensure!(!names.is_empty(), "no test's name contains `{}`", filter.unwrap_or_default());
        let (alone, together): (Vec<_>, Vec<_>) =
            names.iter().map(String::as_str).partition(|name| is_in(name, ALONE));
        let ignored = self.list(&["--ignored"], filter)?;
        let (sharing, apart): (Vec<_>, Vec<_>) = together.into_iter().partition(|&name| {
            self.target.backend == Backend::Cuda && !ignored.iter().any(|it| it == name)
        });
        let mut verdicts = self.in_one_process(&sharing)?;
        verdicts.extend(self.several(&apart, self.jobs));
        verdicts.extend(self.several(&alone, 1));
        verdicts.sort_by_key(|&(name, _)| name);
        self.summarize(&verdicts)
    }

    fn list(&self, options: &[&str], filter: Option<&str>) -> Result<Vec<String>> {
        let mut command = self.target.command(self.program);
        command.args(options).args(["--list", "--format=terse", "--"]).args(filter);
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

    fn in_one_process<'n>(&self, names: &[&'n str]) -> Result<Vec<(&'n str, Verdict)>> {
        let mut verdicts = Vec::new();
        while let rest @ [_, ..] = &names[verdicts.len()..] {
            let mut command = self.command(rest);
            command.arg("--test-threads=1");
            let (ending, output) = run_limited(command, self.time_limit)?;
            for (&name, verdict) in rest.iter().zip(Verdict::of_each(ending, &output, rest)) {
                announce(name, &verdict);
                verdicts.push((name, verdict));
            }
        }
        Ok(verdicts)
    }

    fn command(&self, names: &[&str]) -> Command {
        let mut command = self.target.command(self.program);
        // Uncaptured, so that a test that hangs still shows how far it came. `cargo test` ignores
        // those that need a certain GPU; here they say so themselves.
        command.args(["--exact", "--nocapture", "--include-ignored"]).args(names);
        if self.target.backend.uses_loader() && !names.iter().any(|it| is_in(it, PLANTED)) {
            command.envs(INTEL_CHECKERS.map(|name| (name, "1")));
        }
        command
    }

    fn one(&self, name: &str) -> Verdict {
        let verdict = match run_limited(self.command(&[name]), self.time_limit) {
            Ok((ending, output)) => Verdict::of(ending, output),
            Err(error) => {
                Verdict::Failed { how: "did not start".to_owned(), output: format!("{error:#}") }
            }
        };
        announce(name, &verdict);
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

fn announce(name: &str, verdict: &Verdict) {
    match verdict {
        Verdict::Passed => println!("test {name} ... ok"),
        Verdict::CannotRun { .. } => println!("test {name} ... cannot run"),
        Verdict::Failed { .. } => println!("test {name} ... FAILED"),
    }
}
