//! Wrong requests get an error that names the cause, and change nothing.

use std::fmt::Debug;

use rstest::rstest;
use ze_runtime::{Code, Context, ErrorKind, FreePolicy, Launch, Local, QueueMode, Result};
use ze_suite::{Rig, Setup};
use ze_testing::{Gpu, Need, gpu};

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{:?}: {error}",
        error.kind()
    );
}

#[rstest::fixture]
fn rig() -> Rig {
    Setup::new(QueueMode::Immediate, FreePolicy::Deferred).rig()
}

#[rstest]
#[allow(clippy::reversed_empty_ranges, reason = "that is the mistake")]
fn ranges_and_lengths_must_fit(gpu: Gpu) -> Result<()> {
    let (queue, mut four, five) = (gpu.queue()?, gpu.device_buffer::<u32>(4)?, gpu.host_buffer(5)?);
    assert_refused(four.slice(2..5), ErrorKind::Misuse, "2..5 is not a range within 4 elements");
    assert_refused(four.slice_mut(3..2), ErrorKind::Misuse, "3..2 is not a range");
    assert_refused(four.slice(..=usize::MAX), ErrorKind::Misuse, "is not a range");
    assert_refused(queue.copy(&five, &mut four), ErrorKind::Misuse, "5 elements into 4");
    assert_refused(queue.read_into(&four, &mut [0; 3]), ErrorKind::Misuse, "4 elements into 3");
    assert_refused(
        four.slice(..3)?.cast::<u64>(),
        ErrorKind::Misuse,
        "12 bytes at offset 0 are not",
    );
    assert_refused(
        four.slice(1..3)?.cast::<u64>(),
        ErrorKind::Misuse,
        "8 bytes at offset 4 are not",
    );
    assert_refused(queue.write(&[1], &mut four), ErrorKind::Misuse, "1 elements into 4");
    assert_refused(four.split_at_mut(5), ErrorKind::Misuse, "0..5 is not a range within 4");
    assert_refused(four.chunks_mut(0).map(drop), ErrorKind::Misuse, "at least one element");
    let mut rows = |pitch, size| queue.copy_2d(&five, pitch, &mut four, 2, size);
    assert_refused(rows(1, [2, 2]), ErrorKind::Misuse, "at least the width of 2");
    assert_refused(
        rows(4, [2, 2]),
        ErrorKind::Misuse,
        "2 rows of 2 elements, 4 apart, do not fit in 5",
    );
    assert_refused(rows(2, [1, usize::MAX]), ErrorKind::Misuse, "do not fit");
    assert_refused(queue.copy_within(&mut four, 0..2, 1), ErrorKind::Misuse, "overlap");
    assert_refused(
        queue.copy_within(&mut four, 0..2, usize::MAX),
        ErrorKind::Misuse,
        "not a range",
    );
    Ok(())
}

#[rstest]
fn a_buffer_must_fit_the_device(gpu: Gpu) {
    let too_many = gpu.device().max_allocation() + 1;
    assert_refused(gpu.device_buffer::<u8>(too_many), ErrorKind::OutOfMemory, "the most that");
    assert_refused(gpu.host_buffer::<u64>(usize::MAX / 4), ErrorKind::OutOfMemory, "an address");
}

#[rstest]
fn settings_must_make_sense(gpu: Gpu) {
    let context = Context::builder(gpu.device()).event_pool_size(0).build();
    assert_refused(context, ErrorKind::Misuse, "an event pool must have 1 to");
    assert_refused(gpu.queue_builder().batch_size(0).build(), ErrorKind::Misuse, "a batch");
    assert_refused(gpu.queue_builder().engine(99, 0).build(), ErrorKind::Misuse, "in group 99");
    assert_refused(gpu.queue_builder().engine(0, 99).build(), ErrorKind::Misuse, "no engine 99");
}

