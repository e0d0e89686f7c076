//! Command queues, and the submission of regular lists.

use std::sync::Arc;

use super::prelude::*;
use super::{Fence, List};
use crate::engine::{Command, FOREVER, Goal, Ordering, Stream};
use crate::profile::QueueGroup;

/// Where commands go: what a queue and an immediate list are both made from.
#[derive(Clone, Copy)]
pub(crate) struct Engine {
    pub context: Id,
    pub device: Device,
    pub ordinal: u32,
    pub group: &'static QueueGroup,
}

/// The rest of a `ze_command_queue_desc_t`.
#[derive(Clone, Copy)]
pub(crate) struct QueueOptions {
    pub index: u32,
    pub flags: u32,
    pub mode: ze_command_queue_mode_t,
    pub priority: ze_command_queue_priority_t,
}

pub(crate) struct Queue {
    pub engine: Engine,
    pub options: QueueOptions,
}

impl Tracked for Queue {
    const KIND: ObjectKind = ObjectKind::Queue;
}

impl Engine {
    pub(crate) fn new(
        state: &mut State,
        context: Id,
        device: Device,
        ordinal: u32,
    ) -> Outcome<Self> {
        let groups = state.spec().queue_groups;
        let group = groups.get(ordinal as usize).ok_or_else(|| {
            let problem = format!("the ordinal is {ordinal}, of {} queue groups", groups.len());
            state.invalid(ZE_RESULT_ERROR_INVALID_ARGUMENT, problem)
        })?;
        Ok(Self { context, device, ordinal, group })
    }

    pub(crate) fn stream(self, id: Id) -> Stream {
        Stream { id, context: self.context, device: self.device }
    }

    pub(crate) fn can_compute(self) -> bool {
        self.group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0
    }
}

impl Queue {
    pub(super) fn read(
        state: &mut State,
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: In<ze_command_queue_desc_t>,
    ) -> Outcome<Self> {
        let context = state.context(context)?;
        let device = state.device_in(context, device)?;
        let ze_command_queue_desc_t { ordinal, index, flags, mode, priority, .. } =
            desc.descriptor(state)?;
        let known = if state.settings.has(Capability::InOrderLists) { 0b111 } else { 0b1 };
        state.check_range("flags", flags, known)?;
        state.check_range("mode", mode.0, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS.0)?;
        state.check_range("priority", priority.0, ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH.0)?;
        let engine = Engine::new(state, context.id, device, ordinal)?;
        if index >= engine.group.queues {
            let problem = format!("the index is {index}, of {} queues", engine.group.queues);
            return Err(state.invalid(ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
        }
        Ok(Self { engine, options: QueueOptions { index, flags: flags & known, mode, priority } })
    }
}

impl Call<'_> {
    /// Waits for all that has been submitted to a queue or an immediate list.
    pub(super) fn synchronize(&mut self, stream: Id, timeout: u64) -> Outcome {
        self.wait_on(stream, &Goal::from_iter(self.engine.all_of(stream)), timeout)
    }

    /// Ends a submission, which in synchronous mode means waiting for it.
    pub(super) fn complete(&mut self, stream: Id, options: QueueOptions) -> Outcome {
        match options.mode {
            ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS => self.synchronize(stream, FOREVER),
            _ => Ok(()),
        }
    }
}

impl State {
    /// The lists of a submission to `engine`, if Intel's driver would run them.
    pub(super) fn lists_for(
        &mut self,
        engine: Engine,
        count: u32,
        handles: In<ze_command_list_handle_t>,
    ) -> Outcome<Vec<Key<List>>> {
        if count == 0 && !handles.is_null() {
            self.dubious(ZE_RESULT_ERROR_INVALID_SIZE, "there are no lists")?;
        } else {
            handles.required(self)?;
        }
        let handles = handles.array(self, count as usize)?;
        handles.into_iter().map(|handle| self.list_for(engine, handle)).collect()
    }

    fn list_for(&mut self, engine: Engine, handle: ze_command_list_handle_t) -> Outcome<Key<List>> {
        let key = self.find::<List>(handle)?;
        let &List { engine: own, immediate, is_closed, .. } = &self[key];
        if immediate.is_some() || !is_closed {
            let (problem, help) = match immediate {
                Some(_) => ("an immediate list was submitted", "it runs as it is appended to"),
                None => ("an open list was submitted", "close it first"),
            };
            let draft = self.misuse(Rule::ListState, problem);
            let draft = self.with_life(draft, key.id).help(help);
            if immediate.is_some() || !self.is_old_driver() {
                return Err(self.refuse(draft, ZE_RESULT_ERROR_INVALID_ARGUMENT));
            }
            self.report(draft);
        }
        self.check_context(key.id, engine.context);
        if own.device.root != engine.device.root {
            self.report_wrong_device(key.id);
        }
        if own.ordinal != engine.ordinal {
            let draft = self.misuse(Rule::WrongContext, "a list was made for another queue group");
            self.report(self.with_life(draft, key.id).help("give the list the queue's ordinal"));
        }
        Ok(key)
    }

    /// Submits every command of a regular list.
    pub(super) fn submit_list(&mut self, stream: Stream, list: Key<List>) {
        if let Some(user) = self.unseen_use(list.id) {
            let draft =
                self.misuse(Rule::ListState, "a list was submitted while it is still pending");
            let draft = self.with_life(draft, list.id).help("wait for its last run first");
            self.report_in_flight(draft, &user);
        }
        let mut commands = self[list].commands.clone();
        if commands.is_empty() {
            commands.push(Arc::new(Command::new("an empty list", self.here())));
        }
        commands.iter().for_each(|command| self.submit(stream, command, Some(list.id)));
    }
}

pub(crate) fn zeCommandQueueCreate(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_command_queue_desc_t>,
    out: Out<ze_command_queue_handle_t>,
) -> Outcome {
    let (queue, out) = (Queue::read(call, context, device, desc)?, out.required(call)?);
    out.set(call.create(queue.engine.context, queue)?.handle());
    Ok(())
}

pub(crate) fn zeCommandQueueDestroy(call: &mut Call, queue: ze_command_queue_handle_t) -> Outcome {
    call.destroy::<Queue>(queue).map(drop)
}

pub(crate) fn zeCommandQueueExecuteCommandLists(
    call: &mut Call,
    queue: ze_command_queue_handle_t,
    count: u32,
    lists: In<ze_command_list_handle_t>,
    fence: ze_fence_handle_t,
) -> Outcome {
    let queue = call.find::<Queue>(queue)?;
    let Queue { engine, options } = call[queue];
    let lists = call.lists_for(engine, count, lists)?;
    let fence = call.find_optional::<Fence>(fence)?;
    let stream = engine.stream(queue.id);
    lists.into_iter().for_each(|list| call.submit_list(stream, list));
    if let Some(fence) = fence {
        if call.object(fence).parent != Some(queue.id) {
            let draft = call.misuse(Rule::WrongContext, "the fence belongs to another queue");
            let draft = call.with_life(draft, fence.id).help("make a fence for each queue");
            call.report(draft);
        }
        let mut signal =
            Command::instant("the end of a submission", call.here(), Ordering::AfterFinish);
        signal.signal = Some(call.fence_flag(fence));
        call.submit(stream, &Arc::new(signal), None);
    }
    call.complete(queue.id, options)
}

pub(crate) fn zeCommandQueueSynchronize(
    call: &mut Call,
    queue: ze_command_queue_handle_t,
    timeout: u64,
) -> Outcome {
    let queue = call.find::<Queue>(queue)?;
    call.synchronize(queue.id, timeout)
}
