//! The caching allocator's policy: when to reuse, to wait, to ask the driver and to give back.
//!
//! Each byte that the driver gave is *in use* by a buffer, *pending* (dropped, but within reach of
//! work in flight) or *cached*. The limit bounds pending and cached bytes together.

use super::block::{Block, Parts};
use super::cache::Cache;
use super::epochs::Epochs;
use crate::deadline::Deadline;
use crate::ledger::Origin;
use crate::raw::Place;
use crate::sync::SpinLock;
use crate::{Error, ErrorKind, Result};

/// The state of a context's allocator, from [`Context::statistics`](crate::Context::statistics).
/// Sizes are those of the driver's blocks, which may be larger than their buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStatistics {
    /// Bytes behind live buffers.
    pub bytes_in_use: usize,
    /// Bytes of dropped buffers that work in flight may still touch.
    pub bytes_pending: usize,
    /// Bytes that nothing uses, kept for later buffers.
    pub bytes_cached: usize,
    /// The most that those three have added up to.
    pub peak_bytes: usize,
    /// Buffers that were served from the cache.
    pub cache_hits: u64,
    /// Buffers for which the driver was asked.
    pub cache_misses: u64,
}

/// The driver's side of the heap.
#[cfg_attr(test, mockall::automock(type Raw = u32;))]
pub(crate) trait Supplier {
    type Raw;

    fn allocate(&self, place: Place, size: usize, origin: Origin) -> Result<Self::Raw>;

    /// Frees a block, waiting until `patience` at most; or gives it back if that is not safe yet.
    fn release(&self, raw: Self::Raw, patience: Option<Deadline>) -> Option<Self::Raw>;

    /// Takes a block for good, to free it as soon as that is safe.
    fn park(&self, raw: Self::Raw);

    /// False while the device may be waiting for the host.
    fn may_wait(&self) -> bool;
}

/// The queues' side of the heap. Retiring a command turns pending blocks into cached ones.
#[cfg_attr(test, mockall::automock)]
pub(crate) trait Progress {
    /// Sends the launches that hold epochs open, and retires a bounded amount of finished work.
    fn poll(&self) -> Result<()>;

    /// Waits until something retires. False if nothing is in flight, or the time is up.
    fn retire_some(&self, deadline: Deadline) -> Result<bool>;
}

#[derive(Debug)]
pub(crate) struct Heap<S: Supplier, P> {
    pub(super) supplier: S,
    pub(super) progress: P,
    limit: usize,
    state: SpinLock<State<S::Raw>>,
}

