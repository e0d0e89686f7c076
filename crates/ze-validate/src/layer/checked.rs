//! What a test or a tool can ask of a checker, whichever driver is below it.

use std::sync::Arc;

use level_zero_sys::ZE_RESULT_ERROR_INVALID_ARGUMENT;
use ze_report::{Balance, Finding, ObjectKind, Report};

use super::driver::Driver;
use crate::checker::{Call, Checker, Entry, Injection, State};
use crate::diagnostics::{Log, Observer};
use crate::rules::{self, Scene, Step};
use crate::system::unwind::StackMark;

pub trait Checked: Send + Sync {
    /// The findings so far. Leaks are not among them, nor is what work that has not run will show.
    fn findings(&self) -> Vec<Finding>;

    /// Has a simulator run the work that nobody waited for, for its findings alone.
    fn run_pending(&self);

    /// The verdict if the program ended now: every finding, a `leak` for all that is alive, and the
    /// balance. The checker stays usable.
    fn finish(&self) -> Report;

    /// The successful creates and destroys so far.
    fn balance(&self) -> Balance;

    fn live(&self, kind: ObjectKind) -> u64;

    /// The most objects of a kind that were alive at once.
    fn peak(&self, kind: ObjectKind) -> u64;

    /// Marks the present moment.
    fn checkpoint(&self) -> u64;

    /// What has been created since `checkpoint` and is still alive, as one `leak` for each kind and
    /// place.
    fn alive_since(&self, checkpoint: u64) -> Vec<Finding>;

    fn total_calls(&self) -> u64;

    /// How many calls there have been that are no destroy or free.
    fn fallible_calls(&self) -> u64;

    fn inject(&self, injection: Injection);

    /// How many calls an injection has hit.
    fn injected_faults(&self) -> u64;

    /// Judges `function` of a runtime, which is about to free `pointer`, and may abort at a wrong
    /// one before the driver hears of it.
    fn may_free(&self, function: &'static str, pointer: usize) -> bool;

    fn is_initialized(&self) -> bool;

    fn observe(&self, observer: Arc<dyn Observer>);
}

impl<D: Driver> Checked for Checker<D> {
    fn findings(&self) -> Vec<Finding> {
        self.lock().log.findings()
    }

    fn run_pending(&self) {
        D::wind_down(&mut Call::internal(self));
    }

    fn finish(&self) -> Report {
        self.run_pending();
        let (state, mut report) = (self.lock(), Report::default());
        report.findings = Log::merge(state.log.findings().into_iter().chain(leaks(&state, 0)));
        report.balance = state.calls.balance();
        report
    }

    fn balance(&self) -> Balance {
        self.lock().calls.balance()
    }

    fn live(&self, kind: ObjectKind) -> u64 {
        self.lock().tracker.objects.live(kind)
    }

    fn peak(&self, kind: ObjectKind) -> u64 {
        self.lock().tracker.objects.peak(kind)
    }

    fn checkpoint(&self) -> u64 {
        self.lock().tracker.tick()
    }

    fn alive_since(&self, checkpoint: u64) -> Vec<Finding> {
        Log::merge(leaks(&self.lock(), checkpoint))
    }

    fn total_calls(&self) -> u64 {
        self.lock().calls.total()
    }

    fn fallible_calls(&self) -> u64 {
        self.lock().calls.fallible()
    }

    fn inject(&self, injection: Injection) {
        self.lock().calls.inject(injection);
    }

    fn injected_faults(&self) -> u64 {
        self.lock().calls.injected()
    }

    fn may_free(&self, function: &'static str, pointer: usize) -> bool {
        // A real driver gives freed addresses back to the system, so they may be anyone's by now.
        if !D::IS_EXHAUSTIVE {
            return true;
        }
        let entry = Entry::new(function, None, &[]);
        let mut call = Call::new(self, &entry, Some(StackMark::here()), None);
        // It may be of another backend, so this is only worth telling if the program fails.
        if call.tracker.regions.at(pointer).is_none() {
            let cause = "the pointer is not in any allocation of Level Zero";
            let result = call.fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, cause);
            call.note_refusal(result);
        }
        call.judge(Step::FreeAbove(pointer)).is_ok()
    }

    fn is_initialized(&self) -> bool {
        self.lock().is_initialized
    }

    fn observe(&self, observer: Arc<dyn Observer>) {
        self.lock().log.observe(observer);
    }
}

/// They do not go into the log, since the objects may yet be destroyed.
fn leaks<D>(state: &State<D>, since: u64) -> impl Iterator<Item = Finding> {
    let mut scene = Scene::new(&state.tracker, "the end of the program");
    rules::judge(&Step::End { since }, &mut scene);
    scene.into_objections().into_iter().filter_map(|it| Some(state.log.render(&it.finding?)))
}
