//! The runtime against the plain Level Zero calls and against CUDA, on the backend that
//! `ZE_TEST_BACKEND` names. `cargo xtask bench` runs this and prints the ratios.

mod contender;
mod cuda;
mod driver;
mod groups;
mod runtime;

use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use ze_testing::{Gpu, Settings, Target};

use crate::contender::Contender;
use crate::contender::Policy::{Blocking, Deferred};
use crate::cuda::Cuda;
use crate::driver::Driver;
use crate::groups::Statistic::{Percentile99, Typical};
use crate::groups::{SMALL, Work};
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
    ("free_in_flight", "/blocking_p99", Work::FreeInFlight(Blocking, Percentile99)),
    ("alloc_free", "", Work::AllocFree { bytes: SMALL }),
    ("alloc_free", "/1MiB", Work::AllocFree { bytes: 1 << 20 }),
    ("alloc_free", "/64MiB", Work::AllocFree { bytes: 64 << 20 }),
    ("launch", "", Work::Launch { live: 10 }),
    ("launch", "/1000_live", Work::Launch { live: 1000 }),
    ("launch", "/100000_live", Work::Launch { live: 100_000 }),
    ("steady_state", "", Work::SteadyState),
];

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400))
        .configure_from_args();
    // Its end fails the run if a benchmark leaked or, on the fake, broke a rule.
    let gpu = Gpu::builder()
        .unchecked()
        .settings(Settings::default().num_callers(0))
        .context(|context| context.reuse_memory(true))
        .build();
    let (table, device) = (gpu.backend().table(), gpu.device());
    for &benchmark @ (_, _, work) in BENCHMARKS {
        let policy = work.policy();
        measure(&mut criterion, benchmark, || Runtime::new(device, policy, work.cache_limit()));
        measure(&mut criterion, benchmark, || Driver::new(table, device, policy));
        if gpu.target() == Target::Cuda {
            measure(&mut criterion, benchmark, || Cuda::new(policy));
        }
    }
    criterion.final_summary();
}

fn measure<C: Contender>(
    criterion: &mut Criterion,
    (group, suffix, work): (&str, &str, Work),
    open: impl Fn() -> C,
) {
    let mut group = criterion.benchmark_group(group);
    // Samples of one length: the shortest of a rising series would be mostly their last wait.
    group.sampling_mode(SamplingMode::Flat);
    if let Work::FreeInFlight(_, Percentile99) = work {
        // Each takes a second if frees block.
        group.sample_size(10);
    }
    // Nothing is opened for a benchmark that the filter leaves out.
    let mut sampler = None;
    group.bench_function(format!("{}{suffix}", C::NAME), |bencher| {
        sampler.get_or_insert_with(|| work.prepare(open()))(bencher);
    });
}
