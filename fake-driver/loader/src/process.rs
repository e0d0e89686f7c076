//! The one checker that a process has, which its first call makes.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use level_zero_sys::Table;
use ze_fake::{Fake, embed};
use ze_report::{Finding, Rule, Severity};
use ze_validate::system::threads;
use ze_validate::{Checked, Layer};

use crate::environment::{self, Environment};
use crate::observer::Listener;
use crate::{crash, device, findings, in_call, journal, suppressions};

static LAYER: OnceLock<Layer> = OnceLock::new();
static PRINTS_BALANCE: AtomicBool = AtomicBool::new(false);

/// Every export reaches the fake through this. The instance is made when a call needs it.
#[inline]
pub(crate) fn call<R>(body: impl FnOnce() -> R) -> R {
    embed::install(start_fake);
    in_call::during(body)
}

/// The checked functions: the fake's, or those of a layer over the real loader.
#[inline]
pub(crate) fn table() -> &'static Table {
    if device::is_in_use() {
        LAYER.get_or_init(start_layer);
        return Layer::table();
    }
    Fake::table()
}

/// Asks the checker something. `None` if that panics.
pub(crate) fn ask<R>(question: impl FnOnce(&dyn Checked) -> R) -> Option<R> {
    let checker = || match device::is_in_use() {
        true => Some(&**LAYER.get_or_init(start_layer)),
        false => embed::default_instance().map(embed::checker),
    };
    let contained = || panic::catch_unwind(AssertUnwindSafe(|| checker().map(question)));
    threads::without_cancellation(|| call(contained)).ok().flatten()
}

/// Like [`ask`], but it leaves the start to the program, which may still set its variables.
pub(crate) fn ask_if_started<R>(question: impl FnOnce(&dyn Checked) -> R) -> Option<R> {
    let has_started = embed::current().is_some() || LAYER.get().is_some();
    has_started.then(|| ask(question))?
}

/// Asks the fake something that only a simulator knows.
pub(crate) fn ask_simulator<R>(question: impl FnOnce(&Fake) -> R) -> Option<R> {
    embed::current().and_then(|fake| ask(|_| question(fake)))
}

fn start_fake() -> Fake {
    let environment = Environment::read();
    let fake = Fake::new(environment.settings());
    if environment::request().is_some_and(|request| request.host_checks) {
        embed::watch_host(&fake, crash::print);
    }
    connect(embed::checker(&fake), &environment);
    fake
}

fn start_layer() -> Layer {
    let environment = Environment::read();
    let table = device::table().unwrap_or_else(|cause| {
        let message = format!("the real loader cannot be used: {cause}");
        let mut finding = Finding::new(Rule::Incomplete, message);
        finding.severity = Severity::Error;
        findings::found(usize::MAX, &finding);
        Table::default()
    });
    // SAFETY: The table is that of a loader, which is never unloaded.
    let layer = unsafe { Layer::over(table, embed::options(&environment.settings())) };
    connect(&*layer, &environment);
    layer
}

fn connect(checker: &dyn Checked, environment: &Environment) {
    environment.faults().for_each(|fault| checker.inject(embed::injection(fault)));
    checker.observe(Arc::new(Listener::default()));
    PRINTS_BALANCE.store(environment.prints_balance, Relaxed);
    // Later the process may have no file descriptor left for these.
    journal::open();
    suppressions::get();
}

/// Whether the environment asks for the balance at exit.
pub(crate) fn prints_balance() -> bool {
    PRINTS_BALANCE.load(Relaxed)
}

pub(crate) fn checkpoint() -> u64 {
    ask_if_started(|checker| checker.checkpoint()).unwrap_or(0)
}

/// Tells the journal, if a call that initialises Level Zero has done so.
pub(crate) fn note_initialization(has_succeeded: bool) {
    let is_initialized = has_succeeded || ask(|checker| checker.is_initialized()) == Some(true);
    journal::open().filter(|_| is_initialized).inspect(|journal| journal.note_initialization());
}

/// Runs the commands that nothing blocks, for their findings. The program does not learn of it.
pub(crate) fn run_pending() {
    ask_simulator(|fake| while fake.step() {});
}
