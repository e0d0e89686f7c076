//! The handle that a test holds on its instance.

use std::fmt;
use std::sync::Arc;

use level_zero_sys::{Function, Table, sysman};
use ze_report::{Balance, Finding, ObjectKind, Report};
use ze_validate::Checked;
use ze_validate::checker::Checker;
use ze_validate::layer::{losses, registry};

use crate::execution::{self, progress};
use crate::faults::Fault;
use crate::settings::{Schedule, Settings};
use crate::shims;
use crate::simulator::{Call, Simulator};

/// One software driver, isolated from every other in the process.
///
/// Once it is dropped its handles get `UNINITIALIZED`, and the memory that it gave out is not to be
/// used.
pub struct Fake {
    checker: Arc<Checker<Simulator>>,
}

/// A moment in the life of a [`Fake`]. See [`Fake::alive_since`].
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Checkpoint(u64);

impl From<Checkpoint> for u64 {
    fn from(checkpoint: Checkpoint) -> Self {
        checkpoint.0
    }
}

impl From<u64> for Checkpoint {
    fn from(bits: u64) -> Self {
        Self(bits)
    }
}

impl Fake {
    /// Starts a driver.
    ///
    /// # Panics
    ///
    /// If [`Settings::sensors`] names a device that there is not.
    #[track_caller]
    pub fn new(settings: Settings) -> Self {
        if let Err(mistake) = settings.sensors.check_devices(settings.devices) {
            panic!("the script of the sensors does not fit: {mistake}");
        }
        let options = settings.options();
        Self {
            checker: registry::add(options, |it| {
                Simulator::new(it, settings, shims::lookup_implemented)
            }),
        }
    }

    /// The functions of every instance. A call finds its instance by its handles.
    pub fn table() -> &'static Table {
        &shims::TABLE
    }

    /// Like [`Self::table`], for the system-management API.
    pub fn sysman_table() -> &'static sysman::Table {
        &shims::SYSMAN_TABLE
    }

    /// Sends this thread's calls that have no handle (`zeInit`, `zeDriverGet` and their like) to
    /// this instance while `body` runs.
    pub fn enter<R>(&self, body: impl FnOnce() -> R) -> R {
        registry::enter(&self.checker, body)
    }

    pub(crate) fn checker(&self) -> &Checker<Simulator> {
        &self.checker
    }

    fn lock(&self) -> Call<'_> {
        Call::internal(&self.checker)
    }

    /// The findings so far. Leaks are not among them, nor is what work that has not run will show.
    pub fn findings(&self) -> Vec<Finding> {
        self.checker.findings()
    }

    /// The verdict if the program ended now: every finding, a `leak` for all that is alive, and the
    /// balance. The instance stays usable.
    ///
    /// Work that nobody waited for is run first. It does not write to the program's heap or stacks.
    pub fn finish(&self) -> Report {
        self.checker.finish()
    }

    /// The successful creates and destroys so far.
    pub fn balance(&self) -> Balance {
        self.checker.balance()
    }

    /// How many objects of a kind are alive.
    pub fn live(&self, kind: ObjectKind) -> u64 {
        self.checker.live(kind)
    }

    /// The most objects of a kind that were alive at once.
    pub fn peak(&self, kind: ObjectKind) -> u64 {
        self.checker.peak(kind)
    }

    /// The bytes that count against the budgets of all devices. A deferred free gives them back only
    /// once its users have run.
    pub fn device_bytes(&self) -> u64 {
        self.lock().driver.memory.budget().taken_in_all()
    }

    /// Marks the present moment.
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.checker.checkpoint())
    }

    /// What has been created since `checkpoint` and is still alive, as one `leak` for each kind and
    /// place.
    pub fn alive_since(&self, checkpoint: Checkpoint) -> Vec<Finding> {
        self.checker.alive_since(checkpoint.0)
    }

    /// How often `function` has been called, whatever it returned.
    pub fn calls(&self, function: Function) -> u64 {
        self.lock().calls.of(function)
    }

    /// How many calls there have been, as [`Fault::nth_call`] counts them.
    pub fn total_calls(&self) -> u64 {
        self.checker.total_calls()
    }

    /// How many calls there have been, as [`Fault::nth_fallible_call`] counts them.
    pub fn fallible_calls(&self) -> u64 {
        self.checker.fallible_calls()
    }

    /// Whether anything has called `zeInit` or `zeInitDrivers`.
    pub fn is_initialized(&self) -> bool {
        self.checker.is_initialized()
    }

    /// Arranges for a later call to fail.
    pub fn inject(&self, fault: Fault) {
        self.checker.inject(fault.into_injection());
    }

    /// Withdraws the faults that are still to come.
    pub fn clear_faults(&self) {
        self.lock().calls.clear_injections();
    }

    /// How many calls a fault has hit.
    pub fn injected_faults(&self) -> u64 {
        self.checker.injected_faults()
    }

    /// Changes [`Settings::memory_budget`]. What is allocated stays.
    pub fn set_memory_budget(&self, bytes: u64) {
        self.lock().driver.memory.budget_mut().set_size(bytes);
    }

    /// Loses every device for good.
    ///
    /// Nothing more runs. Every call returns `DEVICE_LOST`, but for destroys, frees and discovery.
    /// Since the device is done with everything, nothing counts as in flight any more.
    pub fn lose_device(&self) {
        losses::lose_device(&mut self.lock());
    }

    /// Stops the device, as a long kernel would: nothing runs but by [`Self::step`], so polls fail
    /// and waits block.
    pub fn hold(&self) {
        self.lock().driver.scheduler.hold();
    }

    /// Ends a [`Self::hold`].
    pub fn release(&self) {
        execution::resume(&mut self.lock());
    }

    /// Runs the oldest command that nothing blocks, and says whether there was one.
    ///
    /// The program does not learn of it. A fence's signal is a command of its own.
    pub fn step(&self) -> bool {
        progress::step(&mut self.lock())
    }

    /// How many commands have been submitted and have not run.
    pub fn pending(&self) -> usize {
        let state = self.lock();
        state.driver.scheduler.pending(state.tracker.order.host())
    }
}

impl Default for Fake {
    fn default() -> Self {
        Self::new(Settings::default())
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        registry::remove(&self.checker);
        let mut state = self.lock();
        if let (Schedule::Random(seed), true) =
            (state.driver.settings.schedule, std::thread::panicking())
        {
            eprintln!("ze-fake: to replay this run, use Schedule::Random({seed})");
        }
        // This ends the waits of other threads, and the fake's own threads.
        losses::lose_device(&mut state);
    }
}

impl fmt::Debug for Fake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fake").field("number", &self.checker.number()).finish_non_exhaustive()
    }
}
