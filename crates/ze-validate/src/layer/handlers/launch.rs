//! The appends that launch kernels.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::kernel::{check_group_size, read_argument};
use super::prelude::*;
use crate::names::What;
use crate::tracker::{
    Argument, Dispatch, GroupCounts, Kernel, Launch, MutableLaunch, Parameter, Tracker,
};

const COUNTS_SIZE: usize = size_of::<ze_group_count_t>();

/// The settings that `kernel` has now. An argument that was never set is all zeroes.
pub(super) fn snapshot(tracker: &Tracker, kernel: &Kernel) -> Launch {
    let mut named = SmallVec::from_slice(&kernel.signature.modules);
    named.extend(kernel.arguments.iter().filter_map(|argument| argument.as_ref()?.1));
    named.sort_unstable();
    named.dedup();
    let parameter =
        |index| kernel.signature.parameters.as_ref().map_or(Parameter::Unknown, |it| it[index]);
    let arguments = kernel.arguments.iter().enumerate().map(|(index, argument)| match argument {
        Some((argument, _)) => argument.clone(),
        None => match parameter(index) {
            Parameter::Pointer => Argument::Pointer(0),
            Parameter::Local => Argument::Local(0),
            other => Argument::Value(SmallVec::from_elem(0, other.size())),
        },
    });
    let forced = if kernel.forces_residency { ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE } else { 0 };
    Launch {
        signature: Arc::clone(&kernel.signature),
        group_size: kernel.group_size,
        offset: kernel.offset,
        arguments: arguments.collect(),
        slices: tracker.slices(kernel),
        appended: tracker.tick(),
        named,
        indirect: kernel.indirect | forced,
    }
}

/// Copies the settings of `kernel`, and makes `command` a user of all that they name.
fn prepare(
    call: &mut Call<impl Driver>,
    list: Key<List>,
    kernel: Key<Kernel>,
    command: &mut Command,
) -> Outcome<Launch> {
    let placement = call.tracker.objects[list].placement;
    if !placement.can_compute() {
        let problem = "the list's queue group cannot run kernels";
        return Err(reject(call, ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE, problem));
    }
    call.judge(Step::UseOn { id: kernel.id, device: placement.device })?;
    call.judge(Step::Launch { kernel })?;
    let launch = snapshot(&call.tracker, &call.tracker.objects[kernel]);
    call.tracker.objects[kernel].descriptions.clear();
    for &id in launch.named.iter().chain([&kernel.id]) {
        if handles::check_alive(call, id)? {
            call.judge(Step::UseIn { id, context: placement.context })?;
            if matches!(id.kind(), ObjectKind::Image | ObjectKind::Sampler) {
                call.judge(Step::UseOn { id, device: placement.device })?;
            }
            command.uses.push(id);
        }
    }
    for address in launch.pointers() {
        regions::check_peer_access(call, placement.device, address)?;
    }
    command.pages.extend(reserved_arguments(call, &launch));
    Ok(launch)
}

/// The arguments of `launch` that point into reservations of virtual memory.
pub(super) fn reserved_arguments<D>(
    call: &Call<D>,
    launch: &Launch,
) -> impl Iterator<Item = (Access, Range<usize>)> {
    let is_reserved = |&it: &usize| call.tracker.regions.at(it).is_some_and(|it| it.is_reserved);
    launch.pointers().filter(is_reserved).map(|address| (Access::Read, address..address))
}

fn append_launches(
    call: &mut Call<impl Driver>,
    list: Key<List>,
    kernels: &[Key<Kernel>],
    groups: GroupCounts,
    events: Events,
) -> Outcome {
    let mut command = Command::new("a launch of several kernels", call.here(), Operation::Nothing);
    let launches = kernels.iter().map(|&kernel| prepare(call, list, kernel, &mut command));
    let launches: SmallVec<[Launch; 1]> = launches.collect::<Outcome<_>>()?;
    let placement = call.tracker.objects[list].placement;
    if !matches!(groups, GroupCounts::Indirect { launch_count: Some(_), .. }) {
        command.what = What::Kernel(Arc::clone(&launches[0].signature.name));
    }
    if let GroupCounts::Indirect { counts, launch_count } = groups {
        let count = launch_count.map(|address| (Access::Read, address, size_of::<u32>()));
        for operand in
            count.into_iter().chain([(Access::Read, counts, kernels.len() * COUNTS_SIZE)])
        {
            regions::operand(call, &mut command, placement, operand)?;
        }
    }
    command.operation = Operation::Launch(Box::new(Dispatch { launches, groups }));
    submit::append(call, list, command, events)?;
    if let [kernel] = kernels {
        note_mutable_launch(call, list.id, kernel.id);
    }
    Ok(())
}

