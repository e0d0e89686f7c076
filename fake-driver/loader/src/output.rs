//! Where findings go.

use std::fmt::Display;
use std::io::{self, IsTerminal};

use ze_fake::Fake;
use ze_fake::embed::Observer;
use ze_report::{Finding, Report, Rule, Style};

pub(crate) trait Output: Observer {
    /// Whether someone expects this process to [`finish`](Self::finish).
    fn has_begun(&self) -> bool {
        false
    }

    /// The process has initialised Level Zero, perhaps not for the first time.
    fn initialized(&self) {}

    /// The process is exiting.
    fn finish(&self, fake: &Fake, report: Report);
}

/// Prints each finding as it is made, since the process may not live to the end.
pub(crate) struct StandardError;

impl Observer for StandardError {
    fn finding(&self, _: usize, finding: &Finding) {
        let style = Style::default().color(io::stderr().is_terminal());
        print(format_args!("{}\n", style.finding(finding)));
    }

    fn repeated(&self, _: usize, _: u64) {}
}

impl Output for StandardError {
    fn finish(&self, _: &Fake, report: Report) {
        let leaks = report.findings.iter().filter(|finding| finding.rule == Rule::Leak);
        leaks.for_each(|leak| self.finding(0, leak));
    }
}

/// Writes to standard error. Unlike `eprint!` it cannot panic, and takes no lock that a forked
/// child could inherit.
pub(crate) fn print(text: impl Display) {
    let text = text.to_string();
    let mut rest = text.as_bytes();
    // SAFETY: `rest` is valid for that many bytes.
    while let written @ 1.. = unsafe { libc::write(2, rest.as_ptr().cast(), rest.len()) } {
        rest = &rest[written.cast_unsigned()..];
    }
}
