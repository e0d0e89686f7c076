//! Command queues and their fences, and the submission of regular lists.

use super::prelude::*;
use crate::layer::submit::Batch;
use crate::order::SignalState;
use crate::tracker::{
    Device, Fence, Placement, Queue, QueueGroup, QueueOptions, Submission, Tracked,
};

pub(super) fn read_placement(
    call: &mut Call<impl Driver>,
    context: Id,
    device: Device,
    ordinal: u32,
) -> Outcome<Placement> {
    const UNKNOWN: QueueGroup =
        QueueGroup { flags: u32::MAX, queues: u32::MAX, max_fill_pattern: usize::MAX };
    let groups = &call.driver.limits(device).queue_groups;
    let (found, count) = (groups.get(ordinal as usize).copied(), groups.len());
    let group = found.or((count == 0).then_some(UNKNOWN)).ok_or_else(|| {
        let problem = format!("the ordinal is {ordinal}, of {count} queue groups");
        reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, problem)
    })?;
    Ok(Placement { context, device, ordinal, group })
}

/// What a queue and an immediate list are both made from.
pub(super) fn read_queue(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_command_queue_desc_t>,
) -> Outcome<Queue> {
    let context = handles::context(call, context)?;
    let device = handles::device_in(call, context, device)?;
    let ze_command_queue_desc_t { ordinal, index, flags, mode, priority, .. } =
        descriptor(call, desc)?;
    let known = if call.driver.has(Feature::InOrderLists) { 0b111 } else { 0b1 };
    check_range(call, "flags", flags, known)?;
    check_range(call, "mode", mode.0, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS.0)?;
    check_range(call, "priority", priority.0, ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH.0)?;
    let placement = read_placement(call, context, device, ordinal)?;
    if index >= placement.group.queues {
        let problem = format!("the index is {index}, of {} queues", placement.group.queues);
        return Err(reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    Ok(Queue { placement, options: QueueOptions { index, flags: flags & known, mode, priority } })
}

/// Destroys a queue or a list. Work that is left has been reported, and Intel's driver finishes it.
pub(super) fn destroy_stream<T: Tracked, D: Driver>(
    call: &mut Call<D>,
    handle: impl Handle,
) -> Outcome {
    let id = objects::judge_destroy::<T, D>(call, handle)?.id;
    call.forward()?;
    if let Some(target) = call.tracker.order.all_of(id).filter(|it| it.work.clock().is_some())
        && D::drain(call, &target)
    {
        call.tracker.order.learn(&target);
    }
    objects::remove(call, id).map(drop)
}

pub fn zeCommandQueueCreate(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_command_queue_desc_t>,
    out: Out<ze_command_queue_handle_t>,
) -> Outcome {
    let (queue, out) = (read_queue(call, context, device, desc)?, out.required(call)?);
    objects::create(call, out, Some(queue.placement.context), queue).map(drop)
}

pub fn zeCommandQueueDestroy<D: Driver>(
    call: &mut Call<D>,
    queue: ze_command_queue_handle_t,
) -> Outcome {
    destroy_stream::<Queue, D>(call, queue)
}

pub fn zeCommandQueueExecuteCommandLists<D: Driver>(
    call: &mut Call<D>,
    queue: ze_command_queue_handle_t,
    count: u32,
    lists: In<ze_command_list_handle_t>,
    fence: ze_fence_handle_t,
) -> Outcome {
    let queue = handles::find::<Queue, D>(call, queue)?;
    let Queue { placement, options } = call.tracker.objects[queue];
    let fence = handles::find_optional::<Fence, D>(call, fence)?;
    let executions = submit::executions(call, &placement, count, lists)?;
    fence.map(|it| call.judge(Step::Fence { fence: it.id, queue: queue.id })).transpose()?;

    let mut batch = Batch::begin(call, queue.id)?;
    executions.into_iter().for_each(|execution| batch.push_list(call, execution));
    if let Some(fence) = fence {
        let mut end = Command::instant("the end of a submission", call.here(), Sequence::AfterAll);
        end.links.signal = Some(call.tracker.fence_signal(fence));
        batch.push(call, Submission::of(end), None);
    }
    batch.end(call, options)
}

pub fn zeCommandQueueSynchronize<D: Driver>(
    call: &mut Call<D>,
    queue: ze_command_queue_handle_t,
    timeout: u64,
) -> Outcome {
    let queue = handles::find::<Queue, D>(call, queue)?;
    waits::synchronize(call, queue.id, timeout)
}

pub fn zeFenceCreate<D: Driver>(
    call: &mut Call<D>,
    queue: ze_command_queue_handle_t,
    desc: In<ze_fence_desc_t>,
    out: Out<ze_fence_handle_t>,
) -> Outcome {
    let queue = handles::find::<Queue, D>(call, queue)?;
    let (desc, out) = (descriptor(call, desc)?, out.required(call)?);
    check_range(call, "flags", desc.flags, ZE_FENCE_FLAG_SIGNALED)?;
    let state = SignalState::new(false, desc.flags & ZE_FENCE_FLAG_SIGNALED != 0);
    objects::create(call, out, Some(queue.id), Fence { state }).map(drop)
}

pub fn zeFenceDestroy<D: Driver>(call: &mut Call<D>, fence: ze_fence_handle_t) -> Outcome {
    objects::destroy::<Fence, D>(call, fence).map(drop)
}

pub fn zeFenceHostSynchronize(
    call: &mut Call<impl Driver>,
    fence: ze_fence_handle_t,
    timeout: u64,
) -> Outcome {
    let fence = handles::find(call, fence)?;
    waits::wait_on(call, fence.id, &Goal::Signal(call.tracker.fence_signal(fence)), timeout)
}

pub fn zeFenceQueryStatus(call: &mut Call<impl Driver>, fence: ze_fence_handle_t) -> Outcome {
    zeFenceHostSynchronize(call, fence, 0)
}

pub fn zeFenceReset(call: &mut Call<impl Driver>, fence: ze_fence_handle_t) -> Outcome {
    let fence = handles::find(call, fence)?;
    let signal = call.tracker.fence_signal(fence);
    call.judge(Step::Reset(fence.id))?;
    call.forward().map(|()| signal.state.clear())
}
