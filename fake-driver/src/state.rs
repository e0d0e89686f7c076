//! Everything that one instance knows, behind its one lock.

use std::ffi::CString;
use std::mem;

use rustc_hash::FxHashMap;

use crate::Settings;
use crate::abi::unwind::StackMark;
use crate::engine::{Bridge, Callbacks, Engine, Scheduler, Shadow, Watchdog};
use crate::faults::Calls;
use crate::findings::{Log, Site};
use crate::functions::{FunctionId, Functions};
use crate::instance::Sleepers;
use crate::memory::{AddressSpace, DoomedRegions};
use crate::objects::{Id, Objects};
use crate::profile::{Release, Spec};

/// The call that holds the lock.
#[derive(Clone, Copy, Default)]
pub(crate) struct Current {
    pub function: FunctionId,
    /// `None` if the program did not make the call.
    pub mark: Option<StackMark>,
    /// Captured when first needed, since most calls need none.
    pub site: Option<Site>,
}

pub(crate) struct State {
    pub instance: u32,
    pub settings: Settings,
    /// Whether this process has called `zeInit` or `zeInitDrivers`.
    pub is_initialized: bool,
    pub default_context: Option<Id>,
    pub objects: Objects,
    pub space: AddressSpace,
    pub doomed: DoomedRegions,
    pub engine: Engine,
    pub scheduler: Scheduler,
    pub shadow: Shadow,
    pub callbacks: Callbacks,
    pub bridge: Bridge,
    pub watchdog: Watchdog,
    pub calls: Calls,
    pub functions: Functions,
    pub log: Log,
    /// Work that was submitted up to this tick is not held against the program, which has been told
    /// that the device is lost and has no way left to see that work end.
    pub abandoned_until: u64,
    /// What went wrong last, by [`crate::registry::thread_token`].
    pub last_errors: FxHashMap<usize, CString>,
    pub sleepers: Sleepers,
    pub current: Current,
    tick: u64,
}

impl State {
    pub(crate) fn new(instance: u32, settings: Settings) -> Self {
        Self {
            instance,
            is_initialized: false,
            default_context: None,
            objects: Objects::default(),
            space: AddressSpace::default(),
            doomed: DoomedRegions::default(),
            engine: Engine::default(),
            scheduler: Scheduler::new(settings.schedule),
            shadow: Shadow::default(),
            callbacks: Callbacks::default(),
            bridge: Bridge::default(),
            watchdog: Watchdog::default(),
            calls: Calls::default(),
            functions: Functions::default(),
            log: Log::new(&settings),
            abandoned_until: 0,
            last_errors: FxHashMap::default(),
            sleepers: Sleepers::default(),
            current: Current::default(),
            tick: 0,
            settings,
        }
    }

    /// Starts afresh in a child process, which owes nothing for its parent's objects.
    pub(crate) fn become_child(&mut self) {
        let fresh = Self::new(self.instance, self.settings.clone());
        // The program may still read the parent's memory, so none of it is freed.
        let mut parent = mem::ManuallyDrop::new(mem::replace(self, fresh));
        mem::swap(&mut self.log, &mut parent.log);
        self.log.clear();
        self.tick = parent.tick;
        self.objects = Objects::child_of(mem::take(&mut parent.objects));
    }

    pub(crate) fn spec(&self) -> &'static Spec {
        self.settings.profile.spec()
    }

    /// Whether it answers as release 22.43 does, where that differs.
    pub(crate) fn is_old_driver(&self) -> bool {
        self.spec().release == Release::V22_43
    }

    /// A count of the steps that change anything: creations, frees, submissions, signals and runs.
    pub(crate) fn tick(&self) -> u64 {
        self.tick
    }

    pub(crate) fn next_tick(&mut self) -> u64 {
        self.tick += 1;
        self.tick
    }

    /// The function that the program is in.
    pub(crate) fn function(&self) -> &'static str {
        self.functions[self.current.function].name
    }

    /// Where the program made the current call.
    #[inline]
    pub(crate) fn here(&mut self) -> Site {
        let Current { function, mark, site } = &mut self.current;
        let sites = &mut self.log.sites;
        *site.get_or_insert_with(|| match mark.filter(|_| self.settings.num_callers > 0) {
            Some(mark) => sites.of_stack(*function, mark),
            None => {
                *self.functions[*function].bare_site.get_or_insert_with(|| sites.bare(*function))
            }
        })
    }

    pub(crate) fn lose_device(&mut self) {
        self.scheduler.is_lost = true;
        self.abandoned_until = u64::MAX;
        self.callbacks.cancel();
        self.next_tick();
        self.release_all_memory();
    }
}
