//! What the runtime assumes of Intel's driver, from reading its source. A pass on an Intel GPU
//! confirms each; `docs/hardware.md` lists them.

use std::{env, ptr, thread};

use rstest::rstest;
use ze_runtime::FreePolicy::Deferred;
use ze_runtime::QueueMode::{self, Batched, Immediate};
use ze_runtime::location::HostVisible;
use ze_runtime::{
    Addressing, Buffer, Code, Context, Coordinates, Device, DeviceKind, ErrorKind, Event, Filter,
    IndirectAccess, Kernel, Launch, Queue, Result, sys,
};
use ze_suite::native::Native;
use ze_suite::{Rig, Setup, ze};
use ze_testing::{Need, Settings, Target};

/// Few enough to stay in the device's cache, which is where a stale value would hide.
const WORDS: usize = 256;
const ROUNDS: u32 = 20;

const EXTRAS: &[u8] = include_bytes!("../kernels/extras.spv");
/// A GPU without images refuses the whole module.
const WITH_IMAGES: &[u8] = include_bytes!("../kernels/driver.spv");

/// On the fake, it has two devices with two parts each.
fn rig_of_many() -> Rig {
    let setup = Setup::new(Immediate, Deferred);
    match Target::from_env().unwrap() {
        Target::Fake => setup.on_fake(Settings::default().devices(2).sub_devices(2)).rig(),
        _ => setup.rig(),
    }
}

fn rig() -> Rig {
    Setup::new(Immediate, Deferred).rig()
}

fn needed<T>(thing: Option<T>, what: &str) -> T {
    thing.unwrap_or_else(|| panic!("cannot run on this backend: there is no {what}"))
}

fn kernel(rig: &Rig, spirv: &[u8], name: &str) -> Result<Kernel> {
    rig.require(Need::Spirv);
    // SAFETY: clang built the code.
    unsafe { Context::module(rig, Code::spirv(spirv)) }?.kernel(name)
}

/// One queue for each group of engines.
fn queues(rig: &Rig) -> Result<Vec<Queue>> {
    let groups = 0..rig.device().engine_groups().len() as u32;
    groups.map(|group| rig.queue_builder().engine(group, 0).build()).collect()
}

/// Sees the event complete with no call that waits, since those flush.
fn poll(event: &Event) -> Result<()> {
    while !event.is_complete()? {
        thread::yield_now();
    }
    Ok(())
}

#[test]
fn a_user_event_holds_a_queue_after_other_events_were_recycled() -> Result<()> {
    let rig = rig();
    let queue = rig.queue()?;
    queue.fill(&mut rig.host_buffer::<u8>(4)?, 1)?;
    queue.finish()?;
    let gate = rig.user_event()?;
    let held = queue.wait_for([gate.event()])?;
    assert!(!gate.event().is_complete()? && !held.is_complete()?);
    gate.signal().and_then(|()| held.wait())
}

#[rstest]
fn the_host_sees_a_kernels_writes_after_a_poll(
    #[values(Immediate, Batched)] mode: QueueMode,
    #[values(false, true)] profiling: bool,
) -> Result<()> {
    fn count(rig: &Rig, queue: &Queue, mut words: Buffer<u32, impl HostVisible>) -> Result<()> {
        let (kernels, mut unrelated) = (rig.kernels()?, queue.upload(&[0])?);
        words.write()?.fill(0);
        for round in 1..=ROUNDS {
            kernels.add(queue, &mut words, 1)?;
            poll(&kernels.add(queue, &mut unrelated, 1)?)?;
            assert_eq!(words.read()?, [round; WORDS]);
        }
        Ok(())
    }
    let rig = rig();
    rig.require(Need::Execution);
    let queue = rig.queue_builder().mode(mode).profiling(profiling).build()?;
    count(&rig, &queue, rig.host_buffer(WORDS)?)?;
    count(&rig, &queue, rig.shared_buffer(WORDS)?)
}

#[rstest]
fn every_engine_sees_a_kernels_writes(#[values(Immediate, Batched)] mode: QueueMode) -> Result<()> {
    let rig = Setup::new(mode, Deferred).rig();
    rig.require(Need::Execution);
    let (kernels, compute) = (rig.kernels()?, rig.queue()?);
    let mut words = compute.upload(&[0; WORDS])?;
    // This runs before there is any copy engine to flush for.
    poll(&kernels.add(&compute, &mut words, 1)?)?;
    let readers = queues(&rig)?;
    for round in 1..=ROUNDS {
        for reader in readers.iter().rev() {
            assert_eq!(reader.read(&words)?, [round; WORDS]);
        }
        kernels.add(&compute, &mut words, 1)?;
    }
    Ok(())
}

