//! What a check comes to: one report for the process tree, and the exit status.

use std::collections::HashSet;

use serde::Serialize;
use ze_report::protocol::{Refusal, Request, Schedule};
use ze_report::{Finding, Report, Rule};

use crate::cli::Cli;
use crate::journal::{Excused, Identity};
use crate::merge::merge;
use crate::runner::Run;
use crate::sweep::Sweep;

pub(crate) const NOTHING_CHECKED: &str = "nothing initialised Level Zero, so nothing was checked";

pub(crate) struct Verdict {
    /// The program and its arguments.
    pub(crate) command: Vec<String>,
    pub(crate) run: Run,
    pub(crate) sweep: Option<Sweep>,
    /// The findings of all processes of the run, less the suppressed ones.
    pub(crate) report: Report,
    pub(crate) suppressed: Vec<(Excused, Finding)>,
    /// Nothing initialised Level Zero, and no option allows that.
    pub(crate) checked_nothing: bool,
    pub(crate) seed: Option<u64>,
    error_status: u8,
}

/// What the JSON report has besides the fields of [`Report`].
#[derive(Serialize)]
struct Further<'a> {
    status: u8,
    initialized: bool,
    processes: Vec<&'a Identity>,
    suppressed: Vec<&'a Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    refused: Vec<&'a Refusal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sweep: Option<&'a Sweep>,
}

impl Verdict {
    pub(crate) fn new(run: Run, sweep: Option<Sweep>, request: &Request, cli: &Cli) -> Self {
        let mut report = Report::default();
        report.findings = merge(run.findings());
        report.findings.extend((run.ended.stragglers > 0).then(|| {
            let message = format!("the program left processes running ({})", run.ended.stragglers);
            Finding::new(Rule::Incomplete, message).with_help("--linger waits longer for them")
        }));
        report.findings.extend(sweep.iter().flat_map(|sweep| sweep.gaps.clone()));
        run.processes.iter().for_each(|process| report.balance.merge(&process.balance));

        let excused_by = |excused| {
            let found = run.all_findings().filter(move |found| found.excused == Some(excused));
            merge(found.map(|found| &found.finding)).into_iter().map(move |it| (excused, it))
        };
        let excuses = [Excused::Entry, Excused::Kept, Excused::Default];
        Self {
            command: cli.command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
            suppressed: excuses.into_iter().flat_map(excused_by).collect(),
            checked_nothing: !run.initialized() && !cli.process.allow_no_init,
            seed: match request.schedule {
                Schedule::Random(seed) => Some(seed),
                Schedule::Lazy | Schedule::Eager => None,
            },
            error_status: cli.output.error_exitcode,
            run,
            sweep,
            report,
        }
    }

    /// How many errors the run has, with the one that is no finding.
    pub(crate) fn errors(&self) -> usize {
        self.report.errors().count() + usize::from(self.checked_nothing)
    }

    pub(crate) fn status(&self) -> u8 {
        let bad_paths = self.sweep.as_ref().is_some_and(|sweep| !sweep.paths.is_empty());
        match (self.run.ended.ending.status(), self.sweep.as_ref().and_then(|it| it.interrupted)) {
            (0, Some(signal)) => 128 + signal as u8,
            (0, None) if self.errors() > 0 || bad_paths => self.error_status,
            (status, _) => status,
        }
    }

    /// The calls that returned an error, each once for a line of the program.
    pub(crate) fn refusals(&self) -> Vec<&Refusal> {
        let mut seen = HashSet::new();
        let all = self.run.processes.iter().flat_map(|process| &process.refusals);
        all.filter(|it| seen.insert((&it.function, &it.result, &it.cause, it.line()))).collect()
    }

    /// The report, with the findings of the sweep's error paths as well.
    pub(crate) fn whole_report(&self) -> Report {
        let mut report = self.report.clone();
        let paths = self.sweep.iter().flat_map(|sweep| &sweep.paths);
        report.extend(paths.flat_map(|path| {
            let cause =
                format!("after call {} ({}) failed", path.calls[0], path.injection.function);
            path.findings.iter().map(move |it| it.clone().with_note(&cause))
        }));
        report
    }

    pub(crate) fn to_json(&self) -> String {
        self.whole_report().to_json_with(Further {
            status: self.status(),
            initialized: self.run.initialized(),
            processes: self.run.processes.iter().map(|process| &process.identity).collect(),
            suppressed: self.suppressed.iter().map(|(_, finding)| finding).collect(),
            refused: self.refusals(),
            seed: self.seed,
            sweep: self.sweep.as_ref(),
        })
    }
}
