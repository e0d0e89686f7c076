//! Native events.

use std::mem;
use std::panic::Location;

use level_zero_sys::*;

use super::{Ownership, check_not_null};
use crate::event::Signaller;
use crate::progress::Lease;
use crate::queue::Dependencies;
use crate::raw::{Edges, Flavor, Operation, RawEvent, RawEventPool};
use crate::{Context, Error, Event, Queue, Result};

/// A native event, with its pool if that changes hands too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NativeEvent {
    /// The event.
    pub event: ze_event_handle_t,
    /// Its pool, to be destroyed after it; or null.
    pub pool: ze_event_pool_handle_t,
}

impl NativeEvent {
    /// An event that is the only one of `pool`, and takes it along.
    pub fn with_pool(event: ze_event_handle_t, pool: ze_event_pool_handle_t) -> Self {
        Self { event, pool }
    }
}

impl From<ze_event_handle_t> for NativeEvent {
    fn from(event: ze_event_handle_t) -> Self {
        Self { event, pool: Handle::NULL }
    }
}

impl Context {
    /// An event that native code signals. It is never reset or pooled.
    ///
    /// # Errors
    ///
    /// If the handle is null, or the context is poisoned or closed.
    ///
    /// # Safety
    ///
    /// It must be a host-visible event of this context. It must not be reset or destroyed, nor its
    /// pool, until the result is dropped and the queues that wait for it are finished. If it is
    /// owned, native commands that use it must have been seen complete by then.
    #[track_caller]
    pub unsafe fn import_event(
        &self,
        native: impl Into<NativeEvent>,
        ownership: Ownership,
    ) -> Result<Event> {
        let NativeEvent { event, pool } = native.into();
        check_not_null("event", event)?;
        self.shared.check_open()?;
        // SAFETY: the caller's promise.
        let raw = unsafe {
            RawEvent::import(&self.shared.raw, (event, pool), ownership, Location::caller())
        };
        Ok(Event { lease: Lease::unpooled(raw), signaller: Signaller::Foreign })
    }
}

impl Event {
    /// The native handle, to wait for but not to signal or reset. Keep the event until those waits
    /// are complete: it is recycled afterwards. A pooled event cannot change owners; for that there
    /// is [`Queue::export_event`], whose event also flushes the device's cache for a copy engine.
    ///
    /// # Errors
    ///
    /// If its batch cannot be sent to the device.
    pub fn native(&self) -> Result<ze_event_handle_t> {
        match &self.signaller {
            Signaller::Command(ticket) => drop(ticket.pending_signal()?),
            Signaller::Recorded => return Err(Error::recorded_event()),
            Signaller::User | Signaller::Foreign => {}
        }
        Ok(self.lease.raw().handle())
    }
}

impl Queue {
    /// A new event, in a pool of its own, that completes after every earlier command of this queue.
    /// The caller destroys both, after seeing it complete.
    ///
    /// # Safety
    ///
    /// The context must be kept until they are destroyed.
    #[track_caller]
    pub unsafe fn export_event(&self) -> Result<NativeEvent> {
        self.check_not_recording("export an event")?;
        let (context, origin) = (&self.context().shared.raw, Location::caller());
        let pool = RawEventPool::create(context, Flavor::Plain, 1, origin)?;
        let exported = pool.create_event(origin)?.expect("a new pool has room");
        // The new owner may destroy its event at any time after it fires, so the queue follows its
        // own progress by a second barrier.
        let submitted = self.submit_with(Dependencies::new(&[]), |list, edges| {
            // SAFETY: a barrier names only its events, and the exported one is not destroyed below.
            unsafe {
                list.append(&Operation::Barrier, Edges { signal: exported.handle(), ..edges })
            }?;
            // SAFETY: a barrier names only its events.
            unsafe { list.append(&Operation::Barrier, Edges { waits: &[], ..edges }) }
                .inspect_err(|failure| context.caller().poison(failure))
        });
        if let Err(failure) = submitted {
            if context.caller().check_health().is_err() {
                mem::forget(exported);
            }
            return Err(failure);
        }
        if let Err(failure) = self.flush() {
            // The batch names the event, and will be sent later.
            mem::forget(exported);
            return Err(failure);
        }
        let (event, pool) = exported.export();
        Ok(NativeEvent { event, pool })
    }
}
