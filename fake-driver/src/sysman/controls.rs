//! What the setters have set on one device, and the last readings that thresholds are held against.

use level_zero_sys::sysman::*;
use ze_sensors::catalog::ERROR_CATEGORIES;

/// Each array is indexed by the members of its family of sensors.
#[derive(Debug, Default)]
pub(crate) struct Controls {
    pub power: [PowerDomain; 2],
    pub frequency: [FrequencyDomain; 3],
    pub temperature: [Thermometer; 3],
    pub fan: FanMode,
    pub errors: [ErrorSet; 2],
    /// The state that a reset would give ECC.
    pub pending_ecc: Option<zes_device_ecc_state_t>,
    /// The events that the program has asked for, and those of them that it has yet to hear of.
    pub registered_events: zes_event_type_flags_t,
    pub raised_events: zes_event_type_flags_t,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PowerLimit {
    pub is_enabled: bool,
    pub milliwatts: i32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PowerDomain {
    pub sustained: PowerLimit,
    /// The milliseconds over which the sustained limit is averaged.
    pub interval: i32,
    pub burst: PowerLimit,
    pub peak: PowerLimit,
    /// The joules after which an event is due, and the counter when they were set.
    pub threshold: Option<(f64, u64)>,
}

impl PowerDomain {
    pub(crate) const LEAST_MILLIWATTS: i32 = 10_000;
    pub(crate) const MOST_MILLIWATTS: i32 = 400_000;
}

impl Default for PowerDomain {
    fn default() -> Self {
        let [sustained, burst, peak] = [190_000, 230_000, 300_000]
            .map(|milliwatts| PowerLimit { is_enabled: true, milliwatts });
        Self { sustained, interval: 1000, burst, peak, threshold: None }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FrequencyDomain {
    /// `None` for all that the hardware can do.
    pub range: Option<zes_freq_range_t>,
    pub is_throttled: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Thermometer {
    pub has_critical_event: bool,
    pub thresholds: [zes_temp_threshold_t; 2],
    /// `None` until it is read.
    pub celsius: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum FanMode {
    #[default]
    Automatic,
    Fixed(zes_fan_speed_t),
    /// It has a point, and they are in order of temperature.
    Table(Vec<zes_fan_temp_speed_t>),
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ErrorSet {
    pub counters: [ErrorCounter; ERROR_CATEGORIES.len()],
    pub total_threshold: u64,
    /// Whether it has raised its event since it was last cleared.
    pub has_raised: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ErrorCounter {
    /// What the script gave last, and what it had given when the counter was cleared.
    pub latest: u64,
    pub cleared: u64,
    /// 0 for none.
    pub threshold: u64,
}

impl ErrorCounter {
    pub(crate) fn count(&self) -> u64 {
        self.latest.saturating_sub(self.cleared)
    }
}
