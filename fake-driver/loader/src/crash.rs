//! What is told of a crash. It is no finding, since a test may well expect its child to abort.

use std::ffi::{CStr, c_int};
use std::io::{self, IsTerminal};
use std::process;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use ze_fake::embed::Crash;
use ze_guard::signals;
use ze_report::protocol::Record;
use ze_report::{Severity, Site, Style};

use crate::{journal, python, sanitizers, standard_error};

/// Prints where the program crashed.
pub(crate) fn print(Crash { signal, address, meaning, frames }: &Crash) {
    let style = Style::default().color(io::stderr().is_terminal());
    // SAFETY: The C library describes each of its signals with a string that lives on.
    let name = unsafe { CStr::from_ptr(libc::strsignal(*signal)) }.to_string_lossy();
    let message = format!("process {} got signal {signal} ({name})", process::id());
    let label = if *signal == libc::SIGABRT { "aborted at" } else { "crashed at" };
    let sites = [Site::new(label, frames.clone()), Site::new("in Python at", python::frames())];
    let address = address.map_or_else(String::new, |address| match meaning {
        Some(meaning) => format!("  the address {address:#x} is {meaning}\n"),
        None => format!("  the address is {address:#x}\n"),
    });
    let headline = style.headline(Severity::Error, "crash", &message);
    standard_error::print(format_args!("{headline}\n{}{address}\n", style.sites(&sites)));
}

/// From now on, tells a sweep if this process crashes.
///
/// The exit status cannot: a shell script or a sanitizer turns a crash into a status like that of a
/// sound error path.
pub(crate) fn watch() {
    signals::on_fatal(on_signal);
    sanitizers::on_death(on_sanitizer_death);
}

fn on_signal(signal: c_int) {
    /// A program that handles its faults may take any number of them.
    static LAST: AtomicI32 = AtomicI32::new(0);
    if LAST.swap(signal, Relaxed) != signal {
        note(Some(signal));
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
