//! When events, lists and queues are recycled and released.

use level_zero_sys::Function::*;
use rstest::rstest;
use ze_runtime::{FreePolicy, ObjectKind, QueueMode, Result};
use ze_suite::Setup;
use ze_testing::{Capability, Fault, Settings};

use crate::{every_setup, setup};

#[test]
fn an_event_is_recycled_only_after_its_signaller_its_waiters_and_its_users() -> Result<()> {
    let rig = setup(Settings::default().capability(Capability::CounterBasedEvents, false)).rig();
    let (signaller, waiter, gate) = (rig.queue()?, rig.queue()?, rig.user_event()?);
    let event = signaller.barrier()?;
    let (user, handle) = (event.clone(), event.native()?);
    let held = waiter.wait_for([&event, gate.event()])?;
    drop(event);
    signaller.finish()?;
    drop(user);
    assert_eq!(rig.fake().calls(zeEventHostReset), 0);

    gate.signal()?;
    held.wait()?;
    assert_eq!(rig.fake().calls(zeEventHostReset), 1);
    assert_eq!(signaller.barrier()?.native()?, handle);
    Ok(())
}

/// Intel's driver writes to that list when it resets the event.
#[test]
fn an_immediate_list_lives_until_the_events_that_it_signalled_are_reset() -> Result<()> {
    let rig = setup(Settings::default().capability(Capability::CounterBasedEvents, false)).rig();
    let calls = || [zeEventHostReset, zeCommandListDestroy].map(|it| rig.fake().calls(it));
    let event = rig.queue()?.barrier()?;
    rig.finish()?;
    assert_eq!(calls(), [0, 0]);
    drop(event);
    assert_eq!(calls(), [1, 1]);
    Ok(())
}

#[rstest]
#[case::counter_based(Settings::default(), true, 0)]
#[case::switched_off(Settings::default(), false, 5)]
#[case::not_on_two_devices(Settings::default().devices(2), true, 5)]
fn counter_based_events_need_no_reset(
    #[case] settings: Settings,
    #[case] wanted: bool,
    #[case] resets: u64,
) -> Result<()> {
    let rig = setup(settings).rig_with(|context| context.counter_events(wanted));
    let queue = rig.queue()?;
    (0..5).try_for_each(|_| queue.barrier()?.wait())?;
    assert_eq!((rig.fake().calls(zeEventCreate), rig.fake().calls(zeEventHostReset)), (1, resets));
    Ok(())
}

#[test]
fn spare_pools_are_released_during_the_run() -> Result<()> {
    let rig = setup(Settings::default()).rig_with(|context| context.event_pool_size(4));
    let mut survivors = Vec::new();
    for _ in 0..10 {
        let mut burst = (0..200).map(|_| rig.user_event()).collect::<Result<Vec<_>>>()?;
        assert!(rig.fake().live(ObjectKind::EventPool) <= 53);
        survivors.extend(burst.pop());
        drop(burst);
        // Each survivor may keep a pool, and the spare events fill five at most.
        assert!(rig.fake().live(ObjectKind::EventPool) <= survivors.len() as u64 + 5);
    }
    drop(survivors);
    rig.trim()?;
    assert_eq!(rig.fake().live(ObjectKind::EventPool), 0);
    Ok(())
}

#[test]
fn work_that_nobody_waits_for_needs_few_events_and_lists() -> Result<()> {
    for setup in every_setup().iter().step_by(3) {
        let rig = setup.rig();
        let queue = rig.queue()?;
        (0..1500).try_for_each(|_| queue.barrier().map(drop))?;
        assert!(rig.fake().peak(ObjectKind::Event) <= 520, "{setup:?}");
        assert!(rig.fake().peak(ObjectKind::CommandList) <= 20, "{setup:?}");
    }
    Ok(())
}

#[test]
fn a_queue_behind_a_gate_grows_without_waiting() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, gate) = (rig.queue()?, rig.user_event()?);
    queue.wait_for([gate.event()])?;
    (0..2000).try_for_each(|_| queue.barrier().map(drop))?;
    assert_eq!((rig.fake().pending(), rig.fake().calls(zeEventHostSynchronize)), (2001, 0));
    assert_eq!(rig.fake().calls(zeEventQueryStatus), 2000 / 64 - 1);
    Ok(())
}

