//! The file in which a process tells `ze-check` what happens, as it happens.
//!
//! The file is opened for each record and no lock is held: programs close descriptors that they do
//! not know of, and fork at any moment.

use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::{Duration, Instant, SystemTime};
use std::{env, process};

use ze_fake::Fake;
use ze_fake::embed::Observer;
use ze_report::protocol::{Record, Request, Span, UNWRITTEN_ERRORS};
use ze_report::{Finding, Frame, Report};

use crate::output::{self, Output, StandardError};

/// Above this a count is written only as it doubles, which bounds the file. The last record has
/// the exact one.
const EXACT_COUNTS: u64 = 1024;

pub(crate) struct Journal {
    folder: PathBuf,
    /// One moment on this process's clock, and since the Unix epoch.
    started: (Instant, Duration),
    /// The process that the file was begun for. A forked child begins its own.
    owner: AtomicU32,
    most_spans: u64,
    spans: AtomicU64,
    has_injected: AtomicBool,
    /// The process whose initialisation has been written down.
    initializer: AtomicU32,
}

impl Journal {
    pub(crate) fn start(request: &Request) -> Self {
        let journal = Self {
            folder: request.journals.clone(),
            started: (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()),
            owner: AtomicU32::new(0),
            most_spans: request.spans,
            spans: AtomicU64::new(0),
            has_injected: AtomicBool::new(false),
            initializer: AtomicU32::new(0),
        };
        if let Err(error) = journal.begin() {
            output::print(format_args!("ze-check cannot hear from this process: {error}\n"));
        }
        journal
    }

    fn begin(&self) -> io::Result<()> {
        let pid = process::id();
        if self.owner.swap(pid, Relaxed) == pid {
            return Ok(());
        }
        let command = env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        self.append(&Record::Started { pid, command })?;
        // The process may yet become another user. Nobody else knows the folder's name.
        fs::set_permissions(self.path(), Permissions::from_mode(0o666))
    }

    fn write(&self, record: &Record) -> io::Result<()> {
        self.begin()?;
        self.append(record)
    }

    fn append(&self, record: &Record) -> io::Result<()> {
        let mut line = serde_json::to_vec(record)?;
        line.push(b'\n');
        OpenOptions::new().append(true).create(true).open(self.path())?.write_all(&line)
    }

    /// The time keeps apart the programs that have one id, before and after an `exec`.
    fn path(&self) -> PathBuf {
        self.folder.join(format!("{:020}-{:010}", self.started.1.as_nanos(), process::id()))
    }

    /// Keeps the run from passing when its errors are only printed.
    fn mark_unwritten_errors(&self, are_any: bool) {
        let mark = self.path().with_extension(UNWRITTEN_ERRORS);
        let _ = if are_any { symlink(UNWRITTEN_ERRORS, mark) } else { fs::remove_file(mark) };
    }

    fn time(&self, moment: Instant) -> Duration {
        self.started.1 + moment.saturating_duration_since(self.started.0)
    }
}

// What cannot be written is printed if it is a finding, and is otherwise not worth stopping for.
impl Observer for Journal {
    fn finding(&self, index: usize, finding: &Finding) {
        let at = self.time(Instant::now());
        if self.write(&Record::Found { index, finding: finding.clone(), at }).is_err() {
            if finding.is_error() {
                self.mark_unwritten_errors(true);
            }
            StandardError.finding(index, finding);
        }
    }

    fn repeated(&self, index: usize, count: u64) {
        if count <= EXACT_COUNTS || count.is_power_of_two() {
            let _ = self.write(&Record::Repeated { index, count });
        }
    }

    fn injected(&self, function: &str, frames: &[Frame]) {
        if !self.has_injected.swap(true, Relaxed) {
            let (function, frames) = (function.to_owned(), frames.to_vec());
            let _ = self.write(&Record::Injected { function, frames });
        }
    }

    fn wants_spans(&self) -> bool {
        self.most_spans > 0 && self.spans.load(Relaxed) <= self.most_spans
    }

    fn span(&self, track: &str, name: &str, time: Range<Instant>) {
        let (start, end) = (self.time(time.start), self.time(time.end));
        let _ = self.write(&match self.spans.fetch_add(1, Relaxed) < self.most_spans {
            true => Record::Span(Span { track: track.into(), name: name.into(), start, end }),
            false => Record::SpansCut,
        });
    }
}

impl Output for Journal {
    fn has_begun(&self) -> bool {
        self.owner.load(Relaxed) == process::id()
    }

    fn initialized(&self) {
        let pid = process::id();
        if self.initializer.load(Relaxed) != pid && self.write(&Record::Initialized).is_ok() {
            self.initializer.store(pid, Relaxed);
        }
    }

    fn finish(&self, fake: &Fake, report: Report) {
        let record = Record::Finished {
            report: report.clone(),
            fallible_calls: fake.fallible_calls(),
            at: self.time(Instant::now()),
        };
        // This record has every finding, also those that could not be written before.
        let is_written = self.write(&record).is_ok();
        self.mark_unwritten_errors(!is_written && !report.is_clean());
        if !is_written {
            StandardError.finish(fake, report);
        }
    }
}
