//! The commands that the driver refuses although the specification allows them.

use ze_validate::tracker::{Argument, Command, Launch, Operation};

use super::prelude::*;
use crate::modules::Code;

#[inline]
pub(crate) fn accept(call: &mut Call, command: &Command) -> Outcome {
    if let Operation::Launch(dispatch) = &command.operation {
        dispatch.launches.iter().try_for_each(|launch| check_local_memory(call, launch))?;
    }
    let mut waits = command.links.waits.iter();
    let Some(event) = waits.find(|it| it.state.is_counter_based && it.state.is_as_born()) else {
        return Ok(());
    };
    let problem = "the wait list has a counter-based event that nothing has signalled yet";
    let finding = call
        .misuse(Rule::InvalidArgument, problem)
        .warning()
        .object(event.id)
        .site("created at", event.created)
        .note("the specification counts it as signalled, but Intel's driver refuses the wait")
        .help("append what signals it first, or leave it out");
    Err(call.refuse(finding, ZE_RESULT_ERROR_INVALID_ARGUMENT))
}

fn check_local_memory(call: &mut Call, launch: &Launch) -> Outcome {
    let size = |it: &Argument| if let Argument::Local(size) = *it { size as u64 } else { 0 };
    let declared = Code::of(&launch.signature).kernel.local_memory_size();
    let local = launch.arguments.iter().map(size).fold(declared, u64::saturating_add);
    if local <= call.driver.spec().local_memory.into() {
        return Ok(());
    }
    let cause = format!("{local} B of local memory are more than a group has");
    Err(call.fail(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, &cause))
}
