//! The runs of real clients, and what each must come to.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ze_report::{ObjectKind, Rule};

use crate::workspace;
use crate::ze_check::Checked;

const SYCL_FEATURES: &[&str] = &[
    "usm",
    "in-order",
    "buffers",
    "barriers",
    "sub-groups",
    "atomics",
    "reductions",
    "host-tasks",
    "profiling",
    "early-free",
];
const SYCL_KERNELS: &[&str] =
    &["maths", "types", "algorithms", "hierarchy", "constants", "large-reductions", "streams"];
const DPNP_GROUPS: &[&str] =
    &["elementwise", "reductions", "scans", "sort", "masks", "strided", "matmul", "loop"];
const SYCL_HABITS: &[&str] = &["async-malloc", "graph-replay", "read-only-buffer", "device-global"];
/// The argument of `planted.cpp`, and the rule that it then breaks.
const PLANTED: [(&str, Rule); 10] = [
    ("leak", Rule::Leak),
    ("leaked-queue", Rule::Leak),
    ("leaked-event", Rule::Leak),
    ("use-after-destroy", Rule::UseAfterDestroy),
    ("free-in-flight", Rule::FreeInFlight),
    ("free-behind-a-pointer", Rule::FreeInFlight),
    ("double-free", Rule::InvalidFree),
    ("missing-wait", Rule::HostRace),
    ("device-pointer", Rule::HostAccess),
    ("dying-vector", Rule::HostRace),
];

type Environment = &'static [(&'static str, &'static str)];

const V1: (&str, &str) = ("SYCL_UR_USE_LEVEL_ZERO_V2", "0");

/// Unified Runtime's two adapters, and the first one's other way to submit.
const ADAPTERS: [(&str, Environment); 3] = [
    ("v1", &[V1]),
    ("v1-queues", &[V1, ("UR_L0_USE_IMMEDIATE_COMMANDLISTS", "0")]),
    ("v2", &[("SYCL_UR_USE_LEVEL_ZERO_V2", "1")]),
];

pub(super) struct Check {
    pub(super) name: String,
    pub(super) program: Program,
    pub(super) argument: Option<&'static str>,
    pub(super) environment: Environment,
    expected: Expected,
}

pub(super) fn sources() -> PathBuf {
    workspace::root().join("tests/clients")
}

/// Paths are relative to [`sources`].
#[derive(Clone, Copy)]
pub(super) enum Program {
    SyclLs,
    Sycl(&'static str),
    OpenMp(&'static str),
    Python(&'static str),
}

#[derive(Clone, Copy)]
enum Expected {
    Clean,
    ListsTheDevice,
    Planted(Rule),
    DpctlLeak,
    /// An overrun and a leak that OpenMP's memory pool would hide.
    InThePool,
}

pub(super) fn all() -> Vec<Check> {
    use {Expected::*, Program::*};
    let openmp = [
        ("openmp/target.c", Clean),
        ("openmp/constructs.c", Clean),
        ("openmp/global-pointer.c", Clean),
        ("openmp/pool.c", InThePool),
    ];
    let mut checks = Vec::from(openmp.map(|(source, expected)| Check {
        name: source.to_owned(),
        program: OpenMp(source),
        argument: None,
        // Without this a failed offload would quietly run on the host.
        environment: &[("OMP_TARGET_OFFLOAD", "MANDATORY")],
        expected,
    }));
    for (adapter, environment) in ADAPTERS {
        let mut add = |name: &str, program, argument, expected| {
            let name = format!("{name} on {adapter}");
            checks.push(Check { name, program, argument, environment, expected });
        };
        add("sycl-ls", SyclLs, None, ListsTheDevice);
        for &feature in SYCL_FEATURES {
            add(&format!("sycl {feature}"), Sycl("sycl/features.cpp"), Some(feature), Clean);
        }
        for &part in SYCL_KERNELS {
            add(&format!("sycl {part}"), Sycl("sycl/kernels.cpp"), Some(part), Clean);
        }
        for &habit in SYCL_HABITS {
            add(&format!("sycl {habit}"), Sycl("sycl/habits.cpp"), Some(habit), Clean);
        }
        for part in ["matrices", "graph-update"] {
            add(&format!("sycl {part}"), Sycl("sycl/extensions.cpp"), Some(part), Clean);
        }
        for owner in ["keep", "transfer"] {
            add(&format!("sycl interop {owner}"), Sycl("sycl/interop.cpp"), Some(owner), Clean);
        }
        for (bug, rule) in PLANTED {
            let name = format!("sycl planted {bug}");
            // The second adapter frees with the blocking policy, which makes that one harmless.
            let is_harmless = (rule, adapter) == (Rule::FreeInFlight, "v2");
            let expected = if is_harmless { Clean } else { Planted(rule) };
            add(&name, Sycl("sycl/planted.cpp"), Some(bug), expected);
        }
        add("dpctl copy", Python("python/dpctl_copy.py"), None, Clean);
        add("dpctl leak", Python("python/dpctl_leak.py"), Some("../cases/kernels.spv"), DpctlLeak);
        add("dpnp onemkl", Python("python/dpnp_onemkl.py"), None, Clean);
        for &group in DPNP_GROUPS {
            let script = Python("python/dpnp_against_numpy.py");
            add(&format!("dpnp {group}"), script, Some(group), Clean);
        }
    }
    checks
}

impl Check {
    pub(super) fn judge(&self, run: &Checked) -> Result<()> {
        match self.expected {
            Expected::Clean => run.expect_clean(),
            Expected::ListsTheDevice => {
                run.expect(0, run.stdout.contains("[level_zero:gpu]"), "a Level Zero GPU")
            }
            Expected::Planted(rule) => planted(run, rule, self.argument.unwrap_or_default()),
            Expected::InThePool => {
                let rules = run.report.findings.iter().map(|finding| finding.rule);
                run.expect(1, rules.eq([Rule::OutOfBounds, Rule::Leak]), "an overrun and a leak")
            }
            Expected::DpctlLeak => {
                let mut leaks: Vec<_> = run.report.errors().map(|it| (it.kind, it.count)).collect();
                leaks.sort();
                let wanted = [ObjectKind::Module, ObjectKind::Kernel].map(|kind| (Some(kind), 50));
                run.expect(1, leaks == wanted, "only 50 modules and 50 kernels")
            }
        }
    }
}

/// A backtrace of the finding must start at the line that the source marks.
fn planted(run: &Checked, rule: Rule, bug: &str) -> Result<()> {
    let source = fs::read_to_string(sources().join("sycl/planted.cpp"))?;
    let marked = source.lines().position(|line| line.ends_with(&format!("// planted: {bug}")));
    let line = marked.context("no line is marked")? as u32 + 1;
    let sites = run.report.errors().filter(|it| it.rule == rule).flat_map(|it| &it.sites);
    let found = sites.filter_map(|site| site.program_frames().next()).any(|frame| {
        frame.line == Some(line)
            && frame.file.as_ref().is_some_and(|it| it.ends_with("planted.cpp"))
    });
    // SYCL aborts at a double free.
    let status = if rule == Rule::InvalidFree { 134 } else { 1 };
    run.expect(status, found, &format!("{rule} at planted.cpp:{line}"))
}
