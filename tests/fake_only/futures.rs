//! What never blocks, and what wakes a future.

use std::mem;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use level_zero_sys::Function::*;
use rstest::rstest;
use ze_runtime::{DeviceBuffer, ErrorKind, FreePolicy, IndirectAccess, Launch, QueueMode, Result};
use ze_suite::{Rig, Setup};
use ze_testing::{Rule, Schedule, Settings};

use crate::reclamation::launch_indirect;
use crate::{every_setup, setup};

struct Doorbell(mpsc::Sender<()>);

impl Wake for Doorbell {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

/// Asserts that `future` is pending, calls `unblock`, and polls again only when woken.
#[track_caller]
fn resolves_after<T>(future: impl IntoFuture<Output = T>, unblock: impl FnOnce()) -> T {
    let (sender, rung) = mpsc::channel();
    let waker = Waker::from(Arc::new(Doorbell(sender)));
    let (mut future, mut context) = (pin!(future.into_future()), Context::from_waker(&waker));
    // The last waker is the one that counts.
    assert!(future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    assert!(future.as_mut().poll(&mut context).is_pending());
    unblock();
    loop {
        rung.recv().unwrap();
        if let Poll::Ready(output) = future.as_mut().poll(&mut context) {
            return output;
        }
    }
}

fn first_poll<T>(future: impl IntoFuture<Output = T>) -> Poll<T> {
    pin!(future.into_future()).poll(&mut Context::from_waker(Waker::noop()))
}

fn waits(rig: &Rig) -> u64 {
    rig.fake().calls(zeEventHostSynchronize) + rig.fake().calls(zeFenceHostSynchronize)
}

#[test]
fn a_future_is_woken_by_a_command_by_the_host_and_by_a_lost_device() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, gate) = (rig.queue()?, rig.user_event()?);
    resolves_after(gate.event(), || gate.signal().unwrap())?;
    rig.fake().hold();
    resolves_after(queue.barrier()?, || rig.fake().release())?;
    rig.fake().hold();
    let lost = resolves_after(queue.barrier()?, || rig.fake().lose_device());
    assert_eq!((lost.unwrap_err().kind(), waits(&rig)), (ErrorKind::DeviceLost, 0));
    drop((queue, gate));
    assert!(rig.verdict().report.errors().all(|it| it.rule == Rule::Leak));
    Ok(())
}

#[test]
fn a_waker_that_panics_keeps_no_other_future_waiting() -> Result<()> {
    struct Bomb;
    impl Wake for Bomb {
        fn wake(self: Arc<Self>) {
            std::panic::resume_unwind(Box::new("on purpose"));
        }
    }
    let rig = setup(Settings::default()).rig();
    rig.fake().hold();
    let event = rig.queue()?.barrier()?;
    let (mut first, waker) = (pin!((&event).into_future()), Waker::from(Arc::new(Bomb)));
    assert!(first.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    resolves_after(&event, || rig.fake().release())
}

#[test]
fn a_nonblocking_context_never_waits_and_ready_does() -> Result<()> {
    for setup in every_setup().iter().step_by(3) {
        let rig = setup.rig_with(|it| it.cache_limit(1024));
        let queue = rig.nonblocking().queue_builder().mode(setup.mode).build()?;
        let empty = rig.module()?.indirect_kernel("empty", IndirectAccess::ALL)?;
        rig.fake().hold();
        for _ in 0..300 {
            queue.upload(&[1_u8; 100])?;
            // SAFETY: the kernel does nothing.
            unsafe { queue.launch(Launch::new(&empty, 1)) }?;
        }
        resolves_after(queue.ready(), || rig.fake().release())?;
        assert!(rig.fake().pending() < 300);
        assert_eq!(waits(&rig), 0, "{setup:?}");
    }
    Ok(())
}

#[test]
fn read_async_does_not_wait_for_room() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let queue = rig.queue()?;
    let byte = queue.upload(&[7_u8])?;
    queue.finish()?;
    let before = waits(&rig);
    rig.fake().hold();
    let mut reads = Vec::from_iter((0..600).map(|_| queue.read_async(&byte)));
    assert_eq!(resolves_after(reads.remove(599), || rig.fake().release())?, [7]);
    assert_eq!(waits(&rig), before);
    Ok(())
}

