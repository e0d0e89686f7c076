//! Queues, which replay regular lists, and their fences.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use cudarc::driver::sys::CUevent;
use level_zero_sys::*;

use crate::abi::{Array, Object, Out};
use crate::context::{Context, Primary};
use crate::error::{Failure, Result};
use crate::gpu::Gpu;
use crate::list::{self, List};
use crate::stream::Stream;

pub(crate) struct Queue(Stream);

pub(crate) struct Fence {
    primary: &'static Primary,
    event: CUevent,
    /// Whether `event` speaks for the fence. CUDA's events are born complete and have no reset.
    armed: AtomicBool,
}

impl Drop for Fence {
    fn drop(&mut self) {
        // SAFETY: this is the event's last use.
        self.primary.destroy(|| unsafe { cuda!(cuEventDestroy_v2(self.event)) });
    }
}

pub(crate) fn create(
    context: &Context,
    _: &'static Gpu,
    desc: &ze_command_queue_desc_t,
    queue: Out<ze_command_queue_handle_t>,
) -> Result {
    queue.write(Queue(Stream::new(context.primary, desc)?).into_handle());
    Ok(())
}

pub(crate) fn execute(
    Queue(stream): &Queue,
    count: u32,
    lists: Array<ze_command_list_handle_t>,
    fence: Option<&Fence>,
) -> Result {
    // SAFETY: `count` is the array's length.
    let lists = unsafe { lists.objects::<&List>(count) }?;
    stream.submit(|submission| {
        list::prepare(&lists)?;
        list::replay(&lists, submission)?;
        let Some(fence) = fence else { return Ok(()) };
        // SAFETY: the event and the stream are alive.
        submission.run(|stream| unsafe { cuda!(cuEventRecord(fence.event, stream)) })?;
        fence.armed.store(true, Release);
        Ok(())
    })
}

pub(crate) fn synchronize(Queue(stream): &Queue, timeout: u64) -> Result {
    stream.synchronize(timeout)
}

pub(crate) fn create_fence(
    Queue(stream): &Queue,
    desc: &ze_fence_desc_t,
    fence: Out<ze_fence_handle_t>,
) -> Result {
    let event = stream.primary.create_event()?;
    let armed = AtomicBool::new(desc.flags & ZE_FENCE_FLAG_SIGNALED != 0);
    fence.write(Fence { primary: stream.primary, event, armed }.into_handle());
    Ok(())
}

pub(crate) fn query_fence(fence: &Fence) -> Result {
    if !fence.armed.load(Acquire) {
        return Err(Failure::NOT_READY);
    }
    fence.primary.enter()?;
    // SAFETY: the event is alive.
    unsafe { cuda!(cuEventQuery(fence.event)) }
}

pub(crate) fn synchronize_fence(fence: &Fence, timeout: u64) -> Result {
    fence.primary.poll(timeout, || query_fence(fence))
}

pub(crate) fn reset_fence(fence: &Fence) -> Result {
    fence.armed.store(false, Release);
    Ok(())
}
