//! The runtime against what Intel's driver does on hardware, which [`model`] adds to the fake.

mod drivers;
mod model;

use std::thread;
use std::time::Duration;

use level_zero_sys::Function::*;
use model::Model;
use rstest::rstest;
use ze_runtime::{
    Code, Context, ErrorKind, IndirectAccess, Launch, ObjectKind, Queue, QueueMode, Result,
};
use ze_testing::{Capability, Profile, Schedule, Settings};

fn dg2() -> Settings {
    Settings::default().profile(Profile::Dg2)
}

fn copy_queue(context: &Context) -> Result<Queue> {
    context.queue_builder().engine(1, 0).build()
}

fn launch_indirect(queue: &Queue) -> Result<()> {
    let code = Code::spirv(include_bytes!("../../kernels/suite.spv"));
    // SAFETY: clang built the code.
    let module = unsafe { queue.context().module(code) }?;
    let kernel = module.indirect_kernel("empty", IndirectAccess::ALL)?;
    // SAFETY: the kernel does nothing.
    unsafe { queue.launch(Launch::new(&kernel, 1)) }.map(drop)
}

#[test]
fn a_user_event_is_never_one_that_the_driver_has_made_counter_based() -> Result<()> {
    let model = Model::new(Settings::default().profile(Profile::Bmg));
    let context = model.context()?;
    let queue = context.queue()?;
    queue.fill(&mut context.host_buffer::<u8>(4)?, 1)?;
    queue.finish()?;
    let gate = context.user_event()?.event().native()?;
    assert!(!model.state().converted_events.contains(&gate));
    Ok(())
}

#[rstest]
fn what_the_host_reads_after_a_query_has_left_the_cache(
    #[values(false, true)] sees_a_later_command: bool,
) -> Result<()> {
    let model = Model::new(dg2());
    let context = model.context()?;
    let (queue, mut buffer) = (context.queue()?, context.host_buffer::<u8>(4)?);
    let mut event = queue.fill(&mut buffer, 1)?;
    if sees_a_later_command {
        event = queue.barrier()?;
    }
    while !event.is_complete()? {}
    assert_eq!(buffer.read()?, [1; 4]);
    assert!(!model.state().cached.contains(&buffer.address()));
    Ok(())
}

#[rstest]
fn a_copy_engine_gets_what_the_compute_engine_wrote(
    #[values(QueueMode::Immediate, QueueMode::Batched)] mode: QueueMode,
    #[values(false, true)] copier_comes_first: bool,
    #[values(false, true)] is_seen_complete: bool,
) -> Result<()> {
    let model = Model::new(dg2());
    let context = model.context()?;
    let early = copier_comes_first.then(|| copy_queue(&context)).transpose()?;
    let (queue, mut buffer) =
        (context.queue_builder().mode(mode).build()?, context.device_buffer(4)?);
    let filled = queue.fill(&mut buffer, 1_u8)?;
    while is_seen_complete && !filled.is_complete()? {}
    let copier = early.map_or_else(|| copy_queue(&context), Ok)?;
    assert_eq!(copier.read(&buffer)?, [1; 4]);

    // From here on the writers flush, so the copy engine needs no help.
    let barriers = model.fake.calls(zeCommandListAppendBarrier);
    queue.finish()?;
    for value in 2..10 {
        queue.fill(&mut buffer, value)?;
        assert_eq!(copier.read(&buffer)?, [value; 4]);
    }
    assert!(model.fake.calls(zeCommandListAppendBarrier) <= barriers + 1);
    drop((context, queue, buffer, filled, copier));
    model.assert_clean();
    Ok(())
}

#[rstest]
fn commands_on_device_memory_flush_nothing(
    #[values(QueueMode::Immediate, QueueMode::Batched)] mode: QueueMode,
    #[values(false, true)] profiling: bool,
) -> Result<()> {
    let model = Model::new(dg2());
    let context = model.context()?;
    let queue = context.queue_builder().mode(mode).profiling(profiling).build()?;
    let mut buffer = context.device_buffer::<u8>(4)?;
    (0..20).try_for_each(|value| queue.fill(&mut buffer, value).map(drop))?;
    assert_eq!(model.state().flushes, 0);
    queue.copy(&buffer, &mut context.host_buffer(4)?)?;
    assert!(model.state().cached.is_empty());
    Ok(())
}

#[rstest]
#[case::a_free(Context::trim)]
#[case::a_failed_allocation(|it: &Context| it.device_buffer::<u8>(2 << 20).map(drop).or(Ok(())))]
#[case::the_end_of_a_context(|it: &Context| Context::new(it.device())?.close())]
fn nothing_runs_beside_a_free(#[case] other: fn(&Context) -> Result<()>) -> Result<()> {
    let model = Model::new(dg2().memory_budget(1 << 20));
    let contexts = [model.context()?, model.context()?];
    contexts.iter().try_for_each(|context| context.device_buffer::<u8>(4).map(drop))?;
    model.state().walk_time = Duration::from_millis(50);
    thread::scope(|scope| {
        let thread = scope.spawn(|| {
            model.serve_this_thread();
            other(&contexts[1])
        });
        contexts[0].trim().and(thread.join().unwrap())
    })?;
    model.state().walk_time = Duration::ZERO;
    drop(contexts);
    model.assert_clean();
    Ok(())
}

