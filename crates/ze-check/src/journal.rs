//! Reads back what each process of a run wrote down.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use ze_report::protocol::{Record, Span, UNWRITTEN_ERRORS};
use ze_report::{Balance, Finding, Site};

/// One process that called Level Zero.
#[derive(Debug, Default)]
pub(crate) struct Process {
    pub(crate) identity: Identity,
    /// Each finding, with the time at which it was first made.
    pub(crate) findings: Vec<(Finding, Duration)>,
    pub(crate) balance: Balance,
    pub(crate) initialized: bool,
    pub(crate) fallible_calls: u64,
    pub(crate) injection: Option<Injection>,
    pub(crate) spans: Vec<Span>,
    pub(crate) spans_cut: bool,
}

/// A process as the JSON report lists it.
#[derive(Debug, Default, Clone, Serialize)]
pub(crate) struct Identity {
    pub(crate) pid: u32,
    pub(crate) command: Vec<String>,
    /// Whether it ran its exit handlers, without which nothing looks for leaks.
    pub(crate) leaks_checked: bool,
}

/// A call that was made to fail.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct Injection {
    pub(crate) function: String,
    pub(crate) site: Site,
}

/// The processes whose journals are in `folder`, in the order of their first calls, and whether
/// any had errors that it could not write down.
pub(crate) fn read_all(folder: &Path) -> io::Result<(Vec<Process>, bool)> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let paths = paths.collect::<io::Result<BTreeSet<_>>>()?;
    let (marks, journals): (Vec<_>, Vec<_>) =
        paths.iter().partition(|path| path.extension() == Some(UNWRITTEN_ERRORS.as_ref()));
    let processes = journals.iter().map(|path| read(BufReader::new(File::open(path)?)));
    Ok((processes.collect::<io::Result<_>>()?, !marks.is_empty()))
}

fn read(journal: impl BufRead) -> io::Result<Process> {
    let mut process = Process::default();
    let mut findings = BTreeMap::new();
    for line in journal.split(b'\n') {
        // A kill can cut the last line short.
        let Ok(record) = serde_json::from_slice(&line?) else { continue };
        match record {
            Record::Started { pid, command } => {
                process.identity = Identity { pid, command, leaks_checked: false };
            }
            Record::Initialized => process.initialized = true,
            Record::Found { index, finding, at } => {
                findings.insert(index, (finding, at));
            }
            Record::Repeated { index, count } => {
                findings.entry(index).and_modify(|(finding, _)| finding.count = count);
            }
            Record::Injected { function, frames } => {
                let site = Site::new("called at", frames);
                process.injection = Some(Injection { function, site });
            }
            Record::Span(span) => process.spans.push(span),
            Record::SpansCut => process.spans_cut = true,
            Record::Finished { report, fallible_calls, at } => {
                let times = std::mem::take(&mut findings).into_values().map(|(_, at)| at);
                let times = times.chain(std::iter::repeat(at));
                process.findings = report.findings.into_iter().zip(times).collect();
                process.balance = report.balance;
                process.fallible_calls = fallible_calls;
                process.identity.leaks_checked = true;
            }
        }
    }
    // Other threads can go on calling while the process exits.
    process.findings.extend(findings.into_values());
    Ok(process)
}

#[cfg(test)]
mod tests {
    use ze_report::Rule;

    use super::*;

    #[test]
    fn a_journal_that_was_cut_short_keeps_its_findings() {
        let finding = Finding::new(Rule::DoubleDestroy, "twice");
        let records = [
            Record::Found { index: 0, finding, at: Duration::ZERO },
            Record::Repeated { index: 0, count: 3 },
            Record::Repeated { index: 0, count: 4 },
        ];
        let text = records.map(|record| serde_json::to_string(&record).unwrap()).join("\n");
        let process = read(&text.as_bytes()[..text.len() - 2]).unwrap();
        assert_eq!(process.findings[0].0.count, 3);
        assert!(!process.identity.leaks_checked);
    }
}
