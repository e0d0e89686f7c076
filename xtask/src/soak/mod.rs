//! `cargo xtask soak`: the checks that take too long for CI.

mod mutants;
mod upstream;

use std::num::NonZeroU32;
use std::process::Command;

use anyhow::{Context, Result};

use crate::workspace::{self, cargo};

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// The checks to run [default: all]
    #[arg(value_enum)]
    checks: Vec<Check>,
    /// How many times as many seeds `seeded` tries as `cargo test` does
    #[arg(long, default_value = "20")]
    scale: NonZeroU32,
    /// Makes `mutants` try only those whose names match
    #[arg(long, value_name = "REGEX")]
    only: Option<String>,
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
    /// Mutants of the allocator, the event pools and the checker's ordering (needs cargo-mutants)
    Mutants,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let all = <Check as clap::ValueEnum>::value_variants();
    for &check in if options.checks.is_empty() { all } else { &options.checks } {
        println!("== {check:?}");
        run_check(check, options).with_context(|| format!("the check {check:?} failed"))?;
    }
    Ok(())
}

fn run_check(check: Check, options: &Options) -> Result<()> {
    match check {
        Check::Seeded => workspace::run(scaled(options.scale.get()).args(["--", "--nocapture"])),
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
        Check::Mutants => mutants::run(options.only.as_deref()),
    }
}

/// Always the whole workspace, so that the checks share one build.
fn scaled(scale: u32) -> Command {
    let mut command = cargo();
    command
        .args(["test", "--release", "--workspace", "--no-fail-fast"])
        .env("ZE_TEST_SCALE", scale.to_string());
    command
}
