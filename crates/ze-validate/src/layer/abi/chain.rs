//! The `pNext` chains of descriptors, which may be cyclic or dangle.

use std::ffi::c_void;
use std::iter;

use level_zero_sys::*;

use super::invalid::reject;
use super::pointers::{Argument, In};
use crate::checker::{Call, Outcome};
use crate::system::foreign;

/// Far more links than there are extensions of any one structure.
const LONGEST: usize = 64;

/// The extension structures behind a `pNext`. Unknown ones are passed over.
#[derive(Clone, Copy, Debug)]
pub struct Chain(*const c_void);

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
    pub fn of(next: *const c_void) -> Self {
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
    #[inline]
    pub fn check<D>(self, call: &mut Call<D>) -> Outcome {
        if self.0.is_null()
            || self.links().last().map_or(self.0, |(_, header)| header.pNext).is_null()
        {
            return Ok(());
        }
        let problem = "the `pNext` chain is cyclic, or leads to memory that cannot be read";
        Err(reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, problem))
    }

    fn position<S: Structure>(self) -> Option<*const S> {
        self.links().find(|(_, header)| header.stype == S::STYPE).map(|(address, _)| address.cast())
    }

    pub fn find<S: Structure>(self) -> Option<S> {
        In::nested(self.position()?, "pNext").optional()
    }

    pub fn has<S: Structure>(self) -> bool {
        self.position::<S>().is_some()
    }

    /// Writes `value` over the structure of its type, if the chain has one.
    pub fn describe<S: Structure>(self, value: S) {
        self.update(|old| replace_body(old, value));
    }

    /// Fills in the structure of type `S`, if the chain has one.
    pub fn update<S: Structure>(self, fill: impl FnOnce(&mut S)) {
        let Some(address) = self.position::<S>() else { return };
        let Some(mut value) = In::nested(address, "pNext").optional() else { return };
        fill(&mut value);
        // SAFETY: the caller put this structure in the chain of an output so that it is written.
        unsafe {
            foreign::copy(address.cast_mut().cast(), (&raw const value).cast(), size_of::<S>())
        };
    }
}

pub(super) fn header<T: Structure>(value: &T) -> ze_base_desc_t {
    // SAFETY: every structure starts with these two fields.
    unsafe { std::ptr::from_ref(value).cast::<ze_base_desc_t>().read() }
}

/// Replaces all of `old` but its header.
pub(super) fn replace_body<T: Structure>(old: &mut T, new: T) {
    let kept = header(old);
    *old = new;
    // SAFETY: as in `header`.
    unsafe { std::ptr::from_mut(old).cast::<ze_base_desc_t>().write(kept) };
}
