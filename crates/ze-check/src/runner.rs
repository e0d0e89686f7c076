//! One run of the program on the fake.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, io};

use anyhow::{Context, Result};
use ze_report::Finding;
use ze_report::protocol::{REQUEST_VARIABLE, Request};

use crate::journal::{self, Injection, Process};
use crate::scratch::Scratch;
use crate::signals::Signals;
use crate::tree::{self, Ended, Limits};
use crate::{attach, cli};

/// Runs one command line as often as it is asked to.
pub(crate) struct Runner<'a> {
    command: &'a [OsString],
    options: &'a cli::Process,
    scratch: Scratch,
    signals: Signals,
}

/// What came of a run.
pub(crate) struct Run {
    pub(crate) ended: Ended,
    pub(crate) took: Duration,
    pub(crate) processes: Vec<Process>,
    /// A process could only print its errors, for lack of file descriptors or of space.
    pub(crate) has_unwritten_errors: bool,
}

/// The program could not be started.
#[derive(Debug)]
pub(crate) struct CannotStart {
    program: OsString,
    cause: io::Error,
}

impl<'a> Runner<'a> {
    pub(crate) fn new(command: &'a [OsString], options: &'a cli::Process) -> Result<Self> {
        let signals = Signals::hold();
        Ok(Self { command, options, scratch: Scratch::create()?, signals })
    }

    /// A run that has the user's standard streams.
    pub(crate) fn run(&self, request: &Request) -> Result<Run> {
        let cli::Process { timeout, linger, .. } = *self.options;
        self.run_with(self.command(), request, Limits { timeout, linger, kill_stragglers: false })
    }

    /// One of many runs: it reads and prints nothing, and none of its processes outlives it.
    pub(crate) fn rerun(&self, request: &Request, timeout: Duration) -> Result<Run> {
        let mut command = self.command();
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        tree::forbid_core_dumps();
        let timeout = self.options.timeout.or(Some(timeout));
        let limits = Limits { timeout, linger: self.options.linger, kill_stragglers: true };
        self.run_with(command, request, limits)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        match self.options.as_driver {
            true => attach::as_driver(&mut command, &self.scratch),
            false => attach::as_loader(&mut command, &self.scratch),
        }
        command
    }

    fn run_with(&self, mut command: Command, request: &Request, limits: Limits) -> Result<Run> {
        let journals = self.scratch.journals()?;
        let request = Request { journals: journals.path().to_owned(), ..request.clone() };
        command.env(REQUEST_VARIABLE, serde_json::to_string(&request)?);
        let start = Instant::now();
        let ended = tree::run(&self.signals, &mut command, limits)
            .map_err(|cause| CannotStart { program: self.command[0].clone(), cause })?;
        let took = start.elapsed();
        let (processes, has_unwritten_errors) =
            journal::read_all(journals.path()).context("cannot read the findings")?;
        Ok(Run { ended, took, processes, has_unwritten_errors })
    }
}

impl Run {
    pub(crate) fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.processes.iter().flat_map(|process| &process.findings).map(|(finding, _)| finding)
    }

    pub(crate) fn initialized(&self) -> bool {
        self.processes.iter().any(|process| process.initialized)
    }

    /// The first fault that struck.
    pub(crate) fn injection(&self) -> Option<&Injection> {
        self.processes.iter().find_map(|process| process.injection.as_ref())
    }
}

impl CannotStart {
    /// The status that a shell would give.
    pub(crate) fn status(&self) -> u8 {
        if self.cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
    }
}

impl fmt::Display for CannotStart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot run `{}`: {}", self.program.display(), self.cause)
    }
}

impl std::error::Error for CannotStart {}
