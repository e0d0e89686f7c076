//! The files that the reports and the trace go to.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, BufWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub(crate) struct Destination<'a> {
    path: &'a Path,
    file: File,
    /// False for a device, a pipe, or a file that a standard stream leads to.
    replaces_content: bool,
}

impl<'a> Destination<'a> {
    /// Opens `path` and leaves its content alone. `others` are the files that it must not be.
    pub(crate) fn open(path: &'a Path, others: &[&Path]) -> Result<Self> {
        Self::try_open(path, others).with_context(|| cannot_write(path))
    }

    fn try_open(path: &'a Path, others: &[&Path]) -> Result<Self> {
        if let Some(file) = standard_stream_at(path) {
            return Ok(Self { path, file, replaces_content: false });
        }
        // `--trace ./app input`, with FILE forgotten, must not cost the program.
        ensure!(!is_program(path), "it is a program; the option needs a file of its own");
        let file = OpenOptions::new().write(true).create(true).truncate(false).open(path)?;
        let this = file.metadata()?;
        let is_shared = this.is_file() && others.iter().any(|other| leads_to(other, &this));
        ensure!(!is_shared, "another option names the same file");
        Ok(Self { path, file, replaces_content: this.is_file() })
    }

    pub(crate) fn clear(&self) -> Result<()> {
        if self.replaces_content {
            self.file.set_len(0).with_context(|| cannot_write(self.path))?;
        }
        Ok(())
    }

    pub(crate) fn write(
        self,
        content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let mut out = BufWriter::new(self.file);
        content(&mut out).and_then(|()| out.flush()).with_context(|| cannot_write(self.path))
    }
}

/// Opening `/dev/stdout` anew would write over what the program has printed to a file.
fn standard_stream_at(path: &Path) -> Option<File> {
    let copies = [io::stdout().as_fd(), io::stderr().as_fd()].map(|it| it.try_clone_to_owned());
    let mut streams = copies.into_iter().flatten().map(File::from);
    streams.find(|stream| stream.metadata().is_ok_and(|file| leads_to(path, &file)))
}

fn leads_to(path: &Path, file: &Metadata) -> bool {
    fs::metadata(path).is_ok_and(|it| (it.dev(), it.ino()) == (file.dev(), file.ino()))
}

/// Goes by the content, since some file systems call every file executable.
fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && matches!(&start, b"\x7fELF" | [b'#', b'!', ..])
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