#[test]
fn threads_give_memory_back_at_once() -> Result<()> {
    let rig = rig();
    rig.require(Need::Execution);
    let kernels = rig.kernels()?;
    let churn = || {
        let queue = rig.queue()?;
        (0..ROUNDS).try_for_each(|round| {
            let word = queue.upload(&[round])?;
            // SAFETY: the word is alive, and nothing writes it again.
            let seen = unsafe { kernels.follow(&queue, &[word.address()]) }?;
            drop(word);
            rig.trim()?;
            queue.read(&seen).map(|seen| assert_eq!(seen, [round]))
        })
    };
    thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(churn)).into_iter().try_for_each(|it| it.join().unwrap())
    })
}

#[test]
fn a_context_closes_while_another_waits_for_the_host() -> Result<()> {
    let rig = rig();
    rig.require(Need::Execution);
    let (kernels, queue, other) = (rig.kernels()?, rig.queue()?, Context::new(rig.device())?);
    let (word, gate, of_other) = (queue.upload(&[7])?, rig.user_event()?, other.device_buffer(1)?);
    queue.wait_for([gate.event()])?;
    // SAFETY: the word is alive, and nothing writes it again.
    let seen = unsafe { kernels.follow(&queue, &[word.address()]) }?;
    drop([word, of_other]);
    rig.trim()?;
    other.close()?;
    gate.signal()?;
    assert_eq!(queue.read(&seen)?, [7]);
    Ok(())
}

#[test]
#[ignore = "hangs the GPU until its kernel driver resets it"]
fn a_hung_gpu_ends_a_wait() -> Result<()> {
    let rig = rig();
    let is_wanted = rig.target() == Target::System && env::var_os("ZE_TEST_HANG").is_some();
    needed(is_wanted.then_some(()), "ZE_TEST_HANG=1 to allow hanging an Intel GPU");
    let watch = rig.module()?.indirect_kernel("watch", IndirectAccess::DEVICE)?;
    let queue = rig.queue()?;
    let (word, mut sum) = (queue.upload(&[0_u32])?, rig.device_buffer::<u32>(1)?);
    let table = queue.upload(&[word.address()])?;
    let launch = Launch::new(&watch, 1).arg(&table).arg(&mut sum).arg(u32::MAX);
    // SAFETY: the arguments match, and nothing writes the word.
    let endless = unsafe { queue.launch(launch) }?;
    assert_eq!(endless.wait().unwrap_err().kind(), ErrorKind::DeviceLost);
    // A lost device leaks what it was using.
    assert!(!rig.verdict().is_clean());
    Ok(())
}

#[test]
fn small_transfers_return_while_their_queue_waits_for_the_host() -> Result<()> {
    let rig = rig();
    rig.require(Need::Execution);
    let (producer, consumer, gate) = (rig.queue()?, rig.queue()?, rig.user_event()?);
    let (mut word, mut fetched) = (rig.device_buffer::<u32>(1)?, rig.host_buffer(1)?);
    producer.wait_for([gate.event()])?;
    producer.fill(&mut word, 1)?;
    // The consumer has only a wait list, which does not keep the driver from copying by CPU.
    consumer.write(&[2], &mut word)?;
    consumer.copy(&word, &mut fetched)?;
    gate.signal()?;
    assert_eq!(fetched.read()?, [2]);
    Ok(())
}

#[test]
fn no_other_kind_of_driver_hides_a_gpu() {
    let rig = rig();
    let native = Native::of(&rig);
    let version = rig.device().driver().api_version();
    needed(native.ze.zeInitDrivers.filter(|_| version >= (1, 10)), "`zeInitDrivers`");
    let mut wanted = sys::ze_init_driver_type_desc_t {
        flags: sys::ZE_INIT_DRIVER_TYPE_FLAG_GPU,
        ..Default::default()
    };
    let mut listed = 0;
    let mut list = || ze!(native, zeInitDrivers(&mut listed, ptr::null_mut(), &mut wanted));
    if rig.target() == Target::Fake {
        rig.fake().enter(list);
    } else {
        list();
    }
    let is_gpu = |device: &Device| device.kind() == DeviceKind::Gpu;
    let found = rig.backend().drivers().iter().filter(|it| it.devices().iter().any(is_gpu));
    assert_eq!(found.count(), listed as usize);
}

#[rstest]
fn copies_stay_in_order_with_the_kernels_around_them(
    #[values(Immediate, Batched)] mode: QueueMode,
) -> Result<()> {
    let rig = Setup::new(mode, Deferred).rig();
    rig.require(Need::Execution);
    let (kernels, queue) = (rig.kernels()?, rig.queue()?);
    let (mut words, mut on_host) = (queue.upload(&[0; WORDS])?, rig.host_buffer(WORDS)?);
    for _ in 0..ROUNDS {
        kernels.add(&queue, &mut words, 1)?;
        queue.copy(&words, &mut on_host)?;
        kernels.add(&queue, &mut on_host, 1)?;
        queue.copy(&on_host, &mut words)?;
    }
    assert_eq!(queue.read(&words)?, [2 * ROUNDS; WORDS]);
    Ok(())
}

