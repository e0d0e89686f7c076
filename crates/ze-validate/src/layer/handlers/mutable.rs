//! Mutable lists, whose launches can be changed between runs.
//!
//! An update makes a new command in place of the recorded one, so a run that is pending keeps the
//! old. It also opens the list, which has to be closed again before it runs.

use std::sync::Arc;

use super::kernel::{check_group_size, parameter_at, read_argument};
use super::launch::{given, reserved_arguments, snapshot};
use super::prelude::*;
use crate::names::What;
use crate::order::Signal;
use crate::tracker::{Argument, Event, GroupCounts, Kernel, MutableCommand, MutableLaunch};

const REFUSED: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;

fn mutable_list<D: Driver>(
    call: &mut Call<D>,
    list: ze_command_list_handle_t,
) -> Outcome<Key<List>> {
    require(call, Feature::MutableLists)?;
    handles::find(call, list)
}

pub fn zeCommandListGetNextCommandIdExp(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    desc: In<ze_mutable_command_id_exp_desc_t>,
    out: Out<u64>,
) -> Outcome {
    let kernels = In::nested(std::ptr::null(), "phKernels");
    zeCommandListGetNextCommandIdWithKernelsExp(call, list, desc, 0, kernels, out)
}

pub fn zeCommandListGetNextCommandIdWithKernelsExp<D: Driver>(
    call: &mut Call<D>,
    list: ze_command_list_handle_t,
    desc: In<ze_mutable_command_id_exp_desc_t>,
    count: u32,
    kernels: In<ze_kernel_handle_t>,
    out: Out<u64>,
) -> Outcome {
    let list = mutable_list(call, list)?;
    let (flags, out) = (descriptor(call, desc)?.flags, out.required(call)?);
    check_range(call, "flags", flags, 0b1111_1111)?;
    call.judge(Step::NameCommand(list))?;
    let context = call.tracker.objects[list].placement.context;
    let kernels = kernels.counted(call, count)?.into_iter();
    let kernels = kernels.map(|it| Ok(handles::find_in::<Kernel, D>(call, it, context)?.id));
    let kernels = kernels.collect::<Outcome<_>>()?;
    // No flags stand for all but a change of kernel.
    let flags = if flags == 0 { !ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION } else { flags };
    let has_driver = call.may_forward();
    call.forward()?;
    let list = call.tracker.objects.body_mut::<List>(list.id);
    if let Some(commands) = list.and_then(|list| list.mutable.as_mut()) {
        let id = commands.add(MutableCommand { flags, kernels, launch: None });
        if !has_driver {
            out.set(id);
        } else if out.input().optional() != Some(id) {
            losses::lose_track(call, "the driver does not count mutable commands from 1");
        }
    }
    Ok(())
}

/// A copy of one launch of a list, while a call changes it.
struct Update {
    id: u64,
    launch: MutableLaunch,
    command: Command,
}

/// The changes of one call, which take effect together or not at all.
struct Updates {
    list: Key<List>,
    changed: Vec<Update>,
}

impl Updates {
    fn new(call: &mut Call<impl Driver>, list: ze_command_list_handle_t) -> Outcome<Self> {
        let list = mutable_list(call, list)?;
        // The driver's identifiers may then be others than ours.
        if call.tracker.has_lost_track() && call.may_forward() {
            return Err(handles::UNTRACKED);
        }
        Ok(Self { list, changed: Vec::new() })
    }

    /// Command `id`, of which the part is about to change that `flag` stands for.
    fn of<D>(&mut self, call: &mut Call<D>, id: u64, flag: u32) -> Outcome<&mut Update> {
        call.judge(Step::Mutate { list: self.list, command: id, flag })?;
        if let Some(index) = self.changed.iter().rposition(|update| update.id == id) {
            return Ok(&mut self.changed[index]);
        }
        let List { mutable, commands, .. } = &call.tracker.objects[self.list];
        let launch = mutable.as_ref().and_then(|it| it.get(id)?.launch.clone()).ok_or(REFUSED)?;
        let command = Command::clone(&commands[launch.index]);
        self.changed.push(Update { id, launch, command });
        self.changed.last_mut().ok_or(REFUSED)
    }

