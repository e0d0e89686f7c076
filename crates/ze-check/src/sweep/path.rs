//! What one failed call led to.

use std::collections::HashMap;

use serde::Serialize;
use ze_report::Finding;

use crate::cli::SweepFault;
use crate::journal::{Crash, Injection};
use crate::merge::{Place, merge};
use crate::runner::Run;
use crate::tree::Ending;
use crate::wording::plural;

/// What went wrong after a failure.
#[derive(Debug, Serialize)]
pub(crate) struct BadPath {
    /// The numbers of the calls, all from one place, whose failure leads here.
    pub(crate) calls: Vec<u64>,
    #[serde(flatten)]
    pub(crate) injection: Injection,
    pub(crate) outcome: Outcome,
    /// How the process ended, in words.
    #[serde(skip)]
    ending: String,
    /// The errors that the run without a fault does not have.
    pub(crate) findings: Vec<Finding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Outcome {
    Findings,
    Crash,
    Hang,
}

/// How often a run has an error at each place.
pub(super) type Errors<'a> = HashMap<Place<'a>, u64>;

pub(super) fn errors(run: &Run) -> Errors<'_> {
    let mut counts = Errors::new();
    for finding in run.findings().filter(|finding| finding.is_error()) {
        let count = counts.entry(Place::of(finding)).or_default();
        *count = count.saturating_add(finding.count);
    }
    counts
}

impl BadPath {
    /// `None` if the failure of `call` went well. An exit status other than 0 is how a program
    /// should answer one.
    pub(super) fn of(call: u64, run: &Run, known: &Errors) -> Option<Self> {
        let counts = errors(run);
        let findings = merge(run.findings().filter(|finding| {
            let place = Place::of(finding);
            finding.is_error() && counts.get(&place) > known.get(&place)
        }));
        let crashed = run.processes.iter().find_map(|it| it.crash.zip(it.injection.as_ref()));
        let (outcome, ending) = match (run.ended.ending, crashed) {
            (_, Some((Crash::Signal(signal), _))) => {
                (Outcome::Crash, Ending::Killed(signal).to_string())
            }
            (_, Some((Crash::Sanitizer, _))) => {
                (Outcome::Crash, "was stopped by a sanitizer".into())
            }
            (ending @ Ending::Killed(_), _) => (Outcome::Crash, ending.to_string()),
            (ending @ Ending::TimedOut(_), _) => (Outcome::Hang, ending.to_string()),
            (Ending::Exited(_), None) if findings.is_empty() => return None,
            (ending @ Ending::Exited(_), None) => (Outcome::Findings, ending.to_string()),
        };
        let injection = crashed.map(|(_, injection)| injection).or(run.injection())?.clone();
        Some(Self { calls: vec![call], injection, outcome, ending, findings })
    }

    /// Whether `later` has nothing to add but the number of its call.
    pub(super) fn covers(&self, later: &Self) -> bool {
        let is_known = |new| self.findings.iter().any(|old| Place::of(old) == Place::of(new));
        (&self.injection, self.outcome) == (&later.injection, later.outcome)
            && later.findings.iter().all(is_known)
    }

    pub(crate) fn message(&self, fault: SweepFault) -> String {
        let cause = match fault {
            SweepFault::OutOfMemory => "fails",
            SweepFault::DeviceLoss => "loses the device",
        };
        let effect = match self.outcome {
            Outcome::Findings => format!("makes {}", plural(self.findings.len(), "more error")),
            Outcome::Crash => format!("crashes: it {}", self.ending),
            Outcome::Hang => format!("hangs: it {}", self.ending),
        };
        format!("when {} {cause}, the program {effect}", self.injection.function)
    }
}
