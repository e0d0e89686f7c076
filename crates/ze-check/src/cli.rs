//! The command line.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, ColorChoice, Parser, ValueEnum, ValueHint, value_parser};
use clap_complete::Shell;
use ze_report::ObjectKind;
use ze_report::protocol::{Fault, Trigger};

use crate::values;

const PROFILES: [&str; 5] = ["dg2", "pvc", "bmg", "lnl", "tgllp-22.43"];

const CAPABILITIES: [&str; 9] = [
    "shared-system-memory",
    "peer-access",
    "mutable-lists",
    "graphs",
    "in-order-lists",
    "list-synchronize",
    "blocking-free",
    "deferred-free",
    "counter-based-events",
];

const EXIT_STATUS: &str = "\
Exit status: PROGRAM's own if that is not 0 (128 + the signal if it was killed); else 1 if there
is an error (--error-exitcode); else 0. 125 for a wrong call, 126 if PROGRAM cannot run, 127 if it
is not found.";

/// Runs a Level Zero program on a software driver, and reports its leaks and lifetime bugs.
#[derive(Debug, Parser)]
#[command(
    version,
    override_usage = "ze-check [OPTIONS] -- PROGRAM [ARGS...]",
    after_help = EXIT_STATUS,
    args_override_self = true,
    group = ArgGroup::new("action").required(true).args(["command", "completions", "unpack"]),
)]
pub(crate) struct Cli {
    /// The program to check, and its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub(crate) command: Vec<OsString>,

    /// Print a completion script, and exit
    #[arg(long, value_name = "SHELL")]
    pub(crate) completions: Option<Shell>,

    /// Write the library, its C header and its CMake package below DIR, and exit
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub(crate) unpack: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) output: Output,
    #[command(flatten)]
    pub(crate) known: Known,
    #[command(flatten)]
    pub(crate) device: Device,
    #[command(flatten)]
    pub(crate) faults: Faults,
    #[command(flatten)]
    pub(crate) process: Process,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct Output {
    /// Write the findings of all processes as one JSON object
    #[arg(long, value_name = "FILE")]
    pub(crate) report: Option<PathBuf>,

    /// Write a JUnit XML report, with a case for each test and process
    #[arg(long, value_name = "FILE")]
    pub(crate) junit: Option<PathBuf>,

    /// Write the findings as SARIF 2.1.0, for code scanning
    #[arg(long, value_name = "FILE")]
    pub(crate) sarif: Option<PathBuf>,

    /// Write a timeline of queues, commands, waits and findings, for ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    pub(crate) trace: Option<PathBuf>,

    /// The most commands and waits that the timeline keeps of a process
    #[arg(long, value_name = "N", default_value_t = 100_000, requires = "trace")]
    pub(crate) trace_limit: u64,

    /// The depth of backtraces; 0 turns them off
    #[arg(long, value_name = "N", default_value_t = 48)]
    pub(crate) num_callers: u16,

    /// Also print the frames inside SYCL, OpenMP, Python and the C++ library
    #[arg(long)]
    pub(crate) all_frames: bool,

    /// When to use colour
    #[arg(long, value_name = "WHEN", default_value_t)]
    pub(crate) color: ColorChoice,

    /// Print no summary and no progress bar
    #[arg(long, short)]
    pub(crate) quiet: bool,

    /// The exit status when there is an error and PROGRAM's own is 0
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(crate) error_exitcode: u8,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Known findings")]
pub(crate) struct Known {
    /// Leave out the findings that this TOML file matches (repeatable)
    #[arg(long, value_name = "FILE")]
    pub(crate) suppressions: Vec<PathBuf>,

    /// Add a suppression for each finding to this file
    #[arg(long, value_name = "FILE")]
    pub(crate) gen_suppressions: Option<PathBuf>,

    /// Also report what SYCL, OpenMP, dpctl and their like do, and a program cannot change
    #[arg(long)]
    pub(crate) no_default_suppressions: bool,

    /// Print the findings that were left out, each with its reason
    #[arg(long)]
    pub(crate) show_suppressed: bool,

    /// Let each line keep N objects of a kind until exit, as in a static (repeatable) [N: 1]
    #[arg(
        long,
        value_name = "[KIND=]N",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "1",
        value_parser = values::kept,
    )]
    pub(crate) allow_kept: Vec<(Option<ObjectKind>, u64)>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Device")]
pub(crate) struct Device {
    /// Check the calls to the installed loader and its GPU, instead of simulating one
    #[arg(long)]
    pub(crate) on_device: bool,

    /// Like --on-device, with this loader
    #[arg(long, value_name = "PATH", value_hint = ValueHint::FilePath)]
    pub(crate) loader: Option<PathBuf>,

    /// The GPU and driver to resemble [default: bmg]
    #[arg(long, value_name = "NAME", value_parser = PROFILES)]
    pub(crate) profile: Option<String>,

