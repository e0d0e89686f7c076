//! A whole script, and how Rust writes one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use crate::catalog::{Family, Reading, Sensor};
use crate::error::{SensorsError, quoted};
use crate::name::{Name, Selector};
use crate::series::{Series, Step, Value};

/// What the sensors of the devices read over successive calls, and which are missing.
///
/// A reading is named `[device.N.]SENSOR.READING`, as in the TOML file that
/// [`from_file`](Self::from_file) and [`parse`](str::parse) read. `docs/system-management.md` lists
/// the names. Each method fails for a name or a value that does not fit.
///
/// ```
/// # use ze_sensors::{Sensors, SensorsError};
/// let sensors = Sensors::default()
///     .script("temperature.gpu.celsius", [45, 70, 95])?
///     .cycle("engine.percent", [0, 100])?
///     .ramp("errors.correctable.cache", 0, 2)?
///     .script("device.0.memory.health", ["ok", "degraded", "device-lost"])?
///     .remove("fan")?;
/// # Ok::<(), SensorsError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Sensors {
    series: BTreeMap<(Selector, &'static str), Series>,
    presence: BTreeMap<Selector, bool>,
    /// `None` for real time.
    tick: Option<Duration>,
    /// The devices that it names, each with the line that first does.
    devices: BTreeMap<u32, Option<usize>>,
    path: Option<PathBuf>,
}

impl Default for Sensors {
    fn default() -> Self {
        let (series, presence, devices, path) = Default::default();
        Self { series, presence, tick: Some(Duration::from_secs(1)), devices, path }
    }
}

impl Sensors {
    /// Gives `reading` these values, one for each call. The last one stays.
    pub fn script<V: Into<Value>>(
        self,
        reading: &str,
        values: impl IntoIterator<Item = V>,
    ) -> Result<Self, SensorsError> {
        self.with(reading, |reading| Series::list(steps(reading, values)?, false))
    }

    /// Like [`Self::script`], and starts again after the last value.
    pub fn cycle<V: Into<Value>>(
        self,
        reading: &str,
        values: impl IntoIterator<Item = V>,
    ) -> Result<Self, SensorsError> {
        self.with(reading, |reading| Series::list(steps(reading, values)?, true))
    }

    /// Starts `reading` at `from`, and adds `step` with each later call.
    pub fn ramp(
        self,
        reading: &str,
        from: impl Into<Value>,
        step: impl Into<Value>,
    ) -> Result<Self, SensorsError> {
        self.with(reading, |reading| Series::ramp(reading, &from.into(), &step.into()))
    }

    /// Takes away a sensor, such as `temperature.memory`, or all of a kind, such as `temperature`.
    pub fn remove(mut self, sensor: &str) -> Result<Self, SensorsError> {
        let Name::Sensors(sensors) = Name::parse(sensor)? else {
            return Err(SensorsError::new(format!("{} is not a sensor", quoted(sensor))));
        };
        self.set_presence(sensors, false);
        Ok(self)
    }

    /// Sets how far the timestamp of a counter moves with each call: at least a microsecond, and
    /// by default a second.
    pub fn tick(self, tick: Duration) -> Self {
        Self { tick: Some(tick), ..self }
    }

    /// Makes the timestamps of counters follow the real clock, in place of a [tick](Self::tick).
    pub fn real_time(self) -> Self {
        Self { tick: None, ..self }
    }

    /// Fails if the script names a device that is not among the first `count`.
    #[doc(hidden)]
    pub fn check_devices(&self, count: u32) -> Result<(), SensorsError> {
        let Some((device, &line)) = self.devices.range(count..).next() else { return Ok(()) };
        let problem =
            format!("there is no device {device}: they count from 0, and there are {count}");
        Err(SensorsError::new(problem).on_line(line).in_file(self.path.as_deref()))
    }

    fn with(
        mut self,
        dotted: &str,
        series: impl FnOnce(Reading) -> Result<Series, SensorsError>,
    ) -> Result<Self, SensorsError> {
        match Name::parse(dotted)? {
            Name::Reading(sensors, reading) => self.set_series(sensors, reading, series(reading)?),
            name => {
                let problem = format!("{} is not a reading; {}", quoted(dotted), name.expected());
                return Err(SensorsError::new(problem));
            }
        }
        Ok(self)
    }

    pub(crate) fn set_series(&mut self, sensors: Selector, reading: Reading, series: Series) {
        self.note_device(sensors.device, None);
        self.series.insert((sensors, reading.name), series);
    }

    pub(crate) fn set_presence(&mut self, sensors: Selector, is_present: bool) {
        self.note_device(sensors.device, None);
        self.presence.insert(sensors, is_present);
    }

    pub(crate) fn note_device(&mut self, device: Option<u32>, line: Option<usize>) {
        device.into_iter().for_each(|device| _ = self.devices.entry(device).or_insert(line));
    }

    pub(crate) fn read_from(self, path: PathBuf) -> Self {
        Self { path: Some(path), ..self }
    }

    pub(crate) fn tick_length(&self) -> Option<Duration> {
        self.tick
    }

    pub(crate) fn series(&self, device: u32, sensor: Sensor, reading: Reading) -> Option<&Series> {
        let covering = Selector::covering(device, sensor);
        covering.into_iter().find_map(|sensors| self.series.get(&(sensors, reading.name)))
    }

    /// The sensors of `family` that `device` has. Naming a process adds it.
    pub(crate) fn present(&self, device: u32, family: Family) -> Vec<Sensor> {
        let selectors = self.series.keys().map(|(sensors, _)| sensors).chain(self.presence.keys());
        let named = selectors
            .filter(|it| it.family == family && it.device.is_none_or(|named| named == device))
            .filter_map(|it| it.member);
        let is_present = |&sensor: &Sensor| {
            let covering = Selector::covering(device, sensor);
            covering.iter().find_map(|sensors| self.presence.get(sensors)) != Some(&false)
        };
        let members = BTreeSet::from_iter((0..family.size()).chain(named));
        members.into_iter().map(|member| Sensor { family, member }).filter(is_present).collect()
    }
}

fn steps<V: Into<Value>>(
    reading: Reading,
    values: impl IntoIterator<Item = V>,
) -> Result<Vec<Step>, SensorsError> {
    values.into_iter().map(|value| Step::new(reading, &value.into())).collect()
}
