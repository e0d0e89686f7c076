//! The untyped memory behind a buffer, and what its drop sets in motion.

use std::ffi::c_void;
use std::sync::Arc;

use super::cache::{Block, round_up};
use super::{FreePolicy, Heap};
use crate::deadline::Deadline;
use crate::ledger::Origin;
use crate::queue::{Access, Hazards, Held, Use};
use crate::raw::{Place, RawBlock};
use crate::sync::is_only;
use crate::{Context, Error, ErrorKind, Result};

/// The user's hold on a block.
#[derive(Debug)]
pub(crate) struct Storage {
    allocation: Allocation,
    hazards: Hazards,
    /// Declared after `allocation`, so that it runs when the block is back in the heap.
    blocking: Option<ReleaseOnDrop>,
}

/// A share in a block. A buffer and each of its commands have one, and the last returns the block
/// to the heap. The `Arc` goes with it, so that a warm buffer needs no host allocation.
#[derive(Clone, Debug)]
pub(crate) struct Allocation {
    /// Only a drop takes it.
    block: Option<Block<Arc<RawBlock>>>,
    heap: Arc<Heap>,
}

#[derive(Debug)]
struct ReleaseOnDrop(Arc<Heap>);

impl Storage {
    #[inline]
    pub(crate) fn allocate(
        context: &Context,
        place: Place,
        bytes: usize,
        policy: FreePolicy,
        origin: Origin,
    ) -> Result<Self> {
        let (shared, largest) = (&*context.shared, context.device().max_allocation());
        shared.raw.caller().check_health()?;
        if bytes > largest {
            return Err(too_large(context, bytes));
        }
        let is_cached = policy == FreePolicy::Deferred;
        let size = if is_cached && !shared.exact_sizes { round_up(bytes) } else { bytes.max(1) };
        let mut block = shared.heap.allocate(place, size.min(largest), origin)?;
        block.raw.reissue(origin);
        block.reuse.take_if(|_| !is_cached);
        Ok(Self::new(&shared.heap, block, policy))
    }

    /// Takes in a block of `size` bytes that was allocated elsewhere.
    pub(crate) fn import(context: &Context, raw: RawBlock, size: usize) -> Self {
        let heap = &context.shared.heap;
        let (size, policy) = if raw.is_ours() {
            (size, context.shared.free_policy)
        } else {
            (0, FreePolicy::Deferred)
        };
        heap.adopt(size);
        Self::new(heap, Block { raw: Arc::new(raw), size, reuse: None }, policy)
    }

    #[inline]
    fn new(heap: &Arc<Heap>, block: Block<Arc<RawBlock>>, policy: FreePolicy) -> Self {
        Self {
            allocation: Allocation { block: Some(block), heap: Arc::clone(heap) },
            hazards: Hazards::default(),
            blocking: (policy == FreePolicy::Blocking).then(|| ReleaseOnDrop(Arc::clone(heap))),
        }
    }

    #[inline]
    fn block(&self) -> &Block<Arc<RawBlock>> {
        self.allocation.block.as_ref().expect("an allocation has its block until it is dropped")
    }

    #[inline]
    pub(crate) fn pointer(&self) -> *mut c_void {
        self.block().raw.pointer()
    }

    pub(super) fn as_use(&self, access: Access) -> Use<'_> {
        let (context, held) = (self.block().raw.context(), Held::Memory(self.allocation.clone()));
        Use { context, held, access: Some((&self.hazards, access)) }
    }

    /// Waits until the host may access the memory.
    pub(super) fn wait(&self, access: Access) -> Result<()> {
        // A command whose submission poisoned the context is in no hazard, yet it may run.
        self.block().raw.context().caller().check_health()?;
        self.hazards.wait(access)
    }

    /// Waits for the work that can reach the memory, and leaves it for someone else to free.
    pub(crate) fn export(&self) -> Result<()> {
        self.wait_until_unreachable()?;
        self.block().raw.export();
        Ok(())
    }

    /// The drop of a buffer that commands hold, that is not ours, or whose policy is to block.
    fn let_go(&self) {
        let heap = &self.allocation.heap;
        heap.dropped(self.block().size);
        if self.blocking.is_some()
            && heap.may_wait()
            && let Err(failure) = self.wait_until_unreachable()
        {
            // The commands and epochs still hold the block, so it is merely freed later.
            self.block().raw.context().caller().report_later(failure);
        }
    }

    fn wait_until_unreachable(&self) -> Result<()> {
        self.hazards.retire()?;
        let queues = self.allocation.heap.progress.upgrade();
        queues.map_or(Ok(()), |queues| queues.finish_indirect(Deadline::Never).map(drop))
    }
}

#[cold]
fn too_large(context: &Context, bytes: usize) -> Error {
    let (device, largest) = (context.device(), context.device().max_allocation());
    let message =
        format!("cannot allocate {bytes} bytes: the most that {device} takes is {largest}");
    Error::new(ErrorKind::OutOfMemory, message)
}

impl Drop for Storage {
    #[inline]
    fn drop(&mut self) {
        let Allocation { block, heap } = &mut self.allocation;
        let is_plain = self.blocking.is_none();
        match block.take_if(|block| is_plain && is_only(&block.raw) && block.raw.is_ours()) {
            Some(block) => heap.drop_and_recycle(block),
            None => self.let_go(),
        }
    }
}

impl Drop for Allocation {
    #[inline]
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            give_back_if_last(block, &self.heap);
        }
    }
}

fn give_back_if_last(mut block: Block<Arc<RawBlock>>, heap: &Heap) {
    if !is_only(&block.raw) {
        // The other shares may go at this very moment, and exactly one of us must notice.
        let Some(raw) = Arc::into_inner(block.raw) else { return };
        block.raw = Arc::new(raw);
    }
    if block.raw.is_ours() { heap.recycle(block) } else { heap.disown(block.size) }
}

impl Drop for ReleaseOnDrop {
    fn drop(&mut self) {
        self.0.release_surplus_patiently();
    }
}
