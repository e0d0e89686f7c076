//! Fences: flags that only a queue signals and only the host resets.

use std::sync::Arc;

use super::Queue;
use super::prelude::*;
use crate::engine::{Goal, Signal, SignalRef};

pub(crate) struct Fence {
    signal: Arc<Signal>,
}

impl Tracked for Fence {
    const KIND: ObjectKind = ObjectKind::Fence;
}

impl State {
    pub(super) fn fence_flag(&self, fence: Key<Fence>) -> SignalRef {
        let signal = Arc::clone(&self[fence].signal);
        SignalRef { id: fence.id, created: self.object(fence).created, signal }
    }
}

pub(crate) fn zeFenceCreate(
    call: &mut Call,
    queue: ze_command_queue_handle_t,
    desc: In<ze_fence_desc_t>,
    out: Out<ze_fence_handle_t>,
) -> Outcome {
    let queue = call.find::<Queue>(queue)?;
    let (desc, out) = (desc.descriptor(call)?, out.required(call)?);
    call.check_range("flags", desc.flags, ZE_FENCE_FLAG_SIGNALED)?;
    let signal = Signal::ordinary(desc.flags & ZE_FENCE_FLAG_SIGNALED != 0);
    out.set(call.create(queue, Fence { signal })?.handle());
    Ok(())
}

pub(crate) fn zeFenceDestroy(call: &mut Call, fence: ze_fence_handle_t) -> Outcome {
    call.destroy::<Fence>(fence).map(drop)
}

pub(crate) fn zeFenceHostSynchronize(
    call: &mut Call,
    fence: ze_fence_handle_t,
    timeout: u64,
) -> Outcome {
    let fence = call.find::<Fence>(fence)?;
    call.wait_on(fence.id, &Goal::Flag(call.fence_flag(fence)), timeout)
}

pub(crate) fn zeFenceQueryStatus(call: &mut Call, fence: ze_fence_handle_t) -> Outcome {
    zeFenceHostSynchronize(call, fence, 0)
}

pub(crate) fn zeFenceReset(call: &mut Call, fence: ze_fence_handle_t) -> Outcome {
    let fence = call.find::<Fence>(fence)?;
    let flag = call.fence_flag(fence);
    call.reset_from_host(&flag);
    Ok(())
}
