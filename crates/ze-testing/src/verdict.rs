//! Putting together what the runtime's ledger and the checker have seen.

use std::fmt;

use ze_report::{Finding, ObjectKind, Report, Rule};
use ze_runtime::{Error, Ledger};
use ze_validate::Checked;

/// How a [`Gpu`](crate::Gpu) ended. It prints its findings, or nothing if there are none.
#[derive(Debug)]
#[non_exhaustive]
pub struct Verdict {
    /// The findings, and the balance of the runtime's ledger.
    pub report: Report,
    /// What closing the context returned, if that was an error.
    pub failure: Option<Error>,
}

impl Verdict {
    pub(crate) fn new(
        closed: Result<(), Error>,
        ledger: &Ledger,
        checker: Option<&dyn Checked>,
    ) -> Self {
        let mut report = Report::default();
        report.balance = ledger.balance();

        // The ledger names the test's own line, with no need of debug information. So the
        // checker's leaks count only for the kinds of which it has seen more.
        let is_explained = |checker: &dyn Checked, kind| {
            checker.live(kind).cast_signed() <= report.balance.live(kind)
        };
        let mut findings = Vec::new();
        if let Some(checker) = checker {
            findings = checker.finish().findings;
            findings.retain(|it| {
                it.rule != Rule::Leak || !it.kind.is_some_and(|it| is_explained(checker, it))
            });
        }

        let mut leaks = ledger.leaks().findings;
        if !leaks.iter().all(is_container) {
            leaks.retain(|leak| !is_container(leak));
        }
        findings.into_iter().chain(leaks).for_each(|finding| report.add(finding));
        Self { report, failure: closed.err() }
    }

    /// Whether the context closed well, with no leak and no other error finding.
    pub fn is_clean(&self) -> bool {
        self.failure.is_none() && self.report.is_clean()
    }
}

/// These leak along with what is in them, which is the part to mend.
fn is_container(leak: &Finding) -> bool {
    matches!(leak.kind, Some(ObjectKind::Context | ObjectKind::EventPool))
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.report)?;
        self.failure.iter().try_for_each(|it| writeln!(f, "error: closing the context: {it}"))
    }
}
