//! Runs of the program on the library.

use std::ffi::{OsString, c_int};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, io};

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;
use ze_report::Finding;
use ze_report::protocol::{REQUEST_VARIABLE, Request};
use ze_suppress::Suppressions;

use crate::journal::{self, Found, Injection, Process};
use crate::other_tools::OtherTools;
use crate::scratch::Scratch;
use crate::signals::Signals;
use crate::tree::{self, Ended, Limits};
use crate::workers::Workers;
use crate::{attach, cli};

/// How to make gdb stop at each error, and end with the program's status.
const GDB: [&str; 7] = [
    "gdb",
    "--quiet",
    "--return-child-result",
    "--eval-command=set breakpoint pending on",
    "--eval-command=break zeCheckOnError",
    "--eval-command=run",
    "--args",
];

/// Runs one command line as often as it is asked to.
pub(crate) struct Runner<'a> {
    command: &'a [OsString],
    options: &'a cli::Process,
    suppressions: &'a Suppressions,
    /// The same, where the library can read them.
    suppressions_file: PathBuf,
    other_tools: OtherTools,
    scratch: Scratch,
    signals: Signals,
}

/// What came of a run.
pub(crate) struct Run {
    pub(crate) ended: Ended,
    pub(crate) took: Duration,
    pub(crate) processes: Vec<Process>,
}

/// The program could not be started.
#[derive(Debug)]
pub(crate) struct CannotStart {
    program: OsString,
    cause: io::Error,
}

impl<'a> Runner<'a> {
    pub(crate) fn new(
        command: &'a [OsString],
        options: &'a cli::Process,
        suppressions: &'a Suppressions,
    ) -> Result<Self> {
        let (signals, scratch) = (Signals::hold()?, Scratch::create()?);
        let suppressions_file =
            scratch.add("suppressions.json", serde_json::to_vec(suppressions)?)?;
        let other_tools = OtherTools::prepare(&scratch)?;
        Ok(Self {
            command,
            options,
            suppressions,
            suppressions_file,
            other_tools,
            scratch,
            signals,
        })
    }

    /// Writes a file for every run to read.
    pub(crate) fn share(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        self.scratch.add(name, content)
    }

    /// A run that has the user's standard streams.
    pub(crate) fn run(&self, request: &Request) -> Result<Run> {
        let cli::Process { timeout, linger, .. } = *self.options;
        let (mut command, journals) = self.prepare(request)?;
        let start = Instant::now();
        let ended = tree::run(
            &self.signals,
            &mut command,
            Limits { timeout, linger, kill_stragglers: false },
        )
        .map_err(|cause| CannotStart { program: command.get_program().to_owned(), cause })?;
        self.collect(ended, start, &journals)
    }

    /// Runs each request, up to `jobs` at once. Such a run reads and prints nothing, and none of its
    /// processes outlives it. Returns the signal, if one asked this process to end meanwhile.
    pub(crate) fn rerun<K>(
        &self,
        requests: impl IntoIterator<Item = (K, Request)>,
        jobs: NonZeroUsize,
        timeout: Duration,
        mut on_end: impl FnMut(K, Run),
    ) -> Result<Option<c_int>> {
        tree::forbid_core_dumps();
        let timeout = self.options.timeout.or(Some(timeout));
        let limits = Limits { timeout, linger: self.options.linger, kill_stragglers: true };
        let (mut requests, mut workers) = (requests.into_iter(), Workers::new(&self.signals));
        loop {
            while workers.running() < jobs.get()
                && workers.interrupted().is_none()
                && let Some((key, request)) = requests.next()
            {
                let (mut command, journals) = self.prepare(&request)?;
                command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
                let run =
                    || tree::run(&self.signals, &mut command, limits).map_err(|it| it.to_string());
                workers.start((key, Instant::now(), journals), run)?;
            }
            let Some(((key, start, journals), ended)) = workers.next()? else {
                return Ok(workers.interrupted());
            };
            let ended: Ended =
                ended.map_err(|cause| anyhow!("cannot run the program again: {cause}"))?;
            if workers.interrupted().is_none() {
                on_end(key, self.collect(ended, start, &journals)?);
            }
        }
    }

    /// The command, and the folder that its journals go to.
    fn prepare(&self, request: &Request) -> Result<(Command, TempDir)> {
        let debugger = GDB.iter().filter(|_| self.options.gdb).map(OsString::from);
        let words = Vec::from_iter(debugger.chain(self.command.iter().cloned()));
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        if !self.options.as_driver {
            attach::as_loader(&mut command, &self.scratch);
        }
        // The fake is a driver in any case, for a program that has Intel's loader built in.
        if request.loader.is_none() {
            attach::as_driver(&mut command, &self.scratch);
        }
        attach::without_pools(&mut command);
        self.other_tools.quieten(&mut command);

        let journals = self.scratch.journals().context("cannot make a folder for the findings")?;
        let request = Request {
            journals: journals.path().to_owned(),
            suppressions: self.suppressions_file.clone(),
            ..request.clone()
        };
        command.env(REQUEST_VARIABLE, serde_json::to_string(&request)?);
        Ok((command, journals))
    }

    fn collect(&self, ended: Ended, start: Instant, journals: &TempDir) -> Result<Run> {
        let took = start.elapsed();
        let processes = journal::read_all(journals.path(), self.suppressions, ended.cut_at)
            .context("cannot read the findings")?;
        Ok(Run { ended, took, processes })
    }
}

impl Run {
    pub(crate) fn all_findings(&self) -> impl Iterator<Item = &Found> {
        self.processes.iter().flat_map(|process| &process.findings)
    }

    /// Those that are not suppressed.
    pub(crate) fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.all_findings().filter(|found| !found.is_suppressed()).map(|found| &found.finding)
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
