//! Prints where the program crashed.
//!
//! It is no finding, since a test may well expect its child to abort.

use std::ffi::CStr;
use std::io::{self, IsTerminal};
use std::process;

use ze_fake::embed::Crash;
use ze_report::{Severity, Site, Style};

use crate::{python, standard_error};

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
