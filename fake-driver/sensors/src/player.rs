//! How far each reading has come in its script.

#![allow(missing_docs, reason = "it is no part of the interface")]

use std::collections::BTreeMap;
use std::time::Duration;

use crate::catalog::{Family, Reading, Sensor};
use crate::script::Sensors;
use crate::series::Step;

/// Each sensor of each device counts its own calls, also where they share a line of the script.
#[derive(Debug)]
pub struct Player {
    script: Sensors,
    calls: BTreeMap<(u32, Sensor, &'static str), usize>,
}

impl Player {
    pub fn new(script: Sensors) -> Self {
        Self { script, calls: BTreeMap::new() }
    }

    /// What [`Self::take`] will give next.
    pub fn peek(&self, device: u32, sensor: Sensor, reading: Reading) -> Step {
        let earlier = self.calls.get(&(device, sensor, reading.name)).copied().unwrap_or(0);
        self.script.series(device, sensor, reading).map_or(Step::Default, |it| it.at(earlier))
    }

    pub fn take(&mut self, device: u32, sensor: Sensor, reading: Reading) -> Step {
        let step = self.peek(device, sensor, reading);
        *self.calls.entry((device, sensor, reading.name)).or_default() += 1;
        step
    }

    /// The sensors of `family` that `device` has.
    pub fn present(&self, device: u32, family: Family) -> Vec<Sensor> {
        self.script.present(device, family)
    }

    /// How far a timestamp moves with each call. `None` for real time.
    pub fn tick(&self) -> Option<Duration> {
        self.script.tick_length()
    }
}
