//! Reads back what each process of a run wrote down.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use ze_report::protocol::{NOTHING_LOST, Record, Refusal, Span, UNWRITTEN_ERRORS};
use ze_report::{Balance, Finding, Rule, Severity, Site};
use ze_suppress::{Excuse, Suppressions};

use crate::rust_test;

/// One process that called Level Zero.
#[derive(Debug, Default)]
pub(crate) struct Process {
    pub(crate) identity: Identity,
    pub(crate) findings: Vec<Found>,
    pub(crate) balance: Balance,
    pub(crate) initialized: bool,
    pub(crate) tests: BTreeSet<String>,
    pub(crate) refusals: Vec<Refusal>,
    pub(crate) fallible_calls: u64,
    /// The numbers of the fallible calls that are each the first with their backtrace.
    pub(crate) first_calls: BTreeSet<u64>,
    pub(crate) injection: Option<Injection>,
    pub(crate) crash: Option<Crash>,
    pub(crate) spans: Vec<Span>,
}

/// A process as the JSON report lists it.
#[derive(Debug, Default, Clone, Serialize)]
pub(crate) struct Identity {
    pub(crate) pid: u32,
    pub(crate) command: Vec<String>,
    /// Whether it ran its exit handlers, without which nothing looks for leaks.
    pub(crate) leaks_checked: bool,
}

#[derive(Debug)]
pub(crate) struct Found {
    pub(crate) finding: Finding,
    /// When it was first made.
    pub(crate) at: Duration,
    pub(crate) excused: Option<Excused>,
}

/// What a finding was suppressed by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Excused {
    Entry,
    Default,
    Kept,
}

/// A call that was made to fail.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct Injection {
    pub(crate) function: String,
    pub(crate) site: Site,
}

/// How a process died after such a call.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Crash {
    Signal(i32),
    Sanitizer,
}

impl Found {
    pub(crate) fn is_suppressed(&self) -> bool {
        self.excused.is_some()
    }
}

/// The processes whose journals are in `folder`, in the order of their first calls.
///
/// `cut_at` is when a timeout or a signal ended the run, if one did.
pub(crate) fn read_all(
    folder: &Path,
    suppressions: &Suppressions,
    cut_at: Option<Duration>,
) -> io::Result<Vec<Process>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<io::Result<BTreeSet<_>>>()?;
    let is_all_marked = paths.remove(&folder.join(NOTHING_LOST));
    let (marks, journals): (Vec<_>, Vec<_>) =
        paths.iter().partition(|path| path.extension() == Some(UNWRITTEN_ERRORS.as_ref()));
    let processes = journals.iter().map(|path| read(BufReader::new(File::open(path)?), cut_at));
    let mut processes = processes.collect::<io::Result<Vec<_>>>()?;
    // A process that could write nothing at all has only its mark.
    processes.retain(|process| process.identity.pid != 0 || !process.findings.is_empty());
    processes.iter_mut().for_each(Process::sign_findings);
    if !is_all_marked || !marks.is_empty() {
        if processes.is_empty() {
            processes.push(Process::default());
        }
        let message = "a process could only print its errors, so the report lacks them";
        let mut loss = Finding::new(Rule::Incomplete, message)
            .with_help("see whether it ran out of file descriptors, or TMPDIR of space");
        loss.severity = Severity::Error;
        processes[0].add(loss);
    }
    processes.iter_mut().for_each(|process| process.suppress(suppressions));
    Ok(processes)
}

fn read(journal: impl BufRead, cut_at: Option<Duration>) -> io::Result<Process> {
    let mut process = Process::default();
    let (mut positions, mut stalls) = (BTreeMap::new(), BTreeMap::new());
    for line in journal.split(b'\n') {
        // A kill or a full disk can cut a line short.
        let Ok(record) = serde_json::from_slice(&line?) else { continue };
        match record {
            Record::Started { pid, command } => {
                process.identity = Identity { pid, command, leaks_checked: false };
            }
            Record::Initialized => process.initialized = true,
            Record::Found { index, finding, at } => {
                positions.insert(index, process.findings.len());
                process.findings.push(Found { finding: *finding, at, excused: None });
            }
            Record::Repeated { index, count } => {
                positions.get(&index).inspect(|&&at| process.findings[at].finding.count = count);
            }
            Record::Injected { function, frames } => {
                let site = Site::new("called at", frames);
                process.injection = Some(Injection { function, site });
            }
            Record::Crashed { signal: Some(signal) } => process.crash = Some(Crash::Signal(signal)),
            Record::Crashed { signal: None } => _ = process.crash.get_or_insert(Crash::Sanitizer),
            Record::Refused(refusal) => process.refusals.push(refusal),
            Record::NewCallSite(call) => _ = process.first_calls.insert(call),
            Record::Test(name) => _ = process.tests.insert(name),
            Record::LeftPending => process.add(Finding::new(
                Rule::Incomplete,
                "a signal handler ended a process with commands pending, which were not checked",
            )),
            Record::Stalled { serial, finding, valid } => {
                stalls.insert(serial, (finding, valid));
            }
            Record::Resumed(serial) => _ = stalls.remove(&serial),
            Record::Span(span) => process.spans.push(span),
            Record::SpansCut => process.add(
                Finding::new(Rule::Incomplete, "the trace stops early")
                    .with_help("--trace-limit keeps more"),
            ),
            Record::Finished { balance, fallible_calls } => {
                (process.balance, process.fallible_calls) = (balance, fallible_calls);
                process.identity.leaks_checked = true;
                // The program has handled that signal.
                process.crash = None;
                stalls.clear();
            }
        }
    }
    for (finding, valid) in stalls.into_values() {
        if cut_at.is_some_and(|moment| moment < valid.end) {
            process.findings.push(Found { finding: *finding, at: valid.start, excused: None });
        }
    }
    Ok(process)
}

