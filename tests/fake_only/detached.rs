//! Launches with no event of their own.

use level_zero_sys::Function::*;
use rstest::rstest;
use ze_runtime::Result;
use ze_testing::{Capability, Schedule, Settings};

use crate::{every_setup, setup};

#[test]
fn one_launch_in_32_and_the_last_have_an_event() -> Result<()> {
    // Each plain event that fired is reset once, so the resets count them.
    let rig = setup(Settings::default().capability(Capability::CounterBasedEvents, false)).rig();
    let (queue, kernels, mut word) = (rig.queue()?, rig.kernels()?, rig.device_buffer(1)?);
    queue.fill(&mut word, 0)?;
    queue.finish()?;
    let counts = || [zeEventHostReset, zeCommandListAppendBarrier].map(|it| rig.fake().calls(it));
    let [resets, barriers] = counts();
    (0..100).try_for_each(|_| kernels.add_detached(&queue, &mut word, 1))?;
    queue.finish()?;
    assert_eq!(counts(), [resets + 4, barriers + 1]);
    assert_eq!(queue.read(&word)?, [100]);
    Ok(())
}

#[test]
fn they_retire_although_nobody_waits() -> Result<()> {
    let rig = setup(Settings::default().schedule(Schedule::Eager)).rig();
    let (queue, kernels, mut word) = (rig.queue()?, rig.kernels()?, rig.device_buffer(1)?);
    queue.fill(&mut word, 0)?;
    (0..1000).try_for_each(|_| kernels.add_detached(&queue, &mut word, 1))?;
    assert_eq!(rig.fake().calls(zeEventHostSynchronize), 0);
    Ok(())
}

/// The gate holds the later launch back directly, or through a buffer of another queue.
#[rstest]
fn a_wait_for_one_covers_no_gated_work(#[values(false, true)] is_direct: bool) -> Result<()> {
    for setup in every_setup() {
        let rig = setup.rig();
        let (queue, other, reader) = (rig.queue()?, rig.queue()?, rig.queue()?);
        let (mut early, mut late) = (queue.upload(&[1_u32])?, other.upload(&[1_u32])?);
        let (kernels, gate) = (rig.kernels()?, rig.user_event()?);
        kernels.add_detached(&queue, &mut early, 1)?;
        if is_direct {
            queue.wait_for([gate.event()])?;
        } else {
            other.wait_for([gate.event()])?;
            other.fill(&mut late, 1)?;
        }
        kernels.add_detached(&queue, &mut late, 2)?;
        assert_eq!(reader.read(&early)?, [2], "with {setup:?}");
        gate.signal()?;
        assert_eq!(reader.read(&late)?, [3], "with {setup:?}");
    }
    Ok(())
}

/// A counter-based event is complete until a command is told to signal it.
#[test]
fn an_event_that_was_not_sent_proves_nothing() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, kernels, mut word) = (rig.queue()?, rig.kernels()?, rig.device_buffer(1)?);
    queue.fill(&mut word, 0)?;
    queue.finish()?;
    rig.fake().hold();
    kernels.add_detached(&queue, &mut word, 1)?;
    drop(word);
    rig.trim()?;
    assert!(rig.statistics().bytes_pending > 0);
    rig.fake().release();
    queue.finish()?;
    assert_eq!(rig.statistics().bytes_pending, 0);
    Ok(())
}

/// Nobody asks about the last launch, and the runtime needs an event to learn that it has run.
#[rstest]
fn the_memory_of_one_that_has_run_comes_back(#[values(false, true)] trims: bool) -> Result<()> {
    let rig = setup(Settings::default().schedule(Schedule::Eager).memory_budget(8 << 20)).rig();
    let (queue, kernels, mut old) = (rig.queue()?, rig.kernels()?, rig.device_buffer(1 << 20)?);
    queue.fill(old.slice_mut(..1)?, 0)?;
    kernels.add_detached(&queue, old.slice_mut(..1)?, 1)?;
    drop(old);
    if trims {
        rig.trim()?;
        assert_eq!(rig.fake().device_bytes(), 0);
    }
    rig.nonblocking().device_buffer::<u8>(7 << 20).map(drop)
}
