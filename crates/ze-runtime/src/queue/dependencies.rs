//! What a command uses, and whether its queue can use that.

use std::panic::Location;
use std::sync::Arc;

use bytemuck::Pod;
use level_zero_sys::Handle;

use crate::ledger::Origin;
use crate::memory::Storage;
use crate::progress::{Access, Hazards, Hold, Span};
use crate::raw::{MemoryKind, Place, RawContext};
use crate::{Context, Device, Error, Event, Result, Slice, SliceMut};

/// What a command needs besides its work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dependencies<'a> {
    pub(crate) uses: &'a [Use<'a>],
    pub(crate) after: &'a [&'a Event],
    pub(crate) is_indirect: bool,
    /// Whether it flushes the cache, whatever it uses.
    pub(crate) flushes: bool,
    /// False if it must not wait for room, even on a queue that may.
    pub(crate) may_block: bool,
    /// Whether its [`Event`] is dropped unseen.
    pub(crate) is_detached: bool,
    pub(crate) origin: Origin,
}

/// A command's use of one thing.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Use<'a> {
    Memory(&'a Storage, Span),
    /// Something that the command keeps alive. Only its own device, and the parts of that, can use it.
    Object(&'a dyn Object),
    /// The order of a command with the other uses of an image or a graph.
    Order(&'a Arc<Hazards>, Access),
}

/// A kernel, an image, a sampler or a graph.
pub(crate) trait Object: Hold {
    /// Its context and its device, and what it is in words.
    fn home(&self) -> (&Arc<RawContext>, &Device, &'static str);
}

/// What [`Dependencies::check`] has learned on its way.
#[derive(Clone, Copy, Debug)]
pub(super) struct UseSummary {
    /// Whether it uses something that a graph uses too.
    pub(super) is_aliased: bool,
    /// Whether it can reach the host's memory.
    pub(super) reaches_host: bool,
    /// Whether the host may read what it writes.
    pub(super) must_flush: bool,
}

impl<'a> Dependencies<'a> {
    #[inline]
    #[track_caller]
    pub(crate) fn new(uses: &'a [Use<'a>]) -> Self {
        Self {
            uses,
            after: &[],
            is_indirect: false,
            flushes: false,
            may_block: true,
            is_detached: false,
            origin: Location::caller(),
        }
    }

    #[inline]
    pub(super) fn memory(&self) -> impl Iterator<Item = (&'a Storage, Span)> + use<'a> {
        self.uses.iter().filter_map(|used| match *used {
            Use::Memory(storage, span) => Some((storage, span)),
            _ => None,
        })
    }

    #[inline]
    pub(super) fn objects(&self) -> impl Iterator<Item = &'a dyn Hold> + use<'a> {
        self.uses.iter().filter_map(|used| match *used {
            Use::Object(object) => Some(object as &dyn Hold),
            _ => None,
        })
    }

    #[inline]
    pub(super) fn accesses(&self) -> impl Iterator<Item = (&'a Hazards, Span)> + use<'a> {
        self.uses.iter().filter_map(|used| match *used {
            Use::Memory(storage, span) => Some((storage.hazards(), span)),
            Use::Order(hazards, access) => Some((&**hazards, Span::whole(access))),
            Use::Object(_) => None,
        })
    }

    pub(super) fn spans_host_and_device(&self) -> bool {
        self.memory().any(|(it, _)| is_on_device(it))
            && self.memory().any(|(it, _)| !is_on_device(it))
    }

    /// Fails unless a queue of `context`, on its device, can use all of it.
    #[inline]
    pub(super) fn check(&self, context: &Context) -> Result<UseSummary> {
        self.after
            .iter()
            .try_for_each(|event| check_context(event.lease.raw().context(), context))?;
        let mut summary =
            UseSummary { is_aliased: false, reaches_host: self.flushes, must_flush: self.flushes };
        for used in self.uses {
            match *used {
                Use::Memory(storage, span) => {
                    let allocation = storage.allocation();
                    let Place { kind, device } = allocation.place();
                    check_context(allocation.context(), context)?;
                    if device != context.device().native() && !device.is_null() {
                        self.check_peer(storage, span, context)?;
                    }
                    summary.is_aliased |= storage.hazards().is_aliased();
                    summary.reaches_host |= kind != MemoryKind::Device;
                    summary.must_flush |=
                        kind != MemoryKind::Device && span.access == Access::Write;
                }
                Use::Object(object) => check_object(object, context)?,
                Use::Order(hazards, _) => summary.is_aliased |= hazards.is_aliased(),
            }
        }
        Ok(summary)
    }

    /// Lets a kernel follow pointers into a peer's memory, too.
    #[cold]
    fn check_peer(&self, storage: &Storage, span: Span, context: &Context) -> Result<()> {
        let (raw, device) = (&context.shared.raw, context.device());
        let home = storage.allocation().place().device;
        if !raw.can_access(device.native(), home)? {
            return Err(Error::misuse(format_args!(
                "{device} cannot reach a buffer of another device; copy it through a host buffer"
            )));
        }
        if !self.is_indirect || span.start == span.end {
            return Ok(());
        }
        let start = storage.pointer().wrapping_byte_add(span.start);
        // SAFETY: the span lies in the storage, which is of this context.
        unsafe { raw.make_resident(device.native(), start, span.end - span.start) }
    }
}

#[inline]
fn is_on_device(storage: &Storage) -> bool {
    storage.allocation().place().kind == MemoryKind::Device
}

#[inline]
fn check_context(other: &Arc<RawContext>, context: &Context) -> Result<()> {
    if Arc::ptr_eq(other, &context.shared.raw) {
        return Ok(());
    }
    Err(Error::misuse("a command was given an object of another context than its queue's"))
}

#[inline]
fn check_object(object: &dyn Object, context: &Context) -> Result<()> {
    let (home, device, what) = object.home();
    check_context(home, context)?;
    if device == context.device() || device.contains(context.device()) {
        return Ok(());
    }
    Err(Error::misuse(format_args!(
        "a command was given {what} that was made for another device than its queue's"
    )))
}

impl<'a> Use<'a> {
    /// For [`Access::Write`], the slice must come from a mutable borrow.
    #[inline]
    pub(crate) fn of<T: Pod>(slice: Slice<'a, T>, access: Access) -> Self {
        let (storage, span) = slice.span(access);
        Self::Memory(storage, span)
    }

    #[inline]
    pub(crate) fn reading<T: Pod>(slice: Slice<'a, T>) -> Self {
        Self::of(slice, Access::Read)
    }

    #[inline]
    pub(crate) fn writing<T: Pod>(slice: SliceMut<'a, T>) -> Self {
        Self::of(slice.into_slice(), Access::Write)
    }
}
