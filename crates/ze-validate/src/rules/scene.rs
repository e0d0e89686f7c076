//! What a rule may read, and how it objects.

use level_zero_sys::ze_result_t;
use ze_report::Rule;

use super::wording;
use crate::diagnostics::FindingBuilder;
use crate::names::Id;
use crate::order::Use;
use crate::tracker::Tracker;

/// A checker of Intel's validation layer.
#[derive(Clone, Copy, Debug)]
pub enum Validation {
    Parameters,
    HandleLifetime,
}

/// What a call does after a finding.
#[derive(Clone, Copy, Debug)]
pub enum Then {
    /// It goes on, as it does on Intel's driver.
    Proceed,
    /// It goes on only as far as is safe. A faulty command moves no bytes, and a real driver is not
    /// asked to do what could crash it or the GPU.
    Contain,
    /// Like [`Self::Contain`], unless the user has suppressed the finding.
    ContainUnlessExcused,
    /// It fails with this result.
    Refuse(ze_result_t),
    /// It fails if the user has turned on this checker of Intel's, and otherwise goes on.
    RefuseUnder(Validation, ze_result_t),
}

#[derive(Debug)]
pub(crate) struct Objection {
    /// `None` where a second finding would only repeat another.
    pub finding: Option<FindingBuilder>,
    pub then: Then,
}

pub(crate) struct Scene<'a> {
    pub tracker: &'a Tracker,
    /// The function that the program is in.
    pub function: &'static str,
    objections: Vec<Objection>,
}

impl<'a> Scene<'a> {
    #[inline]
    pub(crate) fn new(tracker: &'a Tracker, function: &'static str) -> Self {
        Self { tracker, function, objections: Vec::new() }
    }

    #[inline]
    pub(crate) fn into_objections(self) -> Vec<Objection> {
        self.objections
    }

    pub(super) fn report(&mut self, finding: FindingBuilder, then: Then) {
        self.objections.push(Objection { finding: Some(finding), then });
    }

    /// Adds to what the call does after the last finding.
    pub(super) fn also(&mut self, then: Then) {
        self.objections.push(Objection { finding: None, then });
    }

    /// Reports with the story of `user`, unless the program has no way left to see that end.
    pub(super) fn report_in_flight(&mut self, finding: FindingBuilder, user: &Use, then: Then) {
        if !self.tracker.is_forgiven(&user.work) {
            self.report(finding.origin(&user.work.origin).note(user.to_string()), then);
        }
    }

    /// Starts a finding about the current call.
    pub(super) fn misuse(&self, rule: Rule, problem: impl AsRef<str>) -> FindingBuilder {
        FindingBuilder::misuse(self.function, rule, problem)
    }

    /// Starts a finding about what the current call does with `id`.
    pub(super) fn misuse_of(&self, id: Id, rule: Rule, problem: impl AsRef<str>) -> FindingBuilder {
        self.with_life(self.misuse(rule, problem), id)
    }

    pub(super) fn with_life(&self, finding: FindingBuilder, id: Id) -> FindingBuilder {
        wording::with_life(finding, &self.tracker.objects, id)
    }
}
