//! Mistakes in work for the device: what is in flight, its order, and what kernels do.

use std::ptr::{null, null_mut};

use level_zero_sys::*;
use ze_fake::{IndirectAccess, Settings};
use ze_report::Rule;

use super::{Shape, snapshot, snapshot_with};
use crate::gpu::*;

/// What a pending submission names.
struct Submission {
    queue: Queue,
    list: List,
    fence: ze_fence_handle_t,
    kernel: Kernel,
    awaited: Event,
    signalled: Event,
}

fn pending(gpu: &Gpu) -> Submission {
    let (queue, list, awaited, signalled) = (gpu.queue(), gpu.list(), gpu.event(), gpu.event());
    let (kernel, fence) = (gpu.kernel(c"idle", &[]), fence(queue));
    ok!(zeEventHostSignal(awaited));
    launch(list, kernel, 64);
    fill(list, gpu.memory(), signalled, &[awaited]);
    submit_with(queue, list, fence);
    Submission { queue, list, fence, kernel, awaited, signalled }
}

/// Launches a kernel that writes to memory which no argument names, and gives that memory.
fn launch_through_a_table(gpu: &Gpu, indirect: u32) -> Memory {
    let (table, target) = (gpu.memory(), gpu.memory());
    write(table, 0, target);
    let kernel = gpu.kernel(c"number_through", &[table]);
    ok!(zeKernelSetIndirectAccess(kernel, indirect));
    launch(gpu.in_order(), kernel, 64);
    target
}

#[test]
fn destroy_in_flight() {
    snapshot(
        Rule::DestroyInFlight,
        &[
            ("an event that is signalled", &|gpu| ok!(zeEventDestroy(pending(gpu).signalled))),
            ("an event that is awaited", &|gpu| ok!(zeEventDestroy(pending(gpu).awaited))),
            ("a kernel", &|gpu| ok!(zeKernelDestroy(pending(gpu).kernel))),
            ("a fence", &|gpu| ok!(zeFenceDestroy(pending(gpu).fence))),
            ("a list", &|gpu| ok!(zeCommandListDestroy(pending(gpu).list))),
            ("a queue", &|gpu| ok!(zeCommandQueueDestroy(pending(gpu).queue))),
            ("an immediate list", &|gpu| {
                let list = gpu.immediate();
                fill(list, gpu.memory(), NO_EVENT, &[]);
                ok!(zeCommandListDestroy(list));
            }),
            ("a context", &|gpu| {
                barrier(gpu.immediate(), NO_EVENT, &[]);
                ok!(zeContextDestroy(gpu.context));
            }),
        ],
    );
}

const UNDER_INDIRECT_ACCESS: [Shape; 2] = [
    ("memory that an indirect kernel touches", &|gpu| {
        gpu.free(launch_through_a_table(gpu, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED));
    }),
    ("memory that it does not touch", &|gpu| {
        let other = gpu.memory();
        launch_through_a_table(gpu, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED);
        gpu.free(other);
    }),
];

#[test]
fn free_in_flight() {
    snapshot(
        Rule::FreeInFlight,
        &[
            ("the source of a copy", &|gpu| {
                let (list, from) = (gpu.list(), gpu.memory());
                copy(list, gpu.memory(), from, NO_EVENT, &[]);
                submit(gpu.queue(), list);
                gpu.free(from);
            }),
            ("a kernel's argument", &|gpu| {
                let memory = gpu.memory();
                launch(gpu.in_order(), gpu.kernel(c"number", &[memory]), 64);
                gpu.free(memory);
            }),
            ("an eviction", &|gpu| {
                let memory = gpu.memory();
                ok!(zeContextMakeMemoryResident(gpu.context, gpu.device, memory, BYTES));
                fill(gpu.in_order(), memory, NO_EVENT, &[]);
                ok!(zeContextEvictMemory(gpu.context, gpu.device, memory, BYTES));
            }),
            UNDER_INDIRECT_ACCESS[0],
            UNDER_INDIRECT_ACCESS[1],
        ],
    );
}

#[test]
fn free_in_flight_by_touch() {
    let settings = Settings::default().indirect_access(IndirectAccess::Touched);
    snapshot_with(Rule::FreeInFlight, "free-in-flight-touched", settings, &UNDER_INDIRECT_ACCESS);
}

#[test]
fn reset_in_flight() {
    snapshot(
        Rule::ResetInFlight,
        &[
            ("an event that is signalled", &|gpu| ok!(zeEventHostReset(pending(gpu).signalled))),
            ("an event that is awaited", &|gpu| ok!(zeEventHostReset(pending(gpu).awaited))),
            ("a fence", &|gpu| ok!(zeFenceReset(pending(gpu).fence))),
            ("a list", &|gpu| ok!(zeCommandListReset(pending(gpu).list))),
            ("a reset on the device", &|gpu| {
                let event = pending(gpu).signalled;
                ok!(zeCommandListAppendEventReset(gpu.immediate(), event));
            }),
        ],
    );
}

