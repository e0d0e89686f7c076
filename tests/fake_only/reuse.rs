//! Reuse in stream order, and small buffers that share allocations.

use level_zero_sys::Function::*;
use rstest::rstest;
use ze_runtime::interop::Ownership;
use ze_runtime::{Buffer, IndirectAccess, Launch, ObjectKind, QueueMode, Result, location};
use ze_suite::{Rig, Setup};
use ze_testing::Settings;

use crate::reclamation::launch_indirect;
use crate::setup;

#[rstest]
fn a_chain_of_tensors_never_waits_and_holds_few(
    #[values(4 << 10, 200 << 20, 1 << 30)] bytes: usize,
    #[values(QueueMode::Immediate, QueueMode::Batched)] mode: QueueMode,
    #[values(IndirectAccess::NONE, IndirectAccess::DEVICE)] access: IndirectAccess,
) -> Result<()> {
    let rig = Setup { mode, ..setup(Settings::default()) }.rig();
    let (queue, add) = (rig.queue()?, rig.module()?.indirect_kernel("add", access)?);
    let (one, mut x) = (queue.upload(&[1_u32])?, rig.device_buffer::<u32>(bytes / 4)?);
    queue.fill(x.slice_mut(..1)?, 0)?;
    rig.fake().hold();
    for _ in 0..100 {
        let mut y = rig.device_buffer::<u32>(bytes / 4)?;
        // SAFETY: the arguments match, and the one work-item touches the first word of each.
        unsafe { queue.launch(Launch::new(&add, 1).arg(&x).arg(&one).arg(&mut y).arg(1_u32)) }?;
        x = y;
    }
    let waits = [zeEventHostSynchronize, zeFenceHostSynchronize, zeMemFree, zeMemFreeExt];
    assert_eq!(waits.map(|it| rig.fake().calls(it)), [0; 4]);
    // What a kernel with indirect access may reach is taken early only when memory is short.
    let most = if access == IndirectAccess::NONE { 3 * bytes } else { (3 * bytes).max(256 << 20) };
    assert!(rig.statistics().peak_bytes <= most, "{:?}", rig.statistics());
    rig.fake().release();
    assert_eq!(queue.read(x.slice(..1)?)?, [100]);
    Ok(())
}

#[test]
fn a_block_that_another_queue_uses_is_taken_only_when_memory_is_short() -> Result<()> {
    for (limit, is_taken) in [(1 << 20, false), (1 << 10, true)] {
        let rig = setup(Settings::default()).rig_with(|it| it.cache_limit(limit));
        let (busy, other, mut old) = (rig.queue()?, rig.queue()?, rig.device_buffer::<u8>(1024)?);
        rig.fake().hold();
        busy.fill(&mut old, 1)?;
        let address = old.address();
        drop(old);
        assert_eq!(other.zeros::<u8>(1024)?.address() == address, is_taken);
    }
    Ok(())
}

#[test]
fn no_buffer_inherits_a_gate_or_makes_the_host_wait() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, gate) = (rig.queue()?, rig.user_event()?);
    let (mut host, mut device) = (rig.host_buffer::<u8>(8)?, rig.device_buffer::<u8>(8)?);
    let addresses = [host.address(), device.address()];
    rig.fake().hold();
    queue.fill(&mut host, 1)?;
    drop(host);
    assert_ne!(rig.host_buffer::<u8>(8)?.address(), addresses[0]);
    queue.wait_for([gate.event()])?;
    queue.fill(&mut device, 1)?;
    drop(device);
    assert_ne!(rig.device_buffer::<u8>(8)?.address(), addresses[1]);
    Ok(())
}

/// Neither of them names the new buffer in a command, so its hazards cannot order them.
#[rstest]
fn pointers_to_a_reused_block_wait_for_its_last_owner(
    #[values(false, true)] is_native: bool,
) -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (first, second, kernels) = (rig.queue()?, rig.queue()?, rig.kernels()?);
    let mut old = rig.device_buffer::<u32>(1000)?;
    let table = second.upload(&[old.address()])?;
    let mut out = rig.device_buffer::<u32>(1)?;
    let filled = first.fill(&mut old, 7)?;
    drop(old);
    let new = rig.device_buffer::<u32>(1000)?;
    if is_native {
        new.native();
    } else {
        // A launch that follows the last owner anyway must not stand for those of other queues.
        launch_indirect(rig.code(), &first)?;
        // SAFETY: the table points into `new`, which nothing else uses.
        unsafe { second.launch(Launch::new(&kernels.follow, 1).arg(&table).arg(&mut out)) }?
            .wait()?;
    }
    // A lazy device has run only what something waited for.
    assert!(filled.is_complete()?);
    Ok(())
}

#[test]
fn ten_thousand_small_buffers_take_a_few_allocations_and_give_them_back() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let sizes = (0..10_000).map(|index| 1 + index * 7 % 4096);
    let mut buffers = sizes.map(|len| rig.device_buffer::<u8>(len)).collect::<Result<Vec<_>>>()?;
    assert!(rig.fake().calls(zeMemAllocDevice) <= 8);
    buffers.sort_by_key(Buffer::address);
    for pair in buffers.windows(2) {
        let start = pair[1].address();
        assert!(pair[0].address() + pair[0].len() as u64 <= start && start.is_multiple_of(256));
    }
    let statistics = rig.statistics();
    assert_eq!(
        (statistics.bytes_in_use + statistics.bytes_spare) as u64,
        rig.fake().device_bytes()
    );
    drop(buffers);
    rig.trim()?;
    assert_eq!(rig.fake().live(ObjectKind::Memory), 0);
    Ok(())
}

