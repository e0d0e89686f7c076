//! Events. A plain one is a word of pinned memory that the host and streams both read and write.
//!
//! A counter-based one is a CUDA event, which has the same rules: it is born complete, each signal
//! replaces the last, and the host can neither signal nor reset it. A stream records one in a third
//! of the time that it takes to write a word.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use cudarc::driver::sys::{CUdeviceptr, CUevent, CUstream, CUstreamWaitValue_flags};
use level_zero_sys::*;

use crate::abi::{self, Array, Object, Out};
use crate::context::{Context, Primary};
use crate::error::{Failure, Result};
use crate::host_events::EventState;
use crate::memory::{self, address};

const SIGNALLED: u32 = 1;

/// The state of one event. It has a cache line to itself, as threads spin on it.
#[repr(C, align(64))]
#[derive(Default)]
struct Slot {
    word: AtomicU32,
    state: EventState,
    /// Whether a regular list that has not been executed yet is to signal a counter-based event.
    awaits_execution: AtomicBool,
    start: AtomicU64,
    end: AtomicU64,
}

pub(crate) struct Pool {
    primary: &'static Primary,
    slots: *mut Slot,
    count: u32,
    timed: bool,
    counter_based: bool,
}

/// Recorded commands copy this, so it is valid until the event is destroyed.
#[derive(Clone, Copy)]
pub(crate) struct Event {
    primary: &'static Primary,
    slot: NonNull<Slot>,
    counter: Option<CUevent>,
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

    pub(crate) fn is_timed(&self) -> bool {
        self.timed
    }

    /// A regular list has been told to signal the event.
    pub(crate) fn await_execution(&self) {
        self.slot().awaits_execution.store(true, Release);
    }

    /// Makes later work of `stream` wait for the event.
    pub(crate) fn enqueue_wait(&self, stream: CUstream) -> Result {
        if let Some(counter) = self.counter {
            ensure!(
                !self.slot().awaits_execution.load(Acquire),
                ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                "execute the list that signals a counter-based event before work that waits for it"
            );
            // SAFETY: both are alive.
            return unsafe { cuda!(cuStreamWaitEvent(stream, counter, 0)) };
        }
        self.primary.host_events.before_wait(&self.slot().state);
        let equal = CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_EQ as u32;
        // SAFETY: the word is pinned memory that outlives the command.
        unsafe { cuda!(cuStreamWaitValue32_v2(stream, self.word(), SIGNALLED, equal)) }
    }

    /// Marks the start of the work that the event times.
    #[inline]
    pub(crate) fn enqueue_start(&self, stream: CUstream) -> Result {
        self.enqueue_stamp(stream, &self.slot().start)
    }

    #[inline]
    pub(crate) fn enqueue_signal(&self, stream: CUstream) -> Result {
        self.enqueue_stamp(stream, &self.slot().end)?;
        if let Some(counter) = self.counter {
            // SAFETY: both are alive.
            unsafe { cuda!(cuEventRecord(counter, stream)) }?;
            self.slot().awaits_execution.store(false, Release);
            return Ok(());
        }
        self.primary.host_events.signal(&self.slot().state, || {
            // SAFETY: the word is pinned memory that outlives the command. With no flags, the
            // stream's earlier writes are visible before this one.
            unsafe { cuda!(cuStreamWriteValue32_v2(stream, self.word(), SIGNALLED, 0)) }
        })
    }

    #[inline]
    fn enqueue_stamp(&self, stream: CUstream, time: &AtomicU64) -> Result {
        if !self.timed {
            return Ok(());
        }
        self.primary.builtins.stamp(address(time.as_ptr())).enqueue(stream)
    }

    /// For a plain event, this cannot tell a fault from work that is still running.
    fn look(&self) -> Result {
        match self.counter {
            None if self.slot().word.load(Acquire) == SIGNALLED => Ok(()),
            Some(counter) if !self.slot().awaits_execution.load(Acquire) => {
                self.primary.enter()?;
                // SAFETY: the event is alive.
                unsafe { cuda!(cuEventQuery(counter)) }
            }
            _ => Err(Failure::NOT_READY),
        }
    }

    #[inline]
    fn check_plain(&self) -> Result {
        ensure!(
            self.counter.is_none(),
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "the host can neither signal nor reset a counter-based event"
        );
        Ok(())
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
    // SAFETY: the chain is the caller's.
    let counter = unsafe { abi::find::<ze_event_pool_counter_based_exp_desc_t>(desc.pNext) };
    pool.write(
        Pool { primary, slots, count, timed, counter_based: counter.is_some() }.into_handle(),
    );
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
    let counter = pool.counter_based.then(|| pool.primary.create_event()).transpose()?;
    let event = Event { primary: pool.primary, slot, counter, timed: pool.timed };
    event.slot().awaits_execution.store(false, Release);
    if counter.is_none() {
        reset(&event)?;
    }
    out.write(event.into_handle());
    Ok(())
}

pub(crate) fn destroy(event: Box<Event>) -> Result {
    if let Some(counter) = event.counter {
        // SAFETY: this is the event's last use.
        event.primary.destroy(|| unsafe { cuda!(cuEventDestroy_v2(counter)) });
    }
    // A stream that was left waiting would block every later free in the process.
    if event.slot().state.is_pending() { signal(&event) } else { Ok(()) }
}

#[inline]
pub(crate) fn signal(event: &Event) -> Result {
    event.check_plain()?;
    let Slot { word, state, .. } = event.slot();
    event.primary.host_events.signal(state, || word.store(SIGNALLED, Release));
    Ok(())
}

#[inline]
pub(crate) fn reset(event: &Event) -> Result {
    event.check_plain()?;
    event.slot().word.store(0, Release);
    event.slot().state.reset();
    Ok(())
}

pub(crate) fn query(event: &Event) -> Result {
    // CUDA reports a fault when it is asked about an event of its own.
    if event.counter.is_some() { event.look() } else { synchronize(event, 0) }
}

pub(crate) fn synchronize(event: &Event, timeout: u64) -> Result {
    event.primary.poll(timeout, || event.look())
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
