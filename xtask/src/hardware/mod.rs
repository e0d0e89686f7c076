//! Running the suite on a chosen backend, and what `bench` shares with that.

mod backend;
mod bundle;
mod process;
mod programs;
mod suite;
mod verdict;

use std::num::NonZero;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::Result;

pub(crate) use self::backend::{Backend, Choice, Target};
pub(crate) use self::process::{Ending, run_limited};
pub(crate) use self::programs::Profile;

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Run only the tests whose names contain this
    filter: Option<String>,
    #[command(flatten)]
    choice: Choice,
    /// End a process of tests that runs longer than this
    #[arg(long, value_name = "SECONDS", default_value = "120")]
    time_limit: NonZero<u64>,
    /// How many tests run at once [default: the number of cores, at most 8]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Run nothing, and build a folder that runs the tests and benchmarks on any backend without Rust
    #[arg(long, value_name = "DIR", conflicts_with_all = ["filter", "loader", "prebuilt"])]
    bundle: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    /// Each process takes a context, with hundreds of megabytes of the GPU's memory.
    const MOST_JOBS: usize = 8;

    if let Some(folder) = &options.bundle {
        return bundle::build(folder);
    }
    let programs = options.choice.programs(Profile::Test)?;
    let target = options.choice.target(&programs)?;
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let run = suite::Run {
        program: &programs.suite()?,
        target: &target,
        time_limit: Duration::from_secs(options.time_limit.get()),
        jobs: options.jobs.map_or(cores.min(MOST_JOBS), NonZero::get),
    };
    run.all(options.filter.as_deref())
}
