//! The one instance of the fake that a process has, from its first call to its exit.

use std::cell::Cell;
use std::panic::{self, UnwindSafe};
use std::sync::{Arc, OnceLock};

use ze_fake::{Fake, embed};

use crate::environment::Environment;
use crate::journal::Journal;
use crate::output::{self, Output, StandardError};

static SESSION: OnceLock<Session> = OnceLock::new();

struct Session {
    output: Arc<dyn Output>,
    prints_balance: bool,
}

thread_local! {
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// Every export reaches the fake through this. The instance is made when a call needs it.
#[inline]
pub(crate) fn call<R>(body: impl FnOnce() -> R) -> R {
    embed::install(start);
    let was_in_call = IS_IN_CALL.replace(true);
    let result = body();
    IS_IN_CALL.set(was_in_call);
    result
}

/// Asks the instance something. `None` if that panics.
pub(crate) fn ask<R>(question: impl FnOnce(&Fake) -> R + UnwindSafe) -> Option<R> {
    call(|| panic::catch_unwind(|| embed::default_instance().map(question)).ok().flatten())
}

fn start() -> Fake {
    let environment = Environment::read();
    let fake = Fake::new(environment.settings());
    environment.faults().for_each(|fault| fake.inject(fault));
    let output: Arc<dyn Output> = match &environment.request {
        Some(request) => Arc::new(Journal::start(request)),
        None => Arc::new(StandardError),
    };
    embed::observe(&fake, output.clone());
    SESSION.get_or_init(|| Session { output, prints_balance: environment.prints_balance });
    fake
}

/// Tells the output, if the process has initialised Level Zero.
pub(crate) fn note_initialization() {
    if let (Some(true), Some(session)) = (ask(Fake::is_initialized), SESSION.get()) {
        session.output.initialized();
    }
}

/// Delivers the leaks.
pub(crate) fn finish() {
    let (Some(fake), Some(session)) = (embed::current(), SESSION.get()) else { return };
    // A signal handler has called `exit`, perhaps with the fake's lock or the allocator's held.
    if IS_IN_CALL.get() {
        return;
    }
    // A forked child that never called the fake has nothing to say.
    if fake.total_calls() == 0 && !session.output.has_begun() {
        return;
    }
    let report = fake.finish();
    if session.prints_balance {
        output::print(&report.balance);
    }
    session.output.finish(fake, report);
}
