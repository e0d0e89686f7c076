//! Dropping things while the device may be using them.

#![allow(missing_docs, reason = "the names say it")]

use ze_runtime::{ObjectKind, Result};

use crate::Rig;

pub fn everything_is_dropped_in_flight(rig: &Rig) -> Result<()> {
    let (queue, kernels, mut out) = (rig.queue()?, rig.kernels()?, rig.host_buffer::<u32>(16)?);
    let gate = rig.user_event()?;
    queue.wait_for([gate.event()])?;
    let mut words = queue.upload(&[40; 16])?;
    kernels.add(&queue, &mut words, 2)?;
    queue.copy(&words, &mut out)?;
    drop((words, kernels, queue));
    // Were the words free already, these would land on them.
    let mut usurper = rig.device_buffer::<u32>(16)?;
    rig.queue()?.fill(&mut usurper, 0)?;
    drop(gate);
    rig.expect(out.read()?, [42; 16]);
    Ok(())
}

pub fn a_buffer_dropped_under_an_indirect_kernel_keeps_its_bytes(rig: &Rig) -> Result<()> {
    let (queue, other, kernels) = (rig.queue()?, rig.queue()?, rig.kernels()?);
    let mut secret = rig.host_buffer::<u32>(1)?;
    secret.write()?[0] = 42;
    let gate = rig.user_event()?;
    queue.wait_for([gate.event()])?;
    // SAFETY: the buffer is alive, and nothing writes it.
    let seen = unsafe { kernels.follow(&queue, &[secret.address()]) }?;
    drop(secret);
    rig.host_buffer::<u32>(1)?.write()?[0] = 0;
    rig.trim()?;
    drop(gate);
    rig.expect(other.read(&seen)?, [42]);
    Ok(())
}

/// There is always a launch in flight that came after the drop.
pub fn memory_is_freed_under_continuous_indirect_launches(rig: &Rig) -> Result<()> {
    let (queue, kernels) = (rig.queue()?, rig.kernels()?);
    let mut results = Vec::new();
    for round in 0..4 {
        let word = queue.upload(&vec![round; 1 << round])?;
        // SAFETY: the buffer is alive, and only an earlier command of this queue writes it.
        results.push(unsafe { kernels.follow(&queue, &[word.address()]) }?);
        drop(word);
        if round % 2 == 1 {
            rig.trim()?;
        }
    }
    for (round, result) in (0..).zip(&results) {
        rig.expect(queue.read(result)?, [round]);
    }
    Ok(())
}

pub fn work_is_left_for_the_end_of_the_context(rig: &Rig) -> Result<()> {
    let (first, second, kernels) = (rig.queue()?, rig.queue()?, rig.kernels()?);
    let mut words = first.upload(&[1_u32; 8])?;
    kernels.add(&second, &mut words, 1)?;
    second.wait_for([&first.barrier()?])?;
    assert!(rig.ledger().balance().live(ObjectKind::Event) > 0);
    Ok(())
}

pub fn trim_gives_everything_back(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let kept = queue.upload(&[1_u8; 256])?;
    queue.fill(&mut rig.shared_buffer::<u8>(5000)?, 1)?;
    rig.finish()?;
    rig.trim()?;
    let statistics = rig.statistics();
    assert_eq!(
        (statistics.bytes_in_use, statistics.bytes_pending, statistics.bytes_cached),
        (256, 0, 0)
    );
    rig.expect(queue.read(&kept)?, [1; 256]);
    Ok(())
}

pub fn a_reused_block_waits_for_its_last_owner(rig: &Rig) -> Result<()> {
    let (first, second, mut out) = (rig.queue()?, rig.queue()?, rig.host_buffer::<u32>(700)?);
    let mut old = rig.device_buffer::<u32>(700)?;
    first.fill(&mut old, 1)?;
    first.copy(&old, &mut out)?;
    drop(old);
    let mut new = rig.device_buffer::<u32>(700)?;
    second.fill(&mut new, 2)?.wait()?;
    rig.expect(out.read()?, [1; 700]);
    rig.expect(second.read(&new)?, [2; 700]);
    Ok(())
}

pub fn small_buffers_keep_apart(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let filled = |value| {
        let mut buffer = rig.device_buffer::<u32>(100)?;
        queue.fill(&mut buffer, value).map(|_| buffer)
    };
    let mut buffers = (0..7).map(filled).collect::<Result<Vec<_>>>()?;
    rig.expect(queue.read(&buffers[5])?, [5; 100]);
    rig.expect(queue.read(&buffers.remove(6))?, [6; 100]);
    Ok(())
}
