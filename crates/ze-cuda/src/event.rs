//! Events, as words of pinned memory that the host and streams both read and write.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use cudarc::driver::sys::{CUdeviceptr, CUstreamWaitValue_flags};
use level_zero_sys::*;

use crate::abi::{Array, Object, Out};
use crate::context::{Context, Primary};
use crate::error::{Failure, Result};
use crate::gates::Gate;
use crate::memory::{self, address};
use crate::stream::Stream;

const SIGNALLED: u32 = 1;

/// The state of one event. It has a cache line to itself, as threads spin on it.
#[repr(C, align(64))]
#[derive(Default)]
struct Slot {
    word: AtomicU32,
    gate: Gate,
    start: AtomicU64,
    end: AtomicU64,
}

pub(crate) struct Pool {
    primary: &'static Primary,
    slots: *mut Slot,
    count: u32,
    timed: bool,
}

/// Commands copy this, so it is valid as long as the pool is.
#[derive(Clone, Copy)]
pub(crate) struct Event {
    primary: &'static Primary,
    slot: NonNull<Slot>,
    timed: bool,
}

impl Event {
    fn slot(&self) -> &Slot {
        // SAFETY: the specification keeps a pool alive while its events are in use.
        unsafe { self.slot.as_ref() }
    }

    fn word(&self) -> CUdeviceptr {
        address(self.slot().word.as_ptr())
    }

    /// Makes later work of `stream` wait for the event.
    pub(crate) fn enqueue_wait(&self, stream: &Stream) -> Result {
        self.primary.gates.before_wait(&self.slot().gate);
        let equal = CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_EQ as u32;
        // SAFETY: the word is pinned memory that outlives the command.
        unsafe { cuda!(cuStreamWaitValue32_v2(stream.raw(), self.word(), SIGNALLED, equal)) }
    }

    /// Signals the event after the work that `enqueue` adds to `stream`, and times it if asked to.
    pub(crate) fn enqueue_signal_after(
        &self,
        stream: &Stream,
        enqueue: impl FnOnce() -> Result,
    ) -> Result {
        self.enqueue_stamp(stream, &self.slot().start)?;
        enqueue()?;
        self.enqueue_stamp(stream, &self.slot().end)?;
        self.primary.gates.open(&self.slot().gate, || {
            // SAFETY: the word is pinned memory that outlives the command. With no flags, the
            // stream's earlier writes are visible before this one.
            unsafe { cuda!(cuStreamWriteValue32_v2(stream.raw(), self.word(), SIGNALLED, 0)) }
        })
    }

    fn enqueue_stamp(&self, stream: &Stream, time: &AtomicU64) -> Result {
        if !self.timed {
            return Ok(());
        }
        self.primary.builtins.stamp(address(time.as_ptr())).enqueue(stream)
    }
}

pub(crate) fn create_pool(
    &Context { primary }: &Context,
    desc: &ze_event_pool_desc_t,
    _: u32,
    _: Array<ze_device_handle_t>,
    pool: Out<ze_event_pool_handle_t>,
) -> Result {
    let count = desc.count;
    ensure!(count > 0, ZE_RESULT_ERROR_INVALID_SIZE, "an event pool needs at least one slot");
    let slots = memory::pointer::<Slot>(memory::pin(primary, count as usize * size_of::<Slot>())?);
    // SAFETY: the new allocation holds `count` slots, and all zeroes are a slot.
    unsafe { slots.write_bytes(0, count as usize) };
    let timed = desc.flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP != 0;
    pool.write(Pool { primary, slots, count, timed }.into_handle());
    Ok(())
}

#[expect(clippy::boxed_local, reason = "the box is what the handle owned")]
pub(crate) fn destroy_pool(pool: Box<Pool>) -> Result {
    // SAFETY: the pool owned the slots, and its events were destroyed before it.
    unsafe { memory::unpin(pool.primary, address(pool.slots)) }
}

pub(crate) fn create(pool: &Pool, desc: &ze_event_desc_t, out: Out<ze_event_handle_t>) -> Result {
    let (index, count) = (desc.index, pool.count);
    ensure!(
        index < count,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "no slot {index} in a pool of {count}"
    );
    // SAFETY: the index lies inside the pool's allocation.
    let slot = unsafe { NonNull::new_unchecked(pool.slots.add(index as usize)) };
    let event = Event { primary: pool.primary, slot, timed: pool.timed };
    reset(&event)?;
    out.write(event.into_handle());
    Ok(())
}

pub(crate) fn destroy(event: Box<Event>) -> Result {
    // A stream that was left waiting would block every later free in the process.
    if event.slot().gate.is_closed() { signal(&event) } else { Ok(()) }
}

pub(crate) fn signal(event: &Event) -> Result {
    let Slot { word, gate, .. } = event.slot();
    event.primary.gates.open(gate, || word.store(SIGNALLED, Release));
    Ok(())
}

pub(crate) fn reset(event: &Event) -> Result {
    event.slot().word.store(0, Release);
    event.slot().gate.reset();
    Ok(())
}

pub(crate) fn query(event: &Event) -> Result {
    if event.slot().word.load(Acquire) == SIGNALLED { Ok(()) } else { Err(Failure::NOT_READY) }
}

pub(crate) fn synchronize(event: &Event, timeout: u64) -> Result {
    event.primary.poll(timeout, || query(event))
}

pub(crate) fn timestamp(event: &Event, out: Out<ze_kernel_timestamp_result_t>) -> Result {
    ensure!(event.timed, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the event's pool has no timestamps");
    query(event)?;
    let Slot { start, end, .. } = event.slot();
    let times = ze_kernel_timestamp_data_t {
        kernelStart: start.load(Relaxed),
        kernelEnd: end.load(Relaxed),
    };
    out.write(ze_kernel_timestamp_result_t { global: times, context: times });
    Ok(())
}
