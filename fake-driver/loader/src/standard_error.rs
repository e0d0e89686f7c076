//! Where findings go without `ze-check`, and when they cannot reach it.

use std::fmt::Display;
use std::io::{self, IsTerminal};

use nix::errno::Errno;
use nix::unistd;
use ze_report::{Finding, Style};

pub(crate) fn finding(finding: &Finding) {
    let style = Style::default().color(io::stderr().is_terminal());
    print(format_args!("{}\n", style.finding(finding)));
}

/// Unlike `eprint!` it cannot panic, and takes no lock that a forked child could inherit.
pub(crate) fn print(text: impl Display) {
    let text = text.to_string();
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        match unistd::write(io::stderr(), rest) {
            Ok(written @ 1..) => rest = &rest[written..],
            Err(Errno::EINTR) => {}
            _ => return,
        }
    }
}
