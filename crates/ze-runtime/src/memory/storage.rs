//! The untyped memory behind a buffer, and what its drop sets in motion.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use level_zero_sys::Handle;

use super::block::Block;
use super::cache::round_up;
use super::heap::{Progress, Request};
use super::slabs::Memory;
use super::{FreePolicy, Heap};
use crate::deadline::Deadline;
use crate::ledger::Origin;
use crate::progress::{Access, Hazards, Tickets};
use crate::raw::{MemoryKind, Place, RawBlock, RawModule};
use crate::sync::atomic::Ordering;
use crate::{Device, Error, ErrorKind, Result};

/// How one handle of a context gets memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allocator<'a> {
    pub(crate) heap: &'a Arc<Heap>,
    pub(crate) device: &'a Device,
    pub(crate) policy: FreePolicy,
    pub(crate) reuses_memory: bool,
    pub(crate) may_block: bool,
}

/// A share in a block. The last one returns it to the heap.
#[derive(Debug)]
pub(crate) struct Storage {
    /// Only a drop takes it.
    block: Option<Block<Memory>>,
    heap: Arc<Heap>,
    holder: Holder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Holder {
    Buffer(FreePolicy),
    /// A graph, or a module and the buffers of its variable.
    Sharer,
}

impl Allocator<'_> {
    #[inline]
    pub(crate) fn allocate(
        self,
        kind: MemoryKind,
        bytes: usize,
        origin: Origin,
    ) -> Result<Storage> {
        let largest = self.device.max_allocation();
        self.heap.supplier.context.caller().check_health()?;
        if bytes > largest {
            return Err(too_large(self.device, bytes));
        }
        let device = if kind == MemoryKind::Host { Handle::NULL } else { self.device.native() };
        let is_cached = self.policy == FreePolicy::Deferred && self.reuses_memory;
        let unit = if is_cached { RawBlock::ALIGNMENT } else { 1 };
        let size = bytes.max(1).next_multiple_of(unit).min(largest);
        let mut block = self.heap.allocate(&Request {
            place: Place { kind, device },
            size,
            rounded: is_cached.then(|| round_up(size).min(largest)),
            may_block: self.may_block,
            origin,
        })?;
        block.raw.reissue(origin);
        if !is_cached {
            block.parts_mut().reuse = None;
        }
        let storage = Storage::new(self.heap, block, Holder::Buffer(self.policy));
        storage.announce(bytes, || storage.hazards().inherited().is_empty());
        Ok(storage)
    }

    /// Takes in a block of `size` bytes that was allocated elsewhere.
    pub(crate) fn import(self, raw: RawBlock, size: usize) -> Storage {
        let (size, policy) =
            if raw.is_ours() { (size, self.policy) } else { (0, FreePolicy::Deferred) };
        self.heap.adopt(size);
        Storage::new(self.heap, Block::new(Memory::Whole(raw), size, None), Holder::Buffer(policy))
    }
}

impl Storage {
    #[inline]
    fn new(heap: &Arc<Heap>, block: Block<Memory>, holder: Holder) -> Self {
        Self { block: Some(block), heap: Arc::clone(heap), holder }
    }

    /// A variable of `module`, which `raw` borrows.
    pub(crate) fn global(heap: &Arc<Heap>, raw: RawBlock, module: &Arc<RawModule>) -> Self {
        let memory = Memory::Global(raw, ManuallyDrop::new(Arc::clone(module)));
        Self::new(heap, Block::new(memory, 0, None), Holder::Sharer)
    }

    /// Tells a checker that the block has a new owner, who has its first `bytes`.
    #[inline]
    fn announce(&self, bytes: usize, is_idle: impl FnOnce() -> bool) {
        if let Some(checker) = &self.heap.supplier.checker {
            checker.take_block(&self.heap.supplier.context, self.pointer(), bytes, is_idle());
        }
    }

    /// Gives the last share in its block to the heap.
    #[inline]
    fn recycle(&self, block: Block<Memory>) {
        if let Some(checker) = &self.heap.supplier.checker
            && block.raw.allocation().is_ours()
        {
            checker.return_block(&self.heap.supplier.context, block.raw.pointer());
        }
        self.heap.recycle(block);
    }

    /// Another share, through which commands can use the memory without borrowing its buffer.
    pub(crate) fn alias(&self) -> Self {
        self.hazards().alias();
        Self::new(&self.heap, self.block().clone(), Holder::Sharer)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.block().is(other.block())
    }

