//! The handle that a test holds on its instance.

use std::fmt;
use std::sync::Arc;

use level_zero_sys::{Function, Table};
use ze_report::{Balance, Finding, ObjectKind, Report};

use crate::abi::shims::TABLE;
use crate::call::Call;
use crate::instance::Instance;
use crate::{Fault, Schedule, Settings, registry};

/// One software driver, isolated from every other in the process.
///
/// Once it is dropped its handles get `UNINITIALIZED`, and the memory that it gave out is not to be
/// used.
pub struct Fake {
    pub(crate) number: u32,
    instance: Arc<Instance>,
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
    pub fn new(settings: Settings) -> Self {
        let (number, instance) = registry::add(settings);
        Self { number, instance }
    }

    /// The functions of every instance. A call finds its instance by its handles.
    pub fn table() -> &'static Table {
        &TABLE
    }

    /// Sends this thread's calls that have no handle (`zeInit`, `zeDriverGet`, `zeInitDrivers`) to
    /// this instance while `body` runs.
    pub fn enter<R>(&self, body: impl FnOnce() -> R) -> R {
        registry::enter(self.number, body)
    }

    pub(crate) fn lock(&self) -> Call<'_> {
        Call::internal(&self.instance, "the fake")
    }

    /// The findings so far. Leaks are not among them, nor is what work that has not run will show.
    pub fn findings(&self) -> Vec<Finding> {
        self.lock().log.findings()
    }

    /// The verdict if the program ended now: every finding, a `leak` for all that is alive, and the
    /// balance. The instance stays usable.
    ///
    /// Work that nobody waited for is run first. It does not write to the program's heap or stacks.
    pub fn finish(&self) -> Report {
        let mut state = self.lock();
        state.wind_down();
        let mut report = Report::default();
        state.log.findings().into_iter().chain(state.alive_since(0)).for_each(|it| report.add(it));
        report.balance = state.balance();
        report
    }

    /// The successful creates and destroys so far.
    pub fn balance(&self) -> Balance {
        self.lock().balance()
    }

    /// How many objects of a kind are alive.
    pub fn live(&self, kind: ObjectKind) -> u64 {
        self.lock().objects.live(kind)
    }

    /// The most objects of a kind that were alive at once.
    pub fn peak(&self, kind: ObjectKind) -> u64 {
        self.lock().objects.peak(kind)
    }

    /// The bytes that count against the budgets of all devices. A deferred free gives them back only
    /// once its users have run.
    pub fn device_bytes(&self) -> u64 {
        let state = self.lock();
        (0..state.settings.devices).map(|root| state.space.charged(root)).sum()
    }

    /// Marks the present moment.
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.lock().tick())
    }

    /// What has been created since `checkpoint` and is still alive, as one `leak` for each kind and
    /// place.
    pub fn alive_since(&self, checkpoint: Checkpoint) -> Vec<Finding> {
        self.lock().alive_since(checkpoint.0)
    }

    /// How often `function` has been called, whatever it returned.
    pub fn calls(&self, function: Function) -> u64 {
        self.count_calls(|name| name == function.name())
    }

    /// How many calls there have been, as [`Fault::nth_call`] counts them.
    pub fn total_calls(&self) -> u64 {
        self.count_calls(|_| true)
    }

    fn count_calls(&self, is_chosen: impl Fn(&str) -> bool) -> u64 {
        self.lock().functions.iter().filter(|it| is_chosen(it.name)).map(|it| it.calls).sum()
    }

    /// How many calls there have been, as [`Fault::nth_fallible_call`] counts them.
    pub fn fallible_calls(&self) -> u64 {
        self.lock().calls.fallible
    }

    /// Whether anything has called `zeInit` or `zeInitDrivers`.
    pub fn is_initialized(&self) -> bool {
        self.lock().is_initialized
    }

    /// Arranges for a later call to fail.
    pub fn inject(&self, fault: Fault) {
        self.lock().calls.faults.push(fault);
    }

    /// Withdraws the faults that are still to come.
    pub fn clear_faults(&self) {
        self.lock().calls.faults.clear();
    }

    /// How many calls a fault has hit.
    pub fn injected_faults(&self) -> u64 {
        self.lock().calls.injected
    }

    /// Changes [`Settings::memory_budget`]. What is allocated stays.
    pub fn set_memory_budget(&self, bytes: u64) {
        self.lock().settings.memory_budget = Some(bytes);
    }

    /// Loses every device for good.
    ///
    /// Nothing more runs. Every call returns `DEVICE_LOST`, but for destroys, frees and discovery.
    /// Since the device is done with everything, nothing counts as in flight any more.
    pub fn lose_device(&self) {
        self.lock().lose_device();
    }

    /// Stops the device, as a long kernel would: nothing runs but by [`Self::step`], so polls fail
    /// and waits block.
    pub fn hold(&self) {
        self.lock().scheduler.is_held = true;
    }

    /// Ends a [`Self::hold`].
    pub fn release(&self) {
        self.lock().resume();
    }

    /// Runs the oldest command that nothing blocks, and says whether there was one.
    ///
    /// The program does not learn of it. A fence's signal is a command of its own.
    pub fn step(&self) -> bool {
        self.lock().step()
    }

    /// How many commands have been submitted and have not run.
    pub fn pending(&self) -> usize {
        self.lock().pending()
    }
}

impl Default for Fake {
    fn default() -> Self {
        Self::new(Settings::default())
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        registry::remove(self.number, &self.instance);
        let mut state = self.lock();
        if let (Schedule::Random(seed), true) = (state.settings.schedule, std::thread::panicking())
        {
            eprintln!("ze-fake: to replay this run, use Schedule::Random({seed})");
        }
        // This ends the waits of other threads, and the thread for host functions.
        state.lose_device();
    }
}

impl fmt::Debug for Fake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fake").field("number", &self.number).finish_non_exhaustive()
    }
}
