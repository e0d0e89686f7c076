//! One call of the API: the lock that it holds, and the ways in which it can end.

use std::ffi::CString;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use level_zero_sys::*;
use ze_report::Rule;

use crate::abi::unwind::StackMark;
use crate::abi::{Class, Entry};
use crate::findings::{Draft, a};
use crate::instance::Instance;
use crate::objects::Id;
use crate::state::{Current, State};
use crate::{Capability, registry};

/// How a handler ends. `ZE_RESULT_NOT_READY` is an `Err` too.
pub(crate) type Outcome<T = ()> = Result<T, ze_result_t>;

/// A checker of Intel's validation layer.
#[derive(Clone, Copy)]
pub(crate) enum Layer {
    Parameters,
    HandleLifetime,
}

/// The locked state, for as long as a handler runs.
pub(crate) struct Call<'a> {
    instance: &'a Arc<Instance>,
    /// `None` only while the thread sleeps or runs the program's code.
    state: Option<MutexGuard<'a, State>>,
}

const LOCKED: &str = "a call holds the lock whenever its handler runs";

impl<'a> Call<'a> {
    /// Takes the lock for something that the program did not call.
    #[inline]
    pub(crate) fn internal(instance: &'a Arc<Instance>, function: &'static str) -> Self {
        let mut state = instance.lock();
        state.current = Current { function: state.functions.id(function), mark: None, site: None };
        Self { instance, state: Some(state) }
    }

    /// Takes the lock and counts the call. It fails if a fault is due or the device is lost.
    #[inline]
    pub(crate) fn begin(
        instance: &'a Arc<Instance>,
        entry: Entry,
        mark: StackMark,
    ) -> Outcome<Self> {
        let mut call = Self::internal(instance, entry.name);
        call.current.mark = Some(mark);
        call.count_and_inject(entry)?;
        if call.scheduler.is_lost && entry.class == Class::Work {
            return Err(call.fail(ZE_RESULT_ERROR_DEVICE_LOST, "the device was lost"));
        }
        call.exchange_events();
        Ok(call)
    }

    pub(crate) fn end(mut self) {
        self.serve_bridge();
        self.serve_watchdog();
        self.serve_callbacks();
    }

    pub(crate) fn instance(&self) -> &'a Arc<Instance> {
        self.instance
    }

    /// Gives up the lock until something happens, or for `limit`.
    pub(crate) fn sleep(&mut self, limit: Duration) {
        self.serve_callbacks();
        let current = self.current;
        self.state = self.state.take().map(|state| self.instance.sleep(state, limit));
        self.current = current;
    }

    /// Like [`Self::sleep`], for a thread that can do nothing until another one acts.
    pub(crate) fn sleep_stuck(&mut self, limit: Duration) {
        let tick = self.tick();
        self.sleepers.stuck = (tick, self.stuck_threads() + 1);
        self.sleep(limit);
        if self.sleepers.stuck.0 == tick {
            self.sleepers.stuck.1 -= 1;
        }
    }

    /// How many threads are in [`Self::sleep_stuck`] and have seen all that has happened.
    pub(crate) fn stuck_threads(&self) -> usize {
        let (tick, count) = self.sleepers.stuck;
        if tick == self.tick() { count } else { 0 }
    }

    /// Runs `body` without the lock.
    pub(crate) fn unlocked<R>(&mut self, body: impl FnOnce() -> R) -> R {
        let current = self.current;
        self.unlock();
        let result = body();
        self.state = Some(self.instance.lock());
        self.current = current;
        result
    }

    #[inline]
    fn unlock(&mut self) {
        if let Some(mut state) = self.state.take() {
            self.instance.announce(&mut state);
        }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.unlock();
    }
}

impl Deref for Call<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state.as_ref().expect(LOCKED)
    }
}

impl DerefMut for Call<'_> {
    fn deref_mut(&mut self) -> &mut State {
        self.state.as_mut().expect(LOCKED)
    }
}