#[test]
fn every_engine_fills_and_copies_at_any_offset() -> Result<()> {
    const PATTERN: [u8; 8] = [1, 2, 3, 4, 5, 6, 7, 8];

    let rig = rig();
    let mut results = Vec::new();
    for queue in queues(&rig)? {
        for offset in [1, 2, 4, 8] {
            let (mut bytes, mut expected) = (queue.upload(&[0_u8; 300])?, vec![0; 300]);
            queue.fill(bytes.slice_mut(offset..offset + 104)?.cast()?, PATTERN)?;
            queue.copy_within(&mut bytes, 3..110, 149 + offset)?;
            expected[offset..offset + 104].copy_from_slice(&PATTERN.repeat(13));
            expected.copy_within(3..110, 149 + offset);
            results.push((queue.read(&bytes)?, expected));
        }
    }
    rig.require(Need::Execution);
    results.iter().for_each(|(actual, expected)| assert_eq!(actual, expected));
    Ok(())
}

#[test]
fn a_kernel_takes_a_slice_at_any_offset() -> Result<()> {
    let rig = rig();
    let (increment, queue) = (kernel(&rig, EXTRAS, "increment_bytes")?, rig.queue()?);
    let mut bytes = queue.upload(&[0_u8; 8])?;
    for start in 0..8 {
        let rest = bytes.slice_mut(start..)?;
        // SAFETY: the argument matches, and each work-item changes its own byte.
        unsafe { queue.launch(Launch::new(&increment, rest.len()).arg(rest)) }?;
    }
    rig.require(Need::Execution);
    assert_eq!(queue.read(&bytes)?, [1, 2, 3, 4, 5, 6, 7, 8]);
    Ok(())
}

#[test]
fn buffers_of_every_kind_and_size_are_aligned() -> Result<()> {
    let rig = rig();
    for len in [1, 100, 5000, 3 << 20] {
        let (device, host, shared) = (
            rig.device_buffer::<u8>(len)?,
            rig.host_buffer::<u8>(len)?,
            rig.shared_buffer::<u8>(len)?,
        );
        assert_eq!([device.address(), host.address(), shared.address()].map(|it| it % 256), [0; 3]);
    }
    Ok(())
}

#[test]
fn the_parts_of_a_device_share_its_kernels_and_each_others_buffers() -> Result<()> {
    let rig = rig_of_many();
    let parts = rig.device().sub_devices();
    needed(parts.get(1), "second sub-device");
    let (kernels, mut words) = (rig.kernels()?, rig.on(&parts[0])?.queue()?.upload(&[0; WORDS])?);
    for part in &parts {
        kernels.add(&rig.on(part)?.queue()?, &mut words, 1)?;
    }
    rig.require(Need::Execution);
    assert_eq!(rig.queue()?.read(&words)?, [parts.len() as u32; WORDS]);
    Ok(())
}

#[test]
fn a_kernel_reaches_a_peers_buffer_as_an_argument_and_through_a_pointer() -> Result<()> {
    let rig = rig_of_many();
    let mut others = rig.device().driver().devices().into_iter().filter(|it| it != rig.device());
    let peer = needed(others.find(|it| rig.device().can_access(it).unwrap()), "peer device");
    let (kernels, queue, theirs) = (rig.kernels()?, rig.queue()?, rig.on(&peer)?.queue()?);
    let (mut named, pointed_to) = (theirs.upload(&[1])?, theirs.upload(&[5_u32])?);
    kernels.add(&queue, &mut named, 1)?;
    let (table, mut seen) = (queue.upload(&[pointed_to.address()])?, rig.device_buffer::<u32>(1)?);
    let follow = Launch::new(&kernels.follow, 1).arg(&table).arg(&mut seen).reads(&pointed_to);
    // SAFETY: the arguments match, and the launch names the buffer that the table points to.
    unsafe { queue.launch(follow) }?;
    rig.require(Need::Execution);
    assert_eq!([theirs.read(&named)?, queue.read(&seen)?], [[2], [5]]);
    Ok(())
}

#[rstest]
#[case(Addressing::ClampToEdge, 7)]
#[case(Addressing::ClampToBorder, 0)]
fn a_sampler_clamps_as_its_name_says(
    #[case] addressing: Addressing,
    #[case] expected: u32,
) -> Result<()> {
    let rig = rig();
    rig.require(Need::Images);
    let (outside, queue) = (kernel(&rig, WITH_IMAGES, "outside")?, rig.queue()?);
    let sampler = rig.sampler(addressing, Filter::Nearest, Coordinates::Pixels)?;
    let (mut image, mut out) = (rig.image([2, 1])?, rig.host_buffer::<u32>(1)?);
    queue.copy_to_image(&queue.upload(&[7_u32, 8])?, &mut image)?;
    // SAFETY: the arguments match.
    unsafe { queue.launch(Launch::new(&outside, 1).arg(&image).arg(&sampler).arg(&mut out)) }?;
    rig.require(Need::Execution);
    assert_eq!(out.read()?, [expected]);
    Ok(())
}
