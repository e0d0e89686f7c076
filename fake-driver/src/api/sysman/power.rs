//! Power domains: their draw, their energy counters and their limits.

use ze_validate::layer::abi::set_nested;

use super::prelude::*;
use super::sensor::{Scripted, removed};
use crate::sysman::{PowerDomain, PowerLimit};

/// Each with the watts that it draws.
const DOMAINS: [(zes_power_domain_t, f64); 2] =
    [(ZES_POWER_DOMAIN_CARD, 40.0), (ZES_POWER_DOMAIN_PACKAGE, 30.0)];

fn domain<'c>(call: &'c mut Call, part: Part) -> &'c mut PowerDomain {
    &mut part.controls(call).power[part.member()]
}

/// The sustained limit holds down the default, and not the script.
fn watts(call: &mut Call, part: Part, scripted: Scripted) -> f64 {
    let PowerLimit { is_enabled, milliwatts } = domain(call, part).sustained;
    let limit = if is_enabled { f64::from(milliwatts) / 1e3 } else { f64::INFINITY };
    scripted.or_real(DOMAINS[part.member()].1.min(limit))
}

pub(crate) fn zesDeviceEnumPowerDomains(
    call: &mut Call,
    device: DeviceIndex,
    count: Out<u32>,
    out: Out<zes_pwr_handle_t>,
) -> Outcome {
    list(call, device, Family::Power, (count, out))
}

pub(crate) fn zesDeviceGetCardPowerDomain(
    call: &mut Call,
    device: DeviceIndex,
    out: Out<zes_pwr_handle_t>,
) -> Outcome {
    let card = Part { root: device.root, sensor: Family::Power.into() };
    if !card.exists(call) {
        return Err(removed(call, Family::Power));
    }
    out.answer(call, call.driver.handles.sensor(card.root, card.sensor))
}

pub(crate) fn zesPowerGetProperties(
    call: &mut Call,
    power: zes_pwr_handle_t,
    out: Out<zes_power_properties_t>,
) -> Outcome {
    let (kind, _) = DOMAINS[Part::find(call, power, Family::Power)?.member()];
    let [factory, ..] = descriptors(&PowerDomain::default());
    let properties = zes_power_properties_t {
        canControl: true.into(),
        isEnergyThresholdSupported: true.into(),
        defaultLimit: factory.limit,
        minLimit: PowerDomain::LEAST_MILLIWATTS,
        maxLimit: PowerDomain::MOST_MILLIWATTS,
        ..Default::default()
    };
    let chain = describe(call, out, properties)?;
    chain.update(|it: &mut zes_power_domain_exp_properties_t| it.powerDomain = kind);
    chain.update(|it: &mut zes_power_ext_properties_t| {
        it.domain = kind;
        if let Some(zes_power_limit_ext_desc_t { stype, pNext, .. }) =
            In::nested(it.defaultLimit, "defaultLimit").optional()
        {
            set_nested(it.defaultLimit, zes_power_limit_ext_desc_t { stype, pNext, ..factory });
        }
    });
    Ok(())
}

pub(crate) fn zesPowerGetUsage(
    call: &mut Call,
    power: zes_pwr_handle_t,
    instant: Out<u32>,
    average: Out<u32>,
) -> Outcome {
    let part = Part::find(call, power, Family::Power)?;
    let [scripted] = part.read(call, [catalog::WATTS])?;
    let milliwatts = (watts(call, part, scripted) * 1e3).round() as u32;
    instant.answer(call, milliwatts)?;
    average.answer(call, milliwatts)
}

pub(crate) fn zesPowerGetEnergyCounter(
    call: &mut Call,
    power: zes_pwr_handle_t,
    out: Out<zes_power_energy_counter_t>,
) -> Outcome {
    let part = Part::find(call, power, Family::Power)?;
    let [scripted, timestamp, energy] =
        part.read(call, [catalog::WATTS, catalog::TIMESTAMP, catalog::ENERGY])?;
    // A watt is a microjoule in a microsecond.
    let rate = watts(call, part, scripted);
    let meter = part.count(call, [timestamp, energy], rate);
    let is_passed = |&mut (joules, start): &mut (f64, u64)| {
        meter.total.saturating_sub(start) as f64 > joules * 1e6
    };
    if domain(call, part).threshold.take_if(is_passed).is_some() {
        part.raise(call, ZES_EVENT_TYPE_FLAG_ENERGY_THRESHOLD_CROSSED);
    }
    out.answer(call, zes_power_energy_counter_t { energy: meter.total, timestamp: meter.timestamp })
}

pub(crate) fn zesPowerGetEnergyThreshold(
    call: &mut Call,
    power: zes_pwr_handle_t,
    out: Out<zes_energy_threshold_t>,
) -> Outcome {
    let part = Part::find(call, power, Family::Power)?;
    let (enable, threshold, processId) = match domain(call, part).threshold {
        Some((joules, _)) => (true.into(), joules, std::process::id()),
        None => (false.into(), 0.0, u32::MAX),
    };
    out.answer(call, zes_energy_threshold_t { enable, threshold, processId })
}

pub(crate) fn zesPowerSetEnergyThreshold(
    call: &mut Call,
    power: zes_pwr_handle_t,
    joules: f64,
) -> Outcome {
    let part = Part::find(call, power, Family::Power)?;
    if joules.is_nan() || joules < 0.0 {
        return Err(invalid(call, format!("`threshold` is {joules} J")));
    }
    domain(call, part).threshold = Some((joules, part.meter(call).total));
    Ok(())
}