    /// Whether a share in it is not enough to use it safely: the host can borrow its bytes through a
    /// live buffer, or native code has lent it for no longer than its buffer lives.
    pub(crate) fn must_be_borrowed(&self) -> bool {
        let block = self.block();
        let is_host_visible = self.allocation().place().kind != MemoryKind::Device;
        is_host_visible && !block.is_orphan.load(Ordering::Acquire)
            || matches!(&block.raw, Memory::Whole(raw) if !raw.is_ours())
    }

    /// Whether it is only a part of an allocation that the runtime owns.
    pub(crate) fn is_part(&self) -> bool {
        matches!(self.block().raw, Memory::Part(_))
    }

    #[inline]
    fn block(&self) -> &Block<Memory> {
        self.block.as_ref().expect("storage has its block until it is dropped")
    }

    /// The driver's allocation that it lies in.
    #[inline]
    pub(crate) fn allocation(&self) -> &RawBlock {
        self.block().raw.allocation()
    }

    #[inline]
    pub(crate) fn pointer(&self) -> *mut c_void {
        self.block().raw.pointer()
    }

    #[inline]
    pub(crate) fn hazards(&self) -> &Hazards {
        &self.block().hazards
    }

    pub(crate) fn device(&self) -> Option<Device> {
        self.heap.supplier.first_device.driver().find_device(self.allocation().place().device)
    }

    /// A device that can use the memory.
    pub(crate) fn any_device(&self) -> Device {
        self.device().unwrap_or_else(|| self.heap.supplier.first_device.clone())
    }

    /// The commands that the host must see complete before it may access the memory.
    pub(super) fn host_conflicts(&self, access: Access) -> Result<Tickets> {
        self.allocation().context().caller().check_health()?;
        Ok(self.hazards().host_conflicts(access))
    }

    /// Waits for the commands of the memory's earlier owners. A failure has poisoned the context.
    pub(crate) fn wait_for_earlier_owners(&self) {
        let _ =
            self.hazards().inherited().iter().try_for_each(|it| it.wait(Deadline::Never).map(drop));
    }

    /// Waits for the work that can reach the memory, so that it can leave the runtime.
    pub(crate) fn prepare_export(&self) -> Result<()> {
        if !self.block().is_only() || matches!(self.block().raw, Memory::Global(..)) {
            return Err(Error::misuse(
                "cannot give away memory that a graph or a module also holds",
            ));
        }
        self.wait_until_unreachable(|| true)
    }

    /// Leaves a whole allocation for someone else to free.
    pub(crate) fn export(mut self) -> *mut c_void {
        let (pointer, size) = (self.pointer(), self.block().size);
        if self.allocation().is_ours() {
            // Its new owner may ask the driver for its size, and use all of that.
            self.announce(size, || false);
        }
        self.allocation().export();
        self.heap.disown(size);
        self.block = None;
        pointer
    }

    /// Retires the commands so far that can reach the memory, for as long as it `may_wait`.
    fn wait_until_unreachable(&self, may_wait: impl Fn() -> bool) -> Result<()> {
        for command in
            self.hazards().last_uses().into_iter().chain(self.heap.progress.last_launches())
        {
            // A command that another thread adds to the same batch may wait for the host.
            while may_wait() && !command.retire(Deadline::slice())? {}
        }
        Ok(())
    }

    /// The drop of one share among several, or of a buffer whose policy is to block.
    #[cold]
    fn let_go(&mut self) {
        let Some(block) = &self.block else { return };
        let is_blocking = self.holder == Holder::Buffer(FreePolicy::Blocking);
        if is_blocking && let Err(failure) = self.wait_until_unreachable(|| self.heap.may_wait()) {
            // The block is still pending, so it is merely freed later.
            self.allocation().context().caller().report_later(failure);
        }
        if self.holder != Holder::Sharer {
            block.is_orphan.store(true, Ordering::Release);
        }
        if let Some(mut block) = self.block.take().and_then(Block::into_last) {
            *block.parts_mut().is_orphan.get_mut() = false;
            self.recycle(block);
        }
        if is_blocking {
            self.heap.release_surplus_and_wait();
        }
    }
}

#[cold]
fn too_large(device: &Device, bytes: usize) -> Error {
    let largest = device.max_allocation();
    let message =
        format!("cannot allocate {bytes} bytes: the most that {device} takes is {largest}");
    Error::new(ErrorKind::OutOfMemory, message)
}

impl Drop for Storage {
    #[inline]
    fn drop(&mut self) {
        let is_plain = self.holder == Holder::Buffer(FreePolicy::Deferred);
        match self.block.take_if(|block| is_plain && block.is_only()) {
            Some(block) => self.recycle(block),
            None => self.let_go(),
        }
    }
}