    /// How many devices there are [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=64))]
    pub(crate) devices: Option<u32>,

    /// How many sub-devices each has [default: 0]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=8))]
    pub(crate) sub_devices: Option<u32>,

    /// Give the driver a capability, whatever the profile has
    #[arg(long, value_name = "CAPABILITY", value_delimiter = ',', value_parser = CAPABILITIES)]
    pub(crate) with: Vec<String>,

    /// Take a capability away, even if --with gives it
    #[arg(long, value_name = "CAPABILITY", value_delimiter = ',', value_parser = CAPABILITIES)]
    #[arg(hide_possible_values = true)]
    pub(crate) without: Vec<String>,

    /// Script what the system-management API reads, with this TOML file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(crate) sensors: Option<PathBuf>,

    /// When the device runs commands [default: lazy, or random with --seed]
    #[arg(long, value_name = "NAME")]
    pub(crate) schedule: Option<ScheduleName>,

    /// The seed of the random schedule
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u64>,

    /// Hand out freed addresses again at once, which exposes caches keyed by address
    #[arg(long)]
    pub(crate) reuse_addresses: bool,

    /// Do not watch the host's own loads, stores and frees, and leave its signals alone
    #[arg(long)]
    pub(crate) no_host_checks: bool,

    /// Which memory a kernel with indirect access keeps from being freed [default: declared]
    #[arg(long, value_name = "WHICH")]
    pub(crate) indirect_access: Option<IndirectAccess>,

    /// How long a wait may see no progress, while other threads run, before it is a deadlock
    /// [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds)]
    pub(crate) grace_period: Option<Duration>,

    /// How many instructions a work-group may run before its kernel counts as endless
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub(crate) kernel_steps: Option<u64>,

    /// What is checked inside kernels [default: all]
    #[arg(long, value_name = "WHICH")]
    pub(crate) kernel_checks: Option<KernelChecks>,

    /// The size of a sub-group in kernels that require none [default: 16]
    #[arg(long, value_name = "N", value_parser = PossibleValuesParser::new(["8", "16", "32"]).try_map(|it| it.parse::<u32>()))]
    pub(crate) sub_group_size: Option<u32>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub(crate) enum ScheduleName {
    Lazy,
    Eager,
    Random,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum KernelChecks {
    /// Also races, unwritten memory, alignment, sub-group operations and what the device can access
    All,
    /// Bounds, lifetimes, residency, barriers and endless loops, which is faster
    Bounds,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum IndirectAccess {
    Declared,
    Touched,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Faults")]
pub(crate) struct Faults {
    /// Fail a call: the Nth that can fail, every call of NAME, or its Nth (repeatable)
    #[arg(long, value_name = "N|NAME[:N][=RESULT]", value_parser = values::failure)]
    pub(crate) fail: Vec<Fault>,

    /// Lose the device at a call
    #[arg(long, value_name = "N|NAME[:N]", value_parser = values::trigger)]
    pub(crate) lose_device: Option<Trigger>,

    /// Fail allocations beyond this many live bytes, such as 512M
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    pub(crate) memory_budget: Option<u64>,

    /// Fail the creation of more live objects of a kind, such as event-pool=8 (repeatable)
    #[arg(long, value_name = "KIND=N", value_parser = values::limit)]
    pub(crate) max_live: Vec<(ObjectKind, u64)>,

    /// Fail each call in turn, and report the error paths that leak, crash or hang
    #[arg(
        long,
        value_name = "FAULT",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "out-of-memory",
        conflicts_with_all = ["fail", "lose_device"],
    )]
    pub(crate) sweep: Option<SweepFault>,

    /// Sweep only the first call from each backtrace
    #[arg(long, requires = "sweep")]
    pub(crate) each_site_once: bool,

    /// How many runs of a sweep go at once [default: one for each processor]
    #[arg(long, short, value_name = "N", requires = "sweep")]
    pub(crate) jobs: Option<NonZeroUsize>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub(crate) enum SweepFault {
    OutOfMemory,
    DeviceLoss,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Process")]
pub(crate) struct Process {
    /// Pass a run in which nothing initialised Level Zero
    #[arg(long)]
    pub(crate) allow_no_init: bool,

    /// Run as a driver under Intel's loader and its layers, instead of replacing the loader
    #[arg(long)]
    pub(crate) as_driver: bool,

    /// Run PROGRAM in gdb, and stop at each error
    #[arg(long, conflicts_with_all = ["sweep", "timeout"])]
    pub(crate) gdb: bool,

    /// Kill a run that takes longer [default: none; in a sweep, 5 s + 10 times the first run]
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds)]
    pub(crate) timeout: Option<Duration>,

    /// How long to wait for the processes that outlive PROGRAM
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds, default_value = "5")]
    pub(crate) linger: Duration,
}
