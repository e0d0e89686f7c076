//! Command lists, regular and immediate.

use super::prelude::*;
use super::queue::{destroy_stream, read_placement, read_queue};
use crate::layer::submit::Batch;
use crate::tracker::{Queue, QueueOptions, Submission};

/// A list that has to be immediate, with its options.
pub fn immediate_list<D: Driver>(
    call: &mut Call<D>,
    handle: ze_command_list_handle_t,
) -> Outcome<(Key<List>, QueueOptions)> {
    let list = handles::find::<List, D>(call, handle)?;
    let options = call.tracker.objects[list].immediate;
    let not_immediate =
        || reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is not immediate");
    Ok((list, options.ok_or_else(not_immediate)?))
}

pub fn zeCommandListCreate(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_command_list_desc_t>,
    out: Out<ze_command_list_handle_t>,
) -> Outcome {
    let context = handles::context(call, context)?;
    let device = handles::device_in(call, context, device)?;
    let (desc, out) = (descriptor(call, desc)?, out.required(call)?);
    let known = if call.driver.has(Feature::InOrderLists) { 0b11_1111 } else { 0b111 };
    check_range(call, "flags", desc.flags, known)?;
    let placement = read_placement(call, context, device, desc.commandQueueGroupOrdinal)?;
    let flags = desc.flags & known;
    let is_in_order = flags & ZE_COMMAND_LIST_FLAG_IN_ORDER != 0;
    // To a driver without them this is an unknown structure.
    let is_mutable = Chain::of(desc.pNext).has::<ze_mutable_command_list_exp_desc_t>()
        && call.driver.has(Feature::MutableLists);
    let list = List {
        placement,
        immediate: None,
        mutable: is_mutable.then(Box::default),
        flags,
        is_in_order,
        is_closed: false,
        commands: Vec::new(),
    };
    objects::create(call, out, Some(context), list).map(drop)
}

pub fn zeCommandListCreateImmediate(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_command_queue_desc_t>,
    out: Out<ze_command_list_handle_t>,
) -> Outcome {
    let (Queue { placement, options }, out) =
        (read_queue(call, context, device, desc)?, out.required(call)?);
    let (immediate, is_in_order) =
        (Some(options), options.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0);
    let list = List {
        placement,
        immediate,
        flags: 0,
        mutable: None,
        is_in_order,
        is_closed: false,
        commands: Vec::new(),
    };
    objects::create(call, out, Some(placement.context), list).map(drop)
}

pub fn zeCommandListCreateCloneExp(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    out: Out<ze_command_list_handle_t>,
) -> Outcome {
    let (list, out) = (handles::find(call, list)?, out.required(call)?);
    call.judge(Step::Clone(list))?;
    let clone = call.tracker.objects[list].clone();
    objects::create(call, out, Some(list.id), clone).map(drop)
}

pub fn zeCommandListDestroy<D: Driver>(
    call: &mut Call<D>,
    list: ze_command_list_handle_t,
) -> Outcome {
    destroy_stream::<List, D>(call, list)
}

/// Passes a call on, and then changes its list.
fn change(call: &mut Call<impl Driver>, id: Id, change: impl FnOnce(&mut List)) -> Outcome {
    call.forward()?;
    if let Some(list) = call.tracker.objects.body_mut(id) {
        change(list);
    }
    Ok(())
}

pub fn zeCommandListClose<D: Driver>(
    call: &mut Call<D>,
    list: ze_command_list_handle_t,
) -> Outcome {
    let list = handles::find::<List, D>(call, list)?;
    call.judge(Step::Close(list))?;
    change(call, list.id, |list| list.is_closed = list.immediate.is_none())
}

pub fn zeCommandListReset<D: Driver>(
    call: &mut Call<D>,
    list: ze_command_list_handle_t,
) -> Outcome {
    let list = handles::find::<List, D>(call, list)?;
    call.judge(Step::Reset(list.id))?;
    change(call, list.id, |list| {
        list.commands.clear();
        list.mutable.iter_mut().for_each(|commands| commands.clear());
        list.is_closed = false;
    })
}

pub fn zeCommandListHostSynchronize(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    timeout: u64,
) -> Outcome {
    require(call, Feature::ListSynchronize)?;
    let (list, _) = immediate_list(call, list)?;
    call.judge(Step::UseLive(list.id))?;
    waits::synchronize(call, list.id, timeout)
}

pub fn zeCommandListImmediateAppendCommandListsExp(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    count: u32,
    lists: In<ze_command_list_handle_t>,
    signal: ze_event_handle_t,
    wait_count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let (list, options) = immediate_list(call, list)?;
    call.judge(Step::UseLive(list.id))?;
    let List { placement, is_in_order, .. } = call.tracker.objects[list];
    let executions = submit::executions(call, &placement, count, lists)?;
    let site = call.here();
    let edge = |sequence| Command::instant("a run of command lists", site, sequence);
    let (mut start, mut end) = (edge(Sequence::OrderedInPractice), edge(Sequence::AfterAll));
    submit::connect(call, list, &mut start, Events(Handle::NULL, wait_count, waits))?;
    submit::connect(call, list, &mut end, Events::signalling(signal))?;

    let mut batch = Batch::begin(call, list.id)?;
    batch.push(call, Submission::of(start), None);
    for (index, execution) in executions.into_iter().enumerate() {
        if is_in_order && index > 0 {
            batch.push(call, Submission::of(edge(Sequence::AfterAll)), None);
        }
        batch.push_list(call, execution);
    }
    if end.links.signal.is_some() {
        batch.push(call, Submission::of(end), None);
    }
    batch.end(call, options)
}

pub fn zeCommandListImmediateAppendCommandListsWithParameters(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    count: u32,
    lists: In<ze_command_list_handle_t>,
    next: Chain,
    signal: ze_event_handle_t,
    wait_count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    next.check(call)?;
    zeCommandListImmediateAppendCommandListsExp(call, list, count, lists, signal, wait_count, waits)
}
