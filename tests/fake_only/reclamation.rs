//! When dropped memory is reused, and when and how it goes back to the driver.

use std::thread;
use std::time::Duration;

use level_zero_sys::Function::{
    zeEventHostSynchronize, zeEventQueryStatus, zeMemAllocDevice, zeMemFree, zeMemFreeExt,
};
use rstest::rstest;
use ze_runtime::interop::Ownership;
use ze_runtime::{
    Backend, Code, Context, DeviceBuffer, ErrorKind, Event, FreePolicy, IndirectAccess, Launch,
    ObjectKind, Queue, QueueMode, Result,
};
use ze_suite::native::Native;
use ze_suite::{Rig, Setup, ze};
use ze_testing::{Capability, Fake, Profile, Settings};

use crate::{every_setup, setup};

fn driver(deferred: bool, blocking: bool) -> Settings {
    Settings::default()
        .capability(Capability::DeferredFree, deferred)
        .capability(Capability::BlockingFree, blocking)
}

/// Launches a kernel with indirect access that touches nothing.
pub(crate) fn launch_indirect(code: Code<'_>, queue: &Queue) -> Result<Event> {
    // SAFETY: clang built the code.
    let module = unsafe { queue.context().module(code) }?;
    // SAFETY: the kernel does nothing.
    unsafe { queue.launch(Launch::new(&module.indirect_kernel("empty", IndirectAccess::ALL)?, 1)) }
}

fn live_blocks(rig: &Rig) -> u64 {
    rig.fake().live(ObjectKind::Memory)
}

#[test]
fn a_deferred_drop_makes_no_call_and_its_block_waits_for_earlier_launches_only() -> Result<()> {
    for setup in every_setup().iter().filter(|setup| setup.policy == FreePolicy::Deferred) {
        let rig = setup.rig();
        let (queue, other, buffer) = (rig.queue()?, rig.queue()?, rig.device_buffer::<u8>(1000)?);
        rig.fake().hold();
        launch_indirect(rig.code(), &queue)?;
        let (address, calls) = (buffer.address(), rig.fake().total_calls());
        drop(buffer);
        assert_eq!(rig.fake().total_calls(), calls);
        let second = rig.device_buffer::<u8>(1000)?;
        assert_ne!(second.address(), address);

        let gate = rig.user_event()?;
        other.wait_for([gate.event()])?;
        launch_indirect(rig.code(), &other)?;
        rig.fake().release();
        queue.finish()?;
        assert_eq!(rig.device_buffer::<u8>(1000)?.address(), address);
    }
    Ok(())
}

#[test]
fn a_blocking_drop_has_freed_its_block_on_return() -> Result<()> {
    for setup in every_setup().iter().filter(|setup| setup.policy == FreePolicy::Blocking) {
        let rig = setup.rig();
        let (queue, other, mut buffer) =
            (rig.queue()?, rig.queue()?, rig.device_buffer::<u8>(1000)?);
        queue.fill(&mut buffer, 1)?;
        launch_indirect(rig.code(), &other)?;
        drop(buffer);
        assert_eq!((live_blocks(&rig), rig.fake().pending()), (0, 0), "{setup:?}");
    }
    Ok(())
}

/// The block is out of the launch's reach, but the driver does not know that.
#[rstest]
#[case::deferred_first(driver(true, true), (0, 1))]
#[case::deferred(driver(true, false), (0, 1))]
#[case::blocking(driver(false, true), (0, 1))]
#[case::plain(driver(false, false), (1, 0))]
#[case::a_claimed_policy_is_refused(Settings::default().profile(Profile::Tgllp), (0, 1))]
fn trim_waits_for_the_launch_and_frees_by_the_first_policy(
    #[case] settings: Settings,
    #[case] plain_and_ext: (u64, u64),
) -> Result<()> {
    let rig = setup(settings).rig();
    let queue = rig.queue_builder().mode(QueueMode::Batched).build()?;
    drop(rig.device_buffer::<u8>(1000)?);
    launch_indirect(rig.code(), &queue)?;
    queue.flush()?;
    rig.trim()?;
    let balance = rig.ledger().balance();
    assert_eq!(
        (balance.calls(zeMemFree.name()), balance.calls(zeMemFreeExt.name())),
        plain_and_ext
    );
    assert_eq!(rig.statistics().bytes_cached, 0);
    Ok(())
}