#[rstest]
fn objects_must_be_of_the_queues_context(rig: Rig) -> Result<()> {
    let (mut buffer, gate, empty) =
        (rig.device_buffer::<u8>(1)?, rig.user_event()?, rig.module()?.kernel("empty")?);
    let stranger = Context::new(rig.device())?.queue()?;
    assert_refused(stranger.fill(&mut buffer, 0), ErrorKind::Misuse, "another context");
    assert_refused(stranger.wait_for([gate.event()]), ErrorKind::Misuse, "another context");
    // SAFETY: the kernel does nothing.
    let launched = unsafe { stranger.launch(Launch::new(&empty, 1)) };
    assert_refused(launched, ErrorKind::Misuse, "another context");
    Ok(())
}

#[rstest]
fn a_launch_must_match_its_kernel(rig: Rig) -> Result<()> {
    let (queue, empty) = (rig.queue()?, rig.module()?.kernel("empty")?);
    let (reverse, too_much) = (rig.module()?.kernel("reverse_groups")?, Local::<u32>::new(1 << 20));
    for (launch, words) in [
        (
            Launch::new(&reverse, 1).value(0_u64).arg(too_much),
            "needs 4194304 bytes of local memory",
        ),
        (Launch::new(&empty, 8).arg(1_u32), "`empty`: it takes 0 arguments, and was given 1"),
        (Launch::new(&empty, 8).repeat_arg(0), "argument 0 was repeated before it was given"),
        (Launch::new(&empty, 10).group_size(4), "[4, 1, 1] do not divide [10, 1, 1]"),
        (Launch::new(&empty, 8).group_size(0), "a group must have 1 to"),
        (Launch::new(&empty, [1 << 20; 3]).group_size([1 << 20; 3]), "a group must have 1 to"),
        (Launch::new(&empty, 1 << 32), "items on an axis"),
    ] {
        // SAFETY: each is refused before it runs.
        assert_refused(unsafe { queue.launch(launch) }, ErrorKind::Misuse, words);
    }
    Ok(())
}

#[rstest]
fn an_unknown_kernel_is_named_beside_the_known_ones(rig: Rig) -> Result<()> {
    let module = rig.module()?;
    assert_refused(module.kernel("saxby"), ErrorKind::Driver, "no kernel `saxby`; it has [");
    assert_refused(module.kernel("sax\0py"), ErrorKind::Misuse, "NUL");
    Ok(())
}

#[rstest]
fn what_is_not_spirv_never_reaches_the_driver(gpu: Gpu) {
    for (bytes, words) in [(&b""[..], "is empty"), (b"kernel void", "as SPIR-V does")] {
        // SAFETY: the code is refused before the driver sees it.
        assert_refused(unsafe { gpu.module(Code::spirv(bytes)) }, ErrorKind::Build, words);
    }
}

#[rstest]
fn only_profiled_commands_have_times(gpu: Gpu) -> Result<()> {
    assert_refused(gpu.queue()?.barrier()?.timing(), ErrorKind::Misuse, "`profiling`");
    assert_refused(gpu.user_event()?.event().timing(), ErrorKind::Misuse, "`profiling`");
    Ok(())
}

#[rstest]
fn a_closed_context_refuses_work_and_keeps_results(gpu: Gpu) -> Result<()> {
    let context = Context::new(gpu.device())?;
    let (queue, gate, mut buffer) =
        (context.queue()?, context.user_event()?, context.host_buffer(4)?);
    queue.wait_for([gate.event()])?;
    let filled = queue.fill(&mut buffer, 7_u8)?;
    context.clone().close()?;
    assert!(filled.is_complete()?);
    assert_refused(queue.barrier(), ErrorKind::Closed, "closed");
    assert_refused(context.queue(), ErrorKind::Closed, "closed");
    assert_refused(context.user_event(), ErrorKind::Closed, "closed");
    assert_refused(context.device_buffer::<u8>(1), ErrorKind::Closed, "closed");
    gpu.require(Need::Execution);
    assert_eq!(buffer.read()?, [7; 4]);
    Ok(())
}
