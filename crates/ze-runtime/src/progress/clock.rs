//! From the device's ticks to time.

use std::time::Duration;

use level_zero_sys::*;

/// When a command ran, by the device's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// The clock's reading at the start. It wraps around, on some devices within minutes.
    pub start: Duration,
    /// How long the command ran.
    pub duration: Duration,
}

/// The clock that stamps a device's commands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    nanoseconds_per_tick: f64,
    /// The bits of a timestamp that count.
    mask: u64,
}

impl Clock {
    pub(crate) fn of(device: &ze_device_properties_t) -> Self {
        let resolution = device.timerResolution.max(1) as f64;
        let is_frequency = device.stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
        Self {
            nanoseconds_per_tick: if is_frequency { 1e9 / resolution } else { resolution },
            mask: match device.kernelTimestampValidBits {
                bits @ 1..64 => (1 << bits) - 1,
                _ => u64::MAX,
            },
        }
    }

    pub(crate) fn timing(self, ticks: ze_kernel_timestamp_data_t) -> Timing {
        let time = |ticks: u64| {
            Duration::from_nanos(((ticks & self.mask) as f64 * self.nanoseconds_per_tick) as u64)
        };
        let duration = time(ticks.kernelEnd.wrapping_sub(ticks.kernelStart));
        Timing { start: time(ticks.kernelStart), duration }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clock(stype: ze_structure_type_t, resolution: u64) -> Clock {
        Clock::of(&ze_device_properties_t {
            stype,
            timerResolution: resolution,
            kernelTimestampValidBits: 32,
            ..Default::default()
        })
    }

    #[test]
    fn the_resolution_is_a_period_or_a_frequency() {
        let ticks = ze_kernel_timestamp_data_t { kernelStart: 10, kernelEnd: 30 };
        let expected =
            Timing { start: Duration::from_nanos(500), duration: Duration::from_nanos(1000) };
        assert_eq!(clock(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, 50).timing(ticks), expected);
        let by_frequency = clock(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2, 20_000_000);
        assert_eq!(by_frequency.timing(ticks), expected);
    }

    #[test]
    fn a_command_may_span_the_wrap_of_the_clock() {
        let ticks = ze_kernel_timestamp_data_t { kernelStart: (1 << 32) - 3, kernelEnd: 2 };
        let timing = clock(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, 50).timing(ticks);
        assert_eq!(timing.duration, Duration::from_nanos(250));
    }
}
