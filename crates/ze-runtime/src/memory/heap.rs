//! The caching allocator: which dropped block serves a new buffer, and what goes back.
//!
//! Each block is *in use* by a buffer, *pending* (dropped, but within reach of work in flight) or
//! *cached*. The limit bounds pending and cached bytes together.
//!
//! A pending block of device memory can be reused at once, in stream order: it keeps its commands,
//! and its next owner's come after them. That is free on the same queue. On another it would tie two
//! queues together, so it is left for when memory is [short](pressure).

mod pressure;

use std::any::Any;
use std::fmt;
use std::sync::Weak;

pub(crate) use pressure::RetryBudget;

use super::block::{Block, Parts};
use super::cache::Cache;
use super::epochs::Epochs;
use crate::deadline::Deadline;
use crate::ledger::Origin;
use crate::progress::{Hazards, QueueId, Ticket, Tickets};
use crate::raw::{MemoryKind, Place};
use crate::sync::SpinLock;
use crate::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use crate::{Error, Result};

/// How many blocks of a class are looked at for an idle one, unless all must go.
const SEARCH_DEPTH: usize = 32;
const NO_EPOCH: u64 = u64::MAX;

/// The state of a context's allocator, from [`Context::statistics`](crate::Context::statistics).
/// Sizes are those of blocks, which may be larger than their buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStatistics {
    /// Bytes behind live buffers and graphs.
    pub bytes_in_use: usize,
    /// Bytes of dropped buffers that work in flight may still touch.
    pub bytes_pending: usize,
    /// Bytes that nothing uses, kept for later buffers.
    pub bytes_cached: usize,
    /// The most that those three have added up to.
    pub peak_bytes: usize,
    /// Bytes between and after the small blocks that share an allocation of the driver.
    pub bytes_spare: usize,
    /// Buffers that got the block of a dropped one.
    pub cache_hits: u64,
    /// Buffers that got a new block.
    pub cache_misses: u64,
}

/// What a new buffer asks for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub(super) place: Place,
    pub(super) size: usize,
    /// The size rounded up, if the block is to be reused. Only such a block may share an allocation.
    pub(super) rounded: Option<usize>,
    pub(super) may_block: bool,
    pub(super) origin: Origin,
}

/// An image that its user has dropped.
#[derive(Debug)]
pub(crate) struct DroppedImage {
    /// Commands and graphs keep this alive.
    pub(crate) object: Weak<dyn Any + Send + Sync>,
    /// Only graphs keep this alive, and no wait brings the image back from those.
    pub(crate) hazards: Weak<Hazards>,
}

/// The driver's side of the heap.
#[cfg_attr(test, mockall::automock(type Raw = u32;))]
pub(crate) trait Supplier {
    type Raw;

    /// Room for a small block, if that is to be had for next to nothing.
    fn allocate_spare(&self, request: &Request) -> Option<Self::Raw>;

    fn allocate(&self, request: &Request) -> Result<Self::Raw>;

    /// Frees a block, waiting until `deadline` at most; or gives it back if that is not safe yet.
    fn release(&self, raw: Self::Raw, deadline: Option<Deadline>) -> Option<Self::Raw>;

    /// Takes a block for good, to free it as soon as that is safe.
    fn park(&self, raw: Self::Raw);

    /// Holds new launches back until the parked blocks are freed, and waits for that until
    /// `deadline` at most. Says whether there were any.
    fn drain(&self, deadline: Option<Deadline>) -> bool;

    /// The last launch with indirect access of each queue of the driver.
    fn launches(&self) -> Vec<Ticket>;

    /// False while the device may be waiting for the host.
    fn may_wait(&self) -> bool;
}

/// The queues' side of the heap. Retiring a command turns pending blocks into cached ones.
#[cfg_attr(test, mockall::automock)]
pub(crate) trait Progress {
    /// Sends the launches that hold epochs open, and retires a bounded amount of finished work.
    fn poll(&self) -> Result<()>;

    /// The last command of each queue.
    fn last_commands(&self) -> Vec<Ticket>;

    /// The last launch with indirect access of each queue.
    fn last_launches(&self) -> Vec<Ticket>;

