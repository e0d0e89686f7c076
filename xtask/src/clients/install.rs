//! Installs the clients, in the versions that they are known to run in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::workspace;

const COMPILER: &str = "dpcpp_impl_linux-64=2025.3.2";
/// conda-forge's compiler comes without OpenMP's offload runtime.
const OPENMP: &str = "intel-openmp==2025.3.2";
const PYTHON: [&str; 4] =
    ["dpctl==0.22.1", "dpnp==0.20.0", "dpcpp-cpp-rt==2026.2.1", "mkl==2026.2.0"];

/// Where the compiler and Python go in a cache.
pub(crate) fn prefixes(cache: &Path) -> [PathBuf; 2] {
    ["ze-compiler", "ze-python"].map(|name| cache.join(name))
}

pub(crate) fn compiler(prefix: &Path) -> Result<()> {
    once(prefix, &[COMPILER, OPENMP], || {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]);
        workspace::run(create.arg("--prefix").arg(prefix).arg(COMPILER))
            .context("installing the compiler needs micromamba; or name one with --compiler")?;
        let mut add = pip(Path::new("python3"));
        add.args(["--no-deps", "--ignore-installed", "--prefix"]).arg(prefix).arg(OPENMP);
        workspace::run(&mut add)
    })
}

pub(crate) fn python(prefix: &Path) -> Result<()> {
    once(prefix, &PYTHON, || {
        workspace::run(Command::new("python3").args(["-m", "venv"]).arg(prefix))?;
        workspace::run(pip(&prefix.join("bin/python")).args(PYTHON))
    })
}

fn pip(python: &Path) -> Command {
    let mut command = Command::new(python);
    command.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
    command
}

/// Calls `install` unless an earlier call has put the same `packages` in `prefix`.
fn once(prefix: &Path, packages: &[&str], install: impl FnOnce() -> Result<()>) -> Result<()> {
    let (stamp, packages) = (prefix.join("installed-by-xtask"), packages.join(" "));
    if fs::read_to_string(&stamp).is_ok_and(|installed| installed == packages) {
        return Ok(());
    }
    if prefix.exists() {
        fs::remove_dir_all(prefix)?;
    }
    println!("installing {packages} in {}", prefix.display());
    install()?;
    Ok(fs::write(stamp, packages)?)
}
