//! Buffers, and the two stages by which their memory is reclaimed: [`epochs`] say when a block may
//! be reused, and the [`reclaimer`] says when the driver may have it back.

mod block;
mod buffer;
mod cache;
mod epochs;
mod heap;
pub mod location;
mod reclaimer;
mod slice;
mod storage;

use std::mem;
use std::sync::{Arc, Weak};

pub use buffer::{Buffer, DeviceBuffer, HostBuffer, SharedBuffer};
pub use heap::MemoryStatistics;
pub(crate) use heap::Progress;
pub(crate) use reclaimer::{ClosedGate, Reclaimer};
pub use slice::{Slice, SliceMut};
pub(crate) use storage::{Allocation, Storage};

use crate::Result;
use crate::deadline::Deadline;
use crate::ledger::Origin;
use crate::queue::{QueueSet, Ticket};
use crate::raw::{Place, RawBlock, RawContext};

/// What dropping a buffer does. Both are safe on every driver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FreePolicy {
    /// The drop takes constant time and never blocks. The memory is cached for later buffers once
    /// no work can reach it.
    #[default]
    Deferred,
    /// The drop waits for the work that can reach the memory, and gives it back to the driver.
    /// While a command waits for an unsignalled event of the host, it defers instead of risking a
    /// deadlock.
    Blocking,
}

/// The heap of one context.
pub(crate) type Heap = heap::Heap<DriverMemory, Weak<QueueSet>>;

#[derive(Debug)]
pub(crate) struct DriverMemory {
    pub(crate) context: Arc<RawContext>,
    pub(crate) reclaimer: Arc<Reclaimer>,
}

/// A launch with indirect access, from before it is appended until it retires.
#[derive(Debug)]
pub(crate) struct IndirectLaunch {
    heap: Arc<Heap>,
    epoch: u64,
    /// How many launches end with it: itself and those that it took over, or none if it was taken.
    launches: usize,
}

impl heap::Supplier for DriverMemory {
    type Raw = RawBlock;

    fn allocate(&self, place: Place, size: usize, origin: Origin) -> Result<RawBlock> {
        RawBlock::allocate(&self.context, place, size, origin)
    }

    fn release(&self, block: RawBlock, patience: Option<Deadline>) -> Option<RawBlock> {
        // The device of a poisoned context may never finish.
        let patience = patience.filter(|_| self.context.caller().check_health().is_ok());
        self.reclaimer.release(block, patience)
    }

    fn park(&self, block: RawBlock) {
        self.reclaimer.park(block);
    }

    fn drain(&self, deadline: Deadline) -> bool {
        let has_parked = self.reclaimer.has_parked();
        self.reclaimer.drain_parked(deadline);
        has_parked
    }

    fn launches(&self) -> Vec<Ticket> {
        self.reclaimer.launches()
    }

    fn may_wait(&self) -> bool {
        self.reclaimer.may_wait()
    }
}

impl Heap {
    pub(crate) fn begin_indirect_launch(self: &Arc<Self>) -> IndirectLaunch {
        self.supplier.reclaimer.begin_launch();
        IndirectLaunch { heap: Arc::clone(self), epoch: self.begin_launch(), launches: 1 }
    }

    /// Frees all that the heap holds. What the launches of other contexts pin for longer than a
    /// bounded wait is left for them to free.
    pub(crate) fn close_and_drain(&self) {
        let deadline = Deadline::patience();
        self.close(Some(deadline));
        if self.supplier.context.caller().check_health().is_ok() {
            self.supplier.reclaimer.drain_for(&self.supplier.context, deadline);
        }
    }

    pub(crate) fn close_gate(&self) -> ClosedGate {
        self.supplier.reclaimer.close_gate()
    }
}

impl IndirectLaunch {
    /// Makes an `earlier` launch of the same queue end with this one, if both are of one epoch. That
    /// delays no block, and spares the earlier one's end two locks.
    #[inline]
    pub(crate) fn take_over(&mut self, earlier: &mut Self) {
        if earlier.epoch == self.epoch {
            self.launches += mem::take(&mut earlier.launches);
        }
    }
}

impl Drop for IndirectLaunch {
    #[inline]
    fn drop(&mut self) {
        if self.launches > 0 {
            self.heap.supplier.reclaimer.end_launches(self.launches);
            self.heap.end_launches(self.epoch, self.launches);
        }
    }
}
