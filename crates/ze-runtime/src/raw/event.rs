//! Event pools and their events. An event owns its pool, so a pool goes with its last event.

use std::ptr;
use std::sync::Arc;

use level_zero_sys::annotations::zex_pfnCheckTakeEvent_t;
use level_zero_sys::*;
use parking_lot::Mutex;

use super::object::{Object, Parent};
use super::{Caller, Ownership, RawContext};
use crate::Result;
use crate::deadline::Deadline;
use crate::ledger::{Entry, Origin};

/// What the events of a pool can do. The host can see them all fire.
///
/// That a command is complete does not make its writes visible: on some GPUs they stay in the
/// compute engine's cache, out of sight of the host and of copy engines, until an event flushes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flavor {
    /// Flushes.
    Plain,
    /// Flushes, and records when its command ran.
    Timed,
    /// Like `Plain`, with no flush.
    Unscoped,
    /// Like `Timed`, with no flush.
    UnscopedTimed,
    /// Needs no reset, and only in-order immediate lists signal it. Intel's do not flush.
    Counter,
    /// Like `Plain`, for the host alone to signal. On some GPUs Intel's driver makes a plain event
    /// counter-based once an in-order list has signalled it, and nothing can wait for that in advance.
    User,
}

impl Flavor {
    pub(crate) const ALL: [Self; 6] =
        [Self::Plain, Self::Timed, Self::Unscoped, Self::UnscopedTimed, Self::Counter, Self::User];

    /// The nearest flavour that flushes.
    #[inline]
    pub(crate) fn flushing(self) -> Self {
        match self {
            Self::Plain | Self::Unscoped | Self::Counter | Self::User => Self::Plain,
            Self::Timed | Self::UnscopedTimed => Self::Timed,
        }
    }

    fn signal_scope(self) -> ze_event_scope_flags_t {
        match self {
            Self::Plain | Self::Timed | Self::Counter | Self::User => ZE_EVENT_SCOPE_FLAG_HOST,
            Self::Unscoped | Self::UnscopedTimed => 0,
        }
    }
}

#[derive(Debug)]
pub(crate) struct RawEventPool {
    object: Object<ze_event_pool_handle_t, RawContext>,
    flavor: Flavor,
    /// The indices without an event. The lock also makes creation exclusive, as the driver asks.
    vacant: Mutex<Vec<u32>>,
}

#[derive(Debug)]
pub(crate) struct RawEvent {
    object: Object<ze_event_handle_t, RawEventPool>,
    index: u32,
    /// The checker's. It is kept here because the context is three pointers away.
    take_event: Option<zex_pfnCheckTakeEvent_t>,
}

impl Parent for RawEventPool {
    #[inline]
    fn caller(&self) -> &Caller {
        self.object.caller()
    }
}

impl RawEventPool {
    pub(crate) fn create(
        context: &Arc<RawContext>,
        flavor: Flavor,
        count: u32,
        origin: Origin,
    ) -> Result<Arc<Self>> {
        let counter_based = ze_event_pool_counter_based_exp_desc_t {
            flags: ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE,
            ..Default::default()
        };
        let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
        let mut descriptor = ze_event_pool_desc_t { flags, count, ..Default::default() };
        match flavor {
            Flavor::Plain | Flavor::Unscoped | Flavor::User => {}
            Flavor::Timed | Flavor::UnscopedTimed => {
                descriptor.flags |= ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
            }
            Flavor::Counter => descriptor.pNext = ptr::from_ref(&counter_based).cast(),
        }
        // SAFETY: the context is alive, and an empty list of devices means all of them.
        let object = Object::create(context, origin, |caller, out| unsafe {
            call!(caller, zeEventPoolCreate(context.handle(), &descriptor, 0, ptr::null_mut(), out))
        })?;
        Ok(Arc::new(Self { object, flavor, vacant: Mutex::new((0..count).rev().collect()) }))
    }

