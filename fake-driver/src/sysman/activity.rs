//! How long the engines of each device have worked, and how many bytes they have moved.

use ze_validate::order::{Access, Footprint};
use ze_validate::tracker::{MemoryKind, Operation, Regions, Tracker};

use crate::handles::DeviceIndex;
use crate::scheduling::Job;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum EngineKind {
    Any,
    Compute,
    Copy,
}

/// The engine of one root device that runs a command.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Engine {
    root: u32,
    kind: EngineKind,
}

/// In bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traffic {
    /// Of the device's own memory, by any device.
    pub read: u64,
    pub written: u64,
    /// What the device has read from other memory, and written there.
    pub received: u64,
    pub sent: u64,
}

/// Time during which at least one command ran, in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
struct BusyTime {
    running: u32,
    /// When `running` last left 0, and the time before that.
    since: u64,
    earlier: u64,
}

impl BusyTime {
    fn at(&self, now: u64) -> u64 {
        self.earlier + if self.running > 0 { now - self.since } else { 0 }
    }

    fn change(&mut self, now: u64, by: i32) {
        *self = Self {
            running: self.running.saturating_add_signed(by),
            since: now,
            earlier: self.at(now),
        };
    }
}

#[derive(Clone, Debug, Default)]
struct Device {
    /// By [`EngineKind`].
    busy: [BusyTime; 3],
    traffic: Traffic,
}

/// By root device.
pub(crate) struct Activity(Vec<Device>);

impl Activity {
    pub(super) fn new(devices: u32) -> Self {
        Self(vec![Device::default(); devices as usize])
    }

    /// Notes that `job` starts `now`, and gives its engine unless it only waits and signals.
    #[inline]
    pub(crate) fn begin(&mut self, tracker: &Tracker, job: &Job, now: u64) -> Option<Engine> {
        if matches!(job.submission.operation(), Operation::Nothing | Operation::HostFunction(_)) {
            return None;
        }
        let placement = tracker.placement_of(job.work.origin.stream)?;
        let kind = if placement.can_compute() { EngineKind::Compute } else { EngineKind::Copy };
        let engine = Engine { root: DeviceIndex::of(placement.device.handle).root, kind };
        self.change(engine, now, 1);
        Some(engine)
    }

    #[inline]
    pub(crate) fn end(&mut self, engine: Engine, now: u64) {
        self.change(engine, now, -1);
    }

    fn change(&mut self, Engine { root, kind }: Engine, now: u64, by: i32) {
        for kind in [EngineKind::Any, kind] {
            self.0[root as usize].busy[kind as usize].change(now, by);
        }
    }

    /// Counts the `accesses` of a command of `engine`. Shared memory counts as its device's.
    pub(crate) fn count<'a>(
        &mut self,
        engine: Engine,
        regions: &Regions,
        accesses: impl Iterator<Item = &'a (Access, Footprint)>,
    ) {
        for (access, footprint) in accesses {
            let region =
                regions.at(footprint.bounds().start).filter(|it| it.kind != MemoryKind::Host);
            let owner = region.and_then(|it| it.device).map(|it| DeviceIndex::of(it.handle).root);
            let bytes = footprint.bytes() as u64;
            if let Some(owner) = owner {
                let Traffic { read, written, .. } = &mut self.0[owner as usize].traffic;
                *if access.writes() { written } else { read } += bytes;
            }
            if owner != Some(engine.root) {
                let Traffic { received, sent, .. } = &mut self.0[engine.root as usize].traffic;
                *if access.writes() { sent } else { received } += bytes;
            }
        }
    }

    /// The nanoseconds for which such engines have been busy by `now`.
    pub(crate) fn busy_time(&self, root: u32, kind: EngineKind, now: u64) -> u64 {
        self.0[root as usize].busy[kind as usize].at(now)
    }

    pub(crate) fn traffic(&self, root: u32) -> Traffic {
        self.0[root as usize].traffic
    }
}
