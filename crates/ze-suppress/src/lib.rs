//! Which findings are known, and are not to fail a run.
//!
//! `ze-check` reads the entries and has the last word. Its library asks the same questions inside
//! the program, to fail the right test. Nothing here knows any client: that is all in the entries.

#![forbid(unsafe_code)]

mod entry;
mod kept;

use serde::{Deserialize, Serialize};
use ze_report::Finding;

pub use entry::Entry;
use entry::Process;
pub use kept::Kept;

/// Everything that can excuse a finding.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Suppressions {
    /// The user's own.
    pub entries: Vec<Entry>,
    /// Those that `ze-check` carries, for what runtimes do.
    pub defaults: Vec<Entry>,
    /// The leaks that count as kept on purpose.
    pub kept: Kept,
}

/// Why a finding does not count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Excuse<'a> {
    /// One of the user's entries matches it.
    Entry(&'a Entry),
    /// A default entry does.
    Default(&'a Entry),
    /// It is a leak of few enough objects.
    Kept,
}

impl Suppressions {
    /// The excuse for each of the findings of one process.
    pub fn judge<'a>(
        &self,
        findings: impl Iterator<Item = &'a Finding> + Clone,
    ) -> Vec<Option<Excuse<'_>>> {
        let process = Process::of(findings.clone());
        let mut excuses = Vec::from_iter(findings.clone().map(|finding| {
            let matches = |entry: &&Entry| entry.matches(finding, &process);
            let own = self.entries.iter().find(matches).map(Excuse::Entry);
            own.or_else(|| self.defaults.iter().find(matches).map(Excuse::Default))
        }));
        let unexcused = findings.clone().zip(&excuses).filter(|(_, excuse)| excuse.is_none());
        let is_kept = self.kept.among(unexcused.map(|(finding, _)| finding).collect());
        for (finding, excuse) in findings.zip(&mut excuses) {
            *excuse = excuse.or_else(|| is_kept(finding).then_some(Excuse::Kept));
        }
        excuses
    }

    /// Whether a finding has an excuse that needs no other finding.
    pub fn cover(&self, finding: &Finding) -> bool {
        self.judge(std::iter::once(finding))[0].is_some()
    }
}
