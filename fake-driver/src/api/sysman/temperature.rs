//! Temperature sensors, and the events of their thresholds.

use super::prelude::*;
use crate::sysman::{Controls, Thermometer};

/// Of the whole device, the GPU and its memory.
const CELSIUS: [f64; 3] = [45.0, 45.0, 40.0];
const CRITICAL: f64 = 100.0;

/// What the sensor of the whole device read last.
pub(super) fn global_celsius(controls: &Controls) -> f64 {
    controls.temperature[0].celsius.unwrap_or(CELSIUS[0])
}

fn thermometer<'c>(call: &'c mut Call, part: Part) -> &'c mut Thermometer {
    &mut part.controls(call).temperature[part.member()]
}

pub(crate) fn zesDeviceEnumTemperatureSensors(
    call: &mut Call,
    device: DeviceIndex,
    count: Out<u32>,
    out: Out<zes_temp_handle_t>,
) -> Outcome {
    list(call, device, Family::Temperature, (count, out))
}

pub(crate) fn zesTemperatureGetProperties(
    call: &mut Call,
    sensor: zes_temp_handle_t,
    out: Out<zes_temp_properties_t>,
) -> Outcome {
    let properties = zes_temp_properties_t {
        type_: zes_temp_sensors_t(Part::find(call, sensor, Family::Temperature)?.sensor.member),
        maxTemperature: CRITICAL,
        isCriticalTempSupported: true.into(),
        isThreshold1Supported: true.into(),
        isThreshold2Supported: true.into(),
        ..Default::default()
    };
    describe(call, out, properties).map(drop)
}

pub(crate) fn zesTemperatureGetState(
    call: &mut Call,
    sensor: zes_temp_handle_t,
    out: Out<f64>,
) -> Outcome {
    let part = Part::find(call, sensor, Family::Temperature)?;
    let [scripted] = part.read(call, [catalog::CELSIUS])?;
    let (default, thermometer) = (CELSIUS[part.member()], thermometer(call, part));
    let now = scripted.or_real(default);
    let before = thermometer.celsius.replace(now).unwrap_or(default);
    let critical = zes_temp_threshold_t {
        enableLowToHigh: thermometer.has_critical_event.into(),
        enableHighToLow: false.into(),
        threshold: CRITICAL,
    };
    let [first, second] = thermometer.thresholds;
    for (it, event) in [
        (critical, ZES_EVENT_TYPE_FLAG_TEMP_CRITICAL),
        (first, ZES_EVENT_TYPE_FLAG_TEMP_THRESHOLD1),
        (second, ZES_EVENT_TYPE_FLAG_TEMP_THRESHOLD2),
    ] {
        let is_wanted = if now > before { it.enableLowToHigh } else { it.enableHighToLow };
        if is_wanted != 0 && (before < it.threshold) != (now < it.threshold) {
            part.raise(call, event);
        }
    }
    out.answer(call, now)
}

pub(crate) fn zesTemperatureGetConfig(
    call: &mut Call,
    sensor: zes_temp_handle_t,
    out: Out<zes_temp_config_t>,
) -> Outcome {
    let part = Part::find(call, sensor, Family::Temperature)?;
    let Thermometer { has_critical_event, thresholds: [threshold1, threshold2], .. } =
        *thermometer(call, part);
    let enableCritical = has_critical_event.into();
    let config = zes_temp_config_t { enableCritical, threshold1, threshold2, ..Default::default() };
    describe(call, out, config).map(drop)
}

pub(crate) fn zesTemperatureSetConfig(
    call: &mut Call,
    sensor: zes_temp_handle_t,
    config: In<zes_temp_config_t>,
) -> Outcome {
    let (part, config) = (Part::find(call, sensor, Family::Temperature)?, config.required(call)?);
    let thresholds = [config.threshold1, config.threshold2];
    for it in thresholds.iter().filter(|it| it.enableLowToHigh | it.enableHighToLow != 0) {
        if it.threshold.is_nan() || it.threshold > CRITICAL {
            let problem = format!("a threshold is {} °C, and the most is {CRITICAL}", it.threshold);
            return Err(invalid(call, problem));
        }
    }
    let thermometer = thermometer(call, part);
    (thermometer.has_critical_event, thermometer.thresholds) =
        (config.enableCritical != 0, thresholds);
    Ok(())
}
