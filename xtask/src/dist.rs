//! `cargo xtask dist`: packs `ze-check`, the library, its header and completions for release.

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

const DOCUMENTS: [&str; 4] = ["docs/ze-check.md", "docs/rules.md", "LICENSE-APACHE", "LICENSE-MIT"];

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// The folder to write the archive to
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
    Ok(())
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
    for document in DOCUMENTS {
        let copy = place(&format!("share/doc/ze-check/{}", document.trim_start_matches("docs/")))?;
        fs::copy(workspace::root().join(document), copy).context(document)?;
    }
    Ok(())
}
