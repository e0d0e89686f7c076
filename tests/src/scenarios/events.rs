//! Events and the order that they give.

#![allow(missing_docs, reason = "the names say it")]

use std::time::{Duration, Instant};

use ze_runtime::{Event, Result};
use ze_testing::Target;

use crate::Rig;

/// Asks often enough for a lazy device to have run the command, if it could.
fn stays_pending(event: &Event) -> Result<bool> {
    Ok(!event.is_complete()? && !event.is_complete()? && !event.wait_timeout(Duration::ZERO)?)
}

pub fn a_user_event_holds_a_queue_back(rig: &Rig) -> Result<()> {
    let (queue, mut buffer) = (rig.queue()?, rig.host_buffer::<u32>(4)?);
    let gate = rig.user_event()?;
    let before = queue.fill(&mut buffer, 1)?;
    queue.wait_for([gate.event()])?;
    let after = queue.fill(&mut buffer, 2)?;
    // A wait for an earlier command must not be a wait for the whole queue or batch.
    before.wait()?;
    rig.expect(stays_pending(&after)?, true);
    gate.signal()?;
    gate.signal()?;
    rig.expect(buffer.read()?, [2; 4]);
    assert!(after.is_complete()? && gate.event().wait_timeout(Duration::MAX)?);
    Ok(())
}

pub fn a_dropped_user_event_lets_the_queue_go(rig: &Rig) -> Result<()> {
    let (queue, gate) = (rig.queue()?, rig.user_event()?);
    let (held, observer) = (queue.wait_for([gate.event()])?, gate.event().clone());
    drop(gate);
    held.wait()?;
    rig.expect(observer.is_complete()?, true);
    Ok(())
}

pub fn an_event_orders_two_queues(rig: &Rig) -> Result<()> {
    let (first, second, gate) = (rig.queue()?, rig.queue()?, rig.user_event()?);
    let earlier = first.wait_for([gate.event()])?;
    second.wait_for([&earlier])?;
    drop(earlier);
    let later = second.barrier()?;
    rig.expect(stays_pending(&later)?, true);
    gate.signal()?;
    later.wait()
}

pub fn a_recycled_event_starts_unsignalled(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    for _ in 0..3 {
        let gate = rig.user_event()?;
        let held = queue.wait_for([gate.event()])?;
        rig.expect(stays_pending(gate.event())? && stays_pending(&held)?, true);
        gate.signal()?;
        queue.finish()?;
    }
    Ok(())
}

pub fn a_query_alone_sees_work_complete(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let event = queue.barrier()?;
    let deadline = Instant::now() + rig.longest_poll();
    while !event.is_complete()? && Instant::now() < deadline {}
    rig.expect(event.is_complete()?, true);
    Ok(())
}

pub fn profiling_gives_each_command_its_own_times(rig: &Rig) -> Result<()> {
    let queue = rig.queue_builder().mode(rig.setup.mode).profiling(true).build()?;
    let mut buffer = rig.device_buffer::<u8>(1 << 16)?;
    // The second round has the first one's events, whose old times must not show.
    let mut previous = None;
    for value in [1, 2] {
        let filled = queue.fill(&mut buffer, value)?;
        if rig.target() == Target::IntelSim {
            // What never ran has no times.
            return queue.finish();
        }
        let timing = filled.timing()?;
        drop(filled);
        queue.finish()?;
        rig.expect(timing.duration > Duration::ZERO && previous != Some(timing.start), true);
        previous = Some(timing.start);
    }
    Ok(())
}