#[derive(Debug)]
struct State<B> {
    epochs: Epochs<Block<B>>,
    cache: Cache<B>,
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
        let (epochs, cache) = (Epochs::new(), Cache::new());
        let state =
            State { epochs, cache, in_use: 0, held: 0, peak: 0, hits: 0, misses: 0, closed: false };
        Self { supplier, progress, limit, state: SpinLock::new(state) }
    }

    #[inline]
    pub(super) fn allocate(
        &self,
        place: Place,
        size: usize,
        origin: Origin,
    ) -> Result<Block<S::Raw>> {
        match self.reuse(place, size)? {
            Some(block) => Ok(block),
            None => self.allocate_after_miss(place, size, origin),
        }
    }

    #[inline]
    fn reuse(&self, place: Place, size: usize) -> Result<Option<Block<S::Raw>>> {
        let mut state = self.state.lock();
        if state.closed {
            return Err(Error::closed());
        }
        let Some(block) = state.cache.take(place, size) else { return Ok(None) };
        state.hits += 1;
        state.in_use += size;
        if state.has_surplus(self.limit) {
            drop(state);
            self.release_surplus();
        }
        Ok(Some(block))
    }

    #[cold]
    fn allocate_after_miss(
        &self,
        place: Place,
        size: usize,
        origin: Origin,
    ) -> Result<Block<S::Raw>> {
        // Leave room under the limit for this block, unless it could never fit.
        let room = self.limit.checked_sub(size).unwrap_or(self.limit);
        let deadline = Deadline::patience();
        self.progress.poll()?;
        loop {
            if let Some(block) = self.reuse(place, size)? {
                return Ok(block);
            }
            let must_wait = self.statistics().bytes_pending > room && self.supplier.may_wait();
            if !must_wait || !self.progress.retire_some(deadline)? {
                break;
            }
        }
        self.release_down_to(room, Some(Deadline::patience()));
        let raw = self.with_room(|| self.supplier.allocate(place, size, origin))?;
        self.state.lock().misses += 1;
        self.adopt(size);
        Ok(Block::new(raw, size, Some(place)))
    }

    /// Creates something in the driver's memory. If that is full, it trims and tries again for as
    /// long as work retires, within a bounded time.
    pub(crate) fn with_room<T>(&self, create: impl Fn() -> Result<T>) -> Result<T> {
        let is_full = |result: &Result<T>| {
            result.as_ref().is_err_and(|it| it.kind() == ErrorKind::OutOfMemory)
        };
        let first = create();
        if !is_full(&first) {
            return first;
        }
        let deadline = Deadline::patience();
        let mut is_hopeful = true;
        loop {
            self.trim();
            let result = create();
            if !is_full(&result) || !is_hopeful {
                return result;
            }
            // One more try follows either way: another thread may have retired the work.
            is_hopeful = self.progress.retire_some(deadline)?;
        }
    }

    /// A block of `size` bytes has come from the driver or an importer, and is in use.
    pub(super) fn adopt(&self, size: usize) {
        let mut state = self.state.lock();
        state.held += size;
        state.peak = state.peak.max(state.held);
        state.in_use += size;
    }

    /// A block's buffer has been dropped. Commands may still hold the block.
    #[inline]
    pub(super) fn dropped(&self, size: usize) {
        self.state.lock().in_use -= size;
    }

    /// A dropped block will not come back, because it was exported.
    pub(super) fn disown(&self, size: usize) {
        self.state.lock().held -= size;
    }

    /// No command names the block any more.
    #[inline]
    pub(super) fn recycle(&self, block: Block<S::Raw>) {
        self.update(|state| state.recycle(block));
    }

    /// `dropped` and `recycle` in one step, for a buffer that no command holds.
    #[inline]
    pub(super) fn drop_and_recycle(&self, block: Block<S::Raw>) {
        self.update(|state| {
            state.in_use -= block.size;
            state.recycle(block);
        });
    }

    pub(super) fn begin_launch(&self) -> u64 {
        self.state.lock().epochs.begin_launch()
    }

    pub(super) fn end_launches(&self, epoch: u64, count: usize) {
        self.update(|State { epochs, cache, .. }| {
            epochs.end_launches(epoch, count, |it| cache.put(it));
        });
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
        self.release_down_to(self.limit, None);
    }

    /// Like `release_surplus`, but may wait.
    pub(super) fn release_surplus_patiently(&self) {
        self.release_down_to(self.limit, Some(Deadline::patience()));
    }

    pub(crate) fn trim(&self) {
        self.release_down_to(0, Some(Deadline::patience()));
    }

    pub(crate) fn close(&self, patience: Option<Deadline>) {
        self.state.lock().closed = true;
        self.dispose(patience);
    }

    pub(crate) fn may_wait(&self) -> bool {
        self.supplier.may_wait()
    }

    pub(crate) fn statistics(&self) -> MemoryStatistics {
        let state = self.state.lock();
        let (bytes_in_use, bytes_cached) = (state.in_use, state.cache.bytes());
        MemoryStatistics {
            bytes_in_use,
            bytes_pending: state.held - bytes_in_use - bytes_cached,
            bytes_cached,
            peak_bytes: state.peak,
            cache_hits: state.hits,
            cache_misses: state.misses,
        }
    }

    fn evict_above(&self, limit: usize) -> Option<Parts<S::Raw>> {
        let mut state = self.state.lock();
        let block = state.has_surplus(limit).then(|| state.cache.evict())??;
        state.held -= block.size;
        Some(block.into_parts())
    }

    fn release_down_to(&self, limit: usize, patience: Option<Deadline>) {
        while let Some(Parts { raw, size, reuse }) = self.evict_above(limit) {
            if let Some(raw) = self.supplier.release(raw, patience) {
                return self.update(|state| {
                    state.held += size;
                    state.cache.put(Block::new(raw, size, reuse));
                });
            }
        }
    }

    #[cold]
    fn dispose(&self, patience: Option<Deadline>) {
        while let Some(block) = self.evict_above(0) {
            if let Some(raw) = self.supplier.release(block.raw, patience) {
                self.supplier.park(raw);
            }
        }
    }
}

impl<B> State<B> {
    #[inline]
    fn recycle(&mut self, block: Block<B>) {
        if let Some(block) = self.epochs.defer(block) {
            self.cache.put(block);
        }
    }

    #[inline]
    fn has_surplus(&self, limit: usize) -> bool {
        self.cache.has_unwanted() || self.held - self.in_use > limit
    }
}

#[cfg(test)]
mod tests;
