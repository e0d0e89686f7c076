//! The one checker that a process has, from its first call to its exit.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr};

use ze_fake::{Fake, embed};
use ze_report::protocol::Record;

use crate::environment::Environment;
use crate::observer::Listener;
use crate::{findings, journal, leaks, standard_error, suppressions};

static PRINTS_BALANCE: AtomicBool = AtomicBool::new(false);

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

pub(crate) fn is_in_call() -> bool {
    IS_IN_CALL.get()
}

/// Asks the checker something. `None` if that panics.
pub(crate) fn ask<R>(question: impl FnOnce(&Fake) -> R) -> Option<R> {
    let ask = AssertUnwindSafe(|| embed::default_instance().map(question));
    call(|| panic::catch_unwind(ask).ok().flatten())
}

/// Like [`ask`], but it leaves the start to the program, which may still set its variables.
pub(crate) fn ask_if_started<R>(question: impl FnOnce(&Fake) -> R) -> Option<R> {
    embed::current().and_then(|_| ask(question))
}

fn start() -> Fake {
    let environment = Environment::read();
    let fake = Fake::new(environment.settings());
    environment.faults().for_each(|fault| fake.inject(fault));
    embed::observe(&fake, Arc::new(Listener::default()));
    PRINTS_BALANCE.store(environment.prints_balance, Relaxed);
    // Later the process may have no file descriptor left for these.
    journal::open();
    suppressions::get();
    fake
}

pub(crate) fn checkpoint() -> u64 {
    ask_if_started(|checker| checker.checkpoint().into()).unwrap_or(0)
}

/// Tells the journal, if the process has initialised Level Zero.
pub(crate) fn note_initialization() {
    if let (Some(true), Some(journal)) = (ask(Fake::is_initialized), journal::open()) {
        journal.note_initialization();
    }
}

/// Runs the commands that nothing blocks, for their findings. The program does not learn of it.
pub(crate) fn run_pending() {
    ask_if_started(|fake| while fake.step() {});
}

/// The process is about to end or to become another program, with no exit handler.
pub(crate) fn leave() {
    // A child of `vfork` shares its parent's memory, and has no journal of its own.
    let Some(journal) = journal::begun().filter(|_| !IS_IN_CALL.get()) else { return };
    if ask_if_started(Fake::pending).is_some_and(|commands| commands > 0) {
        match may_be_in_a_handler() {
            true => journal.write_from_handler(&Record::LeftPending),
            false => run_pending(),
        }
    }
}

/// A handler may have interrupted the allocator. It runs with its own signal blocked.
fn may_be_in_a_handler() -> bool {
    // SAFETY: Sets and actions are plain data, which these calls only write.
    unsafe {
        let (mut blocked, mut action): (libc::sigset_t, libc::sigaction) = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut blocked);
        (1..=libc::SIGRTMAX()).any(|signal| {
            libc::sigismember(&blocked, signal) == 1
                && libc::sigaction(signal, ptr::null(), &mut action) == 0
                && ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
        })
    }
}

/// Delivers the leaks.
pub(crate) fn finish() {
    // A signal handler has called `exit`, perhaps with the fake's lock or the allocator's held.
    if IS_IN_CALL.get() {
        return;
    }
    // A forked child that never called the fake has nothing to say.
    let has_called = ask_if_started(Fake::total_calls).is_some_and(|calls| calls > 0);
    if !has_called && journal::begun().is_none() {
        return;
    }
    let ended = ask(|fake| {
        let balance = fake.finish().balance;
        let (failing, suppressed) = leaks::since(0, &|since| fake.alive_since(since.into()));
        findings::finish([failing, suppressed].concat());
        if PRINTS_BALANCE.load(Relaxed) {
            standard_error::print(&balance);
        }
        Record::Finished { balance, fallible_calls: fake.fallible_calls() }
    });
    ended.iter().for_each(journal::note);
}