/// A limit outside the domain's range is moved into it, as the hardware does.
fn limit(call: &mut Call, is_enabled: ze_bool_t, milliwatts: i32) -> Outcome<PowerLimit> {
    if is_enabled != 0 && milliwatts < 0 {
        return Err(invalid(call, format!("a limit is {milliwatts} mW")));
    }
    let milliwatts = milliwatts.clamp(PowerDomain::LEAST_MILLIWATTS, PowerDomain::MOST_MILLIWATTS);
    Ok(PowerLimit { is_enabled: is_enabled != 0, milliwatts })
}

pub(crate) fn zesPowerGetLimits(
    call: &mut Call,
    power: zes_pwr_handle_t,
    sustained: Out<zes_power_sustained_limit_t>,
    burst: Out<zes_power_burst_limit_t>,
    peak: Out<zes_power_peak_limit_t>,
) -> Outcome {
    let part = Part::find(call, power, Family::Power)?;
    let [long, short, most] = descriptors(domain(call, part));
    sustained.set(zes_power_sustained_limit_t {
        enabled: long.enabled,
        power: long.limit,
        interval: long.interval,
    });
    burst.set(zes_power_burst_limit_t { enabled: short.enabled, power: short.limit });
    peak.set(zes_power_peak_limit_t { powerAC: most.limit, powerDC: -1 });
    Ok(())
}

pub(crate) fn zesPowerSetLimits(
    call: &mut Call,
    power: zes_pwr_handle_t,
    sustained: In<zes_power_sustained_limit_t>,
    burst: In<zes_power_burst_limit_t>,
    peak: In<zes_power_peak_limit_t>,
) -> Outcome {
    let part = Part::find(call, power, Family::Power)?;
    let mut changed = *domain(call, part);
    if let Some(it) = sustained.optional() {
        (changed.sustained, changed.interval) = (limit(call, it.enabled, it.power)?, it.interval);
    }
    if let Some(it) = burst.optional() {
        changed.burst = limit(call, it.enabled, it.power)?;
    }
    if let Some(it) = peak.optional() {
        changed.peak = limit(call, true.into(), it.powerAC)?;
    }
    *domain(call, part) = changed;
    Ok(())
}

/// The peak limit is always on, and only the sustained one has an interval.
fn descriptors(domain: &PowerDomain) -> [zes_power_limit_ext_desc_t; 3] {
    let limits = [
        (ZES_POWER_LEVEL_SUSTAINED, domain.sustained, Some(domain.interval)),
        (ZES_POWER_LEVEL_BURST, domain.burst, None),
        (ZES_POWER_LEVEL_PEAK, domain.peak, None),
    ];
    limits.map(|(level, limit, interval)| zes_power_limit_ext_desc_t {
        level,
        source: ZES_POWER_SOURCE_ANY,
        limitUnit: ZES_LIMIT_UNIT_POWER,
        enabledStateLocked: (level == ZES_POWER_LEVEL_PEAK).into(),
        enabled: limit.is_enabled.into(),
        intervalValueLocked: interval.is_none().into(),
        interval: interval.unwrap_or(0),
        limit: limit.milliwatts,
        ..Default::default()
    })
}

pub(crate) fn zesPowerGetLimitsExt(
    call: &mut Call,
    power: zes_pwr_handle_t,
    count: Out<u32>,
    out: Out<zes_power_limit_ext_desc_t>,
) -> Outcome {
    let part = Part::find(call, power, Family::Power)?;
    let limits = descriptors(domain(call, part));
    describe_each(call, (count, out), &limits, drop)
}

pub(crate) fn zesPowerSetLimitsExt(
    call: &mut Call,
    power: zes_pwr_handle_t,
    count: In<u32>,
    limits: In<zes_power_limit_ext_desc_t>,
) -> Outcome {
    let part = Part::find(call, power, Family::Power)?;
    let (count, mut changed) = (count.required(call)?, *domain(call, part));
    for it in limits.array(call, count as usize)? {
        check_range(call, "level", it.level.0, ZES_POWER_LEVEL_INSTANTANEOUS.0)?;
        match it.level {
            ZES_POWER_LEVEL_SUSTAINED => {
                (changed.sustained, changed.interval) =
                    (limit(call, it.enabled, it.limit)?, it.interval);
            }
            ZES_POWER_LEVEL_BURST => changed.burst = limit(call, it.enabled, it.limit)?,
            ZES_POWER_LEVEL_PEAK => changed.peak = limit(call, true.into(), it.limit)?,
            other => {
                let cause = format!("the domain has no limit of {other:?}");
                return Err(call.fail(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, &cause));
            }
        }
    }
    *domain(call, part) = changed;
    Ok(())
}

/// This one limit is the sustained one.
pub(crate) fn zesPowerGetLimitsExt2(
    call: &mut Call,
    power: zes_pwr_handle_t,
    out: Out<u32>,
) -> Outcome {
    let part = Part::find(call, power, Family::Power)?;
    let milliwatts = domain(call, part).sustained.milliwatts;
    out.answer(call, milliwatts.cast_unsigned())
}

pub(crate) fn zesPowerSetLimitsExt2(
    call: &mut Call,
    power: zes_pwr_handle_t,
    milliwatts: u32,
) -> Outcome {
    let part = Part::find(call, power, Family::Power)?;
    domain(call, part).sustained =
        limit(call, true.into(), milliwatts.try_into().unwrap_or(i32::MAX))?;
    Ok(())
}