#[rstest]
fn an_allocation_awaits_the_memory_that_work_holds(
    #[values(QueueMode::Immediate, QueueMode::Batched)] mode: QueueMode,
    #[values(false, true)] is_indirect: bool,
) -> Result<()> {
    let settings = Settings::default().memory_budget(8 << 20).num_callers(0);
    let rig = Setup::new(mode, FreePolicy::Deferred).on_fake(settings).rig();
    let (queue, mut old) = (rig.queue()?, rig.device_buffer::<u8>(5 << 20)?);
    rig.fake().hold();
    if is_indirect {
        let empty = rig.module()?.indirect_kernel("empty", IndirectAccess::ALL)?;
        drop(old);
        // SAFETY: the kernel does nothing.
        unsafe { queue.launch(Launch::new(&empty, 1)) }?;
    } else {
        queue.fill(old.slice_mut(..1)?, 1)?;
        drop(old);
    }
    let refusal = rig.nonblocking().device_buffer::<u8>(7 << 20).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::OutOfMemory);
    let _new: DeviceBuffer<u8> =
        resolves_after(rig.buffer_async(7 << 20), || rig.fake().release())?;
    let too_much: Poll<Result<DeviceBuffer<u8>>> = first_poll(rig.buffer_async(2 << 20));
    assert!(matches!(too_much, Poll::Ready(Err(it)) if it.kind() == ErrorKind::OutOfMemory));
    assert_eq!(waits(&rig), 0);
    Ok(())
}

#[test]
fn an_allocation_awaits_no_more_work_than_holds_its_memory() -> Result<()> {
    let rig = setup(Settings::default().memory_budget(8 << 20).schedule(Schedule::Manual)).rig();
    let (queue, mut old) = (rig.queue()?, rig.device_buffer::<u8>(5 << 20)?);
    let mut kept = rig.device_buffer::<u8>(1)?;
    queue.fill(old.slice_mut(..1)?, 1)?;
    queue.fill(&mut kept, 1)?;
    drop(old);
    let _new: DeviceBuffer<u8> =
        resolves_after(rig.buffer_async(7 << 20), || assert!(rig.fake().step()))?;
    assert_eq!(rig.fake().pending(), 1);
    Ok(())
}

#[test]
fn a_queue_is_not_ready_while_its_launches_keep_needed_memory() -> Result<()> {
    let rig = setup(Settings::default().memory_budget(8 << 20)).rig();
    let queue = rig.queue()?;
    drop(rig.device_buffer::<u8>(5 << 20)?);
    rig.fake().hold();
    launch_indirect(rig.code(), &queue)?;
    assert!(first_poll(queue.ready()).is_ready());
    assert!(rig.nonblocking().device_buffer::<u8>(7 << 20).is_err());
    resolves_after(queue.ready(), || rig.fake().release())?;
    rig.nonblocking().device_buffer::<u8>(7 << 20).map(drop)
}

#[test]
fn a_forgotten_future_only_leaks() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, mut host) = (rig.queue()?, rig.host_buffer::<u8>(4)?);
    rig.fake().hold();
    queue.fill(&mut host, 1)?;
    let (mut owning, mut borrowing) =
        (Box::pin(queue.read_async(&host)), Box::pin(host.write_async()));
    let mut context = Context::from_waker(Waker::noop());
    assert!(
        owning.as_mut().poll(&mut context).is_pending()
            && borrowing.as_mut().poll(&mut context).is_pending()
    );
    mem::forget((owning, borrowing));
    rig.fake().release();
    assert_eq!(host.read()?, [1; 4]);
    drop((queue, host));
    assert!(rig.verdict().report.findings.iter().all(|it| it.rule == Rule::Leak));
    Ok(())
}
