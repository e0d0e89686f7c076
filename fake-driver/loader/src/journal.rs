//! The file in which a process tells `ze-check` what happens, as it happens.
//!
//! The file is opened for each record, since programs close descriptors that they do not know of.

use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use ze_report::protocol::{NOTHING_LOST, Record, Request, UNWRITTEN_ERRORS};
use ze_validate::system::threads::without_cancellation;

use crate::per_process::PerProcess;
use crate::{environment, standard_error};

static JOURNAL: PerProcess<Journal> = PerProcess::new();

pub(crate) struct Journal {
    path: PathBuf,
    /// One moment on this process's clock, and since the Unix epoch.
    started: (Instant, Duration),
    has_heading: AtomicBool,
    has_initialization: AtomicBool,
}

/// This process's journal, which is begun now if need be. `None` without `ze-check`.
pub(crate) fn open() -> Option<&'static Journal> {
    environment::request().map(|request| JOURNAL.get_or_init(|| Journal::begin(request)))
}

/// This process's journal, if it has begun one. A signal handler may call this.
pub(crate) fn begun() -> Option<&'static Journal> {
    JOURNAL.get()
}

/// Writes a record that is not worth stopping for.
pub(crate) fn note(record: &Record) {
    _ = open().map(|journal| journal.write(record));
}

impl Journal {
    fn begin(request: &Request) -> Self {
        let started = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        // The time keeps apart the programs that have one id, before and after an `exec`.
        let name = format!("{:020}-{:010}", started.1.as_nanos(), process::id());
        let (has_heading, has_initialization) = Default::default();
        let path = request.journals.join(name);
        let journal = Self { path, started, has_heading, has_initialization };
        if let Err(error) = journal.write_heading() {
            standard_error::print(format_args!(
                "ze-check cannot hear from this process: {error}\n"
            ));
        }
        journal
    }

    fn write_heading(&self) -> io::Result<()> {
        if !self.has_heading.load(Relaxed) {
            self.append(&Record::Started { pid: process::id(), command: environment::command() })?;
            self.has_heading.store(true, Relaxed);
            // The process may yet become another user. Nobody else knows the folder's name.
            fs::set_permissions(&self.path, Permissions::from_mode(0o666))?;
        }
        Ok(())
    }

    pub(crate) fn write(&self, record: &Record) -> io::Result<()> {
        self.write_heading()?;
        self.append(record)
    }

    /// Each record begins with its line break, so that one which a full disk cut spoils no other.
    fn append(&self, record: &Record) -> io::Result<()> {
        let mut line = vec![b'\n'];
        serde_json::to_writer(&mut line, record)?;
        self.append_bytes(&line)
    }

    fn append_bytes(&self, bytes: &[u8]) -> io::Result<()> {
        without_cancellation(|| {
            OpenOptions::new().append(true).create(true).open(&self.path)?.write_all(bytes)
        })
    }

    /// Writes a short record without allocating, as a signal handler must.
    pub(crate) fn write_from_handler(&self, record: &Record) {
        let mut line = io::Cursor::new([b'\n'; 64]);
        line.set_position(1);
        if serde_json::to_writer(&mut line, record).is_ok() {
            _ = self.append_bytes(&line.get_ref()[..line.position() as usize]);
        }
    }

    pub(crate) fn note_initialization(&self) {
        if !self.has_initialization.load(Relaxed) && self.write(&Record::Initialized).is_ok() {
            self.has_initialization.store(true, Relaxed);
        }
    }

    /// Keeps the run from passing while it has errors that were only printed.
    pub(crate) fn mark_unwritten_errors(&self, are_any: bool) {
        let mark = self.path.with_extension(UNWRITTEN_ERRORS);
        if !are_any {
            _ = fs::remove_file(mark);
        } else if symlink(UNWRITTEN_ERRORS, &mark).is_err() && !mark.is_symlink() {
            _ = fs::remove_file(self.path.with_file_name(NOTHING_LOST));
        }
    }

    pub(crate) fn time(&self, moment: Instant) -> Duration {
        self.started.1 + moment.saturating_duration_since(self.started.0)
    }
}
