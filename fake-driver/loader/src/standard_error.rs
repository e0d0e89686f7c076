//! Where findings go without `ze-check`, and when they cannot reach it.

use std::fmt::Display;
use std::io::{self, IsTerminal};

use ze_report::{Finding, Style};

pub(crate) fn finding(finding: &Finding) {
    let style = Style::default().color(io::stderr().is_terminal());
    print(format_args!("{}\n", style.finding(finding)));
}

/// Unlike `eprint!` it cannot panic, and takes no lock that a forked child could inherit.
pub(crate) fn print(text: impl Display) {
    let text = text.to_string();
    let mut rest = text.as_bytes();
    // SAFETY: `rest` is valid for that many bytes.
    while let written @ 1.. = unsafe { libc::write(2, rest.as_ptr().cast(), rest.len()) } {
        rest = &rest[written.cast_unsigned()..];
    }
}
