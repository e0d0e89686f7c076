//! What `ze-check` and the library inside it say to each other. Both come from one build, so none
//! of this is stable.
//!
//! [`Request`] reaches every process of the tree through the environment. Each process answers
//! with a journal: a file of [`Record`]s, one line each, written at once so that they outlive it.

#![allow(missing_docs, reason = "plumbing whose names mirror the options of `ze-check`")]

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Balance, Finding, Frame, ObjectKind, Site};

/// The environment variable that holds the [`Request`].
pub const REQUEST_VARIABLE: &str = "ZE_CHECK_REQUEST";

/// The extension of the mark that a process leaves among the journals while it has an error that
/// it could not write down. Making the mark needs no file descriptor.
pub const UNWRITTEN_ERRORS: &str = "unwritten";

/// An empty file among the journals. A process that cannot even leave that mark removes this,
/// which needs no room on the disk either.
pub const NOTHING_LOST: &str = "nothing-lost";

/// How to set up the fake. `None` leaves its default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    /// The folder for the journals.
    pub journals: PathBuf,
    /// The suppressions, as JSON.
    pub suppressions: PathBuf,
    /// The real loader to check the calls to, in place of the fake.
    pub loader: Option<PathBuf>,
    /// A copy of the script of the sensors, which has been checked.
    pub sensors: Option<PathBuf>,
    pub profile: Option<String>,
    pub devices: Option<u32>,
    pub sub_devices: Option<u32>,
    /// Those that are given or taken away, by name.
    pub capabilities: std::collections::BTreeMap<String, bool>,
    pub schedule: Schedule,
    pub memory_budget: Option<u64>,
    pub faults: Vec<Fault>,
    pub reuse_addresses: bool,
    /// Whether to catch the host's own accesses.
    pub host_checks: bool,
    pub only_touched_memory: bool,
    pub live_limits: Vec<(ObjectKind, u64)>,
    pub grace: Option<Duration>,
    pub kernel_steps: Option<u64>,
    /// Whether kernels are checked for their bounds alone.
    pub only_kernel_bounds: bool,
    pub sub_group_size: Option<u32>,
    pub num_callers: Option<usize>,
    /// How many [`Record::Span`]s a process may write.
    pub spans: u64,
    /// Whether to write [`Record::NewCallSite`]s.
    pub call_sites: bool,
    /// Whether to write [`Record::Crashed`] after a fault has struck.
    pub watches_crashes: bool,
    /// Whether to print each error as it is made, for someone at a debugger.
    pub prints_errors: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub enum Schedule {
    #[default]
    Lazy,
    Eager,
    Random(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub trigger: Trigger,
    pub effect: Effect,
}

/// Which calls of a process a fault strikes, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trigger {
    Fallible(u64),
    Every(String),
    Nth(String, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// The call fails, with this `ze_result_t` or else for lack of host memory.
    Fail(Option<u32>),
    LoseDevice,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Record {
    /// The first record of every journal.
    Started {
        pid: u32,
        command: Vec<String>,
    },
    /// The process has initialised Level Zero.
    Initialized,
    Found {
        index: usize,
        finding: Box<Finding>,
        at: Duration,
    },
    Repeated {
        index: usize,
        count: u64,
    },
    /// The first fault struck.
    Injected {
        function: String,
        frames: Vec<Frame>,
    },
    /// After that fault, the process got a fatal signal that it may yet handle, or a sanitizer
    /// stopped it.
    Crashed {
        signal: Option<i32>,
    },
    Refused(Refusal),
    /// The fallible call with this number is the first with its backtrace.
    NewCallSite(u64),
    /// A test has begun.
    Test(String),
    /// The process is ending in a way that leaves no chance to run the work that is pending.
    LeftPending,
    /// A wait, a loop of polls or a faulty kernel lasts. It is this finding if the run is cut short
    /// while that is `valid`.
    Stalled {
        serial: u64,
        finding: Box<Finding>,
        valid: Range<Duration>,
    },
    /// That wait has ended.
    Resumed(u64),
    Span(Span),
    /// The process had more spans than it may write.
    SpansCut,
    /// The process is exiting. Its leaks, and the exact count of each finding, come before this.
    Finished {
        balance: Balance,
        fallible_calls: u64,
    },
}

/// A call that failed. That need be no mistake, but it may be why the program fails.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Refusal {
    pub function: String,
    pub result: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<Frame>,
}

impl Refusal {
    /// The program's own line.
    pub fn line(&self) -> Option<Frame> {
        Site::new("", self.frames.iter().cloned()).frames_to_show().first().copied().cloned()
    }
}

/// A command or a wait. Times count from the Unix epoch, which all processes share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub track: String,
    pub name: String,
    pub start: Duration,
    pub end: Duration,
}
