//! Structures that start with `stype` and `pNext`: checking those two, and answering with the rest.

use level_zero_sys::*;
use ze_report::Rule;

use super::chain::{Chain, header};
use super::pointers::{In, Out};
use crate::checker::{Call, Outcome};
use crate::layer::driver::Driver;
use crate::rules::{Then, Validation};
use crate::system::foreign;

/// Reads a structure that must be there, and checks its `stype` and its chain.
#[inline]
pub fn descriptor<T: Structure, D: Driver>(call: &mut Call<D>, pointer: In<T>) -> Outcome<T> {
    let value = pointer.required(call)?;
    check_input(call, pointer.cast(), T::STYPE).map(|()| value)
}

#[inline]
pub(crate) fn check_input<D: Driver>(
    call: &mut Call<D>,
    pointer: In<ze_base_desc_t>,
    expected: ze_structure_type_t,
) -> Outcome {
    let ze_base_desc_t { stype, pNext } = pointer.required(call)?;
    if stype != expected {
        let then = Then::RefuseUnder(Validation::Parameters, ZE_RESULT_ERROR_INVALID_ARGUMENT);
        wrong_stype(call, pointer.name(), [stype, expected], then)?;
    }
    Chain::of(pNext).check(call)
}

pub(crate) fn check_output<D: Driver>(
    call: &mut Call<D>,
    pointer: In<ze_base_desc_t>,
    expected: ze_structure_type_t,
) -> Outcome {
    let ze_base_desc_t { stype, pNext } = pointer.required(call)?;
    let is_later_version = (expected, stype)
        == (ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2);
    if stype == expected || is_later_version {
        return Chain::of(pNext).check(call);
    }
    // Programs pass these structures uninitialised, so that `pNext` is garbage too. Neither Intel's
    // driver nor its validation layer minds.
    wrong_stype(call, pointer.name(), [stype, expected], Then::Proceed)
}

#[cold]
fn wrong_stype<D>(
    call: &mut Call<D>,
    name: &str,
    [found, expected]: [ze_structure_type_t; 2],
    then: Then,
) -> Outcome {
    // System management gives the same numbers to other structures.
    let [found, expected] =
        [found, expected].map(|stype| match call.entry().name.starts_with("zes") {
            true => format!("{:?}", sysman::zes_structure_type_t(stype.0)),
            false => format!("{stype:?}"),
        });
    let problem = format!("`{name}` has stype {found}, not {expected}");
    call.report(call.misuse(Rule::WrongStype, problem).help("set `stype`"), then)
}

/// Answers with `value`, but leaves the caller's header, and gives the caller's chain.
pub fn describe<T: Structure, D>(call: &mut Call<D>, out: Out<T>, value: T) -> Outcome<Chain> {
    let chain = Chain::of(header(&out.input().required(call)?).pNext);
    out.set_body(value);
    Ok(chain)
}

/// [`Out::enumerate`] for structures, with `extend` called on the chain of each.
pub fn describe_each<T: Structure, D: Driver>(
    call: &mut Call<D>,
    (count, out): (Out<u32>, Out<T>),
    values: &[T],
    extend: impl Fn(Chain),
) -> Outcome {
    let mut chains = Vec::new();
    out.enumerate_with(call, count, values.len(), |index, out| {
        out.set_body(values[index]);
        let headers = out.input().optional().map(|old| header(&old));
        // Where `stype` is not set, `pNext` is garbage.
        chains.extend(headers.filter(|it| it.stype == T::STYPE).map(|it| Chain::of(it.pNext)));
    })?;
    chains.into_iter().try_for_each(|chain| chain.offer(call).map(|()| extend(chain)))
}

/// Writes through an output pointer that was found inside an argument, if that can be done.
pub fn set_nested<T: Copy>(pointer: *mut T, value: T) {
    // SAFETY: the caller passed the pointer so that it is written.
    unsafe { foreign::copy(pointer.cast(), (&raw const value).cast(), size_of::<T>()) };
}
