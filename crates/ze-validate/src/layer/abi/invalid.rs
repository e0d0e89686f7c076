//! Findings about an argument that is wrong by itself.

use level_zero_sys::*;
use ze_report::Rule;

use crate::checker::{Call, Outcome};
use crate::rules::{Then, Validation};

/// Refuses the call for an `invalid-argument`, and gives the `result` for it to end with.
#[cold]
pub fn reject<D>(call: &mut Call<D>, result: ze_result_t, problem: impl AsRef<str>) -> ze_result_t {
    call.refuse(call.misuse(Rule::InvalidArgument, problem), result)
}

/// Unless `holds`, reports an `invalid-argument` that Intel's driver accepts, and that its parameter
/// validation refuses with `result`.
#[inline]
pub fn ensure<D, P: AsRef<str>>(
    call: &mut Call<D>,
    holds: bool,
    result: ze_result_t,
    problem: impl FnOnce() -> P,
) -> Outcome {
    if holds {
        return Ok(());
    }
    let finding = call.misuse(Rule::InvalidArgument, problem());
    call.report(finding, Then::RefuseUnder(Validation::Parameters, result))
}

/// Checks flags or an enumerator, whose `largest` valid value is all flags or the last one.
#[inline]
pub fn check_range<D>(call: &mut Call<D>, name: &str, value: u32, largest: u32) -> Outcome {
    ensure(call, value <= largest, ZE_RESULT_ERROR_INVALID_ENUMERATION, || {
        format!("`{name}` is {value}, and the largest known value is {largest}")
    })
}