    fn commit(self, call: &mut Call<impl Driver>) -> Outcome {
        call.forward()?;
        for Update { id, launch, mut command } in self.changed {
            rebuild(call, &launch, &mut command);
            let Some(list) = call.tracker.objects.body_mut::<List>(self.list.id) else { break };
            let named = list.mutable.as_mut().and_then(|commands| commands.get_mut(id));
            if let Some((named, recorded)) = named.zip(list.commands.get_mut(launch.index)) {
                (named.launch, *recorded) = (Some(launch), Arc::new(command));
                list.is_closed = false;
            }
        }
        Ok(())
    }
}

/// Makes `command` launch what `launch` says, and use what that names. Whether all that is still
/// alive is judged when the list runs, since a later update may yet replace it.
fn rebuild<D>(call: &Call<D>, launch: &MutableLaunch, command: &mut Command) {
    let Operation::Launch(dispatch) = &mut command.operation else { return };
    let new = snapshot(&call.tracker, &launch.settings);
    command.what = What::Kernel(Arc::clone(&new.signature.name));
    command.uses = new.named.iter().copied().chain([launch.kernel]).collect();
    command.pages = reserved_arguments(call, &new).collect();
    if let GroupCounts::Indirect { counts, .. } = dispatch.groups {
        command.uses.extend(call.tracker.regions.at(counts).map(|region| region.owner));
    }
    dispatch.launches[0] = new;
}

pub fn zeCommandListUpdateMutableCommandsExp(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    desc: In<ze_mutable_commands_exp_desc_t>,
) -> Outcome {
    let mut updates = Updates::new(call, list)?;
    let desc = descriptor(call, desc)?;
    check_range(call, "flags", desc.flags, 0)?;
    let chain = Chain::of(desc.pNext);
    for argument in chain.all() {
        update_argument(call, &mut updates, argument)?;
    }
    for desc in chain.all::<ze_mutable_group_count_exp_desc_t>() {
        let update = updates.of(call, desc.commandId, ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT)?;
        let groups = given(In::nested(desc.pGroupCount, "pGroupCount").required(call)?);
        if let Operation::Launch(dispatch) = &mut update.command.operation {
            dispatch.groups = groups;
        }
    }
    for desc in chain.all::<ze_mutable_group_size_exp_desc_t>() {
        let update = updates.of(call, desc.commandId, ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_SIZE)?;
        let size = [desc.groupSizeX, desc.groupSizeY, desc.groupSizeZ];
        let kernel = live_kernel(call, update.launch.kernel)?;
        check_group_size(call, kernel, size)?;
        update.launch.settings.group_size = size;
    }
    for desc in chain.all::<ze_mutable_global_offset_exp_desc_t>() {
        let update = updates.of(call, desc.commandId, ZE_MUTABLE_COMMAND_EXP_FLAG_GLOBAL_OFFSET)?;
        update.launch.settings.offset = [desc.offsetX, desc.offsetY, desc.offsetZ].map(u64::from);
    }
    updates.commit(call)
}

fn live_kernel<D>(call: &mut Call<D>, id: Id) -> Outcome<Key<Kernel>> {
    handles::check_alive(call, id)?;
    call.tracker.objects.key(id).ok_or(ZE_RESULT_ERROR_INVALID_NULL_HANDLE)
}

fn update_argument(
    call: &mut Call<impl Driver>,
    updates: &mut Updates,
    desc: ze_mutable_kernel_argument_exp_desc_t,
) -> Outcome {
    let (placement, index) = (call.tracker.objects[updates.list].placement, desc.argIndex as usize);
    let Update { launch, .. } =
        updates.of(call, desc.commandId, ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS)?;
    let parameter = parameter_at(call, &launch.settings.signature, index)?;
    let value = (desc.argSize, In::nested(desc.pArgValue, "pArgValue"));
    let argument = read_argument(call, (launch.kernel, index), parameter, value)?;
    if let Some(id) = argument.1 {
        call.judge(Step::UseIn { id, context: placement.context })?;
        call.judge(Step::UseOn { id, device: placement.device })?;
    }
    if let Argument::Pointer(address) = argument.0 {
        regions::check_peer_access(call, placement.device, address)?;
    }
    launch.settings.set_argument(index, argument);
    Ok(())
}

