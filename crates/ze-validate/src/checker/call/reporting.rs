//! How a call asks the rules, makes its findings, and ends after one.

use std::ffi::CString;
use std::mem;

use level_zero_sys::ze_result_t;
use ze_report::Rule;

use super::{Call, Outcome};
use crate::checker::state::State;
use crate::diagnostics::FindingBuilder;
use crate::rules::{self, Objection, Scene, Step, Then, Validation};
use crate::system::threads;

impl<D> Call<'_, D> {
    /// Whether a finding has shown that the call could crash a real driver.
    #[inline]
    pub(crate) fn is_contained(&self) -> bool {
        self.is_contained
    }

    pub(crate) fn contain(&mut self) {
        self.is_contained = true;
    }

    /// Shows `step` to the rules and reports what they find. Says whether to contain the step.
    // Inlined, it shrinks to the rules for one step. Unoptimised, each copy would take 7 KiB of stack.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn judge(&mut self, step: Step) -> Outcome<bool> {
        let mut scene = Scene::new(&self.tracker, self.entry.name);
        rules::judge(&step, &mut scene);
        let objections = scene.into_objections();
        if objections.is_empty() { Ok(false) } else { self.uphold(objections) }
    }

    #[cold]
    fn uphold(&mut self, objections: Vec<Objection>) -> Outcome<bool> {
        let was_contained = mem::take(&mut self.is_contained);
        let outcome = objections.into_iter().try_for_each(|Objection { finding, then }| {
            self.is_contained |= matches!(then, Then::Contain);
            match (finding, then) {
                (Some(finding), _) => self.report(finding, then),
                (None, Then::Refuse(result)) => Err(result),
                (None, _) => Ok(()),
            }
        });
        let is_contained = self.is_contained;
        self.is_contained |= was_contained;
        outcome.map(|()| is_contained)
    }

    /// Starts a finding about this call.
    pub fn misuse(&self, rule: Rule, problem: impl AsRef<str>) -> FindingBuilder {
        FindingBuilder::misuse(self.entry.name, rule, problem)
    }

    /// Makes a finding. The outcome is an error if the call is to end with that.
    #[cold]
    pub fn report(&mut self, mut finding: FindingBuilder, then: Then) -> Outcome {
        let outcome = match then {
            Then::Refuse(result) => Err(result),
            Then::RefuseUnder(Validation::Parameters, result)
                if self.options.parameter_validation =>
            {
                Err(result)
            }
            Then::RefuseUnder(Validation::HandleLifetime, result)
                if self.options.handle_lifetime =>
            {
                Err(result)
            }
            _ => Ok(()),
        };
        self.is_contained |= matches!(then, Then::Contain);
        if outcome.is_err() || self.is_contained {
            self.set_last_error(finding.message());
        }
        finding.locate(|| self.here());
        let index = self.log.add(finding);
        self.is_contained |=
            matches!(then, Then::ContainUnlessExcused) && !self.log.is_excused(index);
        outcome
    }

    /// [`Self::report`] where nothing is to be refused.
    pub fn note(&mut self, finding: FindingBuilder) {
        // Only a refusal is an error.
        let _ = self.report(finding, Then::Proceed);
    }

    /// [`Self::report`] with a refusal, as the `result` for the call to end with.
    pub fn refuse(&mut self, finding: FindingBuilder, result: ze_result_t) -> ze_result_t {
        self.report(finding, Then::Refuse(result)).err().unwrap_or(result)
    }

    /// Gives `result` for a failure that is not the program's mistake, and so is no finding.
    #[cold]
    pub fn fail(&mut self, result: ze_result_t, cause: &str) -> ze_result_t {
        self.set_last_error(cause);
        result
    }

    /// Tells the observer that the call ends with the error `result`.
    #[cold]
    pub(crate) fn note_refusal(&mut self, result: ze_result_t) {
        if self.log.observer().is_some() {
            let (function, site, has_cause) = (self.entry.name, self.here(), self.has_cause);
            let State { log, last_errors, .. } = &mut **self;
            let cause = last_errors.get(&threads::token()).filter(|_| has_cause);
            log.add_refusal(function, site, result, cause.and_then(|it| it.to_str().ok()));
        }
    }

    fn set_last_error(&mut self, cause: &str) {
        self.has_cause = true;
        self.last_errors.insert(threads::token(), CString::new(cause).unwrap_or_default());
    }
}
