//! What the sensors of the devices remember. `api::sysman` answers with it.
//!
//! A reading comes from the script if that has one, and otherwise from a model that is constant but
//! for what the program does: its allocations, its commands and its calls of the setters.

mod activity;
mod controls;

use std::collections::BTreeMap;
use std::time::Duration;

pub(crate) use activity::{Activity, EngineKind};
pub(crate) use controls::*;
use ze_sensors::catalog::Sensor;
use ze_sensors::{Player, Sensors};

pub(crate) struct Sysman {
    pub script: Player,
    pub activity: Activity,
    /// By root device, from their first use.
    controls: BTreeMap<u32, Controls>,
    meters: BTreeMap<(u32, Sensor), Meter>,
}

impl Sysman {
    pub(crate) fn new(script: Sensors, devices: u32) -> Self {
        let (controls, meters) = Default::default();
        Self { script: Player::new(script), activity: Activity::new(devices), controls, meters }
    }

    pub(crate) fn controls(&mut self, root: u32) -> &mut Controls {
        self.controls.entry(root).or_default()
    }

    pub(crate) fn meter(&mut self, root: u32, sensor: Sensor) -> &mut Meter {
        self.meters.entry((root, sensor)).or_default()
    }
}

/// A counter with its timestamp, as they were at its last call.
///
/// The API lets a tool compare only two timestamps of one counter. So each counter can have a clock
/// of its own, which moves by a fixed tick for each call and is the same on every run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Meter {
    /// In microseconds.
    pub timestamp: u64,
    pub total: u64,
    /// For an engine: the device's clock then, and how much of that time it had been busy.
    pub sampled: (u64, u64),
}

impl Meter {
    /// The timestamp of the next call: a `tick` later, or else `now`, which is in nanoseconds.
    pub(crate) fn next_timestamp(&self, tick: Option<Duration>, now: u64) -> u64 {
        let after = |micros: u64| self.timestamp.saturating_add(micros.max(1));
        match tick {
            Some(tick) => after(tick.as_micros().try_into().unwrap_or(u64::MAX)),
            None => after(1).max(now / 1000),
        }
    }

    /// The total at `timestamp`, if it has grown by `rate` in each microsecond since the last call.
    pub(crate) fn total_at(&self, timestamp: u64, rate: f64) -> u64 {
        let growth = rate * timestamp.saturating_sub(self.timestamp) as f64;
        self.total.saturating_add(growth.round() as u64)
    }
}
