//! Every sensor and reading that a script can name.
//!
//! The members of a family, the choices of a reading and its flags are in the order of their values
//! in the API.

use Unit::{Choice, Flags, Real, Whole};

/// A kind of sensor.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Family {
    Memory,
    Power,
    Frequency,
    Temperature,
    Fan,
    Engine,
    Pci,
    Process,
    Errors,
    Ecc,
    Status,
    Events,
}

/// One sensor of a device. A process's `member` is its id.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Sensor {
    pub family: Family,
    pub member: u32,
}

impl Sensor {
    /// The process that asks, whose id a script cannot know.
    pub const OWN_PROCESS: Self = Self { family: Family::Process, member: 0 };
}

/// The sensor of a family that has just one.
impl From<Family> for Sensor {
    fn from(family: Family) -> Self {
        Self { family, member: 0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub(crate) name: &'static str,
    pub(crate) unit: Unit,
}

/// The values that a reading can have. A range has its least and its most.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Unit {
    Whole(i128, i128),
    Real(f64, f64),
    Choice(&'static [&'static str]),
    Flags(&'static [&'static str]),
}

const COUNT: Unit = Whole(0, u64::MAX as i128);
/// In these two, -1 is the API's "unknown".
const SMALL: Unit = Whole(-1, 1_000_000);
const MEASURE: Unit = Real(-1.0, 1e6);

macro_rules! readings {
    ($($constant:ident = $name:literal: $unit:expr;)*) => {
        $(pub const $constant: Reading = Reading { name: $name, unit: $unit };)*
    };
}

readings! {
    TIMESTAMP = "timestamp": COUNT;

    FREE = "free": COUNT;
    SIZE = "size": COUNT;
    HEALTH = "health": Choice(&["unknown", "ok", "degraded", "critical", "replace"]);
    READ_BYTES = "read-bytes": COUNT;
    WRITTEN_BYTES = "written-bytes": COUNT;

    WATTS = "watts": Real(0.0, 1e6);
    ENERGY = "energy": COUNT;

    ACTUAL = "actual": MEASURE;
    REQUEST = "request": MEASURE;
    TDP = "tdp": MEASURE;
    EFFICIENT = "efficient": MEASURE;
    VOLTS = "volts": MEASURE;
    THROTTLE_REASONS = "throttle-reasons": Flags(&[
        "average-power", "burst-power", "current", "thermal-limit", "psu-alert", "software-range",
        "hardware-range", "voltage", "thermal", "power",
    ]);
    THROTTLE_TIME = "throttle-time": COUNT;

    CELSIUS = "celsius": Real(-273.15, 1e6);

    RPM = "rpm": SMALL;

    PERCENT = "percent": Real(0.0, 100.0);
    ACTIVE_TIME = "active-time": COUNT;

    LINK = "link": Choice(&["unknown", "good", "quality-issues", "stability-issues"]);
    GENERATION = "generation": Whole(-1, 7);
    WIDTH = "width": Whole(-1, 32);
    RECEIVED_BYTES = "received-bytes": COUNT;
    SENT_BYTES = "sent-bytes": COUNT;
    PACKETS = "packets": COUNT;
    REPLAYS = "replays": COUNT;

    RUNNING = "running": Choice(&["false", "true"]);
    MEMORY = "memory": COUNT;
    SHARED_MEMORY = "shared-memory": COUNT;
    ENGINES = "engines": Flags(&["other", "compute", "3d", "media", "copy", "render"]);

    STATE = "state": Choice(&["unavailable", "enabled", "disabled"]);

    RESET_REASONS = "reset-reasons": Flags(&["wedged", "repair"]);

    RAISED = "raised": Flags(&[
        "detach", "attach", "sleep", "wake", "throttled", "energy-threshold", "temperature-critical",
        "temperature-threshold-1", "temperature-threshold-2", "memory-health", "fabric-health",
        "pci-health", "correctable-errors", "uncorrectable-errors", "reset-required",
        "survivability-mode",
    ]);
}

const fn counter(name: &'static str) -> Reading {
    Reading { name, unit: COUNT }
}

pub const ERROR_CATEGORIES: [Reading; 13] = [
    counter("reset"),
    counter("programming"),
    counter("driver"),
    counter("compute"),
    counter("non-compute"),
    counter("cache"),
    counter("display"),
    counter("memory"),
    counter("scale"),
    counter("l3-fabric"),
    counter("pcie"),
    counter("fabric"),
    counter("soc-internal"),
];

impl Family {
    pub const ALL: [Self; 12] = [
        Self::Memory,
        Self::Power,
        Self::Frequency,
        Self::Temperature,
        Self::Fan,
        Self::Engine,
        Self::Pci,
        Self::Process,
        Self::Errors,
        Self::Ecc,
        Self::Status,
        Self::Events,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Power => "power",
            Self::Frequency => "frequency",
            Self::Temperature => "temperature",
            Self::Fan => "fan",
            Self::Engine => "engine",
            Self::Pci => "pci",
            Self::Process => "process",
            Self::Errors => "errors",
            Self::Ecc => "ecc",
            Self::Status => "status",
            Self::Events => "events",
        }
    }

    /// The names of its sensors. There are none if it has just one.
    pub(crate) const fn members(self) -> &'static [&'static str] {
        match self {
            Self::Power => &["card", "package"],
            Self::Frequency => &["gpu", "memory", "media"],
            Self::Temperature => &["global", "gpu", "memory"],
            Self::Engine => &["all", "compute", "copy", "compute-single", "copy-single"],
            Self::Process => &["self"],
            Self::Errors => &["correctable", "uncorrectable"],
            _ => &[],
        }
    }

    /// How many sensors it has without a script.
    pub fn size(self) -> u32 {
        self.members().len().max(1) as u32
    }

    pub(crate) const fn readings(self) -> &'static [Reading] {
        match self {
            Self::Memory => &[FREE, SIZE, HEALTH, READ_BYTES, WRITTEN_BYTES, TIMESTAMP],
            Self::Power => &[WATTS, ENERGY, TIMESTAMP],
            Self::Frequency => &[
                ACTUAL,
                REQUEST,
                TDP,
                EFFICIENT,
                VOLTS,
                THROTTLE_REASONS,
                THROTTLE_TIME,
                TIMESTAMP,
            ],
            Self::Temperature => &[CELSIUS],
            Self::Fan => &[RPM],
            Self::Engine => &[PERCENT, ACTIVE_TIME, TIMESTAMP],
            Self::Pci => {
                &[LINK, GENERATION, WIDTH, RECEIVED_BYTES, SENT_BYTES, PACKETS, REPLAYS, TIMESTAMP]
            }
            Self::Process => &[RUNNING, MEMORY, SHARED_MEMORY, ENGINES],
            Self::Errors => &ERROR_CATEGORIES,
            Self::Ecc => &[STATE],
            Self::Status => &[RESET_REASONS],
            Self::Events => &[RAISED],
        }
    }
}
