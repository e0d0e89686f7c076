//! Runs the benchmarks, prints their ratios and compares those with a baseline.

mod baseline;
mod criterion;
mod goals;
mod plot;
mod results;
mod table;
mod units;

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::baseline::Baseline;
use self::criterion::Criterion;
use self::results::Results;
use crate::hardware::{Choice, Profile};

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Run only the benchmarks whose names match this regular expression
    filter: Option<String>,
    #[command(flatten)]
    choice: Choice,
    /// Write the results as the JSON list that github-action-benchmark reads
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Fail if a ratio is worse than in this earlier --out file, beyond the noise
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Draw the results as an SVG picture
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

/// How often a regression must show again before it counts. A busy machine makes single ones.
const CONFIRMATIONS: usize = 2;

pub(crate) fn run(options: &Options) -> Result<()> {
    // Whatever can be refused is refused before the minutes of building and measuring.
    [&options.out, &options.plot].into_iter().flatten().try_for_each(|path| check_place(path))?;
    if let Some(plot) = &options.plot {
        let mut others = [&options.out, &options.baseline].into_iter().flatten();
        let is_taken = others.any(|other| same_file(other, plot));
        ensure!(!is_taken, "cannot draw in {}: another option names that file", plot.display());
    }
    let baseline = options.baseline.as_deref().map(Baseline::read).transpose()?;
    let programs = options.choice.programs(Profile::Release)?;
    let target = options.choice.target(&programs)?;
    let mut results = Results::new(&target, programs.commit());
    if let Some(baseline) = &baseline {
        baseline.check_device(&results)?;
    }

    let criterion = Criterion { program: programs.benchmarks()?, target: &target };
    results.entries = criterion.measure(options.filter.as_deref())?;
    if let Some(baseline) = &baseline {
        for _ in 0..CONFIRMATIONS {
            let Some(suspects) = baseline.compare(&results).suspects() else { break };
            println!("Measuring again what looks slower than the baseline");
            results.update(criterion.measure(Some(&suspects))?);
        }
    }
    print!("\n{}", table::render(&results, target.backend));

    let verdict = baseline.map_or(Ok(()), |baseline| baseline.compare(&results).verdict());
    if let Some(path) = &options.plot {
        write(path, &plot::render(&results))?;
    }
    if let Some(path) = &options.out {
        let is_baseline = options.baseline.as_ref().is_some_and(|it| same_file(it, path));
        if verdict.is_err() && is_baseline {
            println!("Keeping {}, which is the baseline", path.display());
        } else {
            write(path, &results.to_json())?;
        }
    }
    verdict
}

fn check_place(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "cannot write {}: it is a folder", path.display());
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    ensure!(
        folder.is_none_or(Path::is_dir),
        "cannot write {}: its folder does not exist",
        path.display()
    );
    Ok(())
}

/// Neither need exist yet.
fn same_file(a: &Path, b: &Path) -> bool {
    let resolve = |path: &Path| path.canonicalize().or_else(|_| path::absolute(path));
    matches!((resolve(a), resolve(b)), (Ok(a), Ok(b)) if a == b)
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}
