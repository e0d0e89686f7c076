//! What the checker finds only because the runtime tells it: types, borrows, slices and blocks.

use rstest::rstest;
use ze_runtime::{Code, Context, DeviceBuffer, Kernel, Launch, Pod, Queue, QueueMode, Result};
use ze_suite::Setup;
use ze_testing::{Gpu, Rule, Schedule, Settings, Target};

use crate::setup;

/// The kernels of `typed.cl`, and a queue.
struct Bench {
    queue: Queue,
    scale: Kernel,
    shift: Kernel,
    wide: Kernel,
}

impl Bench {
    fn new(context: &Context, mode: QueueMode) -> Result<Self> {
        // SAFETY: clang built the code.
        let module =
            unsafe { context.module(Code::spirv(include_bytes!("../kernels/typed.debug.spv"))) }?;
        let queue = context.queue_builder().mode(mode).build()?;
        let [scale, shift, wide] = ["scale", "shift", "wide"].map(|name| module.kernel(name));
        Ok(Self { queue, scale: scale?, shift: shift?, wide: wide? })
    }

    fn run(&self, launch: Launch<'_>) -> Result<()> {
        // SAFETY: the launch may be wrong, but the fake keeps a kernel within its memory.
        unsafe { self.queue.launch(launch) }.map(drop)
    }

    fn words(&self, len: usize) -> Result<DeviceBuffer<u32>> {
        self.queue.upload(&Vec::from_iter(1..=len as u32))
    }

    /// Enough buffers that the next small ones share an allocation.
    fn neighbours(&self) -> Result<Vec<DeviceBuffer<u32>>> {
        (0..8).map(|_| self.words(64)).collect()
    }
}

/// The first line of each finding of `program`. They must not depend on the allocator or the mode.
#[track_caller]
fn headlines(program: impl Fn(&Bench) -> Result<()>) -> Vec<String> {
    let run = |(reuses, mode)| {
        let builder = Gpu::builder().target(Target::Fake).context(|it| it.reuse_memory(reuses));
        let gpu = builder.settings(Settings::default().num_callers(0)).build();
        program(&Bench::new(&gpu, mode).unwrap()).unwrap();
        let findings = gpu.verdict().report.findings;
        Vec::from_iter(findings.iter().map(|it| it.to_string().lines().take(1).collect::<String>()))
    };
    let [exact, cached, batched] =
        [(false, QueueMode::Immediate), (true, QueueMode::Immediate), (true, QueueMode::Batched)]
            .map(run);
    assert_eq!((&exact, &exact), (&cached, &batched));
    exact
}

#[track_caller]
fn assert_finds(expected: &[&str], program: impl Fn(&Bench) -> Result<()>) {
    let found = headlines(program);
    let matches = |(line, pattern): (&String, &&str)| {
        let (start, end) = pattern.split_once("..").unwrap_or((pattern, ""));
        line.starts_with(start) && line.ends_with(end)
    };
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(matches), "{found:#?}");
}

#[rstest]
#[case::right(2.0_f32, 1_u32, &[])]
#[case::signed(2.0_f32, 1_i32, &[])]
#[case::wrapped([2.0_f32], [1_u8, 0, 0, 0], &[])]
#[case::swapped(1_u32, 2.0_f32,
    &["error[argument-type]: kernel `scale` takes a 32-bit float as argument 1, and got a 32-bit integer"])]
#[case::a_double(2.0, 1_u32, &["error[argument-type]..got a 64-bit float"])]
#[case::a_double_zero(0.0, 1_u32, &["warning[argument-type]"])]
#[case::bits(2.0_f32.to_bits(), 1_u32, &["warning[argument-type]"])]
#[case::a_length(2.0_f32, 1_usize, &["warning[argument-type]"])]
#[case::negative(2.0_f32, -1_i64, &["warning[argument-type]"])]
#[case::cut_off(2.0_f32, 1_u64 << 32, &["error[argument-type]"])]
#[case::short(2.0_f32, 1_u8, &["error[invalid-argument]"])]
fn a_number_is_judged_by_its_parameter(
    #[case] factor: impl Pod,
    #[case] count: impl Pod,
    #[case] expected: &[&str],
) {
    assert_finds(expected, |bench| {
        let mut data = bench.queue.upload(&[1.0_f32])?;
        bench.run(Launch::new(&bench.scale, 1).arg(&mut data).value(factor).value(count))
    });
}

