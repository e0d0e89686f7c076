//! The end of the process. At its last moment, whatever is still alive has leaked.
//!
//! OpenMP frees after the `atexit` handlers, and other runtimes free from ELF destructors that run
//! after this library's. The C library runs all ELF destructors from one exit handler, so a handler
//! that one of them registers comes after every one.

use std::ffi::{c_int, c_void};
use std::{panic, ptr};

use ze_fake::Fake;
use ze_guard::signals;
use ze_report::protocol::Record;
use ze_validate::system::threads;

use crate::{findings, in_call, journal, leaks, process, standard_error};

unsafe extern "C" {
    /// `atexit` would tie the handler to this library, and run it with this library's destructors.
    fn __cxa_atexit(
        handler: extern "C" fn(*mut c_void),
        argument: *mut c_void,
        library: *mut c_void,
    ) -> c_int;
}

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = destructor;

extern "C" fn destructor() {
    // SAFETY: The library is never unloaded, so the handler stays valid.
    if unsafe { __cxa_atexit(last_handler, ptr::null_mut(), ptr::null_mut()) } != 0 {
        last_handler(ptr::null_mut());
    }
}

extern "C" fn last_handler(_: *mut c_void) {
    // The hook has printed the panic, and `ze-check` says that leaks were not checked.
    let _ = threads::without_cancellation(|| panic::catch_unwind(finish));
}

/// The process is about to end or to become another program, with no exit handler.
pub(crate) fn leave() {
    // A child of `vfork` shares its parent's memory, and has no journal of its own.
    let Some(journal) = journal::begun().filter(|_| !in_call::now()) else { return };
    if process::ask_simulator(Fake::pending).is_some_and(|commands| commands > 0) {
        // A handler may have interrupted the allocator.
        match signals::may_be_in_a_handler() {
            true => journal.write_from_handler(&Record::LeftPending),
            false => process::run_pending(),
        }
    }
}

/// Delivers the leaks.
fn finish() {
    // A signal handler has called `exit`, perhaps with the fake's lock or the allocator's held.
    if in_call::now() {
        return;
    }
    // A forked child that never called the fake has nothing to say.
    let has_called =
        process::ask_if_started(|checker| checker.total_calls()).is_some_and(|calls| calls > 0);
    if !has_called && journal::begun().is_none() {
        return;
    }
    let ended = process::ask(|checker| {
        checker.run_pending();
        let balance = checker.balance();
        let (failing, suppressed) = leaks::since(0, &|since| checker.alive_since(since));
        findings::finish([failing, suppressed].concat());
        if process::prints_balance() {
            standard_error::print(&balance);
        }
        Record::Finished { balance, fallible_calls: checker.fallible_calls() }
    });
    ended.iter().for_each(journal::note);
}
