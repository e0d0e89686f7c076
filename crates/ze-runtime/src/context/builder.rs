//! Choosing how a context works.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use level_zero_sys::*;

use super::Shared;
use crate::memory::Heap;
use crate::progress::{Caches, EventPool, QueueSet};
use crate::raw::{Caller, Flavor, RawContext};
use crate::sync::Mutex;
use crate::sync::atomic::AtomicBool;
use crate::{Context, Device, Error, FreePolicy, Result};

const LARGEST_EVENT_POOL: u32 = 1 << 20;

/// The settings of a new [`Context`], from [`Context::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ContextBuilder {
    pub(crate) device: Device,
    free_policy: FreePolicy,
    cache_limit: usize,
    reuse_memory: bool,
    event_pool_size: u32,
    counter_events: bool,
    pub(crate) wait_slice: Duration,
}

impl ContextBuilder {
    pub(super) fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            free_policy: FreePolicy::default(),
            cache_limit: 256 << 20,
            reuse_memory: true,
            event_pool_size: 256,
            counter_events: true,
            wait_slice: Duration::from_millis(100),
        }
    }

    /// Sets what dropping a buffer does. The default is [`FreePolicy::Deferred`].
    pub fn free_policy(self, free_policy: FreePolicy) -> Self {
        Self { free_policy, ..self }
    }

    /// Sets how many bytes of dropped buffers may be held, cached or awaiting the device. The
    /// default is 256 MiB.
    ///
    /// A drop never calls the driver, so the next allocation, command or `finish` returns any
    /// excess. An allocation that would pass the limit first waits up to a second for work to finish.
    pub fn cache_limit(self, bytes: usize) -> Self {
        Self { cache_limit: bytes, ..self }
    }

    /// Sets whether the memory of dropped buffers serves later ones, which is the default. Sizes are
    /// then rounded up to 256 bytes or by less than a quarter, and small buffers share the driver's allocations.
    ///
    /// Without reuse each buffer is an allocation of its exact size, which goes back to the driver as
    /// soon as that is safe. So a stale pointer never comes to mean another buffer.
    pub fn reuse_memory(self, reuse_memory: bool) -> Self {
        Self { reuse_memory, ..self }
    }

    /// Sets how many events each of the driver's pools has. The default is 256.
    pub fn event_pool_size(self, events: u32) -> Self {
        Self { event_pool_size: events, ..self }
    }

    /// Sets whether immediate queues use counter-based events, which need no reset. By default they
    /// do, if the driver has them and one device.
    pub fn counter_events(self, counter_events: bool) -> Self {
        Self { counter_events, ..self }
    }

    /// Sets how often waits and queries look for a lost device. The default is every 100 ms;
    /// `Duration::MAX` makes each wait one endless call.
    pub fn wait_slice(self, wait_slice: Duration) -> Self {
        Self { wait_slice, ..self }
    }

    /// Creates the context.
    ///
    /// # Errors
    ///
    /// If the event pool size is not between 1 and 2²⁰, or the driver fails.
    #[track_caller]
    pub fn build(self) -> Result<Context> {
        let (caller, driver) = (self.prepare()?, &self.device.driver().0.facts);
        let raw = RawContext::create(&caller, driver, self.wait_slice, Location::caller())?;
        Ok(self.around(raw))
    }

    /// Checks the settings, and makes the context's caller.
    pub(crate) fn prepare(&self) -> Result<Arc<Caller>> {
        if !(1..=LARGEST_EVENT_POOL).contains(&self.event_pool_size) {
            let size = self.event_pool_size;
            return Err(Error::misuse(format_args!(
                "an event pool must have 1 to {LARGEST_EVENT_POOL} events, not {size}"
            )));
        }
        let driver = self.device.driver();
        let explainer = (driver.api_version() >= (1, 6)).then(|| driver.native());
        Ok(Arc::new(Caller::new(Arc::clone(&driver.0.api), explainer)))
    }

    pub(crate) fn around(self, raw: RawContext) -> Context {
        let driver = &self.device.driver().0;
        let (raw, queues) = (Arc::new(raw), Arc::new(QueueSet::new()));
        let shared = Shared {
            heap: Arc::new(Heap::of(
                &self.device,
                &raw,
                &queues,
                self.cache_limit,
                self.reuse_memory,
            )),
            events: Flavor::ALL.map(|flavor| EventPool::new(&raw, flavor, self.event_pool_size)),
            free_policy: self.free_policy,
            reuse_memory: self.reuse_memory,
            // A counter lies in one device's memory, which another device may be unable to read.
            has_counter_events: self.counter_events
                && driver.facts.devices.len() == 1
                && driver.facts.has_extension(ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME),
            caches: Caches::new(&driver.facts),
            closed: AtomicBool::new(false),
            aliased_submissions: Mutex::new(()),
            ending: Mutex::new(()),
            raw,
            queues,
        };
        Context { shared: Arc::new(shared), device: self.device, may_block: true }
    }
}
