//! All that one instance keeps besides what its checker knows. It is under the checker's lock.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashMap;
use ze_validate::intervals::Intervals;
use ze_validate::layer::{ImageLimits, Limits};
use ze_validate::names::Id;

use crate::callbacks::Callbacks;
use crate::handles::Handles;
use crate::host_watch::HostWatch;
use crate::ipc_pools::IpcPool;
use crate::memory::{DeferredFrees, Exposure, Memory};
use crate::modules::Module;
use crate::profile::{DriverVersion, Spec};
use crate::scheduling::{DeviceClock, HostFunctions, Job, Scheduler};
use crate::settings::Settings;
use crate::sysman::Sysman;

/// The locked state of an instance: its checker's, with the simulator as `driver`.
pub(crate) type Call<'a> = ze_validate::checker::Call<'a, Simulator>;

/// Finds the address of a function that the fake implements.
pub(crate) type Lookup = fn(&str) -> Option<NonNull<c_void>>;

pub(crate) struct Simulator {
    pub settings: Settings,
    pub handles: Handles,
    pub lookup: Lookup,
    pub limits: Limits,
    pub memory: Memory,
    pub deferred_frees: DeferredFrees,
    pub modules: FxHashMap<Id, Module>,
    pub build_logs: FxHashMap<Id, String>,
    pub ipc_pools: BTreeMap<Id, IpcPool>,
    pub callbacks: Callbacks,
    /// The attributes for atomics that ranges of the program's own memory were given.
    pub system_atomics: Intervals<u32>,
    pub clock: DeviceClock,
    pub scheduler: Scheduler,
    pub host_functions: HostFunctions,
    pub sysman: Sysman,
    pub threads: Threads,
    /// `None` unless it watches the host's own accesses.
    pub host: Option<Box<HostWatch>>,
    /// Set when the device is lost. Running kernels look at it without the lock.
    pub is_cancelled: Arc<AtomicBool>,
}

/// The instance's own threads. Each is started when it is needed, and ends when it is not.
#[derive(Default)]
pub(crate) struct Threads {
    /// The workers that sleep, less those that have a kernel waiting for them.
    pub idle_workers: usize,
    /// Kernels on their way to a worker.
    pub handed_over: VecDeque<Job>,
    pub has_watchdog: bool,
    pub has_host_functions: bool,
    pub has_ipc_events: bool,
}

impl Simulator {
    pub(crate) fn new(instance: u32, settings: Settings, lookup: Lookup) -> Self {
        let spec = settings.profile.spec();
        let limits = Limits {
            queue_groups: spec.queue_groups.to_vec(),
            max_group_size: Some(spec.max_group_size),
            images: ImageLimits::of(spec.images()).filter(|_| spec.has_images),
        };
        Self {
            handles: Handles { instance },
            lookup,
            limits,
            memory: Memory::new(settings.memory_budget.unwrap_or(spec.memory)),
            deferred_frees: DeferredFrees::default(),
            modules: FxHashMap::default(),
            build_logs: FxHashMap::default(),
            ipc_pools: BTreeMap::new(),
            callbacks: Callbacks::default(),
            system_atomics: Intervals::default(),
            clock: DeviceClock::new(),
            scheduler: Scheduler::new(settings.schedule),
            host_functions: HostFunctions::new(settings.schedule),
            sysman: Sysman::new(settings.sensors.clone(), settings.devices),
            threads: Threads::default(),
            host: None,
            is_cancelled: Arc::default(),
            settings,
        }
    }

    pub(crate) fn spec(&self) -> &'static Spec {
        self.settings.profile.spec()
    }

    /// What a block gets that is to have `wanted` while the host is watched.
    pub(crate) fn exposure(&self, wanted: Exposure) -> Exposure {
        if self.host.is_some() { wanted } else { Exposure::Open }
    }

    /// Whether it answers as release 22.43 does, where that differs.
    pub(crate) fn is_old_driver(&self) -> bool {
        self.spec().driver == DriverVersion::V22_43
    }
}
