//! The command line.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, ColorChoice, Parser, ValueEnum, ValueHint, value_parser};
use clap_complete::Shell;
use ze_report::ObjectKind;
use ze_report::protocol::{Effect, Fault, Request, Schedule, Trigger};

use crate::{real_loader, values};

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
    trace_limit: u64,

    /// The depth of backtraces; 0 turns them off
    #[arg(long, value_name = "N", default_value_t = 48)]
    num_callers: u16,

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
    on_device: bool,

    /// Like --on-device, with this loader
    #[arg(long, value_name = "PATH", value_hint = ValueHint::FilePath)]
    loader: Option<PathBuf>,

    /// The GPU and driver to resemble [default: bmg]
    #[arg(long, value_name = "NAME", value_parser = PROFILES)]
    profile: Option<String>,

    /// How many devices there are [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=64))]
    devices: Option<u32>,

    /// How many sub-devices each has [default: 0]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=8))]
    sub_devices: Option<u32>,

    /// Give the driver a capability, whatever the profile has
    #[arg(long, value_name = "CAPABILITY", value_delimiter = ',', value_parser = CAPABILITIES)]
    with: Vec<String>,

    /// Take a capability away, even if --with gives it
    #[arg(long, value_name = "CAPABILITY", value_delimiter = ',', value_parser = CAPABILITIES)]
    #[arg(hide_possible_values = true)]
    without: Vec<String>,

    /// Script what the system-management API reads, with this TOML file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(crate) sensors: Option<PathBuf>,

    /// When the device runs commands [default: lazy, or random with --seed]
    #[arg(long, value_name = "NAME")]
    schedule: Option<ScheduleName>,

    /// The seed of the random schedule
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// Hand out freed addresses again at once, which exposes caches keyed by address
    #[arg(long)]
    reuse_addresses: bool,

    /// Do not watch the host's own loads, stores and frees, and leave its signals alone
    #[arg(long)]
    no_host_checks: bool,

    /// Which memory a kernel with indirect access keeps from being freed [default: declared]
    #[arg(long, value_name = "WHICH")]
    indirect_access: Option<IndirectAccess>,

    /// How long a wait may see no progress, while other threads run, before it is a deadlock
    /// [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds)]
    grace_period: Option<Duration>,

    /// How many instructions a work-group may run before its kernel counts as endless
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    kernel_steps: Option<u64>,

    /// What is checked inside kernels [default: all]
    #[arg(long, value_name = "WHICH")]
    kernel_checks: Option<KernelChecks>,

    /// The size of a sub-group in kernels that require none [default: 16]
    #[arg(long, value_name = "N", value_parser = PossibleValuesParser::new(["8", "16", "32"]).try_map(|it| it.parse::<u32>()))]
    sub_group_size: Option<u32>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum ScheduleName {
    Lazy,
    Eager,
    Random,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum KernelChecks {
    /// Also races, unwritten memory, alignment, sub-group operations and what the device can access
    All,
    /// Bounds, lifetimes, residency, barriers and endless loops, which is faster
    Bounds,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum IndirectAccess {
    Declared,
    Touched,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Faults")]
pub(crate) struct Faults {
    /// Fail a call: the Nth that can fail, every call of NAME, or its Nth (repeatable)
    #[arg(long, value_name = "N|NAME[:N][=RESULT]", value_parser = values::failure)]
    fail: Vec<Fault>,

    /// Lose the device at a call
    #[arg(long, value_name = "N|NAME[:N]", value_parser = values::trigger)]
    lose_device: Option<Trigger>,

    /// Fail allocations beyond this many live bytes, such as 512M
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    memory_budget: Option<u64>,

    /// Fail the creation of more live objects of a kind, such as event-pool=8 (repeatable)
    #[arg(long, value_name = "KIND=N", value_parser = values::limit)]
    max_live: Vec<(ObjectKind, u64)>,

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

impl Cli {
    /// What the options ask of the fake.
    pub(crate) fn request(&self) -> anyhow::Result<Request> {
        let Self { device, faults, output, .. } = self;
        let loss = faults.lose_device.clone();
        let loss = loss.map(|trigger| Fault { trigger, effect: Effect::LoseDevice });
        Ok(Request {
            loader: self.real_loader()?,
            profile: device.profile.clone(),
            devices: device.devices,
            sub_devices: device.sub_devices,
            capabilities: (device.with.iter().map(|name| (name.clone(), true)))
                .chain(device.without.iter().map(|name| (name.clone(), false)))
                .collect(),
            schedule: device.schedule()?,
            memory_budget: faults.memory_budget,
            faults: faults.fail.iter().cloned().chain(loss).collect(),
            reuse_addresses: device.reuse_addresses,
            host_checks: !device.no_host_checks,
            only_touched_memory: device.indirect_access == Some(IndirectAccess::Touched),
            live_limits: faults.max_live.clone(),
            grace: device.grace_period,
            kernel_steps: device.kernel_steps,
            only_kernel_bounds: device.kernel_checks == Some(KernelChecks::Bounds),
            sub_group_size: device.sub_group_size,
            num_callers: Some(output.num_callers.into()),
            spans: if output.trace.is_some() { output.trace_limit } else { 0 },
            call_sites: faults.each_site_once,
            prints_errors: self.process.gdb,
            ..Request::default()
        })
    }

    fn real_loader(&self) -> anyhow::Result<Option<PathBuf>> {
        let Self { device, faults, process, .. } = self;
        if !device.is_real() {
            return Ok(None);
        }
        let mut triggers = faults.fail.iter().map(|it| &it.trigger).chain(&faults.lose_device);
        let hits_sysman = triggers.any(
            |it| matches!(it, Trigger::Every(name) | Trigger::Nth(name, _) if name.starts_with("zes")),
        );
        let simulated = [
            ("--profile", device.profile.is_some()),
            ("--devices", device.devices.is_some()),
            ("--sub-devices", device.sub_devices.is_some()),
            ("--with", !device.with.is_empty()),
            ("--without", !device.without.is_empty()),
            ("--sensors", device.sensors.is_some()),
            ("--schedule", device.schedule.is_some()),
            ("--seed", device.seed.is_some()),
            ("--reuse-addresses", device.reuse_addresses),
            ("--kernel-steps", device.kernel_steps.is_some()),
            ("--kernel-checks", device.kernel_checks.is_some()),
            ("--sub-group-size", device.sub_group_size.is_some()),
            ("--memory-budget", faults.memory_budget.is_some()),
            ("--as-driver", process.as_driver),
            ("a fault in system management", hits_sysman),
        ];
        if let Some((option, _)) = simulated.into_iter().find(|&(_, is_given)| is_given) {
            anyhow::bail!(
                "{option} needs the simulator, so it cannot go with --on-device or --loader"
            );
        }
        real_loader::find(device.loader.as_deref()).map(Some)
    }
}

impl Device {
    fn is_real(&self) -> bool {
        self.on_device || self.loader.is_some()
    }

    fn schedule(&self) -> anyhow::Result<Schedule> {
        Ok(match (self.schedule, self.seed) {
            (None | Some(ScheduleName::Lazy), None) => Schedule::Lazy,
            (Some(ScheduleName::Eager), None) => Schedule::Eager,
            (Some(ScheduleName::Random), None) => Schedule::Random(fastrand::u32(..).into()),
            (None | Some(ScheduleName::Random), Some(seed)) => Schedule::Random(seed),
            (Some(_), Some(_)) => anyhow::bail!("--seed needs `--schedule random`"),
        })
    }
}
