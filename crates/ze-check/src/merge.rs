//! Makes one entry of the findings that would read the same.

use std::collections::HashMap;

use ze_report::{Finding, Frame, ObjectKind, Rule, Site};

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
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    /// One wrong constant or one missing feature, from however many places.
    Cause(Rule, &'a str),
    Warning(Place<'a>, &'a str),
    /// An error fails its test or its command, so each of those has its own.
    Error(Place<'a>, &'a str, Option<&'a [String]>, Option<&'a str>),
}

impl<'a> Identity<'a> {
    fn of(finding: &'a Finding) -> Self {
        let Finding { rule, message, process, test, .. } = finding;
        let command = process.as_ref().map(|process| &process.command[..]);
        match rule {
            _ if finding.is_error() => {
                Self::Error(Place::of(finding), message, command, test.as_deref())
            }
            // The two values come after the names of the function and its parameter.
            Rule::WrongStype => Self::Cause(*rule, message.rsplit('`').next().unwrap_or(message)),
            Rule::Unsupported => Self::Cause(*rule, message),
            _ => Self::Warning(Place::of(finding), message),
        }
    }
}

/// Keeps the first of each, with the count of all.
pub(crate) fn merge<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Finding> {
    let (mut merged, mut indices) = (Vec::<Finding>::new(), HashMap::new());
    for finding in findings {
        let identity = Identity::of(finding);
        let has_many_places = matches!(identity, Identity::Cause(..));
        let index = *indices.entry(identity).or_insert(merged.len());
        let Some(first) = merged.get_mut(index) else {
            merged.push(finding.clone());
            continue;
        };
        first.count = first.count.saturating_add(finding.count);
        if has_many_places
            && let Some(line) = finding.sites.first().and_then(own_line)
            && !first.sites.iter().any(|site| own_line(site) == Some(line))
        {
            first.sites.push(Site::new("also at", [line.clone()]));
        }
    }
    merged
}

fn own_line(site: &Site) -> Option<&Frame> {
    site.program_frames().next()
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
        let stype = |function, value, line, caller| {
            let message = format!("{function}: `desc` has stype {value}, not 21");
            let frames = [Frame::new("make").with_source("app.c", line), Frame::new(caller)];
            Finding::new(Rule::WrongStype, message).with_site("called at", frames)
        };
        let merged = merge(&[
            stype("zeMemAllocDevice", 20, 1, "upload"),
            stype("zeMemAllocDevice", 20, 1, "download"),
            stype("zeMemAllocShared", 20, 2, "upload"),
            stype("zeMemAllocShared", 0, 3, "upload"),
        ]);
        assert_eq!(Vec::from_iter(merged.iter().map(|finding| finding.count)), [3, 1]);
        assert_eq!(
            Vec::from_iter(merged[0].sites.iter().map(|it| it.frames[0].line)),
            [1, 2].map(Some)
        );
    }
}
