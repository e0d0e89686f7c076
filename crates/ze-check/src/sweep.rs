//! Fails each fallible call in turn, and keeps the error paths that go wrong.

use std::ffi::c_int;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use ze_report::Finding;
use ze_report::protocol::{Effect, Fault, Request, Trigger};

use crate::cli::SweepFault;
use crate::journal::Injection;
use crate::merge::{Place, merge};
use crate::runner::{Run, Runner};
use crate::suppress::Suppressions;
use crate::tree::Ending;

#[derive(Debug, Serialize)]
pub(crate) struct Sweep {
    #[serde(skip)]
    pub(crate) fault: SweepFault,
    /// How many calls were made to fail.
    pub(crate) calls: u64,
    /// How many could fail in the run without a fault.
    #[serde(skip)]
    pub(crate) expected_calls: u64,
    pub(crate) paths: Vec<BadPath>,
    /// The signal that cut the sweep short.
    #[serde(skip)]
    pub(crate) interrupted: Option<c_int>,
}

/// What went wrong after a failure.
#[derive(Debug, Serialize)]
pub(crate) struct BadPath {
    /// The numbers of the calls, all from one place, whose failure leads here.
    pub(crate) calls: Vec<u64>,
    #[serde(flatten)]
    pub(crate) injection: Injection,
    pub(crate) outcome: Outcome,
    #[serde(skip)]
    pub(crate) ending: Ending,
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

pub(crate) struct Sweeper<'a> {
    pub(crate) runner: &'a Runner<'a>,
    pub(crate) request: &'a Request,
    pub(crate) suppressions: &'a Suppressions,
    /// The run without a fault.
    pub(crate) baseline: &'a Run,
}

impl Sweeper<'_> {
    pub(crate) fn sweep(&self, fault: SweepFault, quiet: bool) -> Result<Sweep> {
        let effect = match fault {
            SweepFault::OutOfMemory => Effect::Fail(None),
            SweepFault::DeviceLoss => Effect::LoseDevice,
        };
        let timeout = Duration::from_secs(5) + self.baseline.took * 10;
        let known = self.errors(self.baseline);
        let calls = self.baseline.processes.iter().map(|process| process.fallible_calls);
        let expected_calls = calls.max().unwrap_or(0);
        let progress = if quiet { ProgressBar::hidden() } else { progress_bar(expected_calls)? };
        let mut sweep =
            Sweep { fault, calls: 0, expected_calls, paths: Vec::new(), interrupted: None };
        // The count of calls can differ between runs, so go on until a fault finds no call.
        for call in 1.. {
            let faults = vec![Fault { trigger: Trigger::Fallible(call), effect }];
            let request = Request { faults, spans: 0, ..self.request.clone() };
            let run = self.runner.rerun(&request, timeout)?;
            sweep.interrupted = run.ended.interrupted;
            let (Some(injection), None) = (run.injection(), sweep.interrupted) else { break };
            sweep.calls = call;
            let mut findings = self.errors(&run);
            findings.retain(|finding| !known.iter().any(|known| explains(known, finding)));
            sweep.note(call, injection, run.ended.ending, findings);
            progress.inc(1);
            progress.set_message(format!("{} bad, at {}", sweep.paths.len(), injection.function));
        }
        progress.finish_and_clear();
        Ok(sweep)
    }

    fn errors(&self, run: &Run) -> Vec<Finding> {
        merge(run.findings().filter(|it| it.is_error() && !self.suppressions.cover(it)))
    }
}

/// It draws only on a terminal.
fn progress_bar(calls: u64) -> Result<ProgressBar> {
    let style =
        ProgressStyle::with_template("sweep [{bar:30}] {pos}/{len}, {eta} left; {wide_msg}")?;
    Ok(ProgressBar::new(calls).with_style(style.progress_chars("=> ")))
}

impl Sweep {
    /// An exit status other than 0 is how a program should answer a failure.
    fn note(&mut self, call: u64, injection: &Injection, ending: Ending, findings: Vec<Finding>) {
        let outcome = match ending {
            Ending::Killed(_) => Outcome::Crash,
            Ending::TimedOut(_) => Outcome::Hang,
            Ending::Exited(_) if findings.is_empty() => return,
            Ending::Exited(_) => Outcome::Findings,
        };
        let same = |path: &&mut BadPath| {
            (&path.injection, path.outcome) == (injection, outcome)
                && findings.iter().all(|new| path.findings.iter().any(|old| same_place(old, new)))
        };
        match self.paths.iter_mut().find(same) {
            Some(path) => path.calls.push(call),
            None => {
                let (calls, injection) = (vec![call], injection.clone());
                self.paths.push(BadPath { calls, injection, outcome, ending, findings });
            }
        }
    }
}

fn same_place(one: &Finding, other: &Finding) -> bool {
    Place::of(one) == Place::of(other)
}

fn explains(known: &Finding, finding: &Finding) -> bool {
    same_place(known, finding) && finding.count <= known.count
}