    /// Waits until something retires. False if nothing is in flight, or the time is up.
    fn retire_some(&self, deadline: Deadline) -> Result<bool>;
}

pub(crate) struct Heap<S: Supplier, P> {
    pub(super) supplier: S,
    pub(super) progress: P,
    limit: usize,
    state: SpinLock<State<S::Raw>>,
    /// The newest epoch, while it has no garbage. A stale value only keeps garbage a little longer.
    open_epoch: AtomicU64,
    /// Whether `State::inherited` has any.
    has_inherited: AtomicBool,
}

#[derive(Debug)]
struct State<B> {
    epochs: Epochs<Block<B>>,
    cache: Cache<B>,
    /// The commands of earlier owners that were pending when their blocks were reused.
    inherited: Tickets,
    /// Filled and pruned by `expect_release`.
    images: Vec<DroppedImage>,
    in_use: usize,
    /// In use, pending and cached together.
    held: usize,
    peak: usize,
    hits: u64,
    misses: u64,
    closed: bool,
}

impl<S: Supplier, P: Progress> Heap<S, P> {
    pub(crate) fn new(supplier: S, progress: P, limit: usize) -> Self {
        let state = State {
            epochs: Epochs::new(),
            cache: Cache::new(),
            inherited: Tickets::default(),
            images: Vec::new(),
            in_use: 0,
            held: 0,
            peak: 0,
            hits: 0,
            misses: 0,
            closed: false,
        };
        let (open_epoch, has_inherited) = (AtomicU64::new(NO_EPOCH), AtomicBool::new(false));
        Self { supplier, progress, limit, state: SpinLock::new(state), open_epoch, has_inherited }
    }

    #[inline]
    pub(super) fn allocate(&self, request: &Request) -> Result<Block<S::Raw>> {
        match self.reuse_cached(request, 1)? {
            Some(block) => Ok(block),
            None => self.allocate_after_miss(request),
        }
    }

    /// An idle block, or else one that only this thread's queue is using.
    #[inline]
    fn reuse_cached(&self, request: &Request, depth: usize) -> Result<Option<Block<S::Raw>>> {
        let Request { place, size, .. } = *request;
        self.reuse(|State { cache, .. }| {
            cache.take(place, size, depth, Block::is_idle).or_else(|| {
                let queue = QueueId::last_used().filter(|_| self.may_inherit(request))?;
                cache.take(place, size, depth, |it| it.parts_mut().hazards.is_idle(Some(queue)))
            })
        })
    }

    /// Whether a busy block will do. Not if the host can use the memory, and so would have to wait; nor
    /// while a host event is pending, which might hold the block's commands for ever.
    #[inline]
    fn may_inherit(&self, request: &Request) -> bool {
        request.place.kind == MemoryKind::Device && self.supplier.may_wait()
    }

    #[inline]
    fn reuse(
        &self,
        take: impl FnOnce(&mut State<S::Raw>) -> Option<Block<S::Raw>>,
    ) -> Result<Option<Block<S::Raw>>> {
        let mut state = self.state.lock();
        if state.closed {
            return Err(Error::closed());
        }
        let Some(mut block) = take(&mut state) else { return Ok(None) };
        block.parts_mut().hazards.hand_over(&mut state.inherited);
        self.has_inherited.store(!state.inherited.is_empty(), Relaxed);
        state.hits += 1;
        state.in_use += block.size;
        if state.has_surplus(self.limit) {
            drop(state);
            self.release_surplus();
        }
        Ok(Some(block))
    }

    /// What a kernel with indirect access must follow, as it may be a reused block's first command.
    #[inline]
    pub(crate) fn add_inherited(&self, queue: QueueId, conflicts: &mut Tickets) {
        if self.has_inherited.load(Relaxed) {
            let inherited = &mut self.state.lock().inherited;
            inherited.forget_complete();
            self.has_inherited.store(!inherited.is_empty(), Relaxed);
            inherited.iter().filter(|it| it.queue() != queue).for_each(|it| conflicts.add(it));
        }
    }

    /// A block of `size` bytes has come from the supplier or an importer, and is in use.
    pub(super) fn adopt(&self, size: usize) {
        let mut state = self.state.lock();
        state.held += size;
        state.peak = state.peak.max(state.held);
        state.in_use += size;
    }