#[test]
fn an_address_may_be_a_number_and_a_vector_must_have_its_size() {
    assert_finds(&[], |bench| {
        let (out, other) = (bench.queue.zeros::<u64>(1)?, bench.words(1)?);
        bench
            .run(Launch::new(&bench.wide, 1).arg(out.address()).arg(&other).value([1.0_f32; 2]))?;
        bench.queue.finish()
    });
    assert_finds(&["warning[argument-type]..got a value of 16 bytes"], |bench| {
        let mut out = bench.queue.zeros::<u64>(1)?;
        bench.run(Launch::new(&bench.wide, 1).arg(&mut out).arg(1_u64).value([1.0_f64; 2]))
    });
    assert_finds(&["error[argument-type]..got a pointer"], |bench| {
        let (mut data, other) = (bench.queue.zeros::<f32>(1)?, bench.words(1)?);
        bench.run(Launch::new(&bench.scale, 1).arg(&mut data).arg(&other).arg(0_u32))
    });
}

#[test]
fn a_write_through_a_shared_borrow_is_found() {
    let expected = "error[read-only-write]: write to argument 1, which was passed as read-only, \
        in kernel `shift`, work-item (0, 0, 0)..typed.cl:11";
    assert_finds(&[expected], |bench| {
        let (from, to) = (bench.words(4)?, bench.words(4)?);
        bench.run(Launch::new(&bench.shift, 4).arg(&from).arg(&to).arg(0))
    });
    assert_finds(&[expected], |bench| {
        let (from, to) = (bench.words(4)?, bench.words(4)?);
        let launch = Launch::new(&bench.shift, 4).arg(&from).arg(&to).arg(0);
        // SAFETY: as in `Bench::run`.
        let graph = bench.queue.record(|queue| unsafe { queue.launch(launch) }.map(drop))?;
        bench.queue.replay(&graph).map(drop)
    });
}

#[test]
fn running_in_place_is_right_with_one_borrow_and_doubtful_with_two() {
    assert_finds(&[], |bench| {
        let mut words = bench.words(4)?;
        bench.run(Launch::new(&bench.shift, 4).arg(&mut words).repeat_arg(0).arg(0))
    });
    assert_finds(&["warning[read-only-write]"], |bench| {
        let words = bench.words(4)?;
        bench.run(Launch::new(&bench.shift, 4).arg(&words).arg(&words).arg(0))
    });
    assert_finds(&[], |bench| {
        let words = bench.words(4)?;
        bench.run(Launch::new(&bench.shift, 4).arg(&words).arg(words.address()).arg(0))?;
        bench.queue.finish()
    });
}

#[test]
fn a_kernel_that_leaves_its_slice_is_found_and_still_gets_its_values() {
    assert_finds(
        &["error[out-of-bounds]: 4-byte write at offset 8 of argument 1, which has 8 B,"],
        |it| {
            let (from, mut to) = (it.words(4)?, it.queue.zeros::<u32>(4)?);
            it.run(Launch::new(&it.shift, 3).arg(&from).arg(to.slice_mut(..2)?).arg(0))
        },
    );
    assert_finds(
        &["warning[out-of-bounds]: 4-byte read at offset -4 of argument 0, which has 8 B,"],
        |it| {
            let (from, mut to) = (it.words(4)?, it.words(2)?);
            it.run(Launch::new(&it.shift, 2).arg(from.slice(2..)?).arg(&mut to).arg(-1))?;
            it.queue.read(&to).map(|words| assert_eq!(words, [2, 3]))
        },
    );
    assert_finds(&[], |bench| {
        let mut words = bench.words(4)?;
        let (left, right) = words.split_at_mut(2)?;
        bench.run(Launch::new(&bench.shift, 2).arg(left.as_slice()).arg(right).arg(0))
    });
}

/// With 3 words the overrun lands in the block's slack, and with 64 in the next buffer.
#[rstest]
fn the_cache_hides_no_overrun(#[values(3, 64, 100_000)] len: usize, #[values(-1, 1)] side: i32) {
    assert_finds(&["error[out-of-bounds]"], |bench| {
        let _others = bench.neighbours()?;
        let (mut to, from, _next) =
            (bench.words(1)?, bench.queue.zeros::<u32>(len)?, bench.words(64)?);
        let offset = if side < 0 { -1 } else { len as i32 };
        bench.run(Launch::new(&bench.shift, 1).arg(&from).arg(&mut to).arg(offset))
    });
}