#[rstest]
#[case::never_claimed(driver(false, true), 0)]
#[case::claimed_and_refused(Settings::default().profile(Profile::Tgllp), 1)]
fn a_missing_policy_is_tried_once_at_most(
    #[case] settings: Settings,
    #[case] refusals: u64,
) -> Result<()> {
    let rig = setup(settings).rig();
    drop([rig.device_buffer::<u8>(1)?, rig.device_buffer::<u8>(1)?]);
    rig.trim()?;
    assert_eq!(rig.fake().calls(zeMemFreeExt), 2 + refusals);
    Ok(())
}

#[rstest]
fn nothing_waits_behind_a_closed_gate(
    #[values(false, true)] blocking: bool,
    #[values(FreePolicy::Deferred, FreePolicy::Blocking)] policy: FreePolicy,
) -> Result<()> {
    let rig = Setup { policy, ..setup(driver(false, blocking)) }.rig_with(|it| it.cache_limit(0));
    let (queue, gate, early) = (rig.queue()?, rig.user_event()?, rig.device_buffer::<u8>(10)?);
    queue.wait_for([gate.event()])?;
    drop(early);
    launch_indirect(rig.code(), &queue)?;
    for size in 1..5 {
        queue.fill(&mut rig.device_buffer::<u8>(size)?, 1)?;
    }
    rig.trim()?;
    assert_eq!(rig.fake().calls(zeEventHostSynchronize), 0);
    drop(gate);
    queue.finish()?;
    assert_eq!(live_blocks(&rig), 0);
    Ok(())
}

#[rstest]
fn a_context_that_ends_under_anothers_launch_leaves_its_blocks_to_that_launch(
    #[values(false, true)] blocking: bool,
) -> Result<()> {
    let rig = setup(driver(false, blocking)).rig();
    let short_lived = Context::new(rig.device())?;
    drop(short_lived.device_buffer::<u8>(1000)?);
    let (queue, gate) = (rig.queue()?, rig.user_event()?);
    queue.wait_for([gate.event()])?;
    launch_indirect(rig.code(), &queue)?;

    short_lived.close()?;
    // The gate might have been another thread's, so it was worth a bounded wait.
    assert!(rig.fake().calls(zeEventHostSynchronize) > 0);
    assert_eq!((live_blocks(&rig), rig.fake().live(ObjectKind::Context)), (1, 2));
    drop(gate);
    queue.finish()?;
    assert_eq!((live_blocks(&rig), rig.fake().live(ObjectKind::Context)), (0, 1));
    // Nobody was waiting for that free, so it was not a blocking one.
    assert_eq!(rig.fake().calls(zeMemFreeExt), 0);
    Ok(())
}

#[rstest]
fn a_drain_covers_every_context_of_the_driver_through_any_backend(
    #[values(false, true)] older_launches: bool,
) -> Result<()> {
    let rig = setup(driver(false, false)).rig();
    // SAFETY: the fake outlives the backend.
    let backend =
        rig.fake().enter(|| unsafe { Backend::from_table("again", Fake::table().clone()) })?;
    let (older, newer) = (Context::clone(&rig), Context::new(&backend.default_device()?)?);
    let (launcher, freer) = if older_launches { (older, newer) } else { (newer, older) };
    drop(freer.device_buffer::<u8>(1000)?);
    launch_indirect(rig.code(), &launcher.queue()?)?;
    freer.trim()?;
    assert_eq!(live_blocks(&rig), 0);
    Ok(())
}

