//! Makes one entry of the findings that would read the same.

use std::collections::HashMap;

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

/// Keeps the first of each, with the count of all.
pub(crate) fn merge<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Finding> {
    let (mut merged, mut indices) = (Vec::<Finding>::new(), HashMap::new());
    for finding in findings {
        let key = (Place::of(finding), finding.severity, &finding.message);
        let index = *indices.entry(key).or_insert(merged.len());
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
}
