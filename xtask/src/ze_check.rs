//! Builds `ze-check`, and runs programs under it.

use std::ffi::OsStr;
use std::fs;
use std::path::{self, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use ze_report::Report;

use crate::workspace;

/// The option that says which `ze-check` a task runs.
#[derive(Debug, clap::Args)]
pub(crate) struct Choice {
    /// Use this ze-check instead of building one
    #[arg(long, value_name = "FILE")]
    ze_check: Option<PathBuf>,
}

impl Choice {
    /// The given command, or else one built with a Cargo profile.
    pub(crate) fn program(&self, profile: &str) -> Result<PathBuf> {
        let Some(given) = &self.ze_check else { return build(profile) };
        ensure!(given.is_file(), "--ze-check names {}, which is no file", given.display());
        // Some tasks run it in another folder.
        Ok(path::absolute(given)?)
    }
}

/// Builds the command with a Cargo profile, and returns its path.
pub(crate) fn build(profile: &str) -> Result<PathBuf> {
    let arguments = ["build", "--package=ze-check", "--profile", profile];
    workspace::executable(workspace::cargo().args(arguments), "ze-check")
}

/// What came of a program under `ze-check`.
pub(crate) struct Checked {
    pub(crate) status: Option<i32>,
    pub(crate) report: Report,
    pub(crate) stdout: String,
    stderr: String,
}

/// Runs `program` under `ze_check`, a command that has its options and environment already.
pub(crate) fn run(ze_check: &mut Command, program: &[impl AsRef<OsStr>]) -> Result<Checked> {
    let report = tempfile::NamedTempFile::new()?;
    ze_check.arg("--report").arg(report.path()).arg("--").args(program);
    let output = ze_check.output().with_context(|| workspace::cannot_start(ze_check))?;
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    let report = Report::from_json(&fs::read_to_string(&report)?).context(stderr.clone())?;
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    Ok(Checked { status: output.status.code(), report, stdout, stderr })
}

impl Checked {
    /// Fails, with everything that the run printed, unless it had this status and `holds`.
    pub(crate) fn expect(&self, status: i32, holds: bool, wanted: &str) -> Result<()> {
        let Self { stdout, stderr, .. } = self;
        ensure!(self.status == Some(status) && holds, "wanted {wanted}, got:\n{stdout}{stderr}");
        Ok(())
    }

    pub(crate) fn expect_clean(&self) -> Result<()> {
        self.expect(0, self.report.findings.is_empty(), "no error and no warning")
    }
}

/// Prints a line for each check, and fails at the end if one did.
#[derive(Default)]
pub(crate) struct Tally {
    passed: usize,
    failed: Vec<String>,
}

impl Tally {
    pub(crate) fn record(&mut self, name: &str, result: Result<()>) {
        match result {
            Ok(()) => {
                println!("ok      {name}");
                self.passed += 1;
            }
            Err(error) => {
                println!("FAILED  {name}: {error:#}");
                self.failed.push(name.to_owned());
            }
        }
    }

    pub(crate) fn finish(self) -> Result<()> {
        match (self.passed, &self.failed[..]) {
            (0, []) => bail!("nothing ran"),
            (passed, []) => println!("all {passed} passed"),
            (passed, failed) => bail!("{passed} passed; these failed:\n  {}", failed.join("\n  ")),
        }
        Ok(())
    }
}
