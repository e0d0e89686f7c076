//! The runtime against the plain Level Zero calls and against CUDA, on the backend that
//! `ZE_TEST_BACKEND` names. `cargo xtask bench` runs this and prints the ratios.

mod contender;
mod cuda;
#[path = "../../crates/ze-testing/examples/network/device.rs"]
mod device;
mod driver;
mod groups;
#[path = "../../crates/ze-testing/examples/network/model.rs"]
mod model;
mod network;
mod runtime;

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use ze_testing::{Gpu, Settings, Target};

use crate::contender::Contender;
use crate::contender::Policy::{Blocking, Deferred};
use crate::cuda::Cuda;
use crate::driver::Driver;
use crate::groups::Signal::{Detached, Each};
use crate::groups::Statistic::{Percentile99, Typical};
use crate::groups::{SMALL, Sampler, Work};
use crate::network::Training;
use crate::runtime::Runtime;

const SPIRV: &[u8] = include_bytes!("../../tests/kernels/suite.spv");
const PTX: &str = include_str!("../../tests/kernels/suite.ptx");

/// Each benchmark's group, the suffix of its name, and its work.
const BENCHMARKS: &[(&str, &str, Work)] = &[
    ("event_churn", "", Work::EventChurn { threads: 1, signal: false }),
    ("event_churn", "/2_threads", Work::EventChurn { threads: 2, signal: false }),
    ("event_churn", "/4_threads", Work::EventChurn { threads: 4, signal: false }),
    ("event_churn", "/8_threads", Work::EventChurn { threads: 8, signal: false }),
    ("event_churn", "/16_threads", Work::EventChurn { threads: 16, signal: false }),
    ("event_churn", "/signalled", Work::EventChurn { threads: 1, signal: true }),
    ("event_cycle", "", Work::EventCycle),
    ("free_in_flight", "", Work::FreeInFlight(Deferred, Typical)),
    ("free_in_flight", "/p99", Work::FreeInFlight(Deferred, Percentile99)),
    ("free_in_flight", "/blocking", Work::FreeInFlight(Blocking, Typical)),
    ("alloc_free", "", Work::AllocFree { bytes: SMALL }),
    ("alloc_free", "/1MiB", Work::AllocFree { bytes: 1 << 20 }),
    ("alloc_free", "/64MiB", Work::AllocFree { bytes: 64 << 20 }),
    ("launch", "", Work::Launch { live: 10, signal: Each }),
    ("launch", "/1000_live", Work::Launch { live: 1000, signal: Each }),
    ("launch", "/100000_live", Work::Launch { live: 100_000, signal: Each }),
    ("launch", "/detached", Work::Launch { live: 10, signal: Detached }),
    ("steady_state", "", Work::SteadyState(Each)),
    ("steady_state", "/detached", Work::SteadyState(Detached)),
    ("replay", "", Work::Replay),
];

const NETWORKS: [(&str, Training); 3] =
    [("", Training::Launches), ("/own_stream", Training::OwnStream), ("/graph", Training::Graph)];

/// A machine's speed drifts by more than the contenders differ, so they take short turns.
const TURNS: usize = 7;

/// A contender's name, and its sampler. Nothing is opened for one that the filter leaves out.
type Entry<'a> = (&'static str, LazyCell<Sampler<'a>, Box<dyn FnOnce() -> Sampler<'a> + 'a>>);

fn main() {
    let mut turns = Vec::from_iter((1..=TURNS).map(|turn| {
        Criterion::default()
            .sample_size(10)
            .nresamples(1001)
            .warm_up_time(Duration::from_millis(15))
            .measurement_time(Duration::from_millis(50))
            .configure_from_args()
            .save_baseline(format!("turn-{turn}"))
    }));
    // Its end fails the run if a benchmark leaked or, on the fake, broke a rule.
    let gpu = Gpu::builder()
        .unchecked()
        .settings(Settings::default().num_callers(0))
        .context(|context| context.reuse_memory(true))
        .build();
    let (table, device) = (gpu.backend().table(), gpu.device());
    let has_cuda = gpu.target() == Target::Cuda;
    for &(group, suffix, work) in BENCHMARKS {
        let policy = work.policy();
        let entries = [
            Some(contender(work, move || Runtime::new(device, policy, work.cache_limit()))),
            Driver::can_do(table, device, work)
                .then(|| contender(work, move || Driver::new(table, device, policy))),
            has_cuda.then(|| contender(work, move || Cuda::new(policy))),
        ];
        measure(&mut turns, (group, suffix), entries);
    }
    // Only the runtime goes through the fixture's checker. The fake has no path around it.
    let checks = [("", Settings::default()), ("/no_stacks", Settings::default().num_callers(0))];
    for (suffix, settings) in checks.into_iter().filter(|_| gpu.target() != Target::Fake) {
        let checked = LazyCell::new(|| Gpu::builder().settings(settings).build());
        let work = Work::Launch { live: 10, signal: Each };
        let entries = [
            Some(contender(work, || Runtime::new(checked.device(), Deferred, None))),
            Some(contender(work, || Driver::new(table, device, Deferred))),
        ];
        measure(&mut turns, ("checked_launch", suffix), entries);
    }
    // A network that does not learn fails the run, and `intel-sim` executes no kernel.
    for (suffix, training) in NETWORKS.into_iter().filter(|_| gpu.target() != Target::IntelSim) {
        let runtime = move || network::on_runtime(device, training).expect("it must start");
        let cudarc = move || network::on_cudarc(training).expect("it must start");
        let entries =
            [Some(entry(Runtime::NAME, runtime)), has_cuda.then(|| entry(Cuda::NAME, cudarc))];
        measure(&mut turns, ("network", suffix), entries);
    }
}

fn entry<'a>(name: &'static str, open: impl FnOnce() -> Sampler<'a> + 'a) -> Entry<'a> {
    (name, LazyCell::new(Box::new(open)))
}

fn contender<'a, C: Contender + 'a>(work: Work, open: impl FnOnce() -> C + 'a) -> Entry<'a> {
    entry(C::NAME, move || work.prepare(open()))
}

fn measure<const N: usize>(
    turns: &mut [Criterion],
    (group, suffix): (&str, &str),
    mut entries: [Option<Entry>; N],
) {
    for turn in turns {
        let mut group = turn.benchmark_group(group);
        // Samples of one length: the shortest of a rising series would be mostly their last wait.
        group.sampling_mode(SamplingMode::Flat);
        for (name, sampler) in entries.iter_mut().flatten() {
            group.bench_function(format!("{name}{suffix}"), |bencher| sampler(bencher));
        }
    }
}
