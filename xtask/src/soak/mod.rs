//! `cargo xtask soak`: the checks that take too long for CI.

mod upstream;

use std::process::Command;

use anyhow::{Context, Result};

use crate::workspace::{self, cargo};

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// The checks to run [default: all]
    #[arg(value_enum)]
    checks: Vec<Check>,
    /// How many times as many seeds `seeded` tries as `cargo test` does
    #[arg(long, default_value_t = 20)]
    scale: u32,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Check {
    /// Every test with more seeds: faults, interleavings, random programs, calls and modules
    Seeded,
    /// Ten million operations hold no more memory than one million
    Memory,
    /// The suite under Valgrind (needs valgrind)
    Valgrind,
    /// Each of five upstream bugs, put back into a copy of the runtime, fails the suite
    Upstream,
    /// Mutants of the pools, reclamation and the fake's ordering (needs cargo-mutants)
    Mutants,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let all = <Check as clap::ValueEnum>::value_variants();
    for &check in if options.checks.is_empty() { all } else { &options.checks } {
        println!("== {check:?}");
        run_check(check, options.scale).with_context(|| format!("the check {check:?} failed"))?;
    }
    Ok(())
}

fn run_check(check: Check, scale: u32) -> Result<()> {
    match check {
        Check::Seeded => workspace::run(scaled(scale).args(["--", "--nocapture"])),
        Check::Memory => {
            let test = ["--test", "flat_memory", "--", "--nocapture"];
            workspace::run(scaled(100).args(test))
        }
        Check::Valgrind => {
            // Some tests leak on purpose; the fixture is what finds the leaks of GPU objects.
            let runner = "target.'cfg(all())'.runner = 'valgrind --quiet --error-exitcode=1'";
            let tests = ["--test", "suite", "--test", "fake_only"];
            workspace::run(scaled(1).args(["--config", runner]).args(tests))
        }
        Check::Upstream => upstream::run(),
        Check::Mutants => MUTATED.iter().try_for_each(mutate),
    }
}

/// Always the whole workspace, so that the checks share one build.
fn scaled(scale: u32) -> Command {
    let mut command = cargo();
    command.args(["test", "--release", "--workspace"]).env("ZE_TEST_SCALE", scale.to_string());
    command
}

/// Files to mutate, and the packages whose tests must notice.
struct Mutated {
    package: &'static str,
    /// Within its `src`.
    files: &'static [&'static str],
    tests: &'static str,
}

impl Mutated {
    fn paths(&self) -> impl Iterator<Item = String> {
        self.files.iter().map(|file| format!("crates/{}/src/{file}", self.package))
    }
}

const MUTATED: [Mutated; 2] = [
    Mutated {
        package: "ze-runtime",
        files: &[
            "progress/event_pool.rs",
            "progress/pool_allocator.rs",
            "memory/cache.rs",
            "memory/epochs.rs",
            "memory/heap.rs",
            "memory/heap/pressure.rs",
            "memory/reclaimer.rs",
            "memory/storage.rs",
        ],
        tests: "ze-runtime,ze-suite",
    },
    Mutated {
        package: "ze-validate",
        files: &["order/clock.rs", "order/signal.rs", "order/timelines.rs", "order/uses.rs"],
        tests: "ze-validate,ze-fake",
    },
];

fn mutate(mutated: &Mutated) -> Result<()> {
    let mut command = cargo();
    command.args([
        "mutants",
        "--package",
        mutated.package,
        "--timeout=90",
        "--test-package",
        mutated.tests,
    ]);
    command.args(mutated.paths().map(|path| format!("--file={path}")));
    workspace::run(command.args(["--", "--lib", "--tests"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `cargo mutants` passes over a file that has moved, in silence.
    #[test]
    fn the_mutated_files_exist() {
        for path in MUTATED.iter().flat_map(Mutated::paths) {
            assert!(workspace::root().join(&path).is_file(), "{path}");
        }
    }
}