#[test]
fn data_race() {
    snapshot(
        Rule::DataRace,
        &[
            ("a fill and a copy on two lists", &|gpu| {
                let memory = gpu.memory();
                fill(gpu.in_order(), memory, NO_EVENT, &[]);
                copy(gpu.in_order(), gpu.memory(), memory, NO_EVENT, &[]);
            }),
            ("two fills on one list", &|gpu| {
                let (list, memory) = (gpu.list(), gpu.memory());
                (0..2).for_each(|_| fill(list, memory, NO_EVENT, &[]));
                submit(gpu.queue(), list);
            }),
            ("two kernels", &|gpu| {
                let total = gpu.memory();
                write(total, 0, 0_u32);
                launch(gpu.in_order(), gpu.kernel(c"count", &[total]), 64);
                launch(gpu.in_order(), gpu.kernel(c"number", &[total]), 64);
            }),
        ],
    );
}

#[test]
fn deadlock() {
    snapshot(
        Rule::Deadlock,
        &[
            ("nothing signals the event", &|gpu| {
                ze!(zeEventHostSynchronize(gpu.event(), FOREVER));
            }),
            ("its list was never submitted", &|gpu| {
                let done = gpu.event();
                barrier(gpu.list(), done, &[]);
                ze!(zeEventHostSynchronize(done, FOREVER));
            }),
            ("a chain that ends at the host", &|gpu| {
                let (list, gate, between) = (gpu.in_order(), gpu.event(), gpu.event());
                barrier(gpu.in_order(), between, &[gate]);
                fill(list, gpu.memory(), NO_EVENT, &[between]);
                ze!(zeCommandListHostSynchronize(list, FOREVER));
            }),
            ("a circle", &|gpu| {
                let (list, event) = (gpu.immediate(), gpu.event());
                fill(list, gpu.memory(), NO_EVENT, &[event]);
                fill(list, gpu.memory(), event, &[]);
                ze!(zeCommandListHostSynchronize(list, FOREVER));
            }),
            ("a fence that was never submitted", &|gpu| {
                ze!(zeFenceHostSynchronize(fence(gpu.queue()), FOREVER));
            }),
        ],
    );
}

#[test]
fn signal_without_reset() {
    snapshot(
        Rule::SignalWithoutReset,
        &[
            ("an event", &|gpu| {
                let event = gpu.event();
                ok!(zeEventHostSignal(event));
                barrier(gpu.immediate(), event, &[]);
            }),
            ("a fence", &|gpu| {
                let Submission { queue, fence, .. } = pending(gpu);
                drain(queue);
                submit_with(queue, gpu.list(), fence);
            }),
        ],
    );
}

#[test]
fn out_of_bounds() {
    snapshot(
        Rule::OutOfBounds,
        &[
            ("a copy", &|gpu| {
                copy(gpu.in_order(), gpu.memory(), gpu.shared(BYTES - 1), NO_EVENT, &[]);
            }),
            ("a fill", &|gpu| {
                fill(gpu.in_order(), gpu.memory().wrapping_byte_add(4), NO_EVENT, &[]);
            }),
            ("a kernel in global memory", &|gpu| {
                launch(gpu.in_order(), gpu.kernel(c"number", &[gpu.memory()]), WORDS + 64);
            }),
            ("a kernel in local memory", &|gpu| {
                let (list, memory) = (gpu.in_order(), gpu.memory());
                let kernel = gpu.kernel(c"reverse", &[memory]);
                ok!(zeKernelSetArgumentValue(kernel, 1, 128, null()));
                fill(list, memory, NO_EVENT, &[]);
                launch(list, kernel, 64);
            }),
            ("a kernel through null", &|gpu| {
                launch(gpu.in_order(), gpu.kernel(c"number", &[null_mut()]), 64);
            }),
        ],
    );
}

#[test]
fn not_resident() {
    snapshot(Rule::NotResident, &[("a stored pointer", &|gpu| _ = launch_through_a_table(gpu, 0))]);
}

#[test]
fn barrier_divergence() {
    snapshot(
        Rule::BarrierDivergence,
        &[("one work-item stays away", &|gpu| {
            let kernel = gpu.kernel(c"meet", &[gpu.memory()]);
            set_argument(kernel, 1, &63_u32);
            launch(gpu.in_order(), kernel, 64);
        })],
    );
}

#[test]
fn endless_kernel() {
    snapshot_with(
        Rule::EndlessKernel,
        "endless-kernel",
        Settings::default().kernel_steps(1000),
        &[
            ("a loop", &|gpu| {
                let flag = gpu.memory();
                write(flag, 0, 1_u32);
                launch(gpu.in_order(), gpu.kernel(c"wait_for_zero", &[flag]), 64);
            }),
            ("a huge launch", &|gpu| {
                let (list, kernel) = (gpu.in_order(), gpu.kernel(c"idle", &[]));
                let groups = ze_group_count_t {
                    groupCountX: u32::MAX,
                    groupCountY: u32::MAX,
                    groupCountZ: 1,
                };
                ok!(zeCommandListAppendLaunchKernel(
                    list,
                    kernel,
                    &groups,
                    NO_EVENT,
                    0,
                    null_mut()
                ));
            }),
        ],
    );
}
