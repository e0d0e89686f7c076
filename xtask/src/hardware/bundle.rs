//! Builds a folder that runs the tests and benchmarks on a machine with no Rust.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::programs::{BENCHMARKS, COMMIT, PROBE, Profile, Programs, SUITE};
use crate::workspace;

const SCRIPT: &str = "run";
const RUNNER: &str = "xtask";

pub(super) fn build(folder: &Path) -> Result<()> {
    let context = || format!("cannot write the bundle to {}", folder.display());
    fs::create_dir_all(folder).with_context(context)?;
    // Names such as `run` are common, so only an earlier bundle is written over.
    let is_bundle = [SCRIPT, RUNNER, COMMIT].iter().all(|name| folder.join(name).is_file());
    for name in [SCRIPT, RUNNER, COMMIT, PROBE, SUITE, BENCHMARKS] {
        let path = folder.join(name);
        ensure!(
            is_bundle || !path.exists(),
            "{} exists, and is not part of a bundle",
            path.display()
        );
    }

    let programs = Programs::Checkout(Profile::Release);
    let executables = [
        (RUNNER, env::current_exe()?),
        (PROBE, programs.probe()?),
        (SUITE, programs.suite()?),
        (BENCHMARKS, programs.benchmarks()?),
    ];
    let script = folder.join(SCRIPT);
    fs::write(&script, include_str!("bundle.sh")).with_context(context)?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;
    fs::write(folder.join(COMMIT), programs.commit() + "\n")?;
    let mut size = 0;
    for (name, source) in executables {
        let path = folder.join(name);
        // The suite keeps its line tables, since a finding names files and lines.
        let how = if name == SUITE { "--compress-debug-sections" } else { "--strip-all" };
        workspace::run(Command::new("objcopy").arg(how).arg(source).arg(&path))?;
        size += fs::metadata(path)?.len();
    }
    println!(
        "Built a bundle of {} MB. Copy it anywhere, and start {}",
        size.div_ceil(1_000_000),
        script.display()
    );
    Ok(())
}
