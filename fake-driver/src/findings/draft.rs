//! A finding before its backtraces have names, and the words that findings share.

use std::fmt;

use ze_report::{Finding, ObjectKind, Rule, Severity};

use super::Site;
use crate::objects::Id;

#[must_use]
pub(crate) struct Draft {
    pub(super) finding: Finding,
    pub(super) sites: Vec<(&'static str, Site)>,
}

impl Draft {
    /// Messages that differ only in their digits count as equal, so addresses go in notes.
    pub(crate) fn new(rule: Rule, message: impl Into<String>) -> Self {
        Self { finding: Finding::new(rule, message), sites: Vec::new() }
    }

    pub(crate) fn message(&self) -> &str {
        &self.finding.message
    }

    /// Names an object involved. The first gives the finding its kind.
    pub(crate) fn object(mut self, id: Id) -> Self {
        self.finding.kind = self.finding.kind.or(id.kind());
        self.finding.objects.push(id.to_string());
        self
    }

    pub(crate) fn site(mut self, label: &'static str, site: impl Into<Option<Site>>) -> Self {
        self.sites.extend(site.into().map(|site| (label, site)));
        self
    }

    pub(crate) fn first_site(mut self, label: &'static str, site: Site) -> Self {
        self.sites.insert(0, (label, site));
        self
    }

    /// Changes the finding with parts that need no backtrace of the host.
    pub(crate) fn map(self, change: impl FnOnce(Finding) -> Finding) -> Self {
        Self { finding: change(self.finding), ..self }
    }

    pub(crate) fn note(self, note: impl Into<String>) -> Self {
        self.map(|finding| finding.with_note(note))
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        self.map(|finding| finding.with_help(help))
    }

    pub(crate) fn error(mut self) -> Self {
        self.finding.severity = Severity::Error;
        self
    }

    pub(crate) fn warning(mut self) -> Self {
        self.finding.severity = Severity::Warning;
        self
    }

    pub(crate) fn times(mut self, count: u64) -> Self {
        self.finding.count = count;
        self
    }
}

/// What an object of this kind is called in a sentence.
pub(crate) fn noun(kind: ObjectKind) -> &'static str {
    match kind {
        ObjectKind::EventPool => "event pool",
        ObjectKind::CommandList => "command list",
        ObjectKind::BuildLog => "build log",
        ObjectKind::Memory => "allocation",
        ObjectKind::VirtualMemory => "virtual memory range",
        ObjectKind::PhysicalMemory => "physical memory object",
        ObjectKind::IpcMemory => "IPC mapping",
        other => other.name(),
    }
}

/// `noun` with its indefinite article.
pub(crate) fn a(noun: &str) -> String {
    let article = if noun.starts_with(['a', 'e', 'i', 'o', 'I']) { "an" } else { "a" };
    format!("{article} {noun}")
}

/// A size, in the largest unit that divides it.
pub(crate) struct Bytes(pub usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
        let fits = |(shift, _): &(u32, _)| self.0 != 0 && self.0.trailing_zeros() >= *shift;
        let (shift, unit) = units.into_iter().find(fits).unwrap_or((0, "B"));
        write!(f, "{} {unit}", self.0 >> shift)
    }
}
