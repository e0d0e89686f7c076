//! The `pNext` chains of descriptors, which may be cyclic or dangle.

use std::ffi::c_void;
use std::iter;

use level_zero_sys::*;

use super::invalid::reject;
use super::pointers::{Argument, In, body};
use crate::checker::{Call, Outcome};
use crate::layer::driver::Driver;
use crate::system::foreign;

/// The extension structures behind a `pNext`.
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

    /// The address and the header of each link that can be read. A cycle ends after a few rounds.
    fn links(self) -> impl Iterator<Item = (*const c_void, ze_base_desc_t)> {
        let link = |address: *const c_void| {
            Some((address, In::<ze_base_desc_t>::nested(address.cast(), "pNext").optional()?))
        };
        // Brent's method: a cycle comes back to the link that was marked at a power of two.
        let (mut mark, mut count) = (std::ptr::null(), 0_usize);
        let links = iter::successors(link(self.0), move |(_, header)| link(header.pNext));
        links.take_while(move |&(address, _)| {
            let is_new = address != mark;
            count += 1;
            if count.is_power_of_two() {
                mark = address;
            }
            is_new
        })
    }

    /// Refuses a chain that does not end in null, or that has a structure which the driver refuses.
    #[inline]
    pub fn check<D: Driver>(self, call: &mut Call<D>) -> Outcome {
        if self.0.is_null() {
            return Ok(());
        }
        if self.links().last().map_or(self.0, |(_, header)| header.pNext).is_null() {
            return self.offer(call);
        }
        let problem = "the `pNext` chain is cyclic, or leads to memory that cannot be read";
        Err(reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, problem))
    }

    /// Shows each structure to the driver.
    pub(super) fn offer<D: Driver>(self, call: &mut Call<D>) -> Outcome {
        self.links().try_for_each(|(_, header)| D::accept_extension(call, header.stype))
    }

    /// Every structure of type `S`, in order.
    pub fn all<S: Structure>(self) -> impl Iterator<Item = S> {
        let links = self.links().filter(|(_, header)| header.stype == S::STYPE);
        links.filter_map(|(address, _)| In::nested(address.cast::<S>(), "pNext").optional())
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
        self.update(|old| *old = value);
    }

    /// Fills in the structure of type `S`, if the chain has one.
    pub fn update<S: Structure>(self, fill: impl FnOnce(&mut S)) {
        let Some(address) = self.position::<S>() else { return };
        let Some(mut value) = In::nested(address, "pNext").optional() else { return };
        fill(&mut value);
        for bytes in body::<S>() {
            let (to, from) = (address.cast_mut().cast::<u8>(), (&raw const value).cast::<u8>());
            let (to, from) = (to.wrapping_add(bytes.start), from.wrapping_add(bytes.start));
            // SAFETY: the caller put this structure in the chain of an output so that it is written.
            unsafe { foreign::copy(to, from, bytes.len()) };
        }
    }
}

pub(super) fn header<T: Structure>(value: &T) -> ze_base_desc_t {
    // SAFETY: every structure starts with these two fields.
    unsafe { std::ptr::from_ref(value).cast::<ze_base_desc_t>().read() }
}
