//! Contexts: where everything else is made, and where it all ends.

mod buffers;
mod builder;

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

pub use builder::ContextBuilder;

use crate::memory::Heap;
use crate::progress::{Caches, EventPool, QueueSet};
use crate::raw::{Flavor, RawContext};
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::{Device, Error, FreePolicy, Ledger, MemoryStatistics, Result, UserEvent};

/// A set of queues, buffers, events and modules that can be used together.
///
/// Clones refer to the same context. It ends with [`close`](Self::close), or when its last clone
/// and its last queue are dropped: it then signals the user events that commands wait for, waits
/// for all work and empties its caches. Buffers and events may outlive it.
///
/// A failed wait or a lost device *poisons* the context. All further work is refused, and what the
/// device may still use is leaked and stays in the [`Ledger`].
///
/// # Errors
///
/// A method that creates something fails if the driver does, or the context is poisoned or closed.
#[derive(Clone)]
pub struct Context {
    pub(crate) shared: Arc<Shared>,
    device: Device,
    /// False for a `nonblocking` handle.
    pub(crate) may_block: bool,
}

#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) raw: Arc<RawContext>,
    pub(crate) queues: Arc<QueueSet>,
    pub(crate) heap: Arc<Heap>,
    /// By `Flavor`.
    events: [EventPool; Flavor::ALL.len()],
    pub(crate) free_policy: FreePolicy,
    pub(crate) reuse_memory: bool,
    pub(crate) has_counter_events: bool,
    pub(crate) caches: Caches,
    /// Held across the submission of a command that uses an object which no borrow guards.
    pub(crate) aliased_submissions: Mutex<()>,
    closed: AtomicBool,
    /// Held while the context ends, so that a second `close` does not return before the first.
    ending: Mutex<()>,
}

impl Context {
    /// A context with the default settings, whose objects go on `device`.
    #[track_caller]
    pub fn new(device: &Device) -> Result<Self> {
        Self::builder(device).build()
    }

    /// The settings of a new context, whose objects go on `device`.
    pub fn builder(device: &Device) -> ContextBuilder {
        ContextBuilder::new(device)
    }

    /// The device on which this handle makes queues, buffers, images and modules.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The same context, making its objects on another device or sub-device.
    ///
    /// # Errors
    ///
    /// If `device` has another driver.
    pub fn on(&self, device: &Device) -> Result<Self> {
        if device.driver().native() != self.device.driver().native() {
            return Err(Error::misuse(format_args!(
                "{device} has another driver than the context"
            )));
        }
        Ok(Self { shared: Arc::clone(&self.shared), device: device.clone(), ..*self })
    }

    /// The same context, for `async` code: allocations through this handle, and commands of the queues
    /// that it makes, never wait for the device. Nor does dropping its buffers.
    ///
    /// So work, and the dropped memory that it holds, can pile up unless the caller awaits
    /// [`Queue::ready`](crate::Queue::ready). A full device is an error at once;
    /// [`buffer_async`](Self::buffer_async) awaits memory. Calls that say that they block still do, and
    /// so does the end of the context.
    #[must_use]
    pub fn nonblocking(&self) -> Self {
        Self { may_block: false, ..self.clone() }
    }

    /// An event for the host to signal.
    #[inline]
    #[track_caller]
    pub fn user_event(&self) -> Result<UserEvent> {
        self.shared.raw.caller().check_health()?;
        self.shared.events(Flavor::User).take(Location::caller()).map(UserEvent::new)
    }

    /// Blocks until the work of all its queues so far is complete, also that of dropped ones.
    pub fn finish(&self) -> Result<()> {
        self.shared.queues.finish()?;
        self.shared.heap.release_surplus();
        self.shared.raw.caller().check_health()
    }

    /// Gives cached memory, spare events and spare command lists back to the driver.
    ///
    /// What work in flight holds stays; call [`finish`](Self::finish) first to include it. This
    /// waits up to a second for kernels with indirect access; what they pin for longer goes back when
    /// they retire.
    pub fn trim(&self) -> Result<()> {
        self.shared.queues.poll()?;
        self.shared.queues.trim();
        self.shared.events.iter().for_each(EventPool::trim);
        self.shared.heap.trim(self.may_block);
        self.shared.raw.caller().take_unreported()
    }

    /// The state of the allocator.
    pub fn statistics(&self) -> MemoryStatistics {
        self.shared.heap.statistics()
    }

    /// The ledger of the context's backend.
    pub fn ledger(&self) -> Ledger {
        self.shared.raw.caller().ledger().clone()
    }

    /// Ends the context now, for all its clones and queues, and reports what a drop could not.
    ///
    /// # Errors
    ///
    /// If the context is poisoned, or anything failed to finish or to be destroyed, now or in an
    /// earlier drop. The [`Ledger`] then lists what has leaked.
    pub fn close(self) -> Result<()> {
        let caller = Arc::clone(self.shared.raw.caller());
        let ended = self.shared.end();
        drop(self);
        caller.check_health().and(ended).and(caller.take_unreported())
    }
}

impl Shared {
    #[inline]
    pub(crate) fn events(&self, flavor: Flavor) -> &EventPool {
        &self.events[flavor as usize]
    }

    pub(crate) fn check_open(&self) -> Result<()> {
        self.raw.caller().check_health()?;
        if self.closed.load(Ordering::Relaxed) { Err(Error::closed()) } else { Ok(()) }
    }

    pub(crate) fn end(&self) -> Result<()> {
        let _ending = self.ending.lock();
        if self.closed.swap(true, Ordering::Relaxed) {
            return self.raw.caller().check_health();
        }
        let finished = self.queues.close(self.raw.caller());
        self.events.iter().for_each(EventPool::close);
        self.heap.close_and_drain();
        finished
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // A failure has poisoned the context, which logs it.
        let _ = self.end();
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({:p} on {})", self.shared.raw.handle().0, self.device)
    }
}