struct Allocations<L: location::Location> {
    /// The size of each allocation that the buffers took from the driver.
    kib: Vec<usize>,
    _buffers: Vec<Buffer<u8, L>>,
}

/// Makes `count` buffers of `kib` KiB.
fn allocations<L: location::Location>(
    rig: &Rig,
    count: usize,
    kib: usize,
) -> Result<Allocations<L>> {
    let held = || rig.statistics().bytes_in_use + rig.statistics().bytes_spare;
    let (mut sizes, mut buffers) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let before = held();
        buffers.push(rig.resolve(rig.buffer_async(kib << 10))?);
        sizes.extend(Some((held() - before) >> 10).filter(|&size| size > 0));
    }
    Ok(Allocations { kib: sizes, _buffers: buffers })
}

#[test]
fn each_kind_of_memory_takes_growing_slabs_from_its_fifth_small_buffer() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let large = allocations::<location::OnDevice>(&rig, 5, 320)?;
    let small = allocations::<location::OnDevice>(&rig, 173, 256)?;
    assert_eq!(small.kib, [256, 256, 256, 256, 2 << 10, 8 << 10, 32 << 10, 32 << 10]);
    let on_host = allocations::<location::OnHost>(&rig, 5, 256)?;
    assert_eq!(on_host.kib, [256, 256, 256, 256, 2 << 10]);
    let later_large = allocations::<location::OnDevice>(&rig, 5, 320)?;
    assert_eq!([large.kib, later_large.kib], [[320; 5]; 2]);
    assert_eq!(allocations::<location::Shared>(&rig, 6, 1)?.kib, [1; 6]);
    Ok(())
}

#[rstest]
#[case::a_quarter(128, &[128, 128, 128, 128, 512])]
#[case::more(160, &[160; 6])]
fn a_slab_is_within_the_cache_limit_and_holds_four_buffers_at_least(
    #[case] kib: usize,
    #[case] expected: &[usize],
) -> Result<()> {
    let rig = setup(Settings::default()).rig_with(|it| it.cache_limit(512 << 10));
    assert_eq!(allocations::<location::OnDevice>(&rig, 6, kib)?.kib, expected);
    Ok(())
}

/// Finished work may have left a block that makes another slab needless.
#[test]
fn the_queues_are_polled_before_a_second_slab_and_not_for_the_first() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, _alone) = (rig.queue()?, allocations::<location::OnDevice>(&rig, 4, 256)?);
    rig.fake().hold();
    queue.barrier()?;
    let first = allocations::<location::OnDevice>(&rig, 8, 256)?;
    assert_eq!((&*first.kib, rig.fake().calls(zeEventQueryStatus)), (&[2 << 10][..], 0));
    let second = allocations::<location::OnDevice>(&rig, 1, 256)?;
    assert_eq!((&*second.kib, rig.fake().calls(zeEventQueryStatus)), (&[8 << 10][..], 1));
    Ok(())
}

#[test]
fn a_device_with_no_room_for_a_slab_still_takes_small_buffers() -> Result<()> {
    let rig = setup(Settings::default().memory_budget(1 << 20)).rig();
    (0..20).map(|_| rig.device_buffer::<u8>(1024)).collect::<Result<Vec<_>>>().map(drop)
}

#[test]
fn a_small_buffer_that_leaks_is_named_and_its_slab_is_not() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let others = (0..10).map(|_| rig.device_buffer::<u8>(8)).collect::<Result<Vec<_>>>()?;
    // The block's earlier buffer is not the one to name.
    drop(rig.device_buffer::<u8>(8)?);
    let line = line!() + 1;
    std::mem::forget(rig.device_buffer::<u8>(8)?);
    drop(others);
    let expected = format!(
        "error[leak]: a buffer's memory was never freed\n  created at  {}:{line}\n\n",
        file!()
    );
    assert_eq!(rig.verdict().to_string(), expected);
    Ok(())
}

#[test]
fn a_small_buffer_is_given_away_in_an_allocation_of_its_own() -> Result<()> {
    fn leave_and_return<L: location::Location>() -> Result<()> {
        let rig = setup(Settings::default()).rig();
        let queue = rig.queue()?;
        let make = |_| rig.resolve(rig.buffer_async::<u32, L>(2));
        let mut buffers = (0..10).map(make).collect::<Result<Vec<_>>>()?;
        queue.write(&[1, 2], &mut buffers[9])?;
        // SAFETY: the context outlives the memory.
        let pointer = unsafe { buffers.remove(9).into_native() }?;
        // SAFETY: nothing else uses or frees it. The import checks that it starts an allocation.
        let back: Buffer<u32, L> = unsafe { rig.import_buffer(pointer, 2, Ownership::Owned) }?;
        assert_eq!(queue.read(&back)?, [1, 2]);
        Ok(())
    }
    leave_and_return::<location::OnDevice>().and(leave_and_return::<location::OnHost>())
}
