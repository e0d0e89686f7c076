//! From a handle to a sensor, and from its script to what one call reads.

use ze_sensors::catalog::{Reading, Sensor};
use ze_sensors::{Number, Step};
use ze_validate::checker::Alarm;
use ze_validate::layer::handles;

use super::prelude::*;
use crate::handles::noun;
use crate::sysman::{Controls, Meter};

/// Rings when an event is raised.
pub(super) const EVENT: Alarm = Alarm::Driver("sysman event");

/// One sensor of one root device.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub root: u32,
    pub sensor: Sensor,
}

/// What the script says of one reading, if anything. The value is within that reading's range.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scripted(Option<Number>);

impl Scripted {
    pub(super) fn or<T: TryFrom<i128>>(self, default: T) -> T {
        self.0.and_then(|number| number.whole().try_into().ok()).unwrap_or(default)
    }

    pub(super) fn or_real(self, default: f64) -> f64 {
        self.0.map_or(default, Number::real)
    }
}

impl Part {
    /// The sensor of `family` that `handle` names.
    pub(super) fn find(call: &mut Call, handle: impl Handle, family: Family) -> Outcome<Self> {
        let ours = call.driver.handles;
        let named = ours.sensor_of(handle.addr()).map(|(root, sensor)| Self { root, sensor });
        let Some(part) = named.filter(|it| it.sensor.family == family && it.exists(call)) else {
            return Err(handles::misfit(
                call,
                handle.addr(),
                ours.identify(handle.addr()),
                noun(family),
            ));
        };
        // A child process may no more use it than its parent's device.
        handles::device(call, ours.device(DeviceIndex { root: part.root, sub: None }))?;
        Ok(part)
    }

    /// The one sensor of a `family` that the API reaches through the device itself.
    pub(super) fn of(call: &mut Call, device: DeviceIndex, family: Family) -> Outcome<Self> {
        let part = Self { root: device.root, sensor: family.into() };
        if part.exists(call) { Ok(part) } else { Err(removed(call, family)) }
    }

    pub(super) fn exists(self, call: &Call) -> bool {
        self.root < call.driver.settings.devices
            && call
                .driver
                .sysman
                .script
                .present(self.root, self.sensor.family)
                .contains(&self.sensor)
    }

    pub(super) fn member(self) -> usize {
        self.sensor.member as usize
    }

    /// Moves each of `readings` on by one call, which fails if the script has an error for any.
    pub(super) fn read<const N: usize>(
        self,
        call: &mut Call,
        readings: [Reading; N],
    ) -> Outcome<[Scripted; N]> {
        let steps = readings.map(|it| call.driver.sysman.script.take(self.root, self.sensor, it));
        let mut values = [Scripted(None); N];
        for (step, value) in steps.into_iter().zip(&mut values) {
            match step {
                Step::Default => {}
                Step::Number(number) => *value = Scripted(Some(number)),
                Step::Error(result) => {
                    return Err(call.fail(result, "the script of the sensors fails this call"));
                }
            }
        }
        Ok(values)
    }

    /// Moves the sensor's counter on to this call, at `rate` for each microsecond. The script's
    /// `timestamp` and `total` come first.
    pub(super) fn count(
        self,
        call: &mut Call,
        [timestamp, total]: [Scripted; 2],
        rate: f64,
    ) -> Meter {
        let (tick, now) = (call.driver.sysman.script.tick(), call.driver.clock.now());
        let meter = self.meter(call);
        let timestamp = timestamp.or(meter.next_timestamp(tick, now));
        *meter = Meter { timestamp, total: total.or(meter.total_at(timestamp, rate)), ..*meter };
        *meter
    }

    /// [`Self::count`] for a sensor whose counters are kept elsewhere.
    pub(super) fn timestamp(self, call: &mut Call, scripted: Scripted) -> u64 {
        self.count(call, [scripted, Scripted(None)], 0.0).timestamp
    }

    pub(super) fn meter<'c>(self, call: &'c mut Call) -> &'c mut Meter {
        call.driver.sysman.meter(self.root, self.sensor)
    }

    pub(super) fn controls<'c>(self, call: &'c mut Call) -> &'c mut Controls {
        call.driver.sysman.controls(self.root)
    }

    /// Raises those of `events` that the program has registered for.
    pub(super) fn raise(self, call: &mut Call, events: zes_event_type_flags_t) {
        let controls = self.controls(call);
        if events & controls.registered_events != 0 {
            controls.raised_events |= events & controls.registered_events;
            call.sleepers.wake(EVENT);
        }
    }
}

/// Answers with the handles of the sensors of `family` that `device` has.
pub(super) fn list<H: Handle>(
    call: &mut Call,
    device: DeviceIndex,
    family: Family,
    (count, out): (Out<u32>, Out<H>),
) -> Outcome {
    let sensors = call.driver.sysman.script.present(device.root, family).into_iter();
    let handles = Vec::from_iter(sensors.map(|it| call.driver.handles.sensor(device.root, it)));
    out.enumerate(call, count, &handles)
}

/// Hardware may lack any sensor, so asking for one is no finding.
pub(super) fn removed(call: &mut Call, family: Family) -> ze_result_t {
    let cause = format!("the script of the sensors has removed `{}`", family.name());
    call.fail(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, &cause)
}

pub(super) fn invalid(call: &mut Call, problem: impl AsRef<str>) -> ze_result_t {
    reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, problem)
}
