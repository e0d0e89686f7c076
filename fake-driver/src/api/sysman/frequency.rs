//! Frequency domains. Each runs at the top of its range.

use super::prelude::*;
use crate::sysman::FrequencyDomain;

const STEP_MHZ: f64 = 50.0;

/// What the hardware can do. The top is the clock rate that the core API reports.
fn hardware(part: Part) -> zes_freq_range_t {
    let max = Spec::CLOCK_MHZ.into();
    let is_fixed = part.sensor.member == ZES_FREQ_DOMAIN_MEMORY.0;
    zes_freq_range_t { min: if is_fixed { max } else { 300.0 }, max }
}

fn domain<'c>(call: &'c mut Call, part: Part) -> &'c mut FrequencyDomain {
    &mut part.controls(call).frequency[part.member()]
}

fn range(call: &mut Call, part: Part) -> zes_freq_range_t {
    domain(call, part).range.unwrap_or(hardware(part))
}

pub(crate) fn zesDeviceEnumFrequencyDomains(
    call: &mut Call,
    device: DeviceIndex,
    count: Out<u32>,
    out: Out<zes_freq_handle_t>,
) -> Outcome {
    list(call, device, Family::Frequency, (count, out))
}

pub(crate) fn zesFrequencyGetProperties(
    call: &mut Call,
    frequency: zes_freq_handle_t,
    out: Out<zes_freq_properties_t>,
) -> Outcome {
    let part = Part::find(call, frequency, Family::Frequency)?;
    let zes_freq_range_t { min, max } = hardware(part);
    let properties = zes_freq_properties_t {
        type_: zes_freq_domain_t(part.sensor.member),
        canControl: (min < max).into(),
        isThrottleEventSupported: true.into(),
        min,
        max,
        ..Default::default()
    };
    describe(call, out, properties).map(drop)
}

pub(crate) fn zesFrequencyGetAvailableClocks(
    call: &mut Call,
    frequency: zes_freq_handle_t,
    count: Out<u32>,
    out: Out<f64>,
) -> Outcome {
    let zes_freq_range_t { min, max } = hardware(Part::find(call, frequency, Family::Frequency)?);
    let clocks = (0..).map(|step| min + f64::from(step) * STEP_MHZ).take_while(|&it| it <= max);
    out.enumerate(call, count, &Vec::from_iter(clocks))
}

pub(crate) fn zesFrequencyGetRange(
    call: &mut Call,
    frequency: zes_freq_handle_t,
    out: Out<zes_freq_range_t>,
) -> Outcome {
    let part = Part::find(call, frequency, Family::Frequency)?;
    let range = range(call, part);
    out.answer(call, range)
}

/// A range is moved into the hardware's. At either end, 0 and -1 ask for the hardware's own limit.
pub(crate) fn zesFrequencySetRange(
    call: &mut Call,
    frequency: zes_freq_handle_t,
    range: In<zes_freq_range_t>,
) -> Outcome {
    let part = Part::find(call, frequency, Family::Frequency)?;
    let (zes_freq_range_t { min, max }, hardware) = (range.required(call)?, hardware(part));
    if min.is_nan() || max.is_nan() || (max > 0.0 && min > max) {
        return Err(invalid(call, format!("the range is from {min} to {max} MHz")));
    }
    let [min, max] = [min, if max > 0.0 { max } else { hardware.max }]
        .map(|mhz| ((mhz / STEP_MHZ).round() * STEP_MHZ).clamp(hardware.min, hardware.max));
    domain(call, part).range = Some(zes_freq_range_t { min, max });
    Ok(())
}

pub(crate) fn zesFrequencyGetState(
    call: &mut Call,
    frequency: zes_freq_handle_t,
    out: Out<zes_freq_state_t>,
) -> Outcome {
    use catalog::{ACTUAL, EFFICIENT, REQUEST, TDP, THROTTLE_REASONS, VOLTS};
    let part = Part::find(call, frequency, Family::Frequency)?;
    let [actual, request, tdp, efficient, volts, reasons] =
        part.read(call, [ACTUAL, REQUEST, TDP, EFFICIENT, VOLTS, THROTTLE_REASONS])?;
    let top = range(call, part).max;
    let state = zes_freq_state_t {
        currentVoltage: volts.or_real(0.9),
        request: request.or_real(top),
        tdp: tdp.or_real(hardware(part).max),
        efficient: efficient.or_real(hardware(part).min),
        actual: actual.or_real(top),
        throttleReasons: reasons.or(0),
        ..Default::default()
    };
    let is_throttled = state.throttleReasons != 0;
    if !std::mem::replace(&mut domain(call, part).is_throttled, is_throttled) && is_throttled {
        part.raise(call, ZES_EVENT_TYPE_FLAG_FREQ_THROTTLED);
    }
    describe(call, out, state).map(drop)
}

/// The time runs while the last state that was read has a reason to throttle.
pub(crate) fn zesFrequencyGetThrottleTime(
    call: &mut Call,
    frequency: zes_freq_handle_t,
    out: Out<zes_freq_throttle_time_t>,
) -> Outcome {
    let part = Part::find(call, frequency, Family::Frequency)?;
    let scripted = part.read(call, [catalog::TIMESTAMP, catalog::THROTTLE_TIME])?;
    let rate = domain(call, part).is_throttled.into();
    let meter = part.count(call, scripted, rate);
    out.answer(
        call,
        zes_freq_throttle_time_t { throttleTime: meter.total, timestamp: meter.timestamp },
    )
}
