//! Waiting with `await`.

#![allow(missing_docs, reason = "the names say it")]

use std::pin::pin;
use std::task::{Context, Waker};

use ze_runtime::{DeviceBuffer, Result};

use crate::Rig;

pub fn events_and_buffers_are_awaited(rig: &Rig) -> Result<()> {
    let queue = rig.nonblocking().queue_builder().mode(rig.setup.mode).build()?;
    let mut device: DeviceBuffer<u8> = rig.resolve(rig.buffer_async(3))?;
    let mut host = rig.host_buffer(3)?;
    rig.resolve(queue.ready())?;
    rig.resolve(queue.fill(&mut device, 1)?)?;
    queue.copy(&device, &mut host)?;
    rig.expect(rig.resolve(host.read_async())?, [1; 3]);
    queue.copy(&host, &mut device)?;
    rig.resolve(host.write_async())?.fill(2);
    let read = queue.read_async(&device);
    queue.fill(&mut device, 3)?;
    drop((device, queue));
    rig.expect(rig.resolve(read)?, [1; 3]);
    Ok(())
}

pub fn a_dropped_future_leaves_its_work_running(rig: &Rig) -> Result<()> {
    let (queue, gate) = (rig.queue()?, rig.user_event()?);
    let words = queue.upload(&[1_u32; 64])?;
    queue.wait_for([gate.event()])?;
    let polled = pin!(queue.read_async(&words)).poll(&mut Context::from_waker(Waker::noop()));
    let is_pending = polled?.is_pending();
    // Were the future's memory free already, this would be it, and the copy would land on it.
    let mut usurper = rig.host_buffer::<u32>(64)?;
    usurper.write()?.fill(2);
    gate.signal()?;
    queue.finish()?;
    rig.expect((is_pending, usurper.read()?), (true, &[2; 64][..]));
    Ok(())
}
