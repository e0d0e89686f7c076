//! Where the probe, the suite and the benchmarks come from: cargo, or a bundle.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::workspace;

/// Names of cargo targets, and of files in a bundle.
pub(super) const PROBE: &str = "probe";
pub(super) const SUITE: &str = "suite";
pub(super) const BENCHMARKS: &str = "backends";
pub(super) const COMMIT: &str = "commit";

#[derive(Clone, Copy, Debug)]
pub(crate) enum Profile {
    Test,
    Release,
}

#[derive(Debug)]
pub(crate) enum Programs {
    Checkout(Profile),
    Bundle(PathBuf),
}

impl Programs {
    /// The program that opens a backend and prints its device.
    pub(crate) fn probe(&self) -> Result<PathBuf> {
        self.program("--bin", PROBE)
    }

    pub(crate) fn suite(&self) -> Result<PathBuf> {
        self.program("--test", SUITE)
    }

    pub(crate) fn benchmarks(&self) -> Result<PathBuf> {
        self.program("--bench", BENCHMARKS)
    }

    /// The commit that the programs are built from; `unknown` outside a git checkout.
    pub(crate) fn commit(&self) -> String {
        let commit = match self {
            Self::Bundle(folder) => fs::read_to_string(folder.join(COMMIT)).ok(),
            Self::Checkout(_) => {
                let mut git = Command::new("git");
                git.args(["describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]);
                let output = git.current_dir(workspace::root()).stderr(Stdio::null()).output();
                output
                    .ok()
                    .filter(|it| it.status.success())
                    .and_then(|it| String::from_utf8(it.stdout).ok())
            }
        };
        commit.as_deref().unwrap_or("unknown").trim().to_owned()
    }

    fn program(&self, kind: &str, name: &str) -> Result<PathBuf> {
        match self {
            Self::Checkout(profile) => build(*profile, kind, name),
            Self::Bundle(folder) => {
                let path = folder.join(name);
                ensure!(path.is_file(), "the bundle lacks {}", path.display());
                Ok(path)
            }
        }
    }
}

fn build(profile: Profile, kind: &str, name: &str) -> Result<PathBuf> {
    let mut cargo = workspace::cargo();
    // The same packages, profile and kinds of target each time keep the dependencies the same, so
    // they are built once.
    cargo.args(["build", kind, name]);
    match profile {
        Profile::Test => cargo.args(["--profile=test", "--workspace", "--test", SUITE]),
        Profile::Release => {
            cargo.args(["--release", "-pze-suite", "-pze-benches", "--bench", BENCHMARKS])
        }
    };
    workspace::executable(&mut cargo, name)
}
