//! The temporary folder that holds the library and the journals.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::statvfs::{FsFlags, statvfs};
use tempfile::TempDir;
use ze_report::protocol::NOTHING_LOST;

use crate::embedded::{self, LIBRARY_NAME};

/// A folder with the library in it, which goes away however the command ends.
pub(crate) struct Scratch {
    folder: TempDir,
    janitor: Option<Child>,
}

impl Scratch {
    /// Unpacks the library into the first temporary folder that it can be loaded from.
    pub(crate) fn create() -> Result<Self> {
        let mut problems = Vec::new();
        for parent in [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into(), "/dev/shm".into()] {
            match Self::create_in(&parent) {
                Ok(scratch) => return Ok(scratch),
                Err(error) => problems.push(format!("{}: {error:#}", parent.display())),
            }
        }
        Err(anyhow!("no temporary folder will do; set TMPDIR\n  {}", problems.join("\n  ")))
    }

    fn create_in(parent: &Path) -> Result<Self> {
        let parent = path::absolute(parent)?;
        let is_plain = |path: &str| !path.contains([' ', ':', ',', ';', '$']);
        ensure!(parent.to_str().is_some_and(is_plain), "LD_PRELOAD cannot name this path");
        ensure!(!is_noexec(&parent), "it is mounted noexec");
        let folder = tempfile::Builder::new().prefix("ze-check.").tempdir_in(parent)?;
        let scratch = Self { janitor: janitor(folder.path()), folder };
        embedded::write_library(scratch.path()).context("cannot write the library")?;
        // A process of the tree may become another user, who can then enter but not list it.
        fs::set_permissions(scratch.path(), Permissions::from_mode(0o711))?;
        Ok(scratch)
    }

    /// A folder for the journals of one run. Whoever is told its name can write to it.
    pub(crate) fn journals(&self) -> io::Result<TempDir> {
        let folder = tempfile::Builder::new().rand_bytes(24).tempdir_in(self.path())?;
        fs::set_permissions(&folder, Permissions::from_mode(0o733))?;
        fs::write(folder.path().join(NOTHING_LOST), "")?;
        Ok(folder)
    }

    /// Writes a file that every process of the tree can read.
    pub(crate) fn add(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path().join(name);
        fs::write(&path, content)
            .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o644)))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn library(&self) -> PathBuf {
        self.path().join(LIBRARY_NAME)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // If it has died, a run may have reaped it, and its id may be another process's.
        if let Some(janitor) = &mut self.janitor
            && matches!(janitor.try_wait(), Ok(None))
        {
            // `TempDir` does the janitor's work in a moment.
            let _ = janitor.kill();
            let _ = janitor.wait();
        }
    }
}

/// Starts a process that removes `folder` once this one is gone, which covers `SIGKILL`.
fn janitor(folder: &Path) -> Option<Child> {
    Command::new("/bin/sh")
        .args(["-c", r#"read -r _; command -p rm -rf -- "$1""#, "ze-check-janitor"])
        .arg(folder)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .ok()
}

fn is_noexec(folder: &Path) -> bool {
    statvfs(folder).is_ok_and(|status| status.flags().contains(FsFlags::ST_NOEXEC))
}
