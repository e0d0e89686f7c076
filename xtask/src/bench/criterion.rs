//! Runs the benchmark program and reads the estimates that criterion stores.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::results::Entry;
use crate::hardware::{Ending, Target, run_limited};

const TIME_LIMIT: Duration = Duration::from_secs(20 * 60);

pub(super) struct Criterion<'a> {
    pub(super) program: PathBuf,
    pub(super) target: &'a Target,
}

#[derive(Deserialize)]
struct Benchmark {
    full_id: String,
}

#[derive(Deserialize)]
struct Estimates {
    median: Estimate,
}

#[derive(Deserialize)]
struct Estimate {
    point_estimate: f64,
    confidence_interval: Interval,
}

#[derive(Deserialize)]
struct Interval {
    lower_bound: f64,
    upper_bound: f64,
}

impl Criterion<'_> {
    /// The medians of the benchmarks that match `filter`, in the order in which they ran.
    pub(super) fn measure(&self, filter: Option<&str>) -> Result<Vec<Entry>> {
        if filter.is_none() {
            println!("Measuring, which takes a minute or two");
        }
        let home = tempfile::tempdir()?;
        let mut command = self.target.command(&self.program);
        command.env("CRITERION_HOME", home.path());
        command.args(["--bench", "--color=never", "--"]).args(filter);
        let (ending, output) = run_limited(command, TIME_LIMIT)?;
        ensure!(ending == Ending::Succeeded, "the benchmarks {ending}:\n{output}");

        let mut entries = Vec::new();
        collect(home.path(), &mut entries)?;
        ensure!(!entries.is_empty(), "no benchmark matches `{}`", filter.unwrap_or_default());
        entries.sort_by_cached_key(|entry| output.find(&format!("Benchmarking {}\n", entry.name)));
        Ok(entries)
    }
}

fn collect(folder: &Path, entries: &mut Vec<Entry>) -> Result<()> {
    let description = folder.join("new/benchmark.json");
    if description.is_file() {
        let Benchmark { full_id } = read(&description)?;
        let Estimates { median } = read(&folder.join("new/estimates.json"))?;
        let Interval { lower_bound, upper_bound } = median.confidence_interval;
        let noise = (upper_bound - lower_bound) / 2.0;
        entries.push(Entry { name: full_id, nanoseconds: median.point_estimate, noise });
    }
    for child in fs::read_dir(folder)? {
        let child = child?.path();
        if child.is_dir() {
            collect(&child, entries)?;
        }
    }
    Ok(())
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let parse = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
    parse().with_context(|| format!("cannot read criterion's {}", path.display()))
}
