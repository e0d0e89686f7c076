//! The `pNext` chains of descriptors, which may be cyclic or dangle.

use std::ffi::c_void;
use std::iter;

use level_zero_sys::*;
use ze_report::Rule;

use super::In;
use super::arguments::Argument;
use crate::call::Outcome;
use crate::memory::foreign;
use crate::state::State;

/// Far more links than there are extensions of any one structure.
const LONGEST: usize = 64;

/// The extension structures behind a `pNext`. Unknown ones are passed over.
#[derive(Clone, Copy)]
pub(crate) struct Chain(*const c_void);

impl Argument<*const c_void> for Chain {
    unsafe fn from_raw(next: *const c_void, _: &'static str) -> Self {
        Self(next)
    }
}

impl Argument<*mut c_void> for Chain {
    unsafe fn from_raw(next: *mut c_void, _: &'static str) -> Self {
        Self(next)
    }
}

impl Chain {
    pub(crate) fn of(next: *const c_void) -> Self {
        Self(next)
    }

    /// The address and the header of each link that can be read.
    fn links(self) -> impl Iterator<Item = (*const c_void, ze_base_desc_t)> {
        let link = |address: *const c_void| {
            Some((address, In::<ze_base_desc_t>::nested(address.cast(), "pNext").optional()?))
        };
        iter::successors(link(self.0), move |(_, header)| link(header.pNext)).take(LONGEST)
    }

    /// Refuses a chain that does not end in null.
    pub(crate) fn check(self, state: &mut State) -> Outcome {
        if self.links().last().map_or(self.0, |(_, header)| header.pNext).is_null() {
            return Ok(());
        }
        let problem = "the `pNext` chain is cyclic, or leads to memory that cannot be read";
        Err(state.invalid(ZE_RESULT_ERROR_INVALID_ARGUMENT, problem))
    }

    fn position<S: Structure>(self) -> Option<*const S> {
        self.links().find(|(_, header)| header.stype == S::STYPE).map(|(address, _)| address.cast())
    }

    pub(crate) fn find<S: Structure>(self) -> Option<S> {
        In::nested(self.position()?, "pNext").optional()
    }

    /// Refuses a chain with an `S`, which asks for a `feature` that the fake lacks. To pass over it
    /// would make an object of another meaning.
    pub(crate) fn refuse<S: Structure>(self, state: &mut State, feature: &str) -> Outcome {
        if self.position::<S>().is_none() {
            return Ok(());
        }
        let draft = state.misuse(Rule::Unsupported, format!("the fake has no {feature}"));
        Err(state.refuse(draft, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE))
    }

    /// Fills in the structure of type `S`, if the chain has one.
    pub(crate) fn update<S: Structure>(self, fill: impl FnOnce(&mut S)) {
        let Some(address) = self.position::<S>() else { return };
        let Some(mut value) = In::nested(address, "pNext").optional() else { return };
        fill(&mut value);
        // SAFETY: the caller put this structure in the chain of an output so that it is written.
        unsafe {
            foreign::copy(address.cast_mut().cast(), (&raw const value).cast(), size_of::<S>())
        };
    }
}