#[test]
fn a_buffer_may_outlive_its_context() -> Result<()> {
    for setup in every_setup() {
        let rig = setup.rig();
        let context = Context::builder(rig.device()).free_policy(setup.policy).build()?;
        let mut buffer = context.host_buffer::<u8>(3)?;
        context.queue_builder().mode(setup.mode).build()?.fill(&mut buffer, 9)?;
        drop(context);
        assert_eq!(buffer.read()?, [9; 3]);
        drop(buffer);
        assert_eq!((live_blocks(&rig), rig.fake().live(ObjectKind::Context)), (0, 1));
    }
    Ok(())
}

#[test]
fn memory_stays_under_the_limit_with_nobody_waiting() -> Result<()> {
    const LIMIT: usize = 16 << 10;
    for setup in every_setup() {
        let rig = setup.rig_with(|context| context.cache_limit(LIMIT));
        let (queue, empty) =
            (rig.queue()?, rig.module()?.indirect_kernel("empty", IndirectAccess::ALL)?);
        for round in 0..60 {
            let mut buffer = rig.device_buffer::<u8>(2048 + 16 * round)?;
            queue.fill(&mut buffer, 1)?;
            // SAFETY: the kernel does nothing.
            unsafe { queue.launch(Launch::new(&empty, 1)) }?;
        }
        assert!(rig.statistics().peak_bytes <= LIMIT, "{setup:?}: {:?}", rig.statistics());
        assert!(rig.fake().peak(ObjectKind::Memory) <= 16, "{setup:?}");
    }
    Ok(())
}

#[test]
fn running_out_of_memory_takes_back_what_is_cached_and_pending() -> Result<()> {
    const MIB: usize = 1 << 20;
    for setup in every_setup() {
        let rig = setup.rig();
        rig.fake().set_memory_budget(8 * MIB as u64);
        let (queue, mut pending) = (rig.queue()?, rig.device_buffer::<u8>(3 * MIB)?);
        drop(rig.device_buffer::<u8>(4 * MIB)?);
        queue.fill(pending.slice_mut(..1)?, 1)?;
        launch_indirect(rig.code(), &queue)?;
        drop(pending);
        let large = rig.device_buffer::<u8>(7 * MIB)?;

        let error = rig.device_buffer::<u8>(2 * MIB).unwrap_err();
        assert_eq!((error.kind(), error.call()), (ErrorKind::OutOfMemory, Some(zeMemAllocDevice)));
        drop(large);
        rig.device_buffer::<u8>(2 * MIB)?;
    }
    Ok(())
}

#[rstest]
#[case::reused(true, 1, 1024)]
#[case::exact_and_not_reused(false, 2, 1000)]
fn blocks_are_rounded_only_for_reuse(
    #[case] reuse: bool,
    #[case] allocations: u64,
    #[case] bytes: usize,
) -> Result<()> {
    let rig = setup(Settings::default()).rig_with(|context| context.reuse_memory(reuse));
    drop(rig.device_buffer::<u8>(1000)?);
    let _second = rig.device_buffer::<u8>(1000)?;
    assert_eq!(
        (rig.fake().calls(zeMemAllocDevice), rig.statistics().bytes_in_use),
        (allocations, bytes)
    );
    assert_eq!(live_blocks(&rig), 1);
    Ok(())
}

#[test]
fn the_largest_buffer_is_not_rounded_past_the_devices_limit() -> Result<()> {
    // Its limit is no size class.
    let rig = setup(Settings::default().profile(Profile::Tgllp)).rig();
    let largest = rig.device().max_allocation();
    let _buffer = rig.device_buffer::<u8>(largest)?;
    assert_eq!(rig.statistics().bytes_in_use, largest);
    Ok(())
}