/// The lazy device runs the first launch only when its block has a larger, or a smaller, owner.
#[rstest]
#[case::right_and_then_smaller(8, 2, &[])]
#[case::right_and_then_larger(8, 60, &[])]
#[case::wrong_and_then_larger(9, 60, &["error[out-of-bounds]"])]
fn a_launch_is_judged_by_the_buffer_that_it_was_given(
    #[case] items: usize,
    #[case] next_len: usize,
    #[case] expected: &[&str],
) {
    let program = |bench: &Bench| {
        let (from, mut to) = (bench.words(16)?, bench.words(8)?);
        bench.run(Launch::new(&bench.shift, items).arg(&from).arg(&mut to).arg(0))?;
        drop(to);
        bench.queue.zeros::<u32>(next_len).map(drop)
    };
    for mode in [QueueMode::Immediate, QueueMode::Batched] {
        let rig = setup(Settings::default()).rig();
        program(&Bench::new(&rig, mode).unwrap()).unwrap();
        let text = rig.verdict().to_string();
        assert_eq!(Vec::from_iter(text.split(':').next().filter(|it| !it.is_empty())), expected);
    }
}

#[rstest]
fn a_pointer_to_a_cached_block_is_stale(
    #[values(Schedule::Lazy, Schedule::Eager)] schedule: Schedule,
    #[values(QueueMode::Immediate, QueueMode::Batched)] mode: QueueMode,
    #[values(false, true)] is_dropped_first: bool,
) -> Result<()> {
    let rig = Setup { mode, ..setup(Settings::default().schedule(schedule)) }.rig();
    let (queue, kernels) = (rig.queue()?, rig.kernels()?);
    let mut word = Some(queue.upload(&[7_u32; 1000])?);
    let address = word.as_ref().map(DeviceBuffer::address);
    word.take_if(|_| is_dropped_first);
    // SAFETY: the address may be stale, but the fake keeps a kernel within its memory.
    unsafe { kernels.follow(&queue, address.as_slice()) }?;
    drop((word, queue, kernels));
    let rules = Vec::from_iter(rig.verdict().report.findings.iter().map(|it| it.rule));
    assert_eq!(rules, Vec::from_iter(is_dropped_first.then_some(Rule::UseAfterDestroy)));
    Ok(())
}

/// The fixture would name them from the ledger, so this asks the fake, as `ze-check` does.
#[rstest]
fn a_leak_names_the_last_owner(#[values(1, 1 << 20)] len: usize) -> Result<()> {
    let gpu = Gpu::builder().target(Target::Fake).context(|it| it.reuse_memory(true)).build();
    drop((0..8).map(|_| gpu.device_buffer::<u8>(len)).collect::<Result<Vec<_>>>()?);
    drop(gpu.user_event()?);
    let (buffer, line) = (gpu.device_buffer::<u8>(len)?, line!());
    let event = gpu.user_event()?;
    gpu.trim()?;
    let leaks = gpu.fake().finish().findings;
    for (what, line) in [("device memory was never freed", line), ("an event was never", line + 1)]
    {
        let [leak] = Vec::from_iter(leaks.iter().filter(|it| it.message.contains(what)))[..] else {
            panic!("{leaks:#?}")
        };
        let mut frames = leak.sites.iter().flat_map(|site| &site.frames);
        let here =
            frames.find(|it| it.file.as_ref().is_some_and(|it| it.ends_with("annotations.rs")));
        assert_eq!((here.and_then(|it| it.line), leak.count), (Some(line), 1), "{leak}");
    }
    drop((buffer, event));
    Ok(())
}

#[test]
fn a_new_buffer_is_unwritten_whatever_its_block_held() {
    let found = "error[uninitialized-read]: a value that nothing wrote, from 16 B of device memory..typed.cl:5";
    assert_finds(&[found], |bench| {
        let _neighbours = bench.neighbours()?;
        let earlier = bench.words(4)?;
        bench.queue.barrier()?.wait()?;
        drop(earlier);
        let mut fresh = bench.queue.context().device_buffer::<f32>(4)?;
        bench.run(Launch::new(&bench.scale, 4).arg(&mut fresh).arg(2.0_f32).arg(4_u32))
    });
}