    /// A block in use will not come back, because it was exported.
    pub(super) fn disown(&self, size: usize) {
        let mut state = self.state.lock();
        state.in_use -= size;
        state.held -= size;
    }

    /// The last share in a block has been dropped.
    #[inline]
    pub(super) fn recycle(&self, block: Block<S::Raw>) {
        self.update(|state| {
            state.in_use -= block.size;
            match state.epochs.defer(block) {
                Some(block) => state.cache.put(block),
                None => self.open_epoch.store(NO_EPOCH, Relaxed),
            }
        });
    }

    /// Whether a new launch may join one of `epoch` that is in flight.
    #[inline]
    pub(crate) fn is_open(&self, epoch: u64) -> bool {
        self.open_epoch.load(Relaxed) == epoch
    }

    pub(super) fn enter_epoch(&self) -> u64 {
        let mut state = self.state.lock();
        let epoch = state.epochs.begin_launch();
        self.open_epoch.store(epoch, Relaxed);
        epoch
    }

    pub(super) fn leave_epoch(&self, epoch: u64) {
        self.update(|State { epochs, cache, .. }| epochs.end_launch(epoch, |it| cache.put(it)));
    }

    /// Makes a change that may fill the cache, which must stay empty once the heap is closed.
    #[inline]
    fn update(&self, change: impl FnOnce(&mut State<S::Raw>)) {
        let mut state = self.state.lock();
        change(&mut state);
        if state.closed {
            drop(state);
            self.dispose(None);
        }
    }

    /// Gives back what exceeds the limit, if that takes no waiting.
    pub(crate) fn release_surplus(&self) {
        self.release_down_to(self.limit, SEARCH_DEPTH, None);
    }

    /// Like `release_surplus`, but thorough, and it may wait.
    pub(super) fn release_surplus_and_wait(&self) {
        self.release_down_to(self.limit, usize::MAX, Some(Deadline::bounded()));
    }

    pub(super) fn release_idle(&self, deadline: Option<Deadline>) {
        self.release_down_to(0, usize::MAX, deadline);
    }

    pub(super) fn close(&self, deadline: Option<Deadline>) {
        self.state.lock().closed = true;
        self.dispose(deadline);
    }

    pub(super) fn account(&self) -> MemoryStatistics {
        let mut state = self.state.lock();
        let (bytes_in_use, bytes_cached) =
            (state.in_use, state.cache.bytes() - state.cache.busy_bytes());
        MemoryStatistics {
            bytes_in_use,
            bytes_pending: state.held - bytes_in_use - bytes_cached,
            bytes_cached,
            peak_bytes: state.peak,
            bytes_spare: 0,
            cache_hits: state.hits,
            cache_misses: state.misses,
        }
    }

    fn evict_above(&self, limit: Option<usize>, depth: usize) -> Option<Parts<S::Raw>> {
        let mut state = self.state.lock();
        let block = match limit {
            Some(limit) if state.held - state.in_use <= limit => state.cache.evict_unwanted(depth),
            _ => state.cache.evict(depth),
        }?;
        state.held -= block.size;
        Some(block.into_parts())
    }

    fn release_down_to(&self, limit: usize, depth: usize, deadline: Option<Deadline>) {
        while let Some(Parts { raw, size, reuse, .. }) = self.evict_above(Some(limit), depth) {
            if let Some(raw) = self.supplier.release(raw, deadline) {
                return self.update(|state| {
                    state.held += size;
                    state.cache.put(Block::new(raw, size, reuse));
                });
            }
        }
    }

    /// Gives up every idle block, parking those that cannot be freed yet.
    #[cold]
    fn dispose(&self, deadline: Option<Deadline>) {
        while let Some(block) = self.evict_above(None, usize::MAX) {
            if let Some(raw) = self.supplier.release(block.raw, deadline) {
                self.supplier.park(raw);
            }
        }
    }
}

impl<B> State<B> {
    #[inline]
    fn has_surplus(&self, limit: usize) -> bool {
        self.cache.has_unwanted() || self.held - self.in_use > limit
    }
}

impl<S: Supplier, P> fmt::Debug for Heap<S, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Heap").field("limit", &self.limit).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests;
