//! Command lists, and what every append has in common.

use std::sync::Arc;

use super::prelude::*;
use super::{Engine, Queue, QueueOptions};
use crate::engine::{Command, Ordering};

#[derive(Clone)]
pub(crate) struct List {
    pub engine: Engine,
    /// `None` for a regular list.
    pub immediate: Option<QueueOptions>,
    /// The `ze_command_list_flags_t` of a regular list.
    pub flags: u32,
    pub is_in_order: bool,
    pub is_closed: bool,
    /// What a regular list has recorded.
    pub commands: Vec<Arc<Command>>,
}

impl Tracked for List {
    const KIND: ObjectKind = ObjectKind::CommandList;
}

/// The last three arguments of most appends.
#[derive(Clone, Copy)]
pub(crate) struct Events(pub ze_event_handle_t, pub u32, pub In<ze_event_handle_t>);

impl Events {
    pub(crate) fn signalling(signal: ze_event_handle_t) -> Self {
        Self(signal, 0, In::nested(std::ptr::null(), "phWaitEvents"))
    }
}

impl State {
    /// The list that a call appends to.
    pub(crate) fn open_list(&mut self, handle: ze_command_list_handle_t) -> Outcome<Key<List>> {
        let list = self.find::<List>(handle)?;
        if self[list].is_closed {
            let draft = self.misuse(Rule::ListState, "the list is closed");
            let draft = self.with_life(draft, list.id).help("reset it first");
            self.tolerate(draft, Layer::HandleLifetime, ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
        }
        Ok(list)
    }

    /// A list that has to be immediate, with its options.
    pub(crate) fn immediate_list(
        &mut self,
        handle: ze_command_list_handle_t,
    ) -> Outcome<(Key<List>, QueueOptions)> {
        let list = self.find::<List>(handle)?;
        let options = self[list].immediate;
        let not_immediate =
            || self.invalid(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is not immediate");
        Ok((list, options.ok_or_else(not_immediate)?))
    }

    /// Gives `command` its events, and its place in an in-order list.
    fn connect(&mut self, list: Key<List>, command: &mut Command, events: Events) -> Outcome {
        let Events(signal, count, waits) = events;
        for wait in waits.counted(self, count)? {
            command.waits.push(self.event_for(list, wait)?);
        }
        let &List { is_in_order, immediate, ref commands, .. } = &self[list];
        // Nothing orders a regular list after the others in its queue.
        if is_in_order && (immediate.is_some() || !commands.is_empty()) {
            command.ordering = Ordering::AfterFinish;
        }
        if !signal.is_null() {
            let flag = self.event_for(list, signal)?;
            if flag.signal.is_counter_based && !is_in_order {
                let problem = "only an in-order list can signal a counter-based event";
                return Err(self.invalid(ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
            }
            command.signal = Some(flag);
        }
        Ok(())
    }
}

impl Call<'_> {
    /// Records `command` in a regular list, or submits it to an immediate one.
    pub(crate) fn append(
        &mut self,
        list: Key<List>,
        mut command: Command,
        events: Events,
    ) -> Outcome {
        self.connect(list, &mut command, events)?;
        let &List { engine, immediate, is_closed, .. } = &self[list];
        let Some(options) = immediate else {
            // Intel's driver puts it behind the end of the list, where it never runs.
            command.is_faulty |= is_closed;
            self[list].commands.push(Arc::new(command));
            return Ok(());
        };
        self.submit(engine.stream(list.id), &Arc::new(command), None);
        self.complete(list.id, options)
    }
}

pub(crate) fn zeCommandListCreate(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_command_list_desc_t>,
    out: Out<ze_command_list_handle_t>,
) -> Outcome {
    let context = call.context(context)?;
    let device = call.device_in(context, device)?;
    let (desc, out) = (desc.descriptor(call)?, out.required(call)?);
    let known = if call.settings.has(Capability::InOrderLists) { 0b11_1111 } else { 0b111 };
    call.check_range("flags", desc.flags, known)?;
    let engine = Engine::new(call, context.id, device, desc.commandQueueGroupOrdinal)?;
    let flags = desc.flags & known;
    let is_in_order = flags & ZE_COMMAND_LIST_FLAG_IN_ORDER != 0;
    let list = List {
        engine,
        immediate: None,
        flags,
        is_in_order,
        is_closed: false,
        commands: Vec::new(),
    };
    out.set(call.create(context, list)?.handle());
    Ok(())
}

pub(crate) fn zeCommandListCreateImmediate(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_command_queue_desc_t>,
    out: Out<ze_command_list_handle_t>,
) -> Outcome {
    let (Queue { engine, options }, out) =
        (Queue::read(call, context, device, desc)?, out.required(call)?);
    let (immediate, is_in_order) =
        (Some(options), options.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0);
    let list =
        List { engine, immediate, flags: 0, is_in_order, is_closed: false, commands: Vec::new() };
    out.set(call.create(engine.context, list)?.handle());
    Ok(())
}

pub(crate) fn zeCommandListCreateCloneExp(
    call: &mut Call,
    list: ze_command_list_handle_t,
    out: Out<ze_command_list_handle_t>,
) -> Outcome {
    let (list, out) = (call.find::<List>(list)?, out.required(call)?);
    if call[list].flags & ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE == 0 || !call[list].is_closed {
        let draft = call.misuse(Rule::ListState, "the list is open, or was not made cloneable");
        let draft = call.with_life(draft, list.id);
        return Err(call.refuse(draft, ZE_RESULT_ERROR_INVALID_ARGUMENT));
    }
    let clone = call[list].clone();
    out.set(call.create(list, clone)?.handle());
    Ok(())
}

pub(crate) fn zeCommandListDestroy(call: &mut Call, list: ze_command_list_handle_t) -> Outcome {
    call.destroy::<List>(list).map(drop)
}

pub(crate) fn zeCommandListClose(call: &mut Call, list: ze_command_list_handle_t) -> Outcome {
    let list = call.find::<List>(list)?;
    call[list].is_closed = call[list].immediate.is_none();
    Ok(())
}

pub(crate) fn zeCommandListReset(call: &mut Call, list: ze_command_list_handle_t) -> Outcome {
    let list = call.find::<List>(list)?;
    call.check_idle(list.id, Rule::ResetInFlight);
    call[list].commands.clear();
    call[list].is_closed = false;
    Ok(())
}

pub(crate) fn zeCommandListHostSynchronize(
    call: &mut Call,
    list: ze_command_list_handle_t,
    timeout: u64,
) -> Outcome {
    call.require(Capability::ListSynchronize)?;
    let (list, _) = call.immediate_list(list)?;
    call.synchronize(list.id, timeout)
}

pub(crate) fn zeCommandListIsImmediate(
    call: &mut Call,
    list: ze_command_list_handle_t,
    out: Out<ze_bool_t>,
) -> Outcome {
    let list = call.find::<List>(list)?;
    let is_immediate = call[list].immediate.is_some();
    out.answer(call, is_immediate.into())
}

pub(crate) fn zeCommandListImmediateAppendCommandListsExp(
    call: &mut Call,
    list: ze_command_list_handle_t,
    count: u32,
    lists: In<ze_command_list_handle_t>,
    signal: ze_event_handle_t,
    wait_count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let (list, options) = call.immediate_list(list)?;
    let &List { engine, is_in_order, .. } = &call[list];
    let lists = call.lists_for(engine, count, lists)?;
    let site = call.here();
    let edge = |ordering| Command::instant("a run of command lists", site, ordering);
    let (mut start, mut end) = (edge(Ordering::AfterStart), edge(Ordering::AfterFinish));
    call.connect(list, &mut start, Events(Handle::NULL, wait_count, waits))?;
    call.connect(list, &mut end, Events::signalling(signal))?;
    let stream = engine.stream(list.id);
    call.submit(stream, &Arc::new(start), None);
    for (index, list) in lists.into_iter().enumerate() {
        if is_in_order && index > 0 {
            call.submit(stream, &Arc::new(edge(Ordering::AfterFinish)), None);
        }
        call.submit_list(stream, list);
    }
    if end.signal.is_some() {
        call.submit(stream, &Arc::new(end), None);
    }
    call.complete(list.id, options)
}

pub(crate) fn zeCommandListImmediateAppendCommandListsWithParameters(
    call: &mut Call,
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
