//! Answering with structures, whose `stype` and `pNext` stay the caller's.

use level_zero_sys::*;

use super::{Chain, Out};
use crate::call::Outcome;
use crate::memory::foreign;
use crate::state::State;

fn header<T: Structure>(value: &T) -> ze_base_desc_t {
    // SAFETY: every structure starts with these two fields.
    unsafe { std::ptr::from_ref(value).cast::<ze_base_desc_t>().read() }
}

/// Replaces all of `old` but its header.
fn replace_body<T: Structure>(old: &mut T, new: T) {
    let kept = header(old);
    *old = new;
    // SAFETY: as in `header`.
    unsafe { std::ptr::from_mut(old).cast::<ze_base_desc_t>().write(kept) };
}

impl<T: Structure> Out<T> {
    /// Checks the caller's header, and returns its chain.
    fn check_header(self, state: &mut State, expected: ze_structure_type_t) -> Outcome<Chain> {
        let ze_base_desc_t { stype, pNext } = header(&self.input().required(state)?);
        // Programs pass these structures uninitialised, so that `pNext` is garbage too. Neither
        // Intel's driver nor its validation layer minds.
        match self.input().wrong_stype(state, stype, expected) {
            Some(draft) => state.report(draft),
            None => Chain::of(pNext).check(state)?,
        }
        Ok(Chain::of(pNext))
    }

    /// Fills in some fields.
    pub(crate) fn properties(self, state: &mut State, fill: impl FnOnce(&mut T)) -> Outcome {
        self.check_header(state, T::STYPE).map(|_| self.update(fill))
    }

    /// Writes `value`, whose `stype` the caller's should match, and returns the caller's chain.
    pub(crate) fn describe(self, state: &mut State, value: T) -> Outcome<Chain> {
        let chain = self.check_header(state, header(&value).stype)?;
        self.update(|old| replace_body(old, value));
        Ok(chain)
    }

    /// [`Self::enumerate`] for structures, with `extend` called on the chain of each.
    pub(crate) fn describe_each(
        self,
        state: &mut State,
        count: Out<u32>,
        values: &[T],
        extend: impl Fn(Chain),
    ) -> Outcome {
        self.enumerate_with(state, count, values.len(), |index, out| {
            out.update(|old| {
                replace_body(old, values[index]);
                extend(Chain::of(header(old).pNext));
            });
        })
    }
}

impl Chain {
    /// Writes `value` over the structure of its type, if the chain has one.
    pub(crate) fn describe<S: Structure>(self, value: S) {
        self.update(|old| replace_body(old, value));
    }
}

/// Writes through an output pointer that was found inside an argument, if that can be done.
pub(crate) fn set_nested<T: Copy>(pointer: *mut T, value: T) {
    // SAFETY: the caller passed the pointer so that it is written.
    unsafe { foreign::copy(pointer.cast(), (&raw const value).cast(), size_of::<T>()) };
}
