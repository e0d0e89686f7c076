//! The findings of this process, each with its origin, on their way to the journal.
//!
//! The checker counts a mistake that repeats from one backtrace as one finding. But two tests that
//! call one library have the same backtrace, and each has to fail. So a finding becomes one entry
//! for each [`Origin`].

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ze_report::Finding;
use ze_report::protocol::Record;

use crate::journal::{self, Journal};
use crate::origin::{self, Origin};
use crate::per_process::PerProcess;
use crate::{debugger, environment, standard_error, suppressions};

/// Above this a count is written only as it doubles, which bounds the file. At exit it is exact.
const EXACT_COUNTS: u64 = 1024;

static FINDINGS: PerProcess<Mutex<Findings>> = PerProcess::new();

#[derive(Default)]
struct Findings {
    /// By the checker's index.
    known: HashMap<usize, Known>,
    entries: Vec<Entry>,
    /// The entries of errors that have occurred since [`take_errors`].
    recent_errors: BTreeSet<usize>,
}

struct Known {
    finding: Finding,
    /// It is an error, and not suppressed. Only then is each repeat's origin worth asking for.
    fails: bool,
    entries: HashMap<Origin, usize>,
}

struct Entry {
    finding: Finding,
    at: Duration,
    /// The count that the journal has, which is 0 until the finding is in it.
    written: u64,
    /// It has been written or printed.
    is_delivered: bool,
}

fn lock() -> MutexGuard<'static, Findings> {
    FINDINGS.get_or_init(Mutex::default).lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn found(index: usize, finding: &Finding) {
    let fails = finding.is_error() && !suppressions::get().cover(finding);
    let mut known = Known { finding: finding.clone(), fails, entries: HashMap::new() };
    known.finding.count = 0;
    lock().known.insert(index, known);
    repeated(index, finding.count);
}

pub(crate) fn repeated(index: usize, count: u64) {
    let mut guard = lock();
    let Findings { known, entries, recent_errors } = &mut *guard;
    let Some(known) = known.get_mut(&index) else { return };
    let more = count.saturating_sub(known.finding.count);
    known.finding.count += more;

    let first = known.entries.values().next().copied().filter(|_| !known.fails);
    let next = entries.len();
    let at = first.unwrap_or_else(|| {
        *known.entries.entry(origin::current()).or_insert_with_key(|origin| {
            let mut finding = origin.stamp(known.finding.clone());
            finding.count = 0;
            entries.push(Entry::new(finding));
            next
        })
    });
    entries[at].finding.count += more;
    entries[at].deliver(at, known.fails);
    if known.fails {
        recent_errors.insert(at);
    }
    let stops = known.fails && at == next;
    drop(guard);
    if stops {
        debugger::zeCheckOnError();
    }
}

/// Whether the checker's finding with this index is an error that will not count.
pub(crate) fn is_suppressed(index: usize) -> bool {
    lock().known.get(&index).is_some_and(|known| known.finding.is_error() && !known.fails)
}

/// The errors, less the suppressed ones, that have occurred since the last call.
pub(crate) fn take_errors() -> Vec<Finding> {
    let mut findings = lock();
    let recent = std::mem::take(&mut findings.recent_errors);
    recent.into_iter().map(|at| findings.entries[at].finding.clone()).collect()
}

/// Adds the leaks, and writes whatever the journal still lacks.
pub(crate) fn finish(leaks: Vec<Finding>) {
    let mut findings = lock();
    for leak in leaks {
        let (mut entry, at) = (Entry::new(leak), findings.entries.len());
        entry.deliver(at, false);
        findings.entries.push(entry);
    }
    let Some(journal) = journal::open() else { return };
    let mut has_lost_errors = false;
    for (at, entry) in findings.entries.iter_mut().enumerate() {
        entry.write(journal, at);
        has_lost_errors |= entry.written == 0 && entry.finding.is_error();
    }
    journal.mark_unwritten_errors(has_lost_errors);
}

impl Entry {
    fn new(finding: Finding) -> Self {
        let at = journal::open().map(|journal| journal.time(Instant::now()));
        Self { finding, at: at.unwrap_or_default(), written: 0, is_delivered: false }
    }

    /// What cannot be written is printed, since the process may not live to try again.
    fn deliver(&mut self, index: usize, fails: bool) {
        let (count, is_new) =
            (self.finding.count, !std::mem::replace(&mut self.is_delivered, true));
        let journal = journal::open();
        if let Some(journal) =
            journal.filter(|_| is_new || count <= EXACT_COUNTS || count.is_power_of_two())
        {
            self.write(journal, index);
            if self.written == 0 && self.finding.is_error() {
                journal.mark_unwritten_errors(true);
            }
        }
        let is_wanted = fails && environment::request().is_some_and(|it| it.prints_errors);
        if is_new && (self.written == 0 || is_wanted) {
            standard_error::finding(&self.finding);
        }
    }

    fn write(&mut self, journal: &Journal, index: usize) {
        let count = self.finding.count;
        let record = match self.written {
            0 => Record::Found { index, finding: self.finding.clone().into(), at: self.at },
            written if written < count => Record::Repeated { index, count },
            _ => return,
        };
        if journal.write(&record).is_ok() {
            self.written = count;
        }
    }
}