    /// A new event, unless the pool is full.
    pub(crate) fn create_event(self: &Arc<Self>, origin: Origin) -> Result<Option<RawEvent>> {
        let mut vacant = self.vacant.lock();
        let Some(&index) = vacant.last() else { return Ok(None) };
        let (signal, wait) = (self.flavor.signal_scope(), ZE_EVENT_SCOPE_FLAG_HOST);
        let descriptor = ze_event_desc_t { index, signal, wait, ..Default::default() };
        // SAFETY: the pool is alive and locked, and no event has this index.
        let object = Object::create(self, origin, |caller, out| unsafe {
            call!(caller, zeEventCreate(self.object.handle, &descriptor, out))
        })?;
        vacant.pop();
        let take_event = self.object.parent.checker().map(|checker| checker.take_event);
        Ok(Some(RawEvent { object, index, take_event }))
    }
}

impl RawEvent {
    /// # Safety
    ///
    /// `event` must be a host-visible event of `context` that stays alive until this is dropped.
    /// `pool` must be null or its pool, which `ownership` then covers too.
    pub(crate) unsafe fn import(
        context: &Arc<RawContext>,
        (event, pool): (ze_event_handle_t, ze_event_pool_handle_t),
        ownership: Ownership,
        origin: Origin,
    ) -> Self {
        let pool_ownership = if pool.is_null() { Ownership::Borrowed } else { ownership };
        // SAFETY: the caller's promise; a borrowed pool's handle is never used.
        let pool = unsafe { Object::import(context, pool, pool_ownership, origin) };
        let pool = Arc::new(RawEventPool {
            object: pool,
            flavor: Flavor::Plain,
            vacant: Mutex::default(),
        });
        // SAFETY: the caller's promise.
        let object = unsafe { Object::import(&pool, event, ownership, origin) };
        Self { object, index: 0, take_event: None }
    }

    /// Gives up the event together with its pool, which must have no other.
    pub(crate) fn export(&self) -> (ze_event_handle_t, ze_event_pool_handle_t) {
        (self.object.export(), self.object.parent.object.export())
    }

    #[inline]
    pub(crate) fn handle(&self) -> ze_event_handle_t {
        self.object.handle
    }

    #[inline]
    pub(crate) fn context(&self) -> &Arc<RawContext> {
        &self.object.parent.object.parent
    }

    /// Lower for the events of older pools.
    pub(crate) fn pool_age(&self) -> u64 {
        self.object.parent.object.accounting.owned().map_or(0, Entry::serial)
    }

    #[inline]
    pub(crate) fn reissue(&self, origin: Origin) {
        self.object.accounting.reissue(origin);
        if let Some(take_event) = self.take_event {
            // SAFETY: the event is alive.
            let _ = unsafe { take_event(self.handle()) };
        }
    }

    pub(crate) fn query(&self) -> Result<bool> {
        // SAFETY: the event is alive and visible to the host.
        self.context()
            .query(|| unsafe { call!(self.object.caller(), zeEventQueryStatus(self.handle())) })
    }

    pub(crate) fn wait(&self, deadline: Deadline) -> Result<bool> {
        // SAFETY: the event is alive and visible to the host.
        self.context().wait(deadline, |nanoseconds| unsafe {
            call!(self.object.caller(), zeEventHostSynchronize(self.handle(), nanoseconds))
        })
    }

    #[inline]
    pub(crate) fn signal(&self) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { call!(self.object.caller(), zeEventHostSignal(self.handle())) }.check()
    }

    /// # Safety
    ///
    /// The host must have seen every command that signals or awaits the event complete.
    #[inline]
    pub(crate) unsafe fn reset(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.object.caller(), zeEventHostReset(self.handle())) }.check()
    }

    /// The ticks of a timed event that has fired.
    pub(crate) fn timestamps(&self) -> Result<ze_kernel_timestamp_data_t> {
        let mut result = ze_kernel_timestamp_result_t::default();
        let caller = self.object.caller();
        // SAFETY: the event is alive.
        unsafe { call!(caller, zeEventQueryKernelTimestamp(self.handle(), &mut result)) }
            .check()?;
        Ok(result.global)
    }
}

impl Drop for RawEvent {
    fn drop(&mut self) {
        let pool = Arc::clone(&self.object.parent);
        let mut vacant = pool.vacant.lock();
        if self.object.destroy() {
            vacant.push(self.index);
        }
    }
}
