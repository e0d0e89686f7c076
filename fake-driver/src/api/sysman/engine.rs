//! Engine groups: the share of real time for which commands have run.

use super::prelude::*;
use crate::execution::progress;
use crate::sysman::{Activity, EngineKind};

const GROUPS: [(zes_engine_group_t, EngineKind); 5] = [
    (ZES_ENGINE_GROUP_ALL, EngineKind::Any),
    (ZES_ENGINE_GROUP_COMPUTE_ALL, EngineKind::Compute),
    (ZES_ENGINE_GROUP_COPY_ALL, EngineKind::Copy),
    (ZES_ENGINE_GROUP_COMPUTE_SINGLE, EngineKind::Compute),
    (ZES_ENGINE_GROUP_COPY_SINGLE, EngineKind::Copy),
];

/// What the devices have done. It may give up the lock.
///
/// A GPU would have started the commands that a lazy schedule has put off, so they start now.
pub(super) fn activity<'c>(call: &'c mut Call) -> &'c Activity {
    progress::start_ready(call);
    &call.driver.sysman.activity
}

pub(crate) fn zesDeviceEnumEngineGroups(
    call: &mut Call,
    device: DeviceIndex,
    count: Out<u32>,
    out: Out<zes_engine_handle_t>,
) -> Outcome {
    list(call, device, Family::Engine, (count, out))
}

pub(crate) fn zesEngineGetProperties(
    call: &mut Call,
    engine: zes_engine_handle_t,
    out: Out<zes_engine_properties_t>,
) -> Outcome {
    let (type_, _) = GROUPS[Part::find(call, engine, Family::Engine)?.member()];
    describe(call, out, zes_engine_properties_t { type_, ..Default::default() })?
        .describe(zes_engine_ext_properties_t::default());
    Ok(())
}

pub(crate) fn zesEngineGetActivity(
    call: &mut Call,
    engine: zes_engine_handle_t,
    out: Out<zes_engine_stats_t>,
) -> Outcome {
    let part = Part::find(call, engine, Family::Engine)?;
    let stats = stats(call, part)?;
    out.answer(call, stats)
}

/// There are no virtual functions, so the list has the physical one alone.
pub(crate) fn zesEngineGetActivityExt(
    call: &mut Call,
    engine: zes_engine_handle_t,
    count: Out<u32>,
    out: Out<zes_engine_stats_t>,
) -> Outcome {
    let part = Part::find(call, engine, Family::Engine)?;
    if count.input().required(call)? > 0 && !out.is_null() {
        out.set(stats(call, part)?);
    }
    count.answer(call, 1)
}

fn stats(call: &mut Call, part: Part) -> Outcome<zes_engine_stats_t> {
    /// Any work at all shows, however long the engine was idle besides.
    const LEAST_SHARE: f64 = 1e-6;
    let [percent, timestamp, active] =
        part.read(call, [catalog::PERCENT, catalog::TIMESTAMP, catalog::ACTIVE_TIME])?;
    progress::start_ready(call);
    let now = call.driver.clock.now();
    let busy = call.driver.sysman.activity.busy_time(part.root, GROUPS[part.member()].1, now);
    let (then, busy_then) = std::mem::replace(&mut part.meter(call).sampled, (now, busy));
    let share = match busy - busy_then {
        0 => 0.0,
        worked => (worked as f64 / (now - then) as f64).max(LEAST_SHARE),
    };
    let meter = part.count(call, [timestamp, active], percent.or_real(share * 100.0) / 100.0);
    Ok(zes_engine_stats_t { activeTime: meter.total, timestamp: meter.timestamp })
}
