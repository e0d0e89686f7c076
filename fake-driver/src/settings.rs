//! What an instance poses as, and how it behaves.

use std::collections::BTreeMap;
use std::time::Duration;

use ze_report::ObjectKind;
use ze_sensors::Sensors;
use ze_validate::Options;

use crate::profile::{DriverVersion, Profile};

/// When commands run. It changes what a program reads too early, and never which rules it breaks.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Schedule {
    /// Runs what a wait needs, as late as possible. A poll answers first and then runs what it asked
    /// about, so the next one succeeds unless a kernel is long.
    #[default]
    Lazy,
    /// Runs each command as soon as nothing blocks it.
    Eager,
    /// Runs commands only for [`Fake::step`](crate::Fake::step) and for blocking waits.
    Manual,
    /// Like [`Self::Lazy`], and also runs commands at random. Every finding names the seed.
    Random(u64),
}

/// Which memory a kernel with indirect access keeps from being freed, besides its arguments.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum IndirectAccess {
    /// Every allocation of the kinds that it declares, as the specification says.
    #[default]
    Declared,
    /// Only what it really touches; freeing the rest is a warning. This is for a program whose
    /// runtime declares indirect access on every kernel, and frees with no regard to that.
    Touched,
}

/// What is checked inside kernels. They compute the same values under each.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum KernelChecks {
    /// Also races, unwritten memory, alignment, sub-group operations and what the device can access.
    #[default]
    All,
    /// Bounds, lifetimes, residency, barriers and endless loops, which is faster.
    Bounds,
}

/// Something that not every driver has.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[non_exhaustive]
pub enum Capability {
    /// The `IN_ORDER` flags of command lists. Without it they are unknown, and ignored.
    InOrderLists,
    /// `zeCommandListHostSynchronize`.
    ListSynchronize,
    /// The blocking policy of `zeMemFreeExt`.
    BlockingFree,
    /// The deferred policy of `zeMemFreeExt`.
    DeferredFree,
    /// Counter-based events, by any route.
    CounterBasedEvents,
    /// Command lists whose launches can be updated.
    MutableLists,
    /// Capturing the commands of immediate lists as a graph, and running that.
    Graphs,
    /// Each root device reaches the device memory and the images of the others.
    PeerAccess,
    /// Kernels and fills reach all of the program's own memory. No profile has it, since it hides a
    /// kernel that follows a pointer from `malloc`.
    SharedSystemMemory,
}

impl Capability {
    /// Each with its name on `ze-check`'s command line.
    pub(crate) const NAMES: [(&str, Self); 9] = [
        ("in-order-lists", Self::InOrderLists),
        ("list-synchronize", Self::ListSynchronize),
        ("blocking-free", Self::BlockingFree),
        ("deferred-free", Self::DeferredFree),
        ("counter-based-events", Self::CounterBasedEvents),
        ("mutable-lists", Self::MutableLists),
        ("graphs", Self::Graphs),
        ("peer-access", Self::PeerAccess),
        ("shared-system-memory", Self::SharedSystemMemory),
    ];
}

/// How the driver lists root devices that have sub-devices, as `ZE_FLAT_DEVICE_HIERARCHY` says.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Hierarchy {
    /// It lists the roots, and each lists its sub-devices.
    Composite,
    /// It lists the sub-devices as if they were roots.
    Flat,
    /// It lists the sub-devices, and each names its root.
    Combined,
}

/// The settings of a [`Fake`](crate::Fake). The default is one modern GPU.
///
/// ```
/// use ze_fake::{Capability, Fake, Schedule, Settings};
///
/// let settings = Settings::default()
///     .schedule(Schedule::Random(7))
///     .capability(Capability::DeferredFree, false)
///     .memory_budget(64 << 20);
/// assert!(!settings.has(Capability::DeferredFree));
/// let fake = Fake::new(settings);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Settings {
    pub(crate) profile: Profile,
    pub(crate) devices: u32,
    pub(crate) sub_devices: u32,
    pub(crate) affinity_mask: String,
    pub(crate) hierarchy: Hierarchy,
    pub(crate) schedule: Schedule,
    pub(crate) longest_delay: Option<Duration>,
    pub(crate) num_callers: usize,
    pub(crate) memory_budget: Option<u64>,
    pub(crate) reuse_addresses: bool,
    pub(crate) caps: BTreeMap<ObjectKind, u64>,
    pub(crate) deadlock_grace: Duration,
    pub(crate) kernel_steps: Option<u64>,
    pub(crate) kernel_checks: KernelChecks,
    pub(crate) sub_group_size: u32,
    pub(crate) parameter_validation: bool,
    pub(crate) handle_lifetime: bool,
    pub(crate) indirect_access: IndirectAccess,
    pub(crate) sensors: Sensors,
    capabilities: BTreeMap<Capability, bool>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            profile: Profile::default(),
            devices: 1,
            sub_devices: 0,
            affinity_mask: String::new(),
            hierarchy: Hierarchy::Composite,
            schedule: Schedule::default(),
            longest_delay: None,
            num_callers: 24,
            memory_budget: None,
            reuse_addresses: false,
            caps: BTreeMap::new(),
            deadlock_grace: Duration::from_secs(10),
            kernel_steps: None,
            kernel_checks: KernelChecks::default(),
            sub_group_size: 16,
            parameter_validation: false,
            handle_lifetime: false,
            indirect_access: IndirectAccess::default(),
            sensors: Sensors::default(),
            capabilities: BTreeMap::new(),
        }
    }
}

impl Settings {
    /// The most root devices, and the most sub-devices of each.
    pub const MOST_DEVICES: u32 = 256;

