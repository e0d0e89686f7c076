//! `cargo xtask cases`: each C program in `tests/cases` has one bug, and a correct twin.

mod case;
#[path = "../../../crates/ze-testing/src/intel_sim.rs"]
mod intel_sim;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use self::case::Case;
use crate::workspace;
use crate::ze_check::{self, Tally};

/// A verdict depends neither on the schedule nor on the way in which the fake is attached.
const WAYS: [&[&str]; 4] = [&[], &["--schedule=eager"], &["--seed=1"], &["--as-driver"]];

const ON_DEVICE: &[&str] = &["--on-device"];

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Run only the cases whose paths contain this, such as "order/" or "leak"
    filter: Option<String>,

    /// Run the top-level cases on Intel's installed driver, which needs no GPU for them
    #[arg(long)]
    intel_sim: bool,

    #[command(flatten)]
    ze_check: ze_check::Choice,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let ze_check = options.ze_check.program("dev")?;
    let mut tally = Tally::default();
    for source in sources(&case::folder())? {
        let name = source.strip_prefix(case::folder())?.with_extension("").display().to_string();
        let case = Case::read(source).context(name.clone())?;
        let ways = if options.intel_sim { &[ON_DEVICE][..] } else { &WAYS };
        let ways = Vec::from_iter(ways.iter().copied().filter(|way| case.allows(way)));
        // The folders hold what only a simulator can see.
        let is_left_out = ways.is_empty() || (options.intel_sim && name.contains('/'));
        if !is_left_out && name.contains(options.filter.as_deref().unwrap_or_default()) {
            tally.record(&name, check(&ze_check, &case, &ways));
        }
    }
    tally.finish()
}

/// The C files in and below `folder`, in order.
fn sources(folder: &Path) -> Result<Vec<PathBuf>> {
    let files = WalkDir::new(folder).sort_by_file_name().into_iter();
    let mut paths = files.map(|file| Ok(file?.into_path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    Ok(paths)
}

fn check(ze_check: &Path, case: &Case, ways: &[&[&str]]) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let program = scratch.path().join("case");
    workspace::run(&mut case.compiler(&program))?;

    for &way in ways {
        let run = |variant: &str| {
            let mut command = Command::new(ze_check);
            command.current_dir(&scratch).arg("--timeout=60").args(way).args(&case.options);
            command.env("KERNELS", case.kernels());
            if way == ON_DEVICE {
                // That tells `case.h` to expect no computed values.
                command.env("NOTHING_RUNS", "1").envs(intel_sim::variables());
            }
            ze_check::run(&mut command, &[program.as_path(), variant.as_ref()])
        };
        case.judge(run).with_context(|| format!("with {way:?}"))?;
    }
    Ok(())
}