#[test]
fn an_image_takes_back_what_is_cached_and_pending() -> Result<()> {
    let rig = setup(Settings::default().memory_budget(1 << 20)).rig();
    let (queue, pixels) = (rig.queue()?, rig.host_buffer::<u8>(512 * 512)?);
    drop(rig.device_buffer::<u8>(896 << 10)?);
    for _ in 0..10 {
        queue.copy_to_image(&pixels, &mut rig.image([512, 512])?)?;
    }
    assert_eq!(rig.ledger().balance().calls("zeImageCreate"), 10);
    Ok(())
}

#[test]
fn a_launch_that_waits_in_a_batch_does_not_stop_reuse() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let queue = rig.queue_builder().mode(QueueMode::Batched).build()?;
    launch_indirect(rig.code(), &queue)?;
    (0..100).try_for_each(|_| rig.device_buffer::<u8>(4).map(drop))?;
    assert_eq!(rig.fake().calls(zeMemAllocDevice), 1);
    Ok(())
}

#[test]
fn a_blocking_drop_does_not_wait_for_work_that_cannot_reach_the_block() -> Result<()> {
    let rig = Setup { policy: FreePolicy::Blocking, ..setup(Settings::default()) }.rig();
    let queue = rig.queue_builder().mode(QueueMode::Batched).batch_size(1).build()?;
    let mut buffer = rig.device_buffer::<u8>(4)?;
    queue.fill(&mut buffer, 1)?.wait()?;
    queue.barrier()?;
    drop(buffer);
    assert!(rig.fake().pending() > 0 && live_blocks(&rig) == 0);
    Ok(())
}

#[test]
fn a_blocking_drop_stops_waiting_when_a_gate_closes() -> Result<()> {
    let rig = Setup { policy: FreePolicy::Blocking, ..setup(Settings::default()) }.rig();
    let (queue, gate, mut buffer) = (rig.queue()?, rig.user_event()?, rig.device_buffer::<u8>(4)?);
    rig.fake().hold();
    queue.fill(&mut buffer, 1)?;
    thread::scope(|scope| {
        scope.spawn(|| drop(buffer));
        while rig.fake().calls(zeEventHostSynchronize) == 0 {
            thread::yield_now();
        }
        queue.wait_for([gate.event()])
    })?;
    assert_eq!(rig.statistics().bytes_pending, 4);
    Ok(())
}

#[test]
fn a_gate_of_one_context_does_not_keep_anothers_blocks() -> Result<()> {
    let rig = setup(driver(false, true)).rig();
    let (queue, gate, other) = (rig.queue()?, rig.user_event()?, Context::new(rig.device())?);
    queue.wait_for([gate.event()])?;
    drop(other.device_buffer::<u8>(4)?);
    other.close()?;
    assert_eq!(live_blocks(&rig), 0);
    Ok(())
}

#[test]
fn an_allocation_asks_about_the_oldest_command_only() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let queue = rig.queue()?;
    rig.fake().hold();
    (0..10).try_for_each(|_| queue.barrier().map(drop))?;
    let _buffer = rig.device_buffer::<u8>(1)?;
    assert_eq!(rig.fake().calls(zeEventQueryStatus), 1);
    Ok(())
}

#[rstest]
fn repeated_commands_hold_a_dropped_buffer_until_the_last_has_retired(
    #[values(false, true)] is_indirect: bool,
) -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, mut buffer) = (rig.queue()?, rig.device_buffer::<u8>(1024)?);
    let mut submit = || match is_indirect {
        true => launch_indirect(rig.code(), &queue),
        false => queue.fill(&mut buffer, 1),
    };
    let events = [submit()?, submit()?, submit()?];
    drop(buffer);
    let pending_after = |event: Event| event.wait().map(|()| rig.statistics().bytes_pending);
    assert_eq!(events.map(pending_after).map(Result::unwrap), [1024, 1024, 0]);
    Ok(())
}

