//! Objects that a program keeps until it exits, such as a context in a `static`.
//!
//! A place that makes a kept object runs once, and one that leaks runs again and again. So what
//! tells them apart is how many objects of a kind one line has left alive, by whatever callers.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use ze_report::{Finding, Frame, ObjectKind, Rule};

/// How many objects one line of a program may leave alive. The default allows none.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Kept {
    /// Of a kind that has no figure of its own.
    pub most: u64,
    /// The figures of single kinds.
    pub by_kind: BTreeMap<ObjectKind, u64>,
}

impl Kept {
    /// Tells whether one of `findings`, all those of a process, is a leak of kept objects.
    pub(crate) fn among<'a>(&self, findings: Vec<&'a Finding>) -> impl Fn(&'a Finding) -> bool {
        let mut counts = HashMap::<_, u64>::new();
        for finding in findings {
            let count = counts.entry(place(finding)).or_default();
            *count = count.saturating_add(finding.count);
        }
        move |finding| {
            place(finding).is_some_and(|place @ (kind, _)| {
                counts[&Some(place)] <= self.by_kind.get(&kind).copied().unwrap_or(self.most)
            })
        }
    }
}

/// The kind of a leak, and the innermost line of the program that made it.
fn place(finding: &Finding) -> Option<(ObjectKind, Option<&Frame>)> {
    let kind = finding.kind.filter(|_| finding.rule == Rule::Leak)?;
    Some((kind, finding.sites.first().and_then(|site| site.program_frames().next())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Suppressions;

    #[test]
    fn a_line_is_counted_over_all_its_callers() {
        let leak = |kind, line, caller| {
            let frames = [Frame::new("make").with_source("app.c", line), Frame::new(caller)];
            Finding::new(Rule::Leak, "leaked").with_kind(kind).with_site("created at", frames)
        };
        let findings = [
            leak(ObjectKind::Context, 1, "first"),
            leak(ObjectKind::Queue, 2, "first"),
            leak(ObjectKind::Queue, 2, "second"),
            leak(ObjectKind::Event, 3, "first"),
            leak(ObjectKind::Event, 3, "second"),
            Finding::new(Rule::DoubleDestroy, "twice").with_kind(ObjectKind::Fence),
        ];
        let kept = Kept { most: 1, by_kind: [(ObjectKind::Event, 2)].into() };
        let suppressions = Suppressions { kept, ..Suppressions::default() };
        let excused = suppressions.judge(findings.iter()).into_iter().map(|it| it.is_some());
        assert_eq!(Vec::from_iter(excused), [true, false, false, true, true, false]);
    }
}