/// Gives the launch that a mutable list has just recorded the identifier that waits for it.
fn note_mutable_launch<D>(call: &mut Call<D>, list: Id, kernel: Id) -> Option<()> {
    let objects = &mut call.tracker.objects;
    objects.body_mut::<List>(list)?.mutable.as_mut()?.awaiting_launch()?;
    let settings = objects.body::<Kernel>(kernel)?.clone();
    let List { mutable, commands, .. } = objects.body_mut(list)?;
    let (wait_slots, index) = (commands.last()?.links.waits.len(), commands.len() - 1);
    let launch = MutableLaunch { index, kernel, settings, wait_slots };
    mutable.as_mut()?.awaiting_launch()?.launch = Some(launch);
    Some(())
}

pub(super) fn given(groups: ze_group_count_t) -> GroupCounts {
    GroupCounts::Given([groups.groupCountX, groups.groupCountY, groups.groupCountZ])
}

pub fn zeCommandListAppendLaunchKernel(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    groups: In<ze_group_count_t>,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let (list, kernel) = (submit::open_list(call, list)?, handles::find(call, kernel)?);
    let groups = given(groups.required(call)?);
    append_launches(call, list, &[kernel], groups, Events(signal, count, waits))
}

pub use zeCommandListAppendLaunchKernel as zeCommandListAppendLaunchCooperativeKernel;

pub fn zeCommandListAppendLaunchKernelWithParameters(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    groups: In<ze_group_count_t>,
    next: Chain,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    next.check(call)?;
    zeCommandListAppendLaunchKernel(call, list, kernel, groups, signal, count, waits)
}

pub fn zeCommandListAppendLaunchKernelWithArguments<D: Driver>(
    call: &mut Call<D>,
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    groups: ze_group_count_t,
    size: ze_group_size_t,
    arguments: In<*mut c_void>,
    next: Chain,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let (list, kernel) =
        (submit::open_list(call, list)?, handles::find::<Kernel, D>(call, kernel)?);
    next.check(call)?;
    let size = [size.groupSizeX, size.groupSizeY, size.groupSizeZ];
    check_group_size(call, kernel, size)?;
    call.tracker.objects[kernel].group_size = size;
    let signature = Arc::clone(&call.tracker.objects[kernel].signature);
    let parameters = signature.parameters.as_deref().unwrap_or_default();
    let values = arguments.array(call, parameters.len())?;
    for (index, (&parameter, value)) in parameters.iter().zip(values).enumerate() {
        // No sizes come with these, and the value of a local argument is its size.
        let value = In::nested(value.cast_const(), "pArguments");
        let size = match parameter {
            Parameter::Local => value.cast::<usize>().required(call)?,
            // A pointer is aligned, so that reading one here cannot leave the value's page.
            Parameter::Unknown if !value.cast::<usize>().is_aligned() => 0,
            _ => parameter.size(),
        };
        let argument = read_argument(call, (kernel.id, index), parameter, (size, value))?;
        call.tracker.objects[kernel].arguments[index] = Some(argument);
    }
    append_launches(call, list, &[kernel], given(groups), Events(signal, count, waits))
}

pub fn zeCommandListAppendLaunchKernelIndirect(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    counts: Address,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let (list, kernel) = (submit::open_list(call, list)?, handles::find(call, kernel)?);
    let groups = GroupCounts::Indirect { counts: counts.required(call)?, launch_count: None };
    append_launches(call, list, &[kernel], groups, Events(signal, count, waits))
}

pub fn zeCommandListAppendLaunchMultipleKernelsIndirect(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    kernel_count: u32,
    kernels: In<ze_kernel_handle_t>,
    launch_count: Address,
    counts: Address,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let list = submit::open_list(call, list)?;
    let launch_count = Some(launch_count.required(call)?);
    let groups = GroupCounts::Indirect { counts: counts.required(call)?, launch_count };
    let kernels = kernels.array(call, kernel_count as usize)?.into_iter();
    let kernels = kernels.map(|kernel| handles::find(call, kernel)).collect::<Outcome<Vec<_>>>()?;
    append_launches(call, list, &kernels, groups, Events(signal, count, waits))
}