impl State {
    /// Makes a finding. The call goes on.
    pub(crate) fn report(&mut self, draft: Draft) {
        self.log.add(draft);
    }

    /// Starts a finding about the current call.
    pub(crate) fn misuse(&mut self, rule: Rule, problem: impl AsRef<str>) -> Draft {
        let message = format!("{}: {}", self.function(), problem.as_ref());
        Draft::new(rule, message).site("called at", self.here())
    }

    /// Returns `result` for a failure that is not the program's mistake.
    pub(crate) fn fail(&mut self, result: ze_result_t, cause: &str) -> ze_result_t {
        self.last_errors.insert(registry::thread_token(), CString::new(cause).unwrap_or_default());
        result
    }

    /// Makes a finding, and returns `result` for the call to end with.
    pub(crate) fn refuse(&mut self, draft: Draft, result: ze_result_t) -> ze_result_t {
        self.fail(result, draft.message());
        self.report(draft);
        result
    }

    /// Refuses the call for an `invalid-argument`.
    pub(crate) fn invalid(&mut self, result: ze_result_t, problem: impl AsRef<str>) -> ze_result_t {
        let draft = self.misuse(Rule::InvalidArgument, problem);
        self.refuse(draft, result)
    }

    /// Makes a finding for what Intel's driver accepts and `layer`, if it is on, refuses.
    pub(crate) fn tolerate(&mut self, draft: Draft, layer: Layer, result: ze_result_t) -> Outcome {
        let is_on = match layer {
            Layer::Parameters => self.settings.parameter_validation,
            Layer::HandleLifetime => self.settings.handle_lifetime,
        };
        if is_on {
            return Err(self.refuse(draft, result));
        }
        self.report(draft);
        Ok(())
    }

    /// An `invalid-argument` that only parameter validation refuses.
    pub(crate) fn dubious(&mut self, result: ze_result_t, problem: impl AsRef<str>) -> Outcome {
        let draft = self.misuse(Rule::InvalidArgument, problem);
        self.tolerate(draft, Layer::Parameters, result)
    }

    /// Checks flags or an enumerator, whose `largest` valid value is all flags or the last one.
    pub(crate) fn check_range(&mut self, name: &str, value: u32, largest: u32) -> Outcome {
        if value <= largest {
            return Ok(());
        }
        let problem = format!("`{name}` is {value}, and the largest known value is {largest}");
        self.dubious(ZE_RESULT_ERROR_INVALID_ENUMERATION, problem)
    }

    /// Fails, with no finding, as a driver that lacks `capability` does.
    pub(crate) fn require(&mut self, capability: Capability) -> Outcome {
        if self.settings.has(capability) {
            return Ok(());
        }
        let cause = format!("this driver lacks the capability {capability:?}");
        Err(self.fail(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, &cause))
    }

    /// Reports that the fake lacks the current function.
    pub(crate) fn unsupported(&mut self) -> ze_result_t {
        let function = self.function();
        let draft =
            Draft::new(Rule::Unsupported, format!("the fake does not implement {function}"))
                .site("called at", self.here());
        let draft = if function.contains("Append") {
            draft.error().note("the command was skipped")
        } else {
            draft.note("the verdict is partial")
        };
        self.refuse(draft, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)
    }

    pub(crate) fn report_concurrent_use(&mut self, id: Id) {
        let problem = format!("another thread is in an exclusive call on {}", a(id.noun()));
        let draft = self.misuse(Rule::ConcurrentUse, problem);
        self.report(self.with_life(draft, id).help("take a lock, or give each thread its own"));
    }

    pub(crate) fn report_panic(&mut self, function: &str) -> ze_result_t {
        let message = format!("the fake itself failed in {function}");
        let draft = Draft::new(Rule::Unsupported, message).error().help("please report this bug");
        self.refuse(draft, ZE_RESULT_ERROR_UNKNOWN)
    }
}