impl Process {
    /// Adds a finding that the library did not make, at the time of the last record that has one.
    fn add(&mut self, finding: Finding) {
        let ends = self.spans.last().map(|span| span.end);
        let at = ends.max(self.findings.last().map(|found| found.at)).unwrap_or_default();
        self.findings.push(Found { finding, at, excused: None });
    }

    fn sign_findings(&mut self) {
        let mut process = ze_report::Process::default();
        (process.pid, process.command) = (self.identity.pid, self.identity.command.clone());
        for Found { finding, .. } in &mut self.findings {
            finding.process = Some(process.clone());
            finding.test = finding.test.take().or_else(|| rust_test::name(finding));
        }
    }

    fn suppress(&mut self, suppressions: &Suppressions) {
        let excuses = suppressions.judge(self.findings.iter().map(|found| &found.finding));
        for (found, excuse) in self.findings.iter_mut().zip(excuses) {
            let (excused, reason) = match excuse {
                None => continue,
                Some(Excuse::Entry(entry)) => (Excused::Entry, entry.reason.as_deref()),
                Some(Excuse::Default(entry)) => (Excused::Default, entry.reason.as_deref()),
                Some(Excuse::Kept) => (Excused::Kept, Some("--allow-kept allows that many")),
            };
            found.excused = Some(excused);
            found.finding.notes.extend(reason.map(|reason| format!("suppressed: {reason}")));
        }
        self.refusals.retain(|refusal| !is_probe(refusal, suppressions));
    }
}

/// Whether a default entry says that the caller does without what it was refused. Such a call is
/// not why a program fails.
fn is_probe(refusal: &Refusal, suppressions: &Suppressions) -> bool {
    let Refusal { function, cause, frames, .. } = refusal;
    let message = format!("{function}: {}", cause.as_deref().unwrap_or_default());
    let lack = Finding::new(Rule::Unsupported, message).with_site("called at", frames.clone());
    matches!(suppressions.judge([&lack].into_iter())[..], [Some(Excuse::Default(_))])
}

#[cfg(test)]
mod tests {
    use ze_report::Frame;

    use super::*;

    #[test]
    fn only_the_probes_of_a_runtime_are_left_out_of_the_refusals() {
        let refusal = |function: &str, library: &str| Refusal {
            function: function.to_owned(),
            result: "ZE_RESULT_ERROR_INVALID_ARGUMENT".to_owned(),
            cause: None,
            frames: vec![Frame::new("start").with_library(library)],
        };
        let refusals = vec![
            refusal("zeProbe", "libruntime.so"),
            refusal("zeProbe", "app"),
            refusal("zeOther", "libruntime.so"),
        ];
        let probe = "rule = 'unsupported'\nmessage = 'zeProbe: *'\ncaller = 'libruntime.so'";
        let suppressions = Suppressions {
            defaults: vec![toml::from_str(probe).unwrap()],
            entries: vec![toml::from_str("library = 'app'").unwrap()],
            ..Suppressions::default()
        };
        let mut process = Process { refusals: refusals.clone(), ..Process::default() };
        process.suppress(&suppressions);
        assert_eq!(process.refusals, refusals[1..]);
    }

    #[test]
    fn a_line_that_was_cut_short_costs_no_other() {
        let finding = Box::new(Finding::new(Rule::DoubleDestroy, "twice"));
        let records = [
            Record::Found { index: 0, finding, at: Duration::ZERO },
            Record::Initialized,
            Record::Repeated { index: 0, count: 3 },
            Record::Repeated { index: 0, count: 4 },
        ];
        let text = records.map(|record| serde_json::to_string(&record).unwrap()).join("\n");
        let text = text.replace("ialized\"", "");
        let process = read(&text.as_bytes()[..text.len() - 2], None).unwrap();
        assert_eq!(process.findings[0].finding.count, 3);
        assert!(!process.identity.leaks_checked);
    }
}
