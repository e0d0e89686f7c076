//! Runs a program and everything that it starts to their end.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command, ExitStatus};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, fs, io};

use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::signals::{self, Signals};

/// How the program itself ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Ending {
    Exited(u8),
    Killed(c_int),
    TimedOut(Duration),
}

impl Ending {
    /// The status that a shell would give.
    pub(crate) fn status(self) -> u8 {
        match self {
            Self::Exited(status) => status,
            Self::Killed(signal) => 128 + signal as u8,
            Self::TimedOut(_) => 128 + libc::SIGKILL as u8,
        }
    }
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        status.signal().map_or(Self::Exited(status.code().unwrap_or(0) as u8), Self::Killed)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(status) => write!(f, "exited with status {status}"),
            Self::Killed(signal) => {
                write!(f, "was killed by signal {signal} ({})", signals::describe(signal))
            }
            Self::TimedOut(limit) => write!(f, "was still running after {limit:.1?}"),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    /// When to kill the whole tree.
    pub(crate) timeout: Option<Duration>,
    /// How long to wait for the processes that outlive the program.
    pub(crate) linger: Duration,
    /// Whether to kill those that are left after that.
    pub(crate) kill_stragglers: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Ended {
    pub(crate) ending: Ending,
    /// The signal, if one asked this process to end meanwhile.
    pub(crate) interrupted: Option<c_int>,
    /// How many processes were still running after [`Limits::linger`].
    pub(crate) stragglers: usize,
    /// When a timeout or a signal ended the program, since the Unix epoch.
    pub(crate) cut_at: Option<Duration>,
}

/// Runs `command`. An error means that it could not be started.
pub(crate) fn run(signals: &Signals, command: &mut Command, limits: Limits) -> io::Result<Ended> {
    // Orphans of the tree become children of this process, which can then wait for them.
    _ = prctl::set_child_subreaper(true);
    let bystanders = children();
    signals.restore_in(command);
    let program = Pid::from_raw(command.spawn()?.id().cast_signed());
    let mut tree = Tree { signals, bystanders, program, ending: None, interrupted: None };

    let ending = tree.wait_for_program(limits.timeout.unwrap_or(Duration::MAX));
    let is_cut = tree.interrupted.is_some() || !matches!(ending, Ending::Exited(_));
    let cut_at = SystemTime::UNIX_EPOCH.elapsed().ok().filter(|_| is_cut);
    let timed_out = matches!(ending, Ending::TimedOut(_));
    let stragglers = if timed_out { 0 } else { tree.wait_for_orphans(limits.linger) };
    if timed_out || limits.kill_stragglers {
        tree.kill();
    }
    Ok(Ended { ending, interrupted: tree.interrupted, stragglers, cut_at })
}

struct Tree<'a> {
    signals: &'a Signals,
    /// Children from before the program, such as the `tee` of `2> >(tee log)`.
    bystanders: BTreeSet<Pid>,
    program: Pid,
    ending: Option<Ending>,
    interrupted: Option<c_int>,
}

impl Tree<'_> {
    fn wait_for_program(&mut self, timeout: Duration) -> Ending {
        let start = Instant::now();
        loop {
            if let Some(ending) = self.ending {
                return ending;
            }
            let Some(left) = timeout.checked_sub(start.elapsed()) else {
                return Ending::TimedOut(timeout);
            };
            self.relay(left, &[self.program]);
        }
    }

    /// Returns how many are left.
    fn wait_for_orphans(&mut self, linger: Duration) -> usize {
        let start = Instant::now();
        loop {
            let orphans = self.members();
            let Some(left) = linger.checked_sub(start.elapsed()) else { return orphans.len() };
            if orphans.is_empty() || self.relay(left, &orphans) {
                return self.members().len();
            }
        }
    }

    /// Each death hands the next generation to this process, so the loop reaches all of them.
    fn kill(&mut self) {
        const PATIENCE: Duration = Duration::from_secs(10);
        let start = Instant::now();
        loop {
            let members = self.members();
            if members.is_empty() || start.elapsed() > PATIENCE {
                return;
            }
            members.iter().for_each(|&member| signals::send(member, libc::SIGKILL));
            self.relay(PATIENCE, &[]);
        }
    }

    /// Waits for one signal, passes it on and reaps. Returns whether it asks this process to end.
    fn relay(&mut self, timeout: Duration, recipients: &[Pid]) -> bool {
        let ending = self.signals.relay(timeout, recipients.iter().copied());
        self.reap();
        self.interrupted = ending.or(self.interrupted);
        ending.is_some()
    }

    fn reap(&mut self) {
        loop {
            let mut status = 0;
            // SAFETY: `status` is valid for the write. `nix` would lose the status of a child that
            // a real-time signal has killed.
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
                ..=0 => return,
                pid if pid == self.program.as_raw() => {
                    self.ending.get_or_insert(ExitStatus::from_raw(status).into());
                }
                _ => {}
            }
        }
    }

    fn members(&self) -> Vec<Pid> {
        children().difference(&self.bystanders).copied().collect()
    }
}

/// The children of this process that it has not reaped.
fn children() -> BTreeSet<Pid> {
    let this = process::id().to_string();
    let is_child = |pid: &Pid| {
        // The line is `PID (NAME) STATE PARENT ...`, and NAME may hold anything.
        let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
        let after_name = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
        after_name.split(|&byte| byte == b' ').nth(2) == Some(this.as_bytes())
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.map(Pid::from_raw).filter(is_child).collect()
}

/// Keeps the programs started from now on from leaving core files.
pub(crate) fn forbid_core_dumps() {
    _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
}
