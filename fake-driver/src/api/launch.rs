//! The appends that launch kernels.

use std::sync::Arc;

use ze_spirv::{Argument, Parameter};

use super::prelude::*;
use super::{Events, Kernel, List};
use crate::engine::{Bus, Command, What};
use crate::kernels::Launch;
use crate::memory::Access;

const COUNTS_SIZE: usize = size_of::<ze_group_count_t>();

impl State {
    /// Copies the settings of `kernel`, and makes `command` a user of all that they name.
    fn prepare(
        &mut self,
        list: Key<List>,
        kernel: Key<Kernel>,
        command: &mut Command,
    ) -> Outcome<Launch> {
        let engine = self[list].engine;
        if !engine.can_compute() {
            let problem = "the list's queue group cannot run kernels";
            return Err(self.invalid(ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE, problem));
        }
        if self[kernel].device.root != engine.device.root {
            self.report_wrong_device(kernel.id);
        }
        if let Some(index) = self[kernel].arguments.iter().position(Option::is_none) {
            let draft =
                self.misuse(Rule::InvalidArgument, format!("argument {index} was never set"));
            self.report(
                self.with_life(draft, kernel.id).help("call zeKernelSetArgumentValue first"),
            );
        }
        let launch = self[kernel].snapshot();
        let local = launch
            .arguments
            .iter()
            .map(|it| if let Argument::Local(size) = it { *size } else { 0 });
        let local = local.fold(launch.code.local_memory_size(), u64::saturating_add);
        if local > self.spec().local_memory.into() {
            let cause = format!("{local} B of local memory are more than a group has");
            return Err(self.fail(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, &cause));
        }
        for &id in launch.named.iter().chain([&kernel.id]) {
            if self.check_usable(id) {
                self.check_context(id, engine.context);
                command.uses.push(id);
            }
        }
        for argument in &launch.arguments {
            if let &Argument::Pointer(address) = argument
                && self.reservation_at(address as usize).is_some()
            {
                command.pages.push((Access::Read, address as usize..address as usize));
            }
        }
        command.what = What::Kernel(Arc::clone(&self[kernel].name));
        command.indirect = Some(command.indirect.unwrap_or(0) | launch.indirect);
        Ok(launch)
    }
}

impl Kernel {
    fn snapshot(&self) -> Launch {
        let mut named = Vec::from_iter(self.linkage.parts.iter().map(|part| part.owner));
        named.extend(self.arguments.iter().filter_map(|argument| argument.as_ref()?.1));
        named.sort_unstable();
        named.dedup();
        let arguments = self.arguments.iter().zip(self.code.parameters()).map(|pair| match pair {
            (Some((argument, _)), _) => argument.clone(),
            (None, Parameter::Pointer) => Argument::Pointer(0),
            (None, Parameter::Local) => Argument::Local(0),
            (None, other) => Argument::Value(vec![0; other.size()]),
        });
        let forced = if self.forces_residency { ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE } else { 0 };
        Launch {
            code: self.code.clone(),
            linkage: Arc::clone(&self.linkage),
            group_size: self.group_size,
            offset: self.offset,
            arguments: arguments.collect(),
            named,
            indirect: self.indirect | forced,
        }
    }
}

fn append_launch(
    call: &mut Call,
    (list, kernel): (Key<List>, Key<Kernel>),
    groups: ze_group_count_t,
    events: Events,
) -> Outcome {
    let mut command = Command::new("a launch", call.here());
    let launch = call.prepare(list, kernel, &mut command)?;
    let groups = [groups.groupCountX, groups.groupCountY, groups.groupCountZ];
    call.append(list, command.action(move |bus| launch.run(bus, groups)), events)
}

pub(crate) fn zeCommandListAppendLaunchKernel(
    call: &mut Call,
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    groups: In<ze_group_count_t>,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let (keys, groups) = ((call.open_list(list)?, call.find(kernel)?), groups.required(call)?);
    append_launch(call, keys, groups, Events(signal, count, waits))
}

pub(crate) use zeCommandListAppendLaunchKernel as zeCommandListAppendLaunchCooperativeKernel;

pub(crate) fn zeCommandListAppendLaunchKernelWithParameters(
    call: &mut Call,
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

pub(crate) fn zeCommandListAppendLaunchKernelWithArguments(
    call: &mut Call,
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
    let (list, kernel) = (call.open_list(list)?, call.find::<Kernel>(kernel)?);
    next.check(call)?;
    call.set_group_size(kernel, [size.groupSizeX, size.groupSizeY, size.groupSizeZ])?;
    let code = call[kernel].code.clone();
    let values = arguments.array(call, code.parameters().len())?;
    for (index, (parameter, value)) in code.parameters().iter().zip(values).enumerate() {
        // No sizes come with these, and the value of a local argument is its size.
        let value = In::nested(value.cast_const(), "pArguments");
        let size = match parameter {
            Parameter::Local => value.cast::<usize>().required(call)?,
            _ => parameter.size(),
        };
        call.set_argument(kernel, index, size, value)?;
    }
    append_launch(call, (list, kernel), groups, Events(signal, count, waits))
}

/// Reads `N` words, as the device does when a launch is about to start.
fn read_words<const N: usize>(bus: &mut Bus, address: usize) -> [u32; N] {
    let mut bytes = [[0; size_of::<u32>()]; N];
    bus.read(address, bytes.as_flattened_mut());
    bytes.map(u32::from_ne_bytes)
}

pub(crate) fn zeCommandListAppendLaunchKernelIndirect(
    call: &mut Call,
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    groups: Address,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let (list, kernel, groups) =
        (call.open_list(list)?, call.find(kernel)?, groups.required(call)?);
    let mut command = Command::new("a launch", call.here());
    let launch = call.prepare(list, kernel, &mut command)?;
    call.list_operand(&mut command, list, Access::Read, groups, COUNTS_SIZE);
    let command = command.action(move |bus| {
        let groups = read_words(bus, groups);
        launch.run(bus, groups);
    });
    call.append(list, command, Events(signal, count, waits))
}

pub(crate) fn zeCommandListAppendLaunchMultipleKernelsIndirect(
    call: &mut Call,
    list: ze_command_list_handle_t,
    kernel_count: u32,
    kernels: In<ze_kernel_handle_t>,
    launch_count: Address,
    groups: Address,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let list = call.open_list(list)?;
    let (launch_count, groups) = (launch_count.required(call)?, groups.required(call)?);
    let mut command = Command::new("a launch", call.here());
    let mut launches = Vec::new();
    for kernel in kernels.array(call, kernel_count as usize)? {
        let kernel = call.find(kernel)?;
        launches.push(call.prepare(list, kernel, &mut command)?);
    }
    command.what = What::Plain("a launch of several kernels");
    call.list_operand(&mut command, list, Access::Read, launch_count, size_of::<u32>());
    call.list_operand(&mut command, list, Access::Read, groups, launches.len() * COUNTS_SIZE);
    let command = command.action(move |bus| {
        let [launch_count] = read_words(bus, launch_count);
        for (index, launch) in launches.iter().enumerate().take(launch_count as usize) {
            let groups = read_words(bus, groups + index * COUNTS_SIZE);
            launch.run(bus, groups);
        }
    });
    call.append(list, command, Events(signal, count, waits))
}
