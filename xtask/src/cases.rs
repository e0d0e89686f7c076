//! `cargo xtask cases`: each C program in `tests/cases` has one bug, and a correct twin.

mod case;

use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use self::case::Case;
use crate::workspace;
use crate::ze_check::{self, Tally};

/// A verdict depends neither on the schedule nor on the way in which the fake is attached.
const WAYS: [&[&str]; 4] = [&[], &["--schedule=eager"], &["--seed=1"], &["--as-driver"]];

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Run only the cases whose paths contain this, such as "order/" or "leak"
    filter: Option<String>,

    /// Use this ze-check instead of building one
    #[arg(long, value_name = "FILE")]
    ze_check: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let ze_check = match &options.ze_check {
        Some(given) => path::absolute(given)?,
        None => ze_check::build("dev")?,
    };
    let mut tally = Tally::default();
    for source in sources(&case::folder())? {
        let name = source.strip_prefix(case::folder())?.with_extension("").display().to_string();
        if name.contains(options.filter.as_deref().unwrap_or_default()) {
            tally.record(&name, Case::read(source).and_then(|case| check(&ze_check, &case)));
        }
    }
    tally.finish()
}

/// The C files in and below `folder`, in order.
fn sources(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(sources(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "c") {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

fn check(ze_check: &Path, case: &Case) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let program = scratch.path().join("case");
    workspace::run(&mut case.compiler(&program))?;

    for way in WAYS.into_iter().filter(|way| case.allows(way)) {
        let run = |variant: &str| {
            let mut command = Command::new(ze_check);
            command.arg("--timeout=60").args(way).args(&case.options);
            command.env("KERNELS", case.kernels());
            ze_check::run(&mut command, &[program.as_path(), variant.as_ref()])
        };
        case.judge(run).with_context(|| format!("with {way:?}"))?;
    }
    Ok(())
}
