//! Mistakes inside kernels, beyond their bounds.

use ze_fake::{Profile, Settings};
use ze_report::Rule;

use super::{snapshot, snapshot_with};
use crate::gpu::*;
use crate::inside::{device_memory, host_memory, kernel, reach_far, run};

#[test]
fn kernel_race() {
    let exchange = |gpu: &Gpu, distance: u32| {
        let kernel = kernel(gpu, c"exchange", &[gpu.memory()]);
        set_argument(kernel, 1, &distance);
        run(gpu, kernel, 64);
    };
    snapshot(
        Rule::KernelRace,
        &[
            ("no barrier", &|gpu| exchange(gpu, 32)),
            ("no sub-group barrier", &|gpu| exchange(gpu, 1)),
            ("between groups", &|gpu| run(gpu, kernel(gpu, c"shift", &[gpu.memory()]), 128)),
        ],
    );
}

#[test]
fn uninitialized_read() {
    snapshot(
        Rule::UninitializedRead,
        &[
            ("a copy of new memory", &|gpu| {
                let (list, copied) = (gpu.in_order(), device_memory(gpu, 2 * BYTES));
                copy(list, copied, device_memory(gpu, BYTES), NO_EVENT, &[]);
                launch(list, kernel(gpu, c"increment", &[copied]), 64);
            }),
            ("local memory", &|gpu| run(gpu, kernel(gpu, c"tally", &[gpu.memory()]), 64)),
        ],
    );
}

#[test]
fn misaligned_access() {
    snapshot(
        Rule::MisalignedAccess,
        &[("a vector at an odd index", &|gpu| {
            run(
                gpu,
                kernel(gpu, c"add_pairs", &[gpu.memory(), gpu.memory().wrapping_byte_add(4)]),
                64,
            );
        })],
    );
}

#[test]
fn sub_group_divergence() {
    snapshot_with(
        Rule::BarrierDivergence,
        "barrier-divergence-sub-group",
        Settings::default().sub_group_size(8),
        &[
            ("a reduction under a guard", &|gpu| {
                run(gpu, kernel(gpu, c"sum_of_some", &[gpu.memory()]), 64);
            }),
            ("a shuffle for wider sub-groups", &|gpu| {
                run(gpu, kernel(gpu, c"other_half", &[gpu.memory()]), 64);
            }),
        ],
    );
}

#[test]
fn what_the_device_can_access() {
    let dg2 = || Settings::default().profile(Profile::Dg2);
    snapshot_with(
        Rule::UnsupportedAccess,
        "unsupported-access",
        dg2(),
        &[("an atomic on host memory", &|gpu| {
            run(gpu, kernel(gpu, c"count", &[host_memory(gpu)]), 64);
        })],
    );
    snapshot_with(
        Rule::InvalidArgument,
        "invalid-argument-huge-buffer",
        dg2(),
        &[("no build option", &|gpu| reach_far(gpu, c"", 0))],
    );
    snapshot_with(
        Rule::OutOfBounds,
        "out-of-bounds-heap",
        dg2(),
        &[("a pointer to the heap", &|gpu| {
            let mut heap = vec![0_u32; WORDS];
            run(gpu, kernel(gpu, c"set_even", &[heap.as_mut_ptr().cast()]), 64);
        })],
    );
}
