//! The fan, and its three modes.

use super::prelude::*;
use super::temperature::global_celsius;
use crate::sysman::FanMode;

const AUTOMATIC_RPM: i32 = 1200;
const MOST_RPM: i32 = 3000;

fn rpm(zes_fan_speed_t { speed, units }: zes_fan_speed_t) -> i32 {
    if units == ZES_FAN_SPEED_UNITS_PERCENT { speed.saturating_mul(MOST_RPM / 100) } else { speed }
}

fn check_units(call: &mut Call, units: zes_fan_speed_units_t) -> Outcome {
    if units > ZES_FAN_SPEED_UNITS_PERCENT {
        return Err(reject(
            call,
            ZE_RESULT_ERROR_INVALID_ENUMERATION,
            format!("`units` is {units:?}"),
        ));
    }
    Ok(())
}

fn check_speed(call: &mut Call, speed: zes_fan_speed_t) -> Outcome {
    check_units(call, speed.units)?;
    match rpm(speed) {
        0..=MOST_RPM => Ok(()),
        other => {
            Err(invalid(call, format!("a speed is {other} rpm, and the fan has 0 to {MOST_RPM}")))
        }
    }
}

pub(crate) fn zesDeviceEnumFans(
    call: &mut Call,
    device: DeviceIndex,
    count: Out<u32>,
    out: Out<zes_fan_handle_t>,
) -> Outcome {
    list(call, device, Family::Fan, (count, out))
}

pub(crate) fn zesFanGetProperties(
    call: &mut Call,
    fan: zes_fan_handle_t,
    out: Out<zes_fan_properties_t>,
) -> Outcome {
    Part::find(call, fan, Family::Fan)?;
    let properties = zes_fan_properties_t {
        canControl: true.into(),
        supportedModes: (2 << ZES_FAN_SPEED_MODE_TABLE.0) - 1,
        supportedUnits: (2 << ZES_FAN_SPEED_UNITS_PERCENT.0) - 1,
        maxRPM: MOST_RPM,
        maxPoints: ZES_FAN_TEMP_SPEED_PAIR_COUNT.cast_signed(),
        ..Default::default()
    };
    describe(call, out, properties).map(drop)
}

pub(crate) fn zesFanGetState(
    call: &mut Call,
    fan: zes_fan_handle_t,
    units: zes_fan_speed_units_t,
    out: Out<i32>,
) -> Outcome {
    let part = Part::find(call, fan, Family::Fan)?;
    check_units(call, units)?;
    let [scripted] = part.read(call, [catalog::RPM])?;
    let controls = part.controls(call);
    let speed = scripted.or(match &controls.fan {
        FanMode::Automatic => AUTOMATIC_RPM,
        FanMode::Fixed(speed) => rpm(*speed),
        FanMode::Table(points) => {
            let celsius = global_celsius(controls);
            let reached = points.iter().rfind(|it| f64::from(it.temperature) <= celsius);
            rpm(reached.unwrap_or(&points[0]).speed)
        }
    });
    let in_percent = units == ZES_FAN_SPEED_UNITS_PERCENT && speed >= 0;
    out.answer(call, if in_percent { speed * 100 / MOST_RPM } else { speed })
}

pub(crate) fn zesFanGetConfig(
    call: &mut Call,
    fan: zes_fan_handle_t,
    out: Out<zes_fan_config_t>,
) -> Outcome {
    let mut config = zes_fan_config_t::default();
    config.speedFixed.speed = -1;
    match &Part::find(call, fan, Family::Fan)?.controls(call).fan {
        FanMode::Automatic => config.mode = ZES_FAN_SPEED_MODE_DEFAULT,
        FanMode::Fixed(speed) => {
            (config.mode, config.speedFixed) = (ZES_FAN_SPEED_MODE_FIXED, *speed);
        }
        FanMode::Table(points) => {
            (config.mode, config.speedTable.numPoints) =
                (ZES_FAN_SPEED_MODE_TABLE, points.len() as i32);
            config.speedTable.table[..points.len()].copy_from_slice(points);
        }
    }
    describe(call, out, config).map(drop)
}

pub(crate) fn zesFanSetDefaultMode(call: &mut Call, fan: zes_fan_handle_t) -> Outcome {
    Part::find(call, fan, Family::Fan)?.controls(call).fan = FanMode::Automatic;
    Ok(())
}

pub(crate) fn zesFanSetFixedSpeedMode(
    call: &mut Call,
    fan: zes_fan_handle_t,
    speed: In<zes_fan_speed_t>,
) -> Outcome {
    let (part, speed) = (Part::find(call, fan, Family::Fan)?, speed.required(call)?);
    check_speed(call, speed)?;
    part.controls(call).fan = FanMode::Fixed(speed);
    Ok(())
}

pub(crate) fn zesFanSetSpeedTableMode(
    call: &mut Call,
    fan: zes_fan_handle_t,
    table: In<zes_fan_speed_table_t>,
) -> Outcome {
    let part = Part::find(call, fan, Family::Fan)?;
    let zes_fan_speed_table_t { numPoints, table } = table.required(call)?;
    let length = usize::try_from(numPoints).ok().filter(|&length| length > 0);
    let Some(points) = length.and_then(|length| table.get(..length)) else {
        return Err(invalid(
            call,
            format!("`numPoints` is {numPoints}, and not 1 to {}", table.len()),
        ));
    };
    if !points.is_sorted_by_key(|it| it.temperature) {
        return Err(invalid(call, "the points are not in order of rising temperature"));
    }
    points.iter().try_for_each(|it| check_speed(call, it.speed))?;
    part.controls(call).fan = FanMode::Table(points.to_vec());
    Ok(())
}
