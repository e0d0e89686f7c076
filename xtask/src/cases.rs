//! `cargo xtask cases`: each C program in `tests/cases` has one bug, and a correct twin.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use ze_report::Rule;

use crate::workspace;
use crate::ze_check::{self, Tally};

/// A verdict depends neither on the schedule nor on the way in which the fake is attached.
const WAYS: [&[&str]; 4] = [&[], &["--schedule=eager"], &["--seed=1"], &["--as-driver"]];

pub(crate) fn run() -> Result<()> {
    let ze_check = ze_check::build("dev")?;
    let folder = workspace::root().join("tests/cases");
    let mut sources: Vec<PathBuf> = fs::read_dir(&folder)?.flatten().map(|it| it.path()).collect();
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.sort();

    let mut tally = Tally::default();
    for source in &sources {
        let name = source.file_stem().unwrap_or_default().to_string_lossy();
        tally.record(&name, check(&ze_check, source, &folder.join("kernels.spv")));
    }
    tally.finish()
}

fn check(ze_check: &Path, source: &Path, kernels: &Path) -> Result<()> {
    let text = fs::read_to_string(source)?;
    let rule = text.lines().next().and_then(|line| line.strip_prefix("// expect: "));
    let rule: Rule = rule.context("the first line is not `// expect: RULE`")?.parse()?;

    let scratch = tempfile::tempdir()?;
    let program = scratch.path().join("case");
    let mut compile = Command::new("cc");
    compile.args(["-g", "-Wall", "-Wextra", "-Werror"]).arg(source).arg("-o").arg(&program);
    compile.arg("-I").arg(workspace::root().join("fake-driver/loader/include"));
    workspace::run(compile.args(["-lze_loader", "-ldl", "-pthread"]))?;

    for options in WAYS {
        let run = |variant: &str| {
            let mut command = Command::new(ze_check);
            command.arg("--timeout=20").args(options).env("KERNELS", kernels);
            ze_check::run(&mut command, &[program.as_path(), variant.as_ref()])
        };
        let bug = run("bug")?;
        let caught = bug.report.errors().any(|finding| finding.rule == rule);
        bug.expect(1, caught, rule.name()).with_context(|| format!("bug, with {options:?}"))?;
        run("ok")?.expect_clean().with_context(|| format!("twin, with {options:?}"))?;
    }
    Ok(())
}
