//! Recording commands, and replaying them.

#![allow(missing_docs, reason = "the names say it")]

use ze_runtime::{Replay, Result};

use crate::Rig;

pub fn a_graph_replays_on_new_input(rig: &Rig) -> Result<()> {
    let (queue, other, kernels) = (rig.queue()?, rig.queue()?, rig.kernels()?);
    let (mut input, mut output) = (rig.device_buffer::<u32>(4)?, rig.device_buffer::<u32>(4)?);
    let graph = queue.record(|queue| {
        let mut temporary = queue.upload(&[100; 4])?;
        queue.copy(input.slice(..3)?, temporary.slice_mut(1..)?)?;
        kernels.add(queue, &mut temporary, 1)?;
        kernels.add(queue, temporary.slice_mut(2..)?, 10)?;
        queue.copy(&temporary, &mut output).map(drop)
    })?;
    for (value, replayer, helper) in [(1, &queue, &other), (2, &other, &queue)] {
        helper.fill(&mut input, value)?;
        replayer.replay(&graph)?;
        helper.replay(&graph)?;
        // The kernel's arguments are the graph's own again afterwards.
        kernels.add(replayer, &mut output, 1000)?;
        rig.expect(helper.read(&output)?, [1101, 1001 + value, 1011 + value, 1011 + value]);
    }
    Ok(())
}

pub fn a_graph_outlives_its_buffers_and_its_replays_outlive_it(rig: &Rig) -> Result<()> {
    let (queue, kernels, gate) = (rig.queue()?, rig.kernels()?, rig.user_event()?);
    let (mut counter, mut out) = (queue.zeros::<u32>(1)?, rig.device_buffer::<u32>(1)?);
    let step = queue.record(|queue| kernels.add(queue, &mut counter, 1).map(drop))?;
    let graph = queue.record(|queue| {
        queue.wait_for([&queue.replay(&step)?])?;
        queue.replay(&step)?;
        queue.copy(&counter, &mut out).map(drop)
    })?;
    drop((counter, step, kernels));
    queue.wait_for([gate.event()])?;
    (0..3).try_for_each(|_| queue.replay(&graph).map(drop))?;
    drop(graph);
    // Were the counter free already, this would land on it.
    let mut usurper = rig.device_buffer::<u32>(1)?;
    rig.queue()?.fill(&mut usurper, 100)?;
    drop(gate);
    rig.expect(queue.read(&out)?, [6]);
    Ok(())
}

pub fn a_replay_borrows_what_the_host_can_reach(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let (mut input, mut output) = (rig.host_buffer::<u8>(2)?, rig.shared_buffer::<u8>(2)?);
    let graph = queue.record(|queue| queue.copy(&input, &mut output).map(drop))?;
    for value in [1, 2] {
        input.write()?.fill(value);
        queue.replay(Replay::new(&graph).reads(&input).writes(&mut output))?;
    }
    input.write()?.fill(3);
    rig.expect(output.read()?, [2; 2]);
    Ok(())
}
