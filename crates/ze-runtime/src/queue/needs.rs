//! What a command uses, and whether its queue can use that.

use std::panic::Location;
use std::sync::Arc;

use level_zero_sys::Handle;

use super::{Access, Hazards, Hold};
use crate::ledger::Origin;
use crate::raw::{MemoryKind, Place, RawContext};
use crate::{Context, Device, Error, Event, Result};

/// What a command needs besides its operation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Needs<'a> {
    pub(crate) uses: &'a [Use<'a>],
    pub(crate) after: &'a [&'a Event],
    pub(crate) is_indirect: bool,
    /// Whether it flushes the cache, whatever it uses.
    pub(crate) flushes: bool,
    pub(crate) origin: Origin,
}

impl<'a> Needs<'a> {
    #[track_caller]
    pub(crate) fn new(uses: &'a [Use<'a>]) -> Self {
        Self { uses, after: &[], is_indirect: false, flushes: false, origin: Location::caller() }
    }

    /// Whether the host may read what it writes.
    #[inline]
    pub(super) fn must_flush(&self) -> bool {
        let writes_for_host = |used: &Use<'_>| {
            matches!(used.access, Some((_, Access::Write)))
                && matches!(used.home, Home::Memory(place) if place.kind != MemoryKind::Device)
        };
        self.flushes || self.uses.iter().any(writes_for_host)
    }

    pub(super) fn spans_host_and_device(&self) -> bool {
        let is_on_device = |used: &Use<'_>| matches!(used.home, Home::Memory(place) if place.kind == MemoryKind::Device);
        self.uses.iter().any(is_on_device) && !self.uses.iter().all(is_on_device)
    }

    /// Fails unless a queue of `context`, on its device, can use all of it.
    pub(super) fn check(&self, context: &Context) -> Result<()> {
        let events = self.after.iter().map(|event| event.lease.raw().context());
        let mut contexts = self.uses.iter().map(|used| used.context).chain(events);
        if !contexts.all(|other| Arc::ptr_eq(other, &context.shared.raw)) {
            return Err(Error::misuse(
                "a command was given an object of another context than its queue's",
            ));
        }
        self.uses.iter().try_for_each(|used| used.home.check(context))
    }
}

/// A command's use of one object.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Use<'a> {
    pub(crate) context: &'a Arc<RawContext>,
    pub(crate) home: Home<'a>,
    pub(crate) object: &'a dyn Hold,
    /// None for an object that nothing writes, such as a kernel or a sampler.
    pub(crate) access: Option<(&'a Hazards, Access)>,
}

/// Which devices can use an object.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Home<'a> {
    /// The device of the place and its peers; or all, if it has none.
    Memory(Place),
    /// This one and its parts. The word says what the object is.
    Device(&'a Device, &'static str),
}

impl Home<'_> {
    #[inline]
    fn check(self, context: &Context) -> Result<()> {
        let (device, handle) = (context.device(), context.device().native());
        match self {
            Self::Memory(home) if home.device.is_null() || home.device == handle => Ok(()),
            Self::Memory(home) if context.shared.raw.can_access(handle, home.device)? => Ok(()),
            Self::Memory(_) => Err(Error::misuse(format_args!(
                "{device} cannot reach a buffer of another device; copy it through a host buffer"
            ))),
            Self::Device(home, _) if home.contains(device) => Ok(()),
            Self::Device(_, what) => Err(Error::misuse(format_args!(
                "a command was given {what} that was made for another device than its queue's"
            ))),
        }
    }
}
