//! Ten times the work holds no more memory, whether or not anyone waits for it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use level_zero_sys::*;
use ze_fake::Fake;
use ze_report::Rule;
use ze_validate::Options;

use crate::gpu::*;
use crate::layered::Layered;

thread_local! {
    /// The bytes that this thread has allocated and not freed.
    static HELD: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size().cast_signed());
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size().cast_signed());
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Runs `round` until every bounded store is full, then for as many rounds again as `more` says.
#[track_caller]
fn assert_flat(warm_up: u64, more: u64, mut round: impl FnMut()) {
    let start = HELD.get();
    let mut peak = |rounds| (0..rounds).map(|_| (round(), HELD.get() - start).1).max().unwrap_or(0);
    let (early, late) = (peak(warm_up), peak(scaled(more)));
    println!("{early} B after {warm_up} rounds, and {late} B after {} more", scaled(more));
    assert!(late <= early + 4096);
}

#[test]
fn commands_that_nobody_waits_for() {
    let gpu = Gpu::default();
    let (ordered, other, unordered) = (gpu.in_order(), gpu.in_order(), gpu.immediate());
    let (counter, flag, memory) =
        (gpu.counter_event(), gpu.event(), [(); 3].map(|()| gpu.memory()));
    let kernel = gpu.kernel(c"idle", &[]);
    ok!(zeKernelSetGroupSize(kernel, 1, 1, 1));
    ok!(zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED));
    barrier(ordered, counter, &[]);
    assert_flat(400, 3000, || {
        copy(ordered, memory[0], memory[1], counter, &[counter]);
        fill(other, memory[0], counter, &[counter]);
        launch(unordered, kernel, 64);
        copy(unordered, memory[2], memory[1], flag, &[]);
        barrier(unordered, NO_EVENT, &[flag]);
        ok!(zeCommandListAppendEventReset(unordered, flag));
    });
    assert_eq!(gpu.rules(), [].into());
}

#[test]
fn commands_behind_a_signal_that_a_layer_did_not_see() {
    let options = Options { num_callers: 0, ..Options::default() };
    let gpu = Layered::with(settings(), Fake::table().clone(), options);
    let (list, gate) = (gpu.in_order(), gpu.event());
    // SAFETY: the call has no pointers.
    unsafe { Fake::table().zeEventHostSignal(gate) };
    ok!(zeEventQueryStatus(gate));
    assert_flat(100, 300, || {
        barrier(list, NO_EVENT, &[gate]);
        finish(list);
    });
    assert_eq!(gpu.found(), [Rule::Incomplete]);
}

#[test]
fn objects_that_come_and_go_and_findings_that_repeat() {
    let gpu = Gpu::default();
    let (pool, steady) = (gpu.pool(1), gpu.in_order());
    assert_flat(6000, 3000, || {
        let (list, event, memory) = (gpu.in_order(), event_in(pool, 0), gpu.memory());
        fill(list, memory, event, &[]);
        fill(steady, memory, NO_EVENT, &[event]);
        ok!(zeCommandListDestroy(list));
        ok!(zeEventDestroy(event));
        gpu.free(memory);
    });
    assert_eq!(gpu.fake.findings().len(), 3);
}

#[test]
fn a_burst_of_busy_lists_does_not_weigh_on_later_commands() {
    let gpu = Gpu::default();
    let list = gpu.in_order();
    let weight = || {
        let start = HELD.get();
        (0..100).for_each(|_| barrier(list, NO_EVENT, &[]));
        let weight = HELD.get() - start;
        finish(list);
        weight
    };
    let before = weight();
    (0..300).for_each(|_| barrier(gpu.in_order(), NO_EVENT, &[]));
    ok!(zeDeviceSynchronize(gpu.device));
    assert!(weight() <= 2 * before);
}

#[test]
fn readers_that_are_each_ordered_after_the_last_or_seen() {
    for is_chained in [false, true] {
        let gpu = Gpu::default();
        let (lists, source, to) = ([gpu.immediate(), gpu.immediate()], gpu.memory(), gpu.memory());
        let (events, mut turn) = ([gpu.event(), gpu.event()], 0);
        ok!(zeEventHostSignal(events[1]));
        assert_flat(2000, 1000, || {
            let (list, own, other) = (lists[turn], events[turn], events[1 - turn]);
            barrier(list, NO_EVENT, &[other]);
            ok!(zeCommandListAppendEventReset(list, other));
            // A command that nothing waits for keeps the others from being seen as a prefix.
            ok!(zeCommandListAppendMemoryCopy(
                list,
                to,
                source,
                0,
                NO_EVENT,
                0,
                std::ptr::null_mut()
            ));
            copy(list, to, source, own, &[]);
            if !is_chained {
                wait(own);
            }
            turn = 1 - turn;
        });
        assert_eq!(gpu.rules(), [].into());
    }
}

/// What `work` adds to the heap of a fake that runs commands only when it is stepped.
fn weight(work: impl FnOnce(&Gpu)) -> isize {
    let gpu = Gpu::new(settings().schedule(ze_fake::Schedule::Manual));
    let start = HELD.get();
    work(&gpu);
    while gpu.fake.step() {}
    let weight = HELD.get() - start;
    assert_eq!(gpu.fake.findings(), []);
    weight
}

#[test]
fn the_rows_of_a_region_weigh_nothing() {
    let rows = |height| {
        weight(|gpu| {
            let [to, from] = [(); 2].map(|()| (gpu.shared(8 * height), 8));
            copy_rows(gpu.in_order(), to, from, (4, height), NO_EVENT, &[]);
        })
    };
    assert!(rows(50_000) <= rows(500) + 4096);
}

#[test]
fn a_chain_of_lists_weighs_about_as_much_as_its_links() {
    let chain = |links| {
        weight(|gpu| {
            let (pool, memory) = (gpu.pool(links), gpu.memory());
            (0..links).fold(None, |before, link| {
                let done = event_in(pool, link);
                fill(gpu.in_order(), memory, done, Option::as_slice(&before));
                Some(done)
            });
        })
    };
    assert!(chain(2048) <= 12 * chain(256));
}
