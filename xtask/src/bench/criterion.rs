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
}

impl Criterion<'_> {
    /// The times of the benchmarks that match `filter`, in the order in which they ran.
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
        let mut medians = Vec::new();
        for child in fs::read_dir(folder)? {
            let child = child?;
            if child.file_name().to_string_lossy().starts_with("turn-") {
                let Estimates { median } = read(&child.path().join("estimates.json"))?;
                medians.push(median.point_estimate);
            }
        }
        entries.extend(over_turns(full_id, medians));
    }
    for child in fs::read_dir(folder)? {
        let child = child?.path();
        if child.is_dir() {
            collect(&child, entries)?;
        }
    }
    Ok(())
}

/// The median of the turns, with half the range of their middle half as its noise.
fn over_turns(name: String, mut times: Vec<f64>) -> Option<Entry> {
    times.sort_by(f64::total_cmp);
    let (nanoseconds, quarter) = (*times.get(times.len() / 2)?, times.len() / 4);
    Some(Entry {
        name,
        nanoseconds,
        noise: (times[times.len() - 1 - quarter] - times[quarter]) / 2.0,
    })
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let parse = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
    parse().with_context(|| format!("cannot read criterion's {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_disturbed_turn_moves_neither_the_time_nor_the_noise() {
        let times = vec![12.0, 900.0, 10.0, 13.0, 14.0, 11.0, 15.0];
        let entry = over_turns("launch/runtime".to_owned(), times).unwrap();
        assert_eq!((entry.nanoseconds, entry.noise), (13.0, 2.0));
    }
}