    /// Sets the GPU and the driver to pose as.
    pub fn profile(self, profile: Profile) -> Self {
        Self { profile, ..self }
    }

    /// Sets the number of root devices, up to [`Self::MOST_DEVICES`].
    pub fn devices(self, count: u32) -> Self {
        Self { devices: count.min(Self::MOST_DEVICES), ..self }
    }

    /// Sets the number of sub-devices of each root device, up to [`Self::MOST_DEVICES`].
    pub fn sub_devices(self, count: u32) -> Self {
        Self { sub_devices: count.min(Self::MOST_DEVICES), ..self }
    }

    /// Hides devices as `ZE_AFFINITY_MASK` does: `0,2.1` leaves device 0, and sub-device 1 of device 2.
    ///
    /// An entry that names no device is skipped. If none is left, `zeInit` fails.
    pub fn affinity_mask(self, mask: impl Into<String>) -> Self {
        Self { affinity_mask: mask.into(), ..self }
    }

    /// Sets how sub-devices are listed. The default is composite. In the others the affinity mask
    /// counts sub-devices, of all roots in turn.
    pub fn hierarchy(self, hierarchy: Hierarchy) -> Self {
        Self { hierarchy, ..self }
    }

    /// Sets when commands run.
    pub fn schedule(self, schedule: Schedule) -> Self {
        Self { schedule, ..self }
    }

    /// Runs a command that is ready within this time even if no call asks for it, so that a program
    /// which spins on memory goes on. That takes a thread. [`Schedule::Manual`] ignores it.
    pub fn longest_delay(self, delay: Duration) -> Self {
        Self { longest_delay: Some(delay), ..self }
    }

    /// Gives the driver a capability or takes it away, whatever the profile has.
    pub fn capability(mut self, capability: Capability, is_present: bool) -> Self {
        self.capabilities.insert(capability, is_present);
        self
    }

    /// Whether the driver has a capability.
    pub fn has(&self, capability: Capability) -> bool {
        let is_modern = self.profile.spec().driver > DriverVersion::V22_43;
        let by_default = match capability {
            Capability::BlockingFree | Capability::PeerAccess => true,
            Capability::SharedSystemMemory => false,
            _ => is_modern,
        };
        self.capabilities.get(&capability).copied().unwrap_or(by_default)
    }

    /// Sets how many frames a backtrace shows. 0 turns backtraces off, which makes calls cheaper.
    pub fn num_callers(self, frames: usize) -> Self {
        Self { num_callers: frames, ..self }
    }

    /// Sets the bytes of device and shared memory that each root device has.
    pub fn memory_budget(self, bytes: u64) -> Self {
        Self { memory_budget: Some(bytes), ..self }
    }

    /// Gives a freed address to the next allocation of its size, in place of keeping it out of use.
    ///
    /// That exposes caches that are keyed by address, and hides some uses after a free.
    pub fn reuse_addresses(self, is_on: bool) -> Self {
        Self { reuse_addresses: is_on, ..self }
    }

    /// Makes a create fail with `OUT_OF_HOST_MEMORY` while `most` objects of its kind are alive.
    pub fn cap(mut self, kind: ObjectKind, most: u64) -> Self {
        self.caps.insert(kind, most);
        self
    }

    /// Sets how long an endless wait may see no progress, while other threads could still end it,
    /// before it is a `deadlock`. The default is 10 seconds.
    pub fn deadlock_grace(self, grace: Duration) -> Self {
        Self { deadlock_grace: grace, ..self }
    }

    /// Sets how many steps one work-group may take before it is an `endless-kernel`.
    pub fn kernel_steps(self, limit: u64) -> Self {
        Self { kernel_steps: Some(limit), ..self }
    }

    /// Sets what is checked inside kernels.
    pub fn kernel_checks(self, kernel_checks: KernelChecks) -> Self {
        Self { kernel_checks, ..self }
    }

    /// Sets the size of a sub-group in kernels that require none. The default is 16.
    ///
    /// Intel's compiler picks 8, 16 or 32 for each kernel, so a right one works with all that the
    /// device has. With a size that is no power of two up to 64, each launch is an `invalid-argument`.
    pub fn sub_group_size(self, sub_group_size: u32) -> Self {
        Self { sub_group_size, ..self }
    }

    /// Sets which memory a kernel with indirect access keeps from being freed.
    pub fn indirect_access(self, indirect_access: IndirectAccess) -> Self {
        Self { indirect_access, ..self }
    }

    /// Scripts what the system-management API reads.
    pub fn sensors(self, sensors: Sensors) -> Self {
        Self { sensors, ..self }
    }

    /// Refuses what `ZE_ENABLE_PARAMETER_VALIDATION=1` makes Intel's validation layer refuse.
    pub fn parameter_validation(self, is_on: bool) -> Self {
        Self { parameter_validation: is_on, ..self }
    }

    /// Refuses what `ZE_ENABLE_HANDLE_LIFETIME=1` makes Intel's validation layer refuse.
    pub fn handle_lifetime(self, is_on: bool) -> Self {
        Self { handle_lifetime: is_on, ..self }
    }

    /// The part that is the checker's, and so holds on any driver.
    pub(crate) fn options(&self) -> Options {
        let note = match self.schedule {
            Schedule::Random(seed) => Some(format!("the schedule was random, seed {seed}")),
            _ => None,
        };
        Options {
            num_callers: self.num_callers,
            note,
            caps: self.caps.clone(),
            deadlock_grace: self.deadlock_grace,
            parameter_validation: self.parameter_validation,
            handle_lifetime: self.handle_lifetime,
            counts_only_touches: self.indirect_access == IndirectAccess::Touched,
        }
    }
}