#[test]
fn trim_under_an_indirect_kernel_really_returns_memory() -> Result<()> {
    let model = Model::new(dg2().schedule(Schedule::Manual));
    let context = model.context()?;
    drop(context.device_buffer::<u8>(1 << 20)?);
    launch_indirect(&context.queue()?)?;
    context.trim()?;
    assert_eq!(model.fake.device_bytes(), 0);
    Ok(())
}

#[test]
fn closing_a_context_does_not_wait_for_the_gated_work_of_another() -> Result<()> {
    let model = Model::new(dg2());
    let (busy, other) = (model.context()?, model.context()?);
    drop(busy.device_buffer::<u8>(1 << 20)?);
    let (queue, gate) = (busy.queue()?, busy.user_event()?);
    queue.wait_for([gate.event()])?;
    launch_indirect(&queue)?;
    busy.trim()?;
    other.close()?;
    drop((gate, queue, busy));
    model.assert_clean();
    Ok(())
}

#[test]
fn a_bounded_wait_makes_no_blocking_free() -> Result<()> {
    let model = Model::new(dg2().capability(Capability::DeferredFree, false));
    let context = model.context()?;
    drop(context.device_buffer::<u8>(1 << 20)?);
    model.fake.hold();
    launch_indirect(&context.queue()?)?;
    context.trim()?;
    model.fake.release();
    context.finish()?;
    assert_eq!(model.fake.live(ObjectKind::Memory), 0);
    drop(context);
    model.assert_clean();
    Ok(())
}

#[rstest]
#[case::one_wait(Duration::from_secs(5))]
#[case::short_waits(Duration::from_millis(1))]
#[case::polls(Duration::ZERO)]
fn a_hung_device_is_noticed(#[case] timeout: Duration) -> Result<()> {
    let model = Model::new(dg2());
    let context = model.context()?;
    model.fake.hold();
    model.state().is_hung = true;
    let event = context.queue()?.barrier()?;
    let start = std::time::Instant::now();
    let ask = || if timeout.is_zero() { event.is_complete() } else { event.wait_timeout(timeout) };
    let mut answers = std::iter::repeat_with(ask).take_while(|_| start.elapsed().as_secs() < 5);
    let failure = answers.find_map(Result::err);
    model.fake.release();
    assert_eq!(failure.map(|it| it.kind()), Some(ErrorKind::DeviceLost));
    Ok(())
}

#[test]
fn a_small_write_behind_a_gate_does_not_wait_in_the_append() -> Result<()> {
    let model = Model::new(dg2().schedule(Schedule::Eager));
    let context = model.context()?;
    let (gated, queue, gate) = (context.queue()?, context.queue()?, context.user_event()?);
    let mut buffer = context.device_buffer::<u8>(4)?;
    gated.wait_for([gate.event()])?;
    gated.fill(&mut buffer, 1)?;
    // This list gets its dependency by a wait list, and has no barrier.
    queue.fill(&mut buffer, 2)?;
    queue.write(&[3; 4], &mut buffer)?;
    drop((context, gated, queue, gate, buffer));
    model.assert_clean();
    Ok(())
}

/// With so many replays in flight, the last are appended command by command.
#[test]
fn a_small_write_of_a_graph_does_not_wait_in_the_append() -> Result<()> {
    let model = Model::new(dg2());
    let context = model.context()?.nonblocking();
    let (queue, mut buffer) = (context.queue()?, context.device_buffer::<u8>(4)?);
    let graph = queue.record(|queue| queue.write(&[1; 4], &mut buffer).map(drop))?;
    model.fake.hold();
    (0..40).try_for_each(|_| queue.replay(&graph).map(drop))?;
    model.fake.release();
    drop((graph, buffer, queue, context));
    model.assert_clean();
    Ok(())
}

#[rstest]
#[case(Profile::Bmg, 2)]
#[case(Profile::Tgllp, 0)]
fn copies_may_be_offloaded(#[case] profile: Profile, #[case] lists: usize) -> Result<()> {
    let model = Model::new(Settings::default().profile(profile));
    let context = model.context()?;
    for mode in [QueueMode::Immediate, QueueMode::Batched] {
        context.queue_builder().mode(mode).build()?.barrier()?;
    }
    assert_eq!(model.state().offloading_lists, lists);
    Ok(())
}

#[test]
fn a_wide_fill_on_a_copy_engine_doubles_on_the_device() -> Result<()> {
    const WORDS: usize = (16 << 20) + 3;
    let model = Model::new(Settings::default());
    let context = model.context()?;
    let (queue, mut buffer) = (copy_queue(&context)?, context.device_buffer::<u32>(WORDS)?);
    queue.fill(&mut buffer, 0x0102_0304)?;
    assert!(model.fake.calls(zeCommandListAppendMemoryCopy) <= 12);
    for start in [0, 1 << 14, 5 << 20, WORDS - 9] {
        assert_eq!(queue.read(buffer.slice(start..start + 9)?)?, [0x0102_0304; 9]);
    }
    Ok(())
}