#[rstest]
#[case::large(1025 << 20, 1200 << 20)]
#[case::small(1025 << 10, 1200 << 10)]
fn rounding_never_costs_a_buffer_its_place(
    #[case] bytes: usize,
    #[case] budget: u64,
) -> Result<()> {
    setup(Settings::default().memory_budget(budget)).rig().device_buffer::<u8>(bytes).map(drop)
}

#[rstest]
fn an_allocation_outwaits_a_slow_command_whose_memory_it_needs(
    #[values(false, true)] is_of_another_context: bool,
) -> Result<()> {
    let slice = Duration::from_millis(100);
    let rig = setup(Settings::default().memory_budget(8 << 20)).rig_with(|it| it.wait_slice(slice));
    let other = Context::builder(rig.device()).wait_slice(slice).build()?;
    let mut old = rig.device_buffer::<u8>(5 << 20)?;
    rig.fake().hold();
    match is_of_another_context {
        true => launch_indirect(rig.code(), &other.queue()?)?,
        false => rig.queue()?.fill(&mut old, 1)?,
    };
    drop(old);
    thread::scope(|scope| {
        let allocator = scope.spawn(|| rig.device_buffer::<u8>(7 << 20).map(drop));
        // More slices than a bounded wait has.
        while rig.fake().calls(zeEventHostSynchronize) < 13 && !allocator.is_finished() {
            thread::park_timeout(slice / 10);
        }
        rig.fake().release();
        allocator.join().unwrap()
    })
}

#[test]
fn an_allocation_that_no_wait_can_help_fails_at_once() -> Result<()> {
    let rig = setup(Settings::default().memory_budget(8 << 20)).rig();
    let mut kept = rig.device_buffer::<u8>(5 << 20)?;
    rig.fake().hold();
    rig.queue()?.fill(&mut kept, 1)?;
    assert_eq!(rig.device_buffer::<u8>(7 << 20).unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(rig.fake().calls(zeEventHostSynchronize), 0);
    Ok(())
}

#[test]
fn a_block_that_cannot_be_freed_yet_stays_in_the_cache() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, gate) = (rig.queue()?, rig.user_event()?);
    drop(rig.device_buffer::<u8>(1024)?);
    queue.wait_for([gate.event()])?;
    launch_indirect(rig.code(), &queue)?;
    rig.trim()?;
    let waits = rig.fake().calls(zeEventHostSynchronize);
    assert_eq!((rig.statistics().bytes_cached, waits), (1024, 0));
    Ok(())
}

#[test]
fn a_launch_waits_for_the_earlier_ones_after_they_have_cost_an_allocation() -> Result<()> {
    let rig = setup(Settings::default().memory_budget(8 << 20)).rig();
    let queue = rig.queue()?;
    drop(rig.device_buffer::<u8>(5 << 20)?);
    rig.fake().hold();
    launch_indirect(rig.code(), &queue)?;
    assert!(rig.nonblocking().device_buffer::<u8>(7 << 20).is_err());
    rig.fake().release();
    assert_eq!(live_blocks(&rig), 1);
    launch_indirect(rig.code(), &queue)?;
    assert_eq!(live_blocks(&rig), 0);
    Ok(())
}

#[test]
fn trim_waits_for_no_launch_to_let_go_of_borrowed_memory() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (native, queue) = (Native::of(&rig), rig.queue()?);
    let pointer = native.device_memory(4);
    // SAFETY: the memory is freed only after the buffer is dropped and the queue has finished.
    let lent: DeviceBuffer<u8> =
        unsafe { rig.import_buffer(pointer.cast(), 4, Ownership::Borrowed) }?;
    drop(lent);
    launch_indirect(rig.code(), &queue)?;
    rig.trim()?;
    assert_eq!(rig.fake().calls(zeEventHostSynchronize), 0);
    queue.finish()?;
    ze!(native, zeMemFree(native.context, pointer));
    Ok(())
}
