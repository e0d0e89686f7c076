//! The heap, joined to a driver and to the queues of its context.

use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

use super::heap::{self, Progress, Request, RetryBudget, Supplier};
use super::reclaimer::Reclaimer;
use super::slabs::{Memory, Slabs};
use crate::deadline::Deadline;
use crate::progress::{IndirectLaunch, LaunchCounter, PendingHostEvents, QueueSet, Ticket};
use crate::raw::{Checker, RawBlock, RawContext};
use crate::sync::Mutex;
use crate::{Device, MemoryStatistics, Result};

/// The heap of one context. It refers to the queues weakly, because their commands refer to it.
pub(crate) type Heap = heap::Heap<DriverMemory, Weak<QueueSet>>;

#[derive(Debug)]
pub(crate) struct DriverMemory {
    /// The one that the context was made on.
    pub(super) first_device: Device,
    pub(super) context: Arc<RawContext>,
    /// Without reuse each buffer is an allocation, and a checker needs no telling.
    pub(super) checker: Option<Checker>,
    reclaimer: Arc<Reclaimer>,
    slabs: Mutex<Slabs>,
}

impl DriverMemory {
    /// None if the block is not to share an allocation, or the device has no room for a new slab.
    fn allocate_part(&self, request: &Request, may_grow: bool) -> Option<Memory> {
        let (place, size, origin) = (request.place, request.rounded?, request.origin);
        // Held across the call, so that threads which miss together make one slab.
        let mut slabs = self.slabs.lock();
        slabs.take(place, size, origin).or_else(|| {
            let slab_size = slabs.next_size(place, size).filter(|_| may_grow)?;
            slabs.add(RawBlock::allocate(&self.context, place, slab_size, origin).ok()?, slab_size);
            slabs.take(place, size, origin)
        })
    }
}

impl Supplier for DriverMemory {
    type Raw = Memory;

    fn allocate_spare(&self, request: &Request) -> Option<Memory> {
        let is_first = self.slabs.lock().note_miss(request.place, request.rounded?);
        self.allocate_part(request, is_first)
    }

    fn allocate(&self, request: &Request) -> Result<Memory> {
        let Request { place, size, rounded, origin, .. } = *request;
        match self.allocate_part(request, true) {
            Some(part) => Ok(part),
            None => RawBlock::allocate(&self.context, place, rounded.unwrap_or(size), origin)
                .map(Memory::Whole),
        }
    }

    fn release(&self, memory: Memory, deadline: Option<Deadline>) -> Option<Memory> {
        // The device of a poisoned context may never finish.
        let deadline = deadline.filter(|_| self.context.caller().check_health().is_ok());
        match memory {
            Memory::Whole(raw) if raw.is_ours() => {
                self.reclaimer.release(raw, deadline).map(Memory::Whole)
            }
            Memory::Whole(_) => None,
            Memory::Global(_, module) => {
                drop(ManuallyDrop::into_inner(module));
                None
            }
            Memory::Part(part) => {
                let empty_slab = self.slabs.lock().give_back(part)?;
                self.reclaimer.park(self.reclaimer.release(empty_slab, deadline)?);
                None
            }
        }
    }

    fn park(&self, memory: Memory) {
        // `release` gives back nothing else.
        if let Memory::Whole(raw) = memory {
            self.reclaimer.park(raw);
        }
    }

    fn drain(&self, deadline: Option<Deadline>) -> bool {
        self.reclaimer.drain_if(deadline, |_| true)
    }

    fn launches(&self) -> Vec<Ticket> {
        self.reclaimer.launches()
    }

    #[inline]
    fn may_wait(&self) -> bool {
        self.reclaimer.pending_host_events.is_empty()
    }
}

impl Progress for Weak<QueueSet> {
    fn poll(&self) -> Result<()> {
        // A launch that waits in a batch would keep every later block from being reused.
        self.last_launches().iter().try_for_each(|launch| launch.pending_signal().map(drop))?;
        self.upgrade().map_or(Ok(()), |queues| queues.poll())
    }

    fn last_commands(&self) -> Vec<Ticket> {
        self.upgrade().map(|queues| queues.last_commands()).unwrap_or_default()
    }

