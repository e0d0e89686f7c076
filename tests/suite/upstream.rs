//! The scenarios of five bugs in Intel's SYCL runtime (intel/llvm), through this runtime.
//! `fake_only/upstream.rs` has each bug itself, as raw calls.

use std::thread;

use rstest::rstest;
use ze_runtime::interop::Ownership;
use ze_runtime::{Context, DeviceBuffer, FreePolicy, ObjectKind, QueueMode, Result};
use ze_suite::native::Native;
use ze_suite::{Setup, ze};
use ze_testing::{Gpu, Need, gpu};

/// intel/llvm#2838.
#[rstest]
fn a_partly_used_pool_goes_with_its_context(
    gpu: Gpu,
    #[values(0, 1, 255, 256, 257, 2000)] events: u64,
    #[values(1, 8)] threads: u64,
) -> Result<()> {
    let taken = thread::scope(|scope| {
        let share = |thread| (thread..events).step_by(threads as usize).map(|_| gpu.user_event());
        let takers =
            Vec::from_iter((0..threads).map(|it| scope.spawn(move || Vec::from_iter(share(it)))));
        takers.into_iter().flat_map(|taker| taker.join().unwrap()).collect::<Result<Vec<_>>>()
    })?;
    let balance = gpu.ledger().balance();
    assert_eq!(balance.calls("zeEventCreate"), events);
    assert_eq!(balance.calls("zeEventPoolCreate"), events.div_ceil(256));
    drop(taken);
    let verdict = gpu.verdict();
    assert!(verdict.is_clean(), "{verdict}");
    assert_eq!(verdict.report.balance.calls("zeEventPoolDestroy"), events.div_ceil(256));
    Ok(())
}

/// intel/llvm#6073.
#[rstest]
fn a_command_that_nobody_waits_for_lets_go_of_its_kernel(
    #[values(QueueMode::Immediate, QueueMode::Batched)] mode: QueueMode,
) -> Result<()> {
    let rig = Setup::new(mode, FreePolicy::Deferred).rig();
    let (queue, other, kernels) = (rig.queue()?, rig.queue()?, rig.kernels()?);
    queue.wait_for([&other.barrier()?, rig.user_event()?.event()])?;
    kernels.add(&queue, &mut other.upload(&[0_u32; 4])?, 1)?;
    drop(kernels);
    assert_eq!(rig.ledger().balance().live(ObjectKind::Kernel), 1);
    // Later commands retire it, at the latest when the queue is full.
    for _ in 0..600 {
        queue.barrier()?;
    }
    let balance = rig.ledger().balance();
    assert_eq!((balance.live(ObjectKind::Kernel), balance.live(ObjectKind::Module)), (0, 0));
    Ok(())
}

/// intel/llvm#8792.
#[rstest]
fn borrowed_memory_does_not_keep_the_context() -> Result<()> {
    let rig = Setup::new(QueueMode::Immediate, FreePolicy::Deferred).rig();
    let (native, queue, kernels) = (Native::of(&rig), rig.queue()?, rig.kernels()?);
    let pointer = native.device_memory(4);
    // SAFETY: the memory is of this context, and freed only after the queue has finished.
    let mut borrowed: DeviceBuffer<u32> =
        unsafe { rig.import_buffer(pointer.cast(), 1, Ownership::Borrowed) }?;
    queue.fill(&mut borrowed, 1)?;
    // SAFETY: the memory is alive, and only an earlier command of this queue writes it.
    unsafe { kernels.follow(&queue, &[borrowed.address()]) }?;
    drop(borrowed);
    queue.finish()?;
    ze!(native, zeMemFree(native.context, pointer));
    drop((queue, kernels));
    let verdict = rig.verdict();
    assert!(verdict.is_clean(), "{verdict}");
    assert_eq!(verdict.report.balance.calls("zeContextDestroy"), 1);
    Ok(())
}

/// intel/llvm#3334.
#[rstest]
fn waits_take_no_lists_and_the_table_balances(gpu: Gpu) -> Result<()> {
    let context = Context::new(gpu.device())?;
    let queue = context.queue_builder().mode(QueueMode::Batched).build()?;
    for _ in 0..100 {
        queue.wait_for([])?.wait()?;
        queue.finish()?;
    }
    assert!(
        gpu.ledger().balance().to_string().contains("zeCommandListDestroy = 0     ---> LEAK = 1")
    );
    drop((queue, context));
    let table = gpu.verdict().report.balance.to_string();
    assert!(!table.contains("LEAK"), "{table}");
    Ok(())
}

/// intel/llvm#17375.
#[rstest]
fn memory_is_freed_while_indirect_kernels_keep_coming(
    #[values(QueueMode::Immediate, QueueMode::Batched)] mode: QueueMode,
    #[values(FreePolicy::Deferred, FreePolicy::Blocking)] policy: FreePolicy,
) -> Result<()> {
    const LIMIT: usize = 64 << 10;
    let rig = Setup::new(mode, policy).rig_with(|context| context.cache_limit(LIMIT));
    let (queue, kernels) = (rig.queue()?, rig.kernels()?);
    let mut results = Vec::new();
    for round in 0..100 {
        // The sizes grow, so that the cache cannot serve them and memory must go back.
        let mut words = rig.device_buffer(1024 + 32 * round as usize)?;
        queue.fill(&mut words, round)?;
        // SAFETY: the buffer is alive, and only an earlier command of this queue writes it.
        results.push(unsafe { kernels.follow(&queue, &[words.address()]) }?);
    }
    let statistics = rig.statistics();
    assert!(statistics.peak_bytes < 2 * LIMIT, "{statistics:?}");
    rig.require(Need::Execution);
    for (round, result) in (0..).zip(&results) {
        assert_eq!(queue.read(result)?, [round]);
    }
    Ok(())
}