#[test]
fn a_batch_goes_when_it_is_full_flushed_depended_on_or_dropped() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, other) =
        (rig.queue_builder().mode(QueueMode::Batched).batch_size(3).build()?, rig.queue()?);
    let sent = || rig.fake().calls(zeCommandQueueExecuteCommandLists);
    let first = queue.barrier()?;
    queue.barrier()?;
    assert_eq!(sent(), 0);
    queue.barrier()?;
    assert_eq!(sent(), 1);

    let fourth = queue.barrier()?;
    first.wait()?;
    assert_eq!(sent(), 1);
    other.wait_for([&fourth])?;
    assert_eq!(sent(), 2);
    queue.flush()?;
    assert_eq!(sent(), 2);
    queue.barrier()?;
    drop(queue);
    assert_eq!(sent(), 3);
    Ok(())
}

#[test]
fn dropped_queues_are_destroyed_once_their_work_is_seen() -> Result<()> {
    for setup in every_setup().iter().step_by(3) {
        let rig = setup.rig();
        (0..100).try_for_each(|_| rig.queue()?.barrier().map(drop))?;
        assert!(rig.fake().peak(ObjectKind::CommandList) <= 4, "{setup:?}");
        rig.finish()?;
        assert_eq!(rig.fake().live(ObjectKind::CommandList), 0);
    }
    Ok(())
}

#[test]
fn the_events_that_a_failed_append_may_await_outlive_the_next_command() -> Result<()> {
    let rig = setup(Settings::default()).rig_with(|context| context.counter_events(false));
    let (writer, reader, mut buffer) = (rig.queue()?, rig.queue()?, rig.device_buffer::<u8>(4)?);
    writer.fill(&mut buffer, 1)?;
    rig.fake().inject(Fault::on(zeCommandListAppendMemoryFill));
    assert!(reader.fill(&mut buffer, 2).is_err());
    writer.finish()?;
    assert_eq!(rig.fake().calls(zeEventHostReset), 0);
    reader.barrier()?.wait()?;
    assert_eq!(rig.fake().calls(zeEventHostReset), 2);
    Ok(())
}

#[test]
fn a_gate_that_no_command_came_to_wait_for_opens_on_drop() -> Result<()> {
    let rig = Setup { policy: FreePolicy::Blocking, ..setup(Settings::default()) }.rig();
    let (queue, gate) = (rig.queue_builder().mode(QueueMode::Batched).build()?, rig.user_event()?);
    rig.fake().inject(Fault::on(zeCommandListCreate));
    assert!(queue.wait_for([gate.event()]).is_err());
    drop(gate);
    // With a gate still counted, this drop would not wait.
    queue.fill(&mut rig.device_buffer::<u8>(4)?, 1)?;
    assert_eq!(rig.fake().live(ObjectKind::Memory), 0);
    Ok(())
}

#[test]
fn an_immediate_list_is_seen_idle_by_finish_and_after_many_fills() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, mut buffer) = (rig.queue()?, rig.device_buffer::<u64>(1)?);
    (0..4000).try_for_each(|value| queue.fill(&mut buffer, value).map(drop))?;
    queue.finish()?;
    assert_eq!(rig.fake().calls(zeCommandListHostSynchronize), 1);
    (0..4200).try_for_each(|value| queue.fill(&mut buffer, value).map(drop))?;
    assert_eq!(rig.fake().calls(zeCommandListHostSynchronize), 2);
    Ok(())
}

#[rstest]
#[case::four_pools_are_kept(12, 12)]
#[case::one_more_leaves_the_oldest_pool(13, 3)]
fn spare_events_have_a_limit(#[case] events: usize, #[case] kept: u64) -> Result<()> {
    let rig = setup(Settings::default()).rig_with(|context| context.event_pool_size(3));
    drop((0..events).map(|_| rig.user_event()).collect::<Result<Vec<_>>>()?);
    let live = [ObjectKind::Event, ObjectKind::EventPool].map(|kind| rig.fake().live(kind));
    assert_eq!(live, [kept, kept / 3]);
    Ok(())
}

#[test]
fn threads_do_not_all_share_their_spare_events() {
    let rig = setup(Settings::default()).rig();
    for _ in 0..8 {
        std::thread::scope(|scope| {
            scope.spawn(|| drop(rig.user_event().unwrap()));
        });
    }
    assert!(rig.fake().calls(zeEventCreate) > 1);
}
