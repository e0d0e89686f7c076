//! A finding before its backtraces have names.

use ze_report::{Finding, Rule, Severity};

use crate::names::{Id, Origin, Site};

#[derive(Debug)]
#[must_use]
pub struct FindingBuilder {
    pub(super) finding: Finding,
    pub(super) sites: Vec<(&'static str, Site)>,
}

impl FindingBuilder {
    /// Messages that differ only in digits outside backticks count as equal, so addresses go in notes.
    pub fn new(rule: Rule, message: impl Into<String>) -> Self {
        Self { finding: Finding::new(rule, message), sites: Vec::new() }
    }

    /// A finding about the current call, which is of `function`.
    pub fn misuse(function: &str, rule: Rule, problem: impl AsRef<str>) -> Self {
        Self::new(rule, format!("{function}: {}", problem.as_ref()))
            .site("called at", Site::THIS_CALL)
    }

    pub fn message(&self) -> &str {
        &self.finding.message
    }

    /// Names an object involved. The first gives the finding its kind.
    pub fn object(mut self, id: Id) -> Self {
        self.finding.kind.get_or_insert(id.kind());
        self.finding.objects.push(id.to_string());
        self
    }

    pub fn site(mut self, label: &'static str, site: impl Into<Option<Site>>) -> Self {
        self.sites.extend(site.into().map(|site| (label, site)));
        self
    }

    pub fn first_site(mut self, label: &'static str, site: Site) -> Self {
        self.sites.insert(0, (label, site));
        self
    }

    /// Adds where a command was submitted and, if that was elsewhere, appended.
    pub fn origin(self, origin: &Origin) -> Self {
        let appended = (origin.appended_at != origin.submitted_at).then_some(origin.appended_at);
        self.site("appended at", appended).site("submitted at", origin.submitted_at)
    }

    /// Puts `site` in place of [`Site::THIS_CALL`], and asks for it only if that is there.
    pub(crate) fn locate(&mut self, mut site: impl FnMut() -> Site) {
        let own = self.sites.iter_mut().filter(|(_, it)| *it == Site::THIS_CALL);
        own.for_each(|(_, it)| *it = site());
    }

    /// Changes the finding with parts that need no backtrace of the host.
    pub fn map(self, change: impl FnOnce(Finding) -> Finding) -> Self {
        Self { finding: change(self.finding), ..self }
    }

    pub fn note(self, note: impl Into<String>) -> Self {
        self.map(|finding| finding.with_note(note))
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        self.map(|finding| finding.with_help(help))
    }

    pub fn error(mut self) -> Self {
        self.finding.severity = Severity::Error;
        self
    }

    pub fn warning(mut self) -> Self {
        self.finding.severity = Severity::Warning;
        self
    }

    pub(crate) fn times(mut self, count: u64) -> Self {
        self.finding.count = count;
        self
    }
}
