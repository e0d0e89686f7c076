//! Makes one entry of the findings that would read the same.

use std::collections::HashMap;
use std::hash::Hash;

use ze_report::{Finding, Frame, ObjectKind, Rule};

/// Where a finding is in the program, whichever way a runtime took from there to the driver.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Place<'a>(Rule, Option<ObjectKind>, Vec<Vec<&'a Frame>>);

impl<'a> Place<'a> {
    pub(crate) fn of(finding: &'a Finding) -> Self {
        let sites = finding.sites.iter().map(|site| site.program_frames().collect());
        Self(finding.rule, finding.kind, sites.collect())
    }
}

/// What two findings share if they are one entry.
fn identity(finding: &Finding) -> impl Eq + Hash {
    let mut place = Place::of(finding);
    if !finding.is_error() && matches!(finding.rule, Rule::WrongStype | Rule::Unsupported) {
        // These are about the line that makes the call, whoever calls that.
        place.2 = vec![finding.sites.iter().flat_map(|site| &site.frames).take(1).collect()];
    }
    // An error fails its test or its command, so each of those has its own.
    let command = finding.process.as_ref().map(|process| &process.command);
    let origin = finding.is_error().then_some((command, &finding.test));
    (place, finding.severity, &finding.message, origin)
}

/// Keeps the first of each, with the count of all.
pub(crate) fn merge<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Finding> {
    let (mut merged, mut indices) = (Vec::<Finding>::new(), HashMap::new());
    for finding in findings {
        let index = *indices.entry(identity(finding)).or_insert(merged.len());
        match merged.get_mut(index) {
            Some(first) => first.count = first.count.saturating_add(finding.count),
            None => merged.push(finding.clone()),
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_is_one_entry_by_any_way_through_the_runtime() {
        let leak = |inner: &str, line| {
            let runtime = Frame::new(inner).with_library("libsycl.so.8");
            let user = Frame::new("main").with_source("app.cpp", line);
            Finding::new(Rule::Leak, "an event leaked").with_site("created at", [runtime, user])
        };
        let merged = merge(&[leak("submit", 1), leak("submit", 2), leak("resubmit", 1)]);
        assert_eq!(Vec::from_iter(merged.iter().map(|finding| finding.count)), [2, 1]);
    }

    #[test]
    fn one_wrong_constant_is_one_warning() {
        let stype = |line, caller| {
            let frames = [Frame::new("make").with_source("app.c", line), Frame::new(caller)];
            Finding::new(Rule::WrongStype, "stype is 0").with_site("called at", frames)
        };
        let merged = merge(&[stype(1, "upload"), stype(1, "download"), stype(2, "upload")]);
        assert_eq!(Vec::from_iter(merged.iter().map(|finding| finding.count)), [2, 1]);
    }
}