pub fn zeCommandListUpdateMutableCommandKernelsExp<D: Driver>(
    call: &mut Call<D>,
    list: ze_command_list_handle_t,
    count: u32,
    ids: In<u64>,
    kernels: In<ze_kernel_handle_t>,
) -> Outcome {
    let mut updates = Updates::new(call, list)?;
    let list = updates.list;
    let (ids, kernels) = (ids.array(call, count as usize)?, kernels.array(call, count as usize)?);
    for (id, kernel) in ids.into_iter().zip(kernels) {
        let update = updates.of(call, id, ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION)?;
        let kernel = handles::find::<Kernel, D>(call, kernel)?;
        let named = call.tracker.objects[list].mutable.as_ref().and_then(|it| it.get(id));
        if !named.is_some_and(|command| command.kernels.contains(&kernel.id)) {
            let problem = "the kernel was not listed with the command's identifier";
            return Err(reject(call, ZE_RESULT_ERROR_INVALID_KERNEL_HANDLE, problem));
        }
        update.launch.kernel = kernel.id;
        update.launch.settings = call.tracker.objects[kernel].clone();
        update.launch.settings.arguments.fill(None);
    }
    updates.commit(call)
}

/// Reports an event that is of another type or scope than the one whose place it takes.
fn check_alike<D>(call: &mut Call<D>, old: &Signal, new: &Signal) {
    let traits = |signal: &Signal| {
        let event = call.tracker.objects.body::<Event>(signal.id)?;
        Some((event.scopes, event.has_timestamps, event.counter_based.is_some()))
    };
    if traits(old).zip(traits(new)).is_some_and(|(old, new)| old != new) {
        let problem = "the event differs in type or scope from the one that it replaces";
        let finding = call.misuse(Rule::InvalidArgument, problem).object(new.id).object(old.id);
        call.note(
            finding.site("created at", new.created).site("the other created at", old.created),
        );
    }
}

pub fn zeCommandListUpdateMutableCommandSignalEventExp(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    id: u64,
    event: ze_event_handle_t,
) -> Outcome {
    let mut updates = Updates::new(call, list)?;
    let list = updates.list;
    let command = &mut updates.of(call, id, ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT)?.command;
    let Some(old) = command.links.signal.take() else {
        if event.is_null() {
            return call.forward();
        }
        return Err(reject(call, REFUSED, "the command was appended with no signal event"));
    };
    submit::set_signal(call, list, command, event)?;
    let links = command.links.clone();
    links.signal.iter().for_each(|new| check_alike(call, &old, new));
    updates.commit(call).map(|()| submit::repoint_counter(call, &links))
}

pub fn zeCommandListUpdateMutableCommandWaitEventsExp<D: Driver>(
    call: &mut Call<D>,
    list: ze_command_list_handle_t,
    id: u64,
    count: u32,
    events: In<ze_event_handle_t>,
) -> Outcome {
    let mut updates = Updates::new(call, list)?;
    let list = updates.list;
    let Update { launch, command, .. } =
        updates.of(call, id, ZE_MUTABLE_COMMAND_EXP_FLAG_WAIT_EVENTS)?;
    let events = if events.is_null() { Vec::new() } else { events.counted(call, count)? };
    if !events.is_empty() && events.len() != launch.wait_slots {
        let problem = format!("{count} events replace {}", launch.wait_slots);
        return Err(reject(call, ZE_RESULT_ERROR_INVALID_SIZE, problem));
    }
    // A null event empties its slot, and the others then no longer say which slots they are in.
    let old = std::mem::take(&mut command.links.waits);
    for (slot, handle) in events.into_iter().enumerate().filter(|(_, it)| !it.is_null()) {
        let event = submit::event_for(call, list, handle)?;
        let new = call.tracker.event_signal(event);
        if old.len() == launch.wait_slots {
            check_alike(call, &old[slot], &new);
        }
        command.links.waits.push(new);
    }
    D::accept(call, command)?;
    updates.commit(call)
}
