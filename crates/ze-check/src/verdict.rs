//! What a check comes to: one report for the process tree, and the exit status.

use serde::Serialize;
use ze_report::protocol::{Request, Schedule};
use ze_report::{Finding, Report};

use crate::journal::Identity;
use crate::merge::merge;
use crate::runner::Run;
use crate::suppress::Suppressions;
use crate::sweep::Sweep;

pub(crate) struct Verdict {
    pub(crate) run: Run,
    pub(crate) sweep: Option<Sweep>,
    /// The findings of all processes of the run, less the suppressed ones.
    pub(crate) report: Report,
    pub(crate) suppressed: Vec<Finding>,
    /// Nothing initialised Level Zero, and no option allows that.
    pub(crate) checked_nothing: bool,
    pub(crate) seed: Option<u64>,
}

/// What the JSON report has besides the fields of [`Report`].
#[derive(Serialize)]
struct Further<'a> {
    status: u8,
    initialized: bool,
    processes: Vec<&'a Identity>,
    suppressed: &'a [Finding],
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sweep: Option<&'a Sweep>,
}

impl Verdict {
    pub(crate) fn new(
        run: Run,
        sweep: Option<Sweep>,
        request: &Request,
        suppressions: &Suppressions,
        allow_no_init: bool,
    ) -> Self {
        let (suppressed, kept): (Vec<_>, Vec<_>) =
            run.findings().partition(|finding| suppressions.cover(finding));
        let (mut report, suppressed) = (Report::default(), merge(suppressed));
        report.findings = merge(kept);
        run.processes.iter().for_each(|process| report.balance.merge(&process.balance));
        let checked_nothing = !run.initialized() && !allow_no_init;
        let seed = match request.schedule {
            Schedule::Random(seed) => Some(seed),
            Schedule::Lazy | Schedule::Eager => None,
        };
        Self { run, sweep, report, suppressed, checked_nothing, seed }
    }

    /// How many errors the run has, with those that are no finding.
    pub(crate) fn errors(&self) -> usize {
        self.report.errors().count()
            + usize::from(self.checked_nothing)
            + usize::from(self.run.has_unwritten_errors)
    }

    pub(crate) fn status(&self) -> u8 {
        let bad_paths = self.sweep.as_ref().is_some_and(|sweep| !sweep.paths.is_empty());
        match (self.run.ended.ending.status(), self.sweep.as_ref().and_then(|it| it.interrupted)) {
            (0, Some(signal)) => 128 + signal as u8,
            (0, None) => u8::from(self.errors() > 0 || bad_paths),
            (status, _) => status,
        }
    }

    /// The report, with the findings of the sweep's error paths as well.
    pub(crate) fn whole_report(&self) -> Report {
        let mut report = self.report.clone();
        for path in self.sweep.iter().flat_map(|sweep| &sweep.paths) {
            let cause =
                format!("after call {} ({}) failed", path.calls[0], path.injection.function);
            path.findings.iter().for_each(|it| report.add(it.clone().with_note(&cause)));
        }
        report
    }

    pub(crate) fn to_json(&self) -> String {
        self.whole_report().to_json_with(Further {
            status: self.status(),
            initialized: self.run.initialized(),
            processes: self.run.processes.iter().map(|process| &process.identity).collect(),
            suppressed: &self.suppressed,
            seed: self.seed,
            sweep: self.sweep.as_ref(),
        })
    }
}
