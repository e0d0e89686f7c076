//! The untyped memory behind a buffer, and what its drop sets in motion.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use super::block::{Block, Parts};
use super::cache::round_up;
use super::heap::Size;
use super::{FreePolicy, Heap};
use crate::deadline::Deadline;
use crate::ledger::Origin;
use crate::queue::{Access, Hazards, Held, Hold, Home, Use};
use crate::raw::{Place, RawBlock};
use crate::{Context, Error, ErrorKind, Result};

const GATE_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// The user's hold on a block.
#[derive(Debug)]
pub(crate) struct Storage {
    allocation: Allocation,
    hazards: Hazards,
    /// Declared after `allocation`, so that it runs when the block is back in the heap.
    blocking: Option<ReleaseOnDrop>,
}

/// A block that a buffer and its commands share. The last of them returns it to the heap.
#[derive(Clone, Debug)]
pub(crate) struct Allocation {
    /// Only a drop takes it.
    block: Option<Block<RawBlock>>,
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
        let is_cached = policy == FreePolicy::Deferred && shared.reuse_memory;
        let least = bytes.max(1);
        let best = if is_cached { round_up(bytes).min(largest) } else { least };
        let mut block = shared.heap.allocate(place, Size { least, best }, origin)?;
        block.raw.reissue(origin);
        if !is_cached {
            let Parts { raw, size, .. } = block.into_parts();
            block = Block::new(raw, size, None);
        }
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
        Self::new(heap, Block::new(raw, size, None), policy)
    }

    #[inline]
    fn new(heap: &Arc<Heap>, block: Block<RawBlock>, policy: FreePolicy) -> Self {
        Self {
            allocation: Allocation { block: Some(block), heap: Arc::clone(heap) },
            hazards: Hazards::default(),
            blocking: (policy == FreePolicy::Blocking).then(|| ReleaseOnDrop(Arc::clone(heap))),
        }
    }

    #[inline]
    fn block(&self) -> &Block<RawBlock> {
        self.allocation.block.as_ref().expect("an allocation has its block until it is dropped")
    }

    #[inline]
    pub(crate) fn pointer(&self) -> *mut c_void {
        self.block().raw.pointer()
    }

    #[inline]
    pub(super) fn as_use(&self, access: Access) -> Use<'_> {
        let raw = &self.block().raw;
        Use {
            context: raw.context(),
            home: Home::Memory(raw.place()),
            object: &self.allocation,
            access: Some((&self.hazards, access)),
        }
    }

    /// Waits until the host may access the memory.
    pub(super) fn wait(&self, access: Access) -> Result<()> {
        // A command whose submission poisoned the context is in no hazard, yet it may run.
        self.block().raw.context().caller().check_health()?;
        self.hazards.wait(access)
    }

    /// Waits for the work that can reach the memory, and leaves it for someone else to free.
    pub(crate) fn export(&self) -> Result<()> {
        self.wait_until_unreachable(|| true)?;
        self.block().raw.export();
        Ok(())
    }

    /// The drop of a buffer that commands hold, that is not ours, or whose policy is to block.
    fn let_go(&self) {
        let heap = &self.allocation.heap;
        heap.dropped(self.block().size);
        if self.blocking.is_some()
            && let Err(failure) = self.wait_until_unreachable(|| heap.may_wait())
        {
            // The commands and epochs still hold the block, so it is merely freed later.
            self.block().raw.context().caller().report_later(failure);
        }
    }

    /// Retires the commands so far that can reach the memory, for as long as it `may_wait`.
    fn wait_until_unreachable(&self, may_wait: impl Fn() -> bool) -> Result<()> {
        let launches = self.allocation.heap.progress.upgrade().map(|queues| queues.last_indirect());
        for command in self.hazards.last_uses().into_iter().chain(launches.into_iter().flatten()) {
            // A command that another thread adds to the same batch may close a gate.
            while may_wait() && !command.retire(Deadline::after(GATE_CHECK_INTERVAL))? {}
        }
        Ok(())
    }
}

#[cold]
fn too_large(context: &Context, bytes: usize) -> Error {
    let (device, largest) = (context.device(), context.device().max_allocation());
    let message =
        format!("cannot allocate {bytes} bytes: the most that {device} takes is {largest}");
    Error::new(ErrorKind::OutOfMemory, message)
}

impl Hold for Allocation {
    fn hold(&self) -> Held {
        Held::Memory(self.clone())
    }

    fn is_kept_by(&self, held: &Held) -> bool {
        let address = |allocation: &Self| allocation.block.as_deref().map(ptr::from_ref);
        matches!(held, Held::Memory(other) if address(other) == address(self))
    }
}

impl Drop for Storage {
    #[inline]
    fn drop(&mut self) {
        let Allocation { block, heap } = &mut self.allocation;
        let is_plain = self.blocking.is_none();
        match block.take_if(|block| is_plain && block.is_only() && block.raw.is_ours()) {
            Some(block) => heap.drop_and_recycle(block),
            None => self.let_go(),
        }
    }
}

impl Drop for Allocation {
    #[inline]
    fn drop(&mut self) {
        match self.block.take().and_then(Block::into_last) {
            Some(block) if block.raw.is_ours() => self.heap.recycle(block),
            Some(block) => self.heap.disown(block.size),
            None => {}
        }
    }
}

impl Drop for ReleaseOnDrop {
    fn drop(&mut self) {
        self.0.release_surplus_patiently();
    }
}