    fn last_launches(&self) -> Vec<Ticket> {
        self.upgrade().map(|queues| queues.last_indirect()).unwrap_or_default()
    }

    fn retire_some(&self, deadline: Deadline) -> Result<bool> {
        self.upgrade().map_or(Ok(false), |queues| queues.retire_some(deadline))
    }
}

impl Heap {
    pub(crate) fn of(
        device: &Device,
        context: &Arc<RawContext>,
        queues: &Arc<QueueSet>,
        limit: usize,
        reuses_memory: bool,
    ) -> Self {
        let (reclaimer, slabs) =
            (Reclaimer::of(&device.driver().0.facts), Mutex::new(Slabs::new(limit)));
        reclaimer.watch(queues);
        let supplier = DriverMemory {
            first_device: device.clone(),
            context: Arc::clone(context),
            checker: context.checker().copied().filter(|_| reuses_memory),
            reclaimer,
            slabs,
        };
        Self::new(supplier, Arc::downgrade(queues), limit)
    }

    /// Those of the whole driver.
    #[inline]
    pub(crate) fn pending_host_events(&self) -> &Arc<PendingHostEvents> {
        &self.supplier.reclaimer.pending_host_events
    }

    /// Whether a wait that the user did not ask for is safe: no host event is pending.
    #[inline]
    pub(crate) fn may_wait(&self) -> bool {
        self.supplier.may_wait()
    }

    pub(crate) fn statistics(&self) -> MemoryStatistics {
        MemoryStatistics { bytes_spare: self.supplier.slabs.lock().spare_bytes(), ..self.account() }
    }

    /// Before a launch with indirect access, with no lock held: waits for the earlier ones if they
    /// keep memory from being freed.
    #[inline]
    pub(crate) fn yield_to_frees(&self) {
        self.supplier.reclaimer.yield_to_drain();
    }

    /// `yield_to_frees` without the wait. Says whether there is nothing left to wait for.
    pub(crate) fn try_yield_to_frees(&self) -> bool {
        self.supplier.reclaimer.try_drain()
    }

    pub(crate) fn begin_launch(self: &Arc<Self>) -> IndirectLaunch {
        self.supplier.reclaimer.begin_launch();
        IndirectLaunch { counter: Arc::clone(self) as _, epoch: self.enter_epoch() }
    }

    pub(crate) fn trim(&self, may_block: bool) {
        let deadline = may_block.then(Deadline::bounded);
        self.release_idle(deadline);
        if self.supplier.may_wait() {
            self.drain_own(deadline);
        }
    }

    /// Frees all that the heap holds. What the launches of other contexts pin for longer than a
    /// bounded wait is left for them to free. It waits even while a host event is pending, which
    /// may be another thread's.
    pub(crate) fn close_and_drain(&self) {
        let deadline = Some(Deadline::bounded());
        self.close(deadline);
        self.drain_own(deadline);
    }

    fn drain_own(&self, deadline: Option<Deadline>) {
        let DriverMemory { context, reclaimer, .. } = &self.supplier;
        if context.caller().check_health().is_ok() {
            reclaimer.drain_if(deadline, |block| Arc::ptr_eq(block.context(), context));
        }
    }

    /// How much dropped memory is held up by work in flight, in bytes and in parked blocks. None if
    /// no wait can bring any back.
    pub(crate) fn awaited(&self) -> Option<(usize, usize)> {
        let parked = self.supplier.reclaimer.parked();
        (parked > 0 || self.expects_memory()).then(|| (self.account().bytes_pending, parked))
    }

    /// Retires what it can without a wait. Says whether `awaited` has changed, or the budget is spent.
    pub(crate) fn poll_awaited(
        &self,
        awaited: (usize, usize),
        budget: &mut RetryBudget,
    ) -> Result<bool> {
        self.progress.last_commands().iter().try_for_each(|it| it.pending_signal().map(drop))?;
        self.progress.poll()?;
        self.try_yield_to_frees();
        Ok(self.awaited() != Some(awaited) || !self.may_retry(budget))
    }
}

impl LaunchCounter for Heap {
    fn end_launch(&self, epoch: u64) {
        self.supplier.reclaimer.end_launch();
        self.leave_epoch(epoch);
    }
}
