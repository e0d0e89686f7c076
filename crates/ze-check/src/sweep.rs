//! Fails each fallible call in turn, and keeps the error paths that go wrong.
//!
//! The runs go side by side, where they may disturb each other through a file or a port. So a run
//! with a surprise, which is a new bad path or a call that was not reached, is repeated alone.

mod path;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::num::NonZeroUsize;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use ze_report::protocol::{Effect, Fault, Request, Trigger};
use ze_report::{Finding, Rule};

pub(crate) use self::path::{BadPath, Outcome};
use crate::cli::{Cli, SweepFault};
use crate::journal::Process;
use crate::runner::{Run, Runner};
use crate::wording::program_name;

#[derive(Debug, Serialize)]
pub(crate) struct Sweep {
    #[serde(skip)]
    pub(crate) fault: SweepFault,
    /// How many calls were made to fail.
    pub(crate) calls: u64,
    pub(crate) paths: Vec<BadPath>,
    /// What it left out, as `incomplete` findings.
    #[serde(skip)]
    pub(crate) gaps: Vec<Finding>,
    /// The signal that cut the sweep short.
    #[serde(skip)]
    pub(crate) interrupted: Option<c_int>,
}

pub(crate) struct Sweeper<'a> {
    pub(crate) runner: &'a Runner<'a>,
    pub(crate) request: &'a Request,
    pub(crate) cli: &'a Cli,
    /// The run without a fault.
    pub(crate) baseline: &'a Run,
}

/// What is kept of a run with a fault.
struct Attempt {
    /// The programs in which the fault struck.
    struck: Vec<String>,
    path: Option<BadPath>,
}

/// The numbers of calls, for each program of the tree. Each process counts its own.
type Calls = BTreeMap<String, BTreeSet<u64>>;

impl Sweeper<'_> {
    pub(crate) fn sweep(&self, fault: SweepFault) -> Result<Sweep> {
        let mut sweep =
            Sweep { fault, calls: 0, paths: Vec::new(), gaps: Vec::new(), interrupted: None };
        let wanted = self.wanted_calls();
        let planned = BTreeSet::from_iter(wanted.values().flatten().copied());
        let jobs = self.cli.faults.jobs.or(thread::available_parallelism().ok());
        let jobs = jobs.unwrap_or(NonZeroUsize::MIN);
        let progress = self.progress_bar(planned.len())?;
        let mut attempts = self.attempt(&mut sweep, planned.iter().copied(), jobs, &progress)?;

        // The count of calls can differ between runs, so go on until a fault finds no call.
        let last = planned.last().copied().unwrap_or(0);
        let further = (last + 1..).take_while(|_| !self.cli.faults.each_site_once);
        let mut reached = Calls::new();
        for call in planned.iter().copied().chain(further) {
            let is_trusted = |it: &Attempt| jobs.get() == 1 || !it.is_surprise(&sweep.paths);
            let attempt = match attempts.remove(&call).filter(is_trusted) {
                None => {
                    self.attempt(&mut sweep, [call], NonZeroUsize::MIN, &progress)?.remove(&call)
                }
                trusted => trusted,
            };
            let Some(attempt) = attempt.filter(|it| !it.struck.is_empty()) else { break };
            sweep.calls += 1;
            for program in attempt.struck {
                reached.entry(program).or_default().insert(call);
            }
            attempt.path.into_iter().for_each(|path| sweep.note(path));
        }
        progress.finish_and_clear();
        sweep.gaps = match sweep.interrupted {
            Some(_) => vec![gap(format!("the sweep was interrupted after {} calls", sweep.calls))],
            None => gaps(&wanted, &reached),
        };
        Ok(sweep)
    }

    fn wanted_calls(&self) -> Calls {
        let mut calls = Calls::new();
        for process in &self.baseline.processes {
            let of_program = calls.entry(program(process)).or_default();
            match self.cli.faults.each_site_once {
                true => of_program.extend(&process.first_calls),
                false => of_program.extend(1..=process.fallible_calls),
            }
        }
        calls
    }

    /// Fails each of `calls` in a run of its own, unless the sweep is interrupted.
    fn attempt(
        &self,
        sweep: &mut Sweep,
        calls: impl IntoIterator<Item = u64>,
        jobs: NonZeroUsize,
        progress: &ProgressBar,
    ) -> Result<BTreeMap<u64, Attempt>> {
        let effect = match sweep.fault {
            SweepFault::OutOfMemory => Effect::Fail(None),
            SweepFault::DeviceLoss => Effect::LoseDevice,
        };
        let template =
            Request { spans: 0, call_sites: false, watches_crashes: true, ..self.request.clone() };
        let requests = calls.into_iter().take_while(|_| sweep.interrupted.is_none()).map(|call| {
            let faults = vec![Fault { trigger: Trigger::Fallible(call), effect }];
            (call, Request { faults, ..template.clone() })
        });
        let timeout = Duration::from_secs(5) + self.baseline.took * 10;
        let (known, mut attempts) = (path::errors(self.baseline), BTreeMap::new());
        let interrupted = self.runner.rerun(requests, jobs, timeout, |call, run| {
            let struck = run.processes.iter().filter(|it| it.injection.is_some()).map(program);
            let path = BadPath::of(call, &run, &known);
            attempts.insert(call, Attempt { struck: struck.collect(), path });
            progress.inc(1);
            progress.set_message(run.injection().map(|it| it.function.clone()).unwrap_or_default());
        })?;
        sweep.interrupted = sweep.interrupted.or(interrupted);
        Ok(attempts)
    }

    /// It draws only on a terminal.
    fn progress_bar(&self, calls: usize) -> Result<ProgressBar> {
        if self.cli.output.quiet {
            return Ok(ProgressBar::hidden());
        }
        let style =
            ProgressStyle::with_template("sweep [{bar:30}] {pos}/{len}, {eta} left; {wide_msg}")?;
        Ok(ProgressBar::new(calls as u64).with_style(style.progress_chars("=> ")))
    }
}

impl Attempt {
    fn is_surprise(&self, known: &[BadPath]) -> bool {
        self.struck.is_empty()
            || self.path.as_ref().is_some_and(|new| !known.iter().any(|it| it.covers(new)))
    }
}

impl Sweep {
    fn note(&mut self, path: BadPath) {
        match self.paths.iter_mut().find(|known| known.covers(&path)) {
            Some(known) => known.calls.extend(path.calls),
            None => self.paths.push(path),
        }
    }
}

/// The program's file name, since its folder and its arguments may be new in each run.
fn program(process: &Process) -> String {
    program_name(&process.identity.command).to_owned()
}

fn gaps(wanted: &Calls, reached: &Calls) -> Vec<Finding> {
    let of_program = |(program, calls): (&String, &BTreeSet<u64>)| {
        let count = reached.get(program).map_or(0, |reached| reached.intersection(calls).count());
        let all = calls.len();
        (count < all).then(|| {
            gap(format!("the sweep reached {count} of the first run's {all} calls in `{program}`"))
                .with_note(
                    "repeated runs have no input, and a script may stop at an earlier failure",
                )
                .with_help("sweep that program by itself")
        })
    };
    wanted.iter().filter_map(of_program).collect()
}

fn gap(message: String) -> Finding {
    Finding::new(Rule::Incomplete, message)
}
