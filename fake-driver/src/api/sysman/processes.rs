//! The processes that use a device: the caller, and those that the script names.

use ze_sensors::catalog::Sensor;
use ze_sensors::{Number, Step};

use super::prelude::*;
use super::sensor::removed;
use crate::execution::progress;
use crate::sysman::EngineKind;

/// A call that only asks for their number does not move their scripts on, so it agrees with the next.
pub(crate) fn zesDeviceProcessesGetState(
    call: &mut Call,
    device: DeviceIndex,
    count: Out<u32>,
    out: Out<zes_process_state_t>,
) -> Outcome {
    let (room, root) = (count.input().required(call)? as usize, device.root);
    let script = &call.driver.sysman.script;
    let named = script.present(root, Family::Process);
    if named.is_empty() {
        return Err(removed(call, Family::Process));
    }
    let has_ended = |&sensor: &Sensor| {
        script.peek(root, sensor, catalog::RUNNING) == Step::Number(Number::Whole(0))
    };
    let running = named.iter().filter(|it| !has_ended(it)).count();
    // With none running there is no second call, and the script would never get further.
    if (room == 0 || out.is_null()) && running > 0 {
        return count.answer(call, running as u32);
    }
    let states = Vec::from_iter(named.into_iter().map(|sensor| state(call, Part { root, sensor })));
    let states = states.into_iter().filter_map(Result::transpose).collect::<Outcome<Vec<_>>>()?;
    describe_each(call, (count, out), &states, drop)?;
    if room < running {
        let cause = "there are more processes than `pCount`";
        return Err(call.fail(ZE_RESULT_ERROR_INVALID_SIZE, cause));
    }
    Ok(())
}

/// `None` while the process does not run.
fn state(call: &mut Call, part: Part) -> Outcome<Option<zes_process_state_t>> {
    use catalog::{ENGINES, MEMORY, RUNNING, SHARED_MEMORY};
    let [running, memory, shared, engines] =
        part.read(call, [RUNNING, MEMORY, SHARED_MEMORY, ENGINES])?;
    let (id, allocated, used) = match part.sensor {
        Sensor::OWN_PROCESS => {
            let used = used_engines(call, part.root);
            (std::process::id(), call.driver.memory.budget().taken(part.root), used)
        }
        other => (other.member, 0, 0),
    };
    Ok((running.or(1) != 0).then(|| zes_process_state_t {
        processId: id,
        memSize: memory.or(allocated),
        sharedSize: shared.or(0),
        engines: engines.or(used),
        ..Default::default()
    }))
}

fn used_engines(call: &mut Call, root: u32) -> zes_engine_type_flags_t {
    progress::start_ready(call);
    let now = call.driver.clock.now();
    let flag = |kind, flag| match call.driver.sysman.activity.busy_time(root, kind, now) {
        0 => 0,
        _ => flag,
    };
    flag(EngineKind::Compute, ZES_ENGINE_TYPE_FLAG_COMPUTE)
        | flag(EngineKind::Copy, ZES_ENGINE_TYPE_FLAG_DMA)
}
