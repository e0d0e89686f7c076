//! `cargo xtask dist`: packs `ze-check`, the library, its header and completions for release,
//! as an archive and as a wheel.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{workspace, ze_check};

/// Each shell, and where below a prefix it looks for completions.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/ze-check"),
    ("fish", "share/fish/vendor_completions.d/ze-check.fish"),
    ("zsh", "share/zsh/site-functions/_ze-check"),
];

const MATURIN: &str = "maturin==1.17.0";

const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// The folder to write the archive and the wheel to
    #[arg(long, value_name = "DIR", default_value = "target/dist")]
    out: PathBuf,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let out = path::absolute(&options.out)?;
    fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;
    let ze_check = ze_check::build("release")?;

    let name = format!("ze-check-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let staging = tempfile::tempdir()?;
    lay_out(&ze_check, &staging.path().join(&name))?;

    let archive = out.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--file"]);
    workspace::run(tar.arg(&archive).arg("--directory").arg(staging.path()).arg(&name))?;
    println!("{}", archive.display());
    make_wheel(&out)
}

fn make_wheel(out: &Path) -> Result<()> {
    let tools = workspace::root().join("target/maturin");
    workspace::run(Command::new("python3").args(["-m", "venv"]).arg(&tools))
        .context("the wheel needs Python with its venv module")?;
    let install = ["install", "--quiet", "--disable-pip-version-check", MATURIN];
    workspace::run(Command::new(tools.join("bin/pip")).args(install))?;
    let mut maturin = Command::new(tools.join("bin/maturin"));
    maturin.current_dir(workspace::root().join("crates/ze-check"));
    workspace::run(maturin.args(["build", "--release", "--out"]).arg(out))
}

fn lay_out(ze_check: &Path, prefix: &Path) -> Result<()> {
    let place = |relative: &str| -> Result<PathBuf> {
        let path = prefix.join(relative);
        fs::create_dir_all(path.parent().context("a file has a folder")?)?;
        Ok(path)
    };
    let command = place("bin/ze-check")?;
    fs::copy(ze_check, &command)?;
    workspace::run(Command::new("strip").arg(&command))?;
    workspace::run(Command::new(&command).arg("--unpack").arg(prefix))?;
    for (shell, path) in COMPLETIONS {
        let script = workspace::read(Command::new(&command).args(["--completions", shell]))?;
        fs::write(place(path)?, script)?;
    }
    // All of the manual, since its pages link to each other.
    let mut documents = Vec::from(LICENCES.map(|name| workspace::root().join(name)));
    for page in fs::read_dir(workspace::root().join("docs"))? {
        documents.push(page?.path());
    }
    for document in documents {
        let name = document.file_name().context("a file has a name")?.display();
        fs::copy(&document, place(&format!("share/doc/ze-check/{name}"))?)
            .with_context(|| format!("cannot copy {}", document.display()))?;
    }
    Ok(())
}
