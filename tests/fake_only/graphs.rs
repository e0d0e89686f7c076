//! What a replay costs, and what a graph refuses.

use std::fmt::Debug;

use ze_runtime::interop::Ownership;
use ze_runtime::{DeviceBuffer, ErrorKind, Replay, Result};
use ze_suite::native::Native;
use ze_suite::ze;
use ze_testing::{Function, Rule, Schedule, Settings};

use crate::setup;

#[track_caller]
fn assert_misuse<T: Debug>(result: Result<T>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == ErrorKind::Misuse && error.to_string().contains(words), "{error}");
}

#[test]
fn a_replay_of_a_hundred_launches_is_one_call() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, kernels) = (rig.queue()?, rig.kernels()?);
    let mut word = queue.upload(&[0])?;
    let graph = queue
        .record(|queue| (1..=100).try_for_each(|it| kernels.add(queue, &mut word, it).map(drop)))?;
    assert_eq!(queue.read(&word)?, [0]);
    queue.replay(&graph)?.wait()?;
    let before = rig.fake().total_calls();
    queue.replay(&graph)?;
    assert_eq!(rig.fake().total_calls() - before, 1);
    assert_eq!(rig.fake().calls(Function::zeCommandListAppendLaunchKernel), 100);
    assert_eq!(queue.read(&word)?, [2 * 5050]);
    Ok(())
}

#[test]
fn replays_in_flight_take_turns_with_a_few_lists() -> Result<()> {
    let rig = setup(Settings::default().schedule(Schedule::Manual)).rig();
    let (queue, kernels) = (rig.queue()?, rig.kernels()?);
    let mut word = queue.upload(&[0])?;
    let graph = queue.record(|queue| kernels.add(queue, &mut word, 1).map(drop))?;
    (0..50).try_for_each(|_| queue.replay(&graph).map(drop))?;
    assert_eq!(
        (rig.fake().calls(Function::zeCommandListCreate), queue.read(&word)?),
        (4, vec![50])
    );
    Ok(())
}

#[test]
fn replays_that_may_not_wait_take_a_bounded_number_of_lists() -> Result<()> {
    let rig = setup(Settings::default().schedule(Schedule::Manual)).rig();
    let (queue, kernels) = (rig.nonblocking().queue()?, rig.kernels()?);
    let mut word = queue.upload(&[0])?;
    let graph = queue.record(|queue| kernels.add(queue, &mut word, 1).map(drop))?;
    (0..100).try_for_each(|_| queue.replay(&graph).map(drop))?;
    let calls = [Function::zeCommandListCreate, Function::zeEventHostSynchronize];
    assert_eq!((calls.map(|it| rig.fake().calls(it)), queue.read(&word)?), ([32, 0], vec![100]));
    Ok(())
}

#[test]
fn a_replay_must_borrow_all_that_the_host_can_reach() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, input, mut output) = (rig.queue()?, rig.host_buffer::<u8>(4)?, rig.host_buffer(4)?);
    let graph = queue.record(|queue| queue.copy(&input, &mut output).map(drop))?;
    let replay = || Replay::new(&graph).reads(&input);
    assert_misuse(queue.replay(&graph), "the graph reads bytes 0..4");
    assert_misuse(queue.replay(Replay::new(&graph).writes(&mut output)), "reads bytes 0..4");
    assert_misuse(queue.replay(replay().reads(&output)), "lend it with `Replay::writes`");
    assert_misuse(queue.replay(replay().writes(output.slice_mut(1..)?)), "writes bytes 0..4");
    // Nothing can see a dropped buffer.
    drop(output);
    queue.replay(replay())?.wait()
}

/// Its lender may free it once the buffer is dropped, and knows of no graph.
#[test]
fn a_replay_must_borrow_what_native_code_has_lent() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (native, queue) = (Native::of(&rig), rig.queue()?);
    let pointer = native.device_memory(4);
    // SAFETY: the memory is freed only after the buffer is dropped and the queue has finished.
    let mut lent: DeviceBuffer<u8> =
        unsafe { rig.import_buffer(pointer.cast(), 4, Ownership::Borrowed) }?;
    let graph = queue.record(|queue| queue.fill(&mut lent, 1).map(drop))?;
    queue.replay(Replay::new(&graph).writes(&mut lent))?;
    drop(lent);
    queue.finish()?;
    ze!(native, zeMemFree(native.context, pointer));
    assert_misuse(queue.replay(&graph), "lend it with `Replay::writes`");
    Ok(())
}

#[test]
fn a_graph_refuses_what_it_cannot_replay() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, gate, mut buffer) = (rig.queue()?, rig.user_event()?, rig.device_buffer::<u8>(4)?);
    assert_misuse(queue.record(|it| it.read(&buffer).map(drop)), "cannot read a buffer back while");
    assert_misuse(queue.record(|it| it.finish()), "cannot finish the queue while");
    assert_misuse(queue.record(|it| it.wait_for([gate.event()]).map(drop)), "from outside");
    assert_misuse(queue.record(|it| it.barrier()?.wait()), "no completion of its own");
    assert_misuse(queue.record(|it| rig.resolve(it.barrier()?)), "no completion of its own");
    assert_misuse(queue.record(|it| queue.wait_for([&it.barrier()?]).map(drop)), "no completion");

    let graph = queue.record(|queue| queue.fill(&mut buffer, 1).map(drop))?;
    assert_misuse(rig.queue_builder().engine(1, 0).build()?.replay(&graph), "group of engines");
    assert_misuse(
        ze_runtime::Context::new(rig.device())?.queue()?.replay(&graph),
        "another context",
    );
    // SAFETY: it is refused.
    assert_misuse(unsafe { buffer.into_native() }, "a graph or a module also holds");
    queue.replay(&graph)?.wait()
}

#[test]
fn a_replay_is_ordered_with_the_uses_of_its_images() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, other, mut image) = (rig.queue()?, rig.queue()?, rig.image::<u32>(2)?);
    let graph = queue.record(|it| it.copy_to_image(&it.upload(&[1, 2])?, &mut image).map(drop))?;
    let mut pixels = rig.host_buffer(2)?;
    queue.replay(&graph)?;
    other.copy_from_image(&image, &mut pixels)?;
    drop(image);
    queue.replay(&graph)?;
    assert_eq!(pixels.read()?, [1, 2]);
    Ok(())
}

#[test]
fn an_allocation_does_not_wait_for_an_image_that_a_graph_keeps() -> Result<()> {
    let rig = setup(Settings::default().memory_budget(1 << 20)).rig();
    let _graph = rig.queue()?.record(|queue| {
        queue.copy_to_image(&queue.upload(&[1_u32, 2])?, &mut rig.image(2)?).map(drop)
    })?;
    let before = rig.fake().calls(Function::zeMemAllocDevice);
    assert_eq!(rig.device_buffer::<u8>(2 << 20).unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(rig.fake().calls(Function::zeMemAllocDevice) - before, 2);
    Ok(())
}

#[test]
fn a_forgotten_graph_only_leaks() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let queue = rig.queue()?;
    let graph = queue.record(|queue| queue.zeros::<u8>(4).map(drop))?;
    queue.replay(&graph)?;
    std::mem::forget(graph);
    drop(queue);
    let verdict = rig.verdict();
    assert!(
        !verdict.is_clean() && verdict.report.errors().all(|it| it.rule == Rule::Leak),
        "{verdict}"
    );
    Ok(())
}
