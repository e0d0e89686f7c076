//! The one instance of the fake that a process has, from its first call to its exit.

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

/// Every export calls this first. The instance itself is made when a call needs it.
pub(crate) fn install() {
    embed::install(start);
}

/// The instance, which is made now if need be.
pub(crate) fn fake() -> &'static Fake {
    install();
    embed::default_instance().expect("it has just been installed")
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

/// Delivers the leaks. A forked child that never called the fake has nothing to say.
pub(crate) fn finish() {
    let (Some(fake), Some(session)) = (embed::current(), SESSION.get()) else { return };
    if fake.total_calls() == 0 && !session.output.has_begun() {
        return;
    }
    let report = fake.finish();
    if session.prints_balance {
        output::print(&report.balance);
    }
    session.output.finish(fake, report);
}
