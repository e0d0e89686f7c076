//! Tells a sweep that this process has crashed.
//!
//! The exit status cannot: a shell script or a sanitizer turns a crash into a status like that of a
//! sound error path. The watch begins only when a fault has struck, after which a program rarely
//! sets up handlers of its own.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::{mem, ptr};

use ze_report::protocol::Record;

use crate::{journal, sanitizers};

const FATAL: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT, libc::SIGTRAP];

/// What the program had set for each of those.
static PREVIOUS: OnceLock<[libc::sigaction; FATAL.len()]> = OnceLock::new();

pub(crate) fn watch() {
    // SAFETY: An action is plain data, and the handler is async-signal-safe and never unloaded.
    let install = |signal| unsafe {
        let [mut ours, mut previous]: [libc::sigaction; 2] = mem::zeroed();
        ours.sa_sigaction = on_signal as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(signal, &ours, &mut previous);
        previous
    };
    PREVIOUS.get_or_init(|| FATAL.map(install));
    sanitizers::on_death(on_sanitizer_death);
}

/// Makes a note, and steps aside for the signal to come again.
extern "C" fn on_signal(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
    note(Some(signal));
    let previous = PREVIOUS.get().zip(FATAL.iter().position(|&fatal| fatal == signal));
    // SAFETY: These calls are async-signal-safe, and the action is one that was in force before.
    unsafe {
        match previous {
            Some((actions, at)) => _ = libc::sigaction(signal, &actions[at], ptr::null_mut()),
            None => _ = libc::signal(signal, libc::SIG_DFL),
        }
        // A faulting instruction runs again by itself. A breakpoint and a `kill` do not.
        if info.si_code <= 0 || signal == libc::SIGTRAP {
            libc::raise(signal);
        }
    }
}

extern "C" fn on_sanitizer_death() {
    note(None);
}

fn note(signal: Option<c_int>) {
    if let Some(journal) = journal::begun() {
        journal.write_from_handler(&Record::Crashed { signal });
    }
}
