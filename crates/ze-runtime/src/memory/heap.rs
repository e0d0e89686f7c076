//! The caching allocator's policy: when to reuse, to wait, to ask the driver and to give back.
//!
//! Each byte that the driver gave is *in use* by a buffer, *pending* (dropped, but within reach of
//! work in flight) or *cached*. The limit bounds pending and cached bytes together.

use std::any::Any;
use std::sync::Weak;
use std::time::Duration;

use super::block::{Block, Parts};
use super::cache::Cache;
use super::epochs::Epochs;
use crate::deadline::Deadline;
use crate::ledger::Origin;
use crate::queue::Ticket;
use crate::raw::Place;
use crate::sync::{self, SpinLock};
use crate::{Error, ErrorKind, Result};

/// How often a long wait for memory looks for a gate that has closed.
const GATE_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// The sizes that a new block may have.
#[derive(Clone, Copy, Debug)]
pub(super) struct Size {
    pub(super) least: usize,
    /// Rounded up for reuse.
    pub(super) best: usize,
}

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

    /// Waits for the launches that keep blocks parked, and says whether there were any.
    fn drain(&self, deadline: Deadline) -> bool;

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
    /// Dropped images, which commands may still hold. Filled by `expect_release`.
    releasing: Vec<Weak<dyn Any + Send + Sync>>,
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
        let state = State {
            epochs,
            cache,
            releasing: Vec::new(),
            in_use: 0,
            held: 0,
            peak: 0,
            hits: 0,
            misses: 0,
            closed: false,
        };
        Self { supplier, progress, limit, state: SpinLock::new(state) }
    }

    #[inline]
    pub(super) fn allocate(
        &self,
        place: Place,
        size: Size,
        origin: Origin,
    ) -> Result<Block<S::Raw>> {
        match self.reuse(place, size.least)? {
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
        state.in_use += block.size;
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
        size: Size,
        origin: Origin,
    ) -> Result<Block<S::Raw>> {
        // Leave room under the limit for this block, unless it could never fit.
        let room = self.limit.checked_sub(size.best).unwrap_or(self.limit);
        let deadline = Deadline::patience();
        self.progress.poll()?;
        loop {
            if let Some(block) = self.reuse(place, size.least)? {
                return Ok(block);
            }
            let must_wait = self.statistics().bytes_pending > room && self.supplier.may_wait();
            if !must_wait || !self.progress.retire_some(deadline)? {
                break;
            }
        }
        self.release_down_to(room, Some(Deadline::patience()));
        let allocate = |size| self.supplier.allocate(place, size, origin).map(|raw| (raw, size));
        let (raw, size) = match allocate(size.best) {
            Err(failure) if is_full(&failure) => self.retry_with_room(|| allocate(size.least)),
            allocated => allocated,
        }?;
        self.state.lock().misses += 1;
        self.adopt(size);
        Ok(Block::new(raw, size, Some(place)))
    }

    /// Creates something in the driver's memory, making room if that is full.
    pub(crate) fn with_room<T>(&self, create: impl Fn() -> Result<T>) -> Result<T> {
        match create() {
            Err(failure) if is_full(&failure) => self.retry_with_room(create),
            created => created,
        }
    }

    /// Trims and tries again, for as long as work in flight holds dropped memory. It outwaits the work
    /// from before the call. For later work, and while the device may be waiting for the host, its
    /// patience is bounded.
    fn retry_with_room<T>(&self, create: impl Fn() -> Result<T>) -> Result<T> {
        let mut patience = Deadline::patience();
        let earlier = [self.progress.last_commands(), self.supplier.launches()].concat();
        loop {
            // Before the attempt, or memory that another thread retires after it would be missed.
            let is_hopeful = self.expects_memory();
            self.trim();
            let is_hopeful =
                self.supplier.drain(Deadline::after(GATE_CHECK_INTERVAL)) || is_hopeful;
            if earlier.iter().any(|it| !it.is_known_complete() && it.can_complete())
                && self.supplier.may_wait()
            {
                patience = Deadline::patience();
            }
            let result = create();
            if !result.as_ref().is_err_and(is_full) || !is_hopeful || patience.has_passed() {
                return result;
            }
            self.progress.retire_some(Deadline::after(GATE_CHECK_INTERVAL))?;
            sync::yield_now();
        }
    }

    fn expects_memory(&self) -> bool {
        let has_images = self.state.lock().releasing.iter().any(|it| it.strong_count() > 0);
        has_images || self.statistics().bytes_pending > 0
    }

    /// An object that takes memory has been dropped, and goes with the last command that holds it.
    pub(crate) fn expect_release(&self, object: Weak<dyn Any + Send + Sync>) {
        let releasing = &mut self.state.lock().releasing;
        releasing.retain(|object| object.strong_count() > 0);
        releasing.push(object);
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

fn is_full(failure: &Error) -> bool {
    failure.kind() == ErrorKind::OutOfMemory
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
