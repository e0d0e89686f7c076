//! The failures that a test can ask for.

use level_zero_sys::*;
use ze_validate::checker::{Injection, Selection};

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
pub struct Fault(Injection);

impl Fault {
    /// Fails the `n`th call of any function, with `OUT_OF_HOST_MEMORY`.
    pub fn nth_call(n: u64) -> Self {
        let result = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
        Self(Injection { calls: Selection::All, spared: 0, times: 1, result, loses_device: false })
            .nth(n)
    }

    /// Like [`Self::nth_call`], without the destroys and frees that an error path itself needs.
    pub fn nth_fallible_call(n: u64) -> Self {
        Self(Injection { calls: Selection::Fallible, ..Self::nth_call(n).0 })
    }

    /// Fails the next call of `function`, with `OUT_OF_HOST_MEMORY`.
    pub fn on(function: Function) -> Self {
        Self(Injection { calls: Selection::Only(function), ..Self::nth_call(1).0 })
    }

    /// Like [`Self::on`], for a function of the system-management API.
    pub fn on_sysman(function: sysman::Function) -> Self {
        Self(Injection { calls: Selection::Named(function.name()), ..Self::nth_call(1).0 })
    }

    /// Fails the `n`th of the chosen calls.
    pub fn nth(self, n: u64) -> Self {
        Self(Injection { spared: n.saturating_sub(1), ..self.0 })
    }

    /// Fails this many of the chosen calls in a row. `u64::MAX` never stops.
    pub fn times(self, times: u64) -> Self {
        Self(Injection { times, ..self.0 })
    }

    /// Sets what the call returns.
    pub fn result(self, result: ze_result_t) -> Self {
        Self(Injection { result, ..self.0 })
    }

    /// Loses the device at that call, as [`Fake::lose_device`](crate::Fake::lose_device) does.
    ///
    /// The call then answers as it would on a lost device.
    pub fn lose_device(self) -> Self {
        Self(Injection { loses_device: true, ..self.0 })
    }

    pub(crate) fn into_injection(self) -> Injection {
        self.0
    }
}
