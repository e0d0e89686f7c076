//! The findings of a whole run, and their stored form.

use std::collections::HashMap;
use std::{error, fmt};

use serde::{Deserialize, Serialize};

use crate::{Balance, Finding};

const VERSION: u32 = 1;

/// What a run found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The findings, in the order in which each was first made.
    pub findings: Vec<Finding>,
    /// The create and destroy calls that succeeded.
    #[serde(default)]
    pub balance: Balance,
}

/// Why a text is not a report that this release can read.
#[derive(Debug)]
pub struct ReadError(String);

#[derive(Serialize)]
struct Stored<'a, T> {
    version: u32,
    #[serde(flatten)]
    report: &'a Report,
    #[serde(flatten)]
    further: T,
}

impl Report {
    /// Adds a finding, or counts it with an equal one from the same place.
    ///
    /// Each call searches the report, so add many with [`Extend`].
    pub fn add(&mut self, finding: Finding) {
        match self.findings.iter_mut().find(|known| known.identity() == finding.identity()) {
            Some(known) => known.count = known.count.saturating_add(finding.count),
            None => self.findings.push(finding),
        }
    }

    /// The findings that fail the run.
    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_error())
    }

    /// Whether nothing fails the run. There may be warnings.
    pub fn is_clean(&self) -> bool {
        self.errors().next().is_none()
    }

    /// The stored form: one JSON object with a `version`.
    pub fn to_json(&self) -> String {
        self.to_json_with(())
    }

    /// Like [`Self::to_json`], followed by the fields of the struct `further`.
    #[doc(hidden)]
    pub fn to_json_with(&self, further: impl Serialize) -> String {
        serde_json::to_string_pretty(&Stored { version: VERSION, report: self, further })
            .expect("a report has only strings as keys")
    }

    /// Reads what [`Self::to_json`] wrote, in this release or an earlier one.
    ///
    /// # Errors
    ///
    /// If `json` is not a report, or has a later version.
    pub fn from_json(json: &str) -> Result<Self, ReadError> {
        #[derive(Deserialize)]
        struct Version {
            version: u32,
        }
        let json = json.trim_start_matches('\u{feff}');
        let malformed = |error| ReadError(format!("not a report: {error}"));
        match serde_json::from_str::<Version>(json).map_err(malformed)?.version {
            VERSION => serde_json::from_str(json).map_err(malformed),
            other => Err(ReadError(format!(
                "the report has version {other}, and this release reads version {VERSION}"
            ))),
        }
    }
}

/// Adds each as [`Report::add`] does, in linear time.
impl Extend<Finding> for Report {
    fn extend<I: IntoIterator<Item = Finding>>(&mut self, findings: I) {
        let known = self.findings.len();
        let all = Vec::from_iter(self.findings.drain(..).chain(findings));
        let (mut indices, mut counts) = (HashMap::new(), vec![None; all.len()]);
        for (index, finding) in all.iter().enumerate() {
            let first = *indices.entry(finding.identity()).or_insert(index);
            let count: &mut u64 =
                counts[if index < known { index } else { first }].get_or_insert(0);
            *count = count.saturating_add(finding.count);
        }
        drop(indices);
        let counted = all.into_iter().zip(counts);
        self.findings
            .extend(counted.filter_map(|(it, count)| Some(Finding { count: count?, ..it })));
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl error::Error for ReadError {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Frame, Rule};

    #[test]
    fn equal_findings_from_one_place_are_one_entry() {
        let leak_at = |line| {
            Finding::new(Rule::Leak, "an event leaked")
                .with_site("created at", [Frame::new("main").with_source("app.c", line)])
        };
        let mut report = Report::default();
        [1, 2, 1].into_iter().for_each(|line| report.add(leak_at(line)));
        assert_eq!(Vec::from_iter(report.findings.iter().map(|it| it.count)), [2, 1]);
        report.extend([3, 2, 3, 3].map(leak_at));
        assert_eq!(Vec::from_iter(report.findings.iter().map(|it| it.count)), [2, 2, 3]);
    }

    #[test]
    fn a_warning_leaves_a_report_clean() {
        let mut report = Report::default();
        report.add(Finding::new(Rule::WrongStype, "stype is 0"));
        assert!(report.is_clean());
        report.add(Finding::new(Rule::Leak, "an event leaked"));
        assert!(!report.is_clean());
    }

    #[test]
    fn a_later_version_is_refused_by_number() {
        let error = Report::from_json(r#"{"version": 2, "findings": 0}"#).unwrap_err();
        assert_eq!(error.to_string(), "the report has version 2, and this release reads version 1");
    }
}
