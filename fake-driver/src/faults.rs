//! Counts calls, and makes chosen ones fail.

use level_zero_sys::*;

use crate::abi::{Class, Entry};
use crate::call::Outcome;
use crate::state::State;

/// A failure for [`Fake::inject`](crate::Fake::inject). The call that it hits does nothing else.
///
/// Calls are counted from 1, starting at the injection.
///
/// ```
/// use level_zero_sys::{Function, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY};
/// use ze_fake::{Fake, Fault};
///
/// let fake = Fake::default();
/// fake.inject(Fault::on(Function::zeMemAllocDevice).nth(3).result(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY));
/// fake.inject(Fault::nth_call(100).lose_device());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Fault {
    calls: Selection,
    /// How many of those calls still succeed first.
    spared: u64,
    times: u64,
    result: ze_result_t,
    loses_device: bool,
}

#[derive(Clone, Copy, Debug)]
enum Selection {
    All,
    Fallible,
    Only(Function),
}

impl Fault {
    /// Fails the `n`th call of any function, with `OUT_OF_HOST_MEMORY`.
    pub fn nth_call(n: u64) -> Self {
        let result = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
        Self { calls: Selection::All, spared: 0, times: 1, result, loses_device: false }.nth(n)
    }

    /// Like [`Self::nth_call`], without the destroys and frees that an error path itself needs.
    pub fn nth_fallible_call(n: u64) -> Self {
        Self { calls: Selection::Fallible, ..Self::nth_call(n) }
    }

    /// Fails the next call of `function`, with `OUT_OF_HOST_MEMORY`.
    pub fn on(function: Function) -> Self {
        Self { calls: Selection::Only(function), ..Self::nth_call(1) }
    }

    /// Fails the `n`th of the chosen calls.
    pub fn nth(self, n: u64) -> Self {
        Self { spared: n.saturating_sub(1), ..self }
    }

    /// Fails this many of the chosen calls in a row. `u64::MAX` never stops.
    pub fn times(self, times: u64) -> Self {
        Self { times, ..self }
    }

    /// Sets what the call returns.
    pub fn result(self, result: ze_result_t) -> Self {
        Self { result, ..self }
    }

    /// Loses the device at that call, as [`Fake::lose_device`](crate::Fake::lose_device) does.
    ///
    /// The call then answers as it would on a lost device.
    pub fn lose_device(self) -> Self {
        Self { loses_device: true, ..self }
    }

    /// Counts a call, and says whether it is hit.
    fn hits(&mut self, entry: Entry) -> bool {
        let is_chosen = match self.calls {
            Selection::All => true,
            Selection::Fallible => entry.class != Class::CleanUp,
            Selection::Only(function) => function.name() == entry.name,
        };
        let is_hit = is_chosen && self.spared == 0 && self.times > 0;
        self.spared = self.spared.saturating_sub(is_chosen.into());
        self.times -= u64::from(is_hit);
        is_hit
    }
}

/// The faults of an instance, and the calls that they have counted.
#[derive(Default)]
pub(crate) struct Calls {
    pub fallible: u64,
    pub faults: Vec<Fault>,
    pub injected: u64,
}

impl State {
    pub(crate) fn count_and_inject(&mut self, entry: Entry) -> Outcome {
        self.functions[self.current.function].calls += 1;
        self.calls.fallible += u64::from(entry.class != Class::CleanUp);
        if self.calls.faults.is_empty() { Ok(()) } else { self.inject(entry) }
    }

    #[cold]
    fn inject(&mut self, entry: Entry) -> Outcome {
        let hits = self.calls.faults.iter_mut().filter_map(|it| it.hits(entry).then(|| it.clone()));
        let mut outcome = Ok(());
        for fault in Vec::from_iter(hits) {
            self.calls.injected += 1;
            if let Some(observer) = self.log.observer.clone() {
                let site = self.here();
                observer.injected(entry.name, &self.log.sites.frames(site));
            }
            if fault.loses_device {
                self.lose_device();
            } else {
                outcome = Err(self.fail(fault.result, "the fake was told to fail this call"));
            }
        }
        outcome
    }
}
