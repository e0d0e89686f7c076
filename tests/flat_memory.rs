//! Ten times the operations, none of which waits, hold no more memory: in the runtime and the fake
//! together. It is a program of its own, because it counts every allocation of the process.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ze_runtime::{FreePolicy, IndirectAccess, Launch, QueueMode, Result};
use ze_suite::{Setup, scaled};

struct Counting;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: it passes everything on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn ten_times_the_work_holds_no_more_memory() -> Result<()> {
    const OPERATIONS_PER_ROUND: u64 = 5;
    let [modern, .., old] = Setup::drivers();
    let rig = Setup::new(QueueMode::Immediate, FreePolicy::Deferred);
    for rig in [rig.clone().on_fake(modern).rig(), rig.on_fake(old).rig()] {
        let (first, second) = (rig.queue()?, rig.queue_builder().mode(QueueMode::Batched).build()?);
        let empty = rig.module()?.indirect_kernel("empty", IndirectAccess::ALL)?;
        let mut sink = rig.device_buffer::<u8>(64)?;
        let mut peak_during = |operations: u64| -> Result<usize> {
            PEAK.store(0, Relaxed);
            for _ in 0..operations / OPERATIONS_PER_ROUND {
                let mut buffer = rig.device_buffer::<u8>(64)?;
                first.fill(&mut buffer, 1)?;
                // SAFETY: the kernel does nothing.
                unsafe { first.launch(Launch::new(&empty, 1)) }?;
                second.copy(&buffer, &mut sink)?;
            }
            Ok(PEAK.load(Relaxed) + rig.statistics().peak_bytes)
        };
        let operations = scaled(10_000);
        let (early, late) = (peak_during(operations)?, peak_during(9 * operations)?);
        println!(
            "{}: {early} bytes after {operations} operations, {late} after ten times that",
            rig.device()
        );
        // Two bytes for each round would be more than this.
        assert!(late <= early + 32_000, "{early} bytes grew to {late}");
    }
    Ok(())
}
