//! Recycling events.
//!
//! Users, signalling commands and waiting commands all hold a [`Lease`]. A command lets go only
//! when it retires, so the last lease of an event proves that nothing can see it being reset.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use smallvec::SmallVec;

use super::command::Held;
use super::host_events::PendingHostEvent;
use super::pool_allocator::{PoolAllocator, Pools};
use crate::ledger::Origin;
use crate::raw::{Flavor, RawContext, RawEvent};
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Mutex, SpinLock, is_only};
use crate::{Error, Result};

/// Threads take from different free lists, so that they share no cache line.
const FREE_LISTS: usize = 32;

/// A free list with more than this many pools' worth of events drops all but one pool's worth.
const SPARE_POOLS: usize = 4;

/// The events of one flavour in one context.
#[derive(Debug)]
pub(crate) struct EventPool {
    free_lists: [Arc<FreeList>; FREE_LISTS],
    allocator: Mutex<PoolAllocator<Pools>>,
}

/// Spare events, reset and ready. Filled by dropped leases; drained by `take`, `trim` and `close`.
#[derive(Debug)]
#[repr(align(128))]
struct FreeList {
    needs_reset: bool,
    pool_size: usize,
    /// None once the context is closed.
    spare: SpinLock<Option<Slots>>,
}

/// A few lie in the free list itself, since a small allocation may share a cache line with another thread's.
type Slots = SmallVec<[Arc<Slot>; 8]>;

#[derive(Debug)]
struct Slot {
    raw: RawEvent,
    /// The host has signalled it, or a command will.
    fired: AtomicBool,
    /// Set from the first wait of a command until the host signals it. The flag spares a drop the lock.
    is_awaited: AtomicBool,
    pending: SpinLock<Option<PendingHostEvent>>,
    /// The immediate list that signalled it, from that command's end until the reset. Intel's driver
    /// writes to that list in the reset and in the first query. The flag spares a reset the lock.
    list: SpinLock<Option<Held>>,
    holds_list: AtomicBool,
    /// None for an imported event, which is never pooled. A spare slot and its free list hold
    /// each other until the pool ends, which saves a count up and down on every use.
    home: Option<Arc<FreeList>>,
}

/// A share in an event. The last one recycles it.
#[derive(Clone, Debug)]
pub(crate) struct Lease {
    /// Only `drop` takes it.
    slot: Option<Arc<Slot>>,
}

impl EventPool {
    pub(crate) fn new(context: &Arc<RawContext>, flavor: Flavor, pool_size: u32) -> Self {
        let free_list = |_| {
            let (needs_reset, pool_size) = (flavor != Flavor::Counter, pool_size as usize);
            Arc::new(FreeList { needs_reset, pool_size, spare: SpinLock::new(Some(Slots::new())) })
        };
        Self {
            free_lists: std::array::from_fn(free_list),
            allocator: Mutex::new(PoolAllocator::new(context, flavor, pool_size)),
        }
    }

    /// An event that has not fired.
    #[inline]
    pub(crate) fn take(&self, origin: Origin) -> Result<Lease> {
        let free_list = &self.free_lists[free_list_of_this_thread()];
        let spare = free_list.spare.lock().as_mut().ok_or_else(Error::closed)?.pop();
        let slot = match spare {
            Some(slot) => slot,
            None => self.new_slot(free_list, origin)?,
        };
        slot.raw.reissue(origin);
        Ok(Lease { slot: Some(slot) })
    }

    #[cold]
    fn new_slot(&self, free_list: &Arc<FreeList>, origin: Origin) -> Result<Arc<Slot>> {
        Ok(Slot::new(self.allocator.lock().create_event(origin)?, Some(Arc::clone(free_list))))
    }

    /// Destroys the spare events, and with them each pool that has no other.
    pub(crate) fn trim(&self) {
        for free_list in &self.free_lists {
            let spare = free_list.spare.lock().as_mut().map(mem::take);
            drop(spare);
        }
    }

    /// Like `trim`; and events that are still leased will be destroyed when they come back.
    pub(crate) fn close(&self) {
        for free_list in &self.free_lists {
            let spare = free_list.spare.lock().take();
            drop(spare);
        }
    }
}

impl Drop for EventPool {
    fn drop(&mut self) {
        self.close();
    }
}

#[inline]
fn free_list_of_this_thread() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static INDEX: usize = THREADS.fetch_add(1, Ordering::Relaxed) % FREE_LISTS);
    INDEX.with(|index| *index)
}

impl FreeList {
    /// Keeping the events of the oldest pools lets the other pools go entirely.
    #[cold]
    fn keep_oldest(&self, mut slots: Slots) {
        slots.sort_by_key(|slot| slot.raw.pool_age());
        slots.truncate(self.pool_size);
        if let Some(spare) = &mut *self.spare.lock() {
            spare.append(&mut slots);
        }
    }
}

impl Slot {
    fn new(raw: RawEvent, home: Option<Arc<FreeList>>) -> Arc<Self> {
        let (fired, is_awaited, holds_list, pending, list) = Default::default();
        Arc::new(Self { raw, fired, is_awaited, pending, list, holds_list, home })
    }

    /// Readies a pooled slot for its next use, if it can. It must have no other owner.
    #[inline]
    fn reset(&self) -> bool {
        let Some(home) = &self.home else { return false };
        if self.fired.load(Ordering::Relaxed) {
            // SAFETY: every command that used the event has retired, or it would hold a lease.
            if home.needs_reset && unsafe { self.raw.reset() }.is_err() {
                return false;
            }
            self.fired.store(false, Ordering::Relaxed);
            if self.holds_list.load(Ordering::Relaxed) {
                self.hold_list(None);
            }
        }
        true
    }

    #[inline(never)]
    fn hold_list(&self, list: Option<Held>) {
        self.holds_list.store(list.is_some(), Ordering::Relaxed);
        // Dropped after the unlock, since that may destroy a list.
        let _earlier = mem::replace(&mut *self.list.lock(), list);
    }

    /// Puts the slot on its free list, or else destroys it. It must have no other owner.
    #[inline]
    fn give_back(self: Arc<Self>) {
        let Some(home) = self.home.as_ref().filter(|_| self.reset()) else { return };
        // SAFETY: the slot keeps its free list alive until it is pushed. From then on the pool does:
        // the list is still open, and the pool's drop must wait for this lock to close it.
        let mut guard = unsafe { &*Arc::as_ptr(home) }.spare.lock();
        let Some(spare) = &mut *guard else { return };
        let crowded = (spare.len() >= SPARE_POOLS * home.pool_size).then(|| Arc::clone(home));
        spare.push(self);
        if let Some(free_list) = crowded {
            let all = mem::take(spare);
            drop(guard);
            free_list.keep_oldest(all);
        }
    }
}

impl Lease {
    pub(crate) fn unpooled(raw: RawEvent) -> Self {
        Self { slot: Some(Slot::new(raw, None)) }
    }

    #[inline]
    fn slot(&self) -> &Arc<Slot> {
        self.slot.as_ref().expect("a lease has its slot until it is dropped")
    }

    #[inline]
    pub(crate) fn raw(&self) -> &RawEvent {
        &self.slot().raw
    }

    /// Whether no other lease exists, or can come to exist but from this one.
    #[inline]
    fn is_last(&self) -> bool {
        is_only(self.slot())
    }

    /// Whether anything but this lease may care if the event is never signalled.
    #[inline]
    pub(crate) fn is_watched(&self) -> bool {
        !self.is_last() || self.slot().is_awaited.load(Ordering::Relaxed)
    }

    /// The command that signals the event has retired, and is about to drop this lease. The last lease
    /// resets the event now. If there are others, the event keeps the command's immediate `list`.
    #[inline]
    pub(super) fn retire(&self, list: Option<&Held>) {
        let slot = self.slot();
        if self.is_last() {
            slot.reset();
        } else if slot.home.as_ref().is_some_and(|home| home.needs_reset) {
            slot.hold_list(list.cloned());
        }
    }

    /// A command has been given the event to signal.
    pub(crate) fn will_fire(&self) {
        self.slot().fired.store(true, Ordering::Relaxed);
    }

    /// A command is about to wait for the host to signal the event.
    pub(crate) fn note_awaited(&self, count: impl FnOnce() -> PendingHostEvent) {
        let mut pending = self.slot().pending.lock();
        if !self.slot().fired.load(Ordering::Relaxed) {
            pending.get_or_insert_with(count);
            self.slot().is_awaited.store(true, Ordering::Relaxed);
        }
    }

    /// Signals a user event, unless that has been done.
    #[inline]
    pub(crate) fn signal_from_host(&self) -> Result<()> {
        let slot = self.slot();
        let mut pending = slot.pending.lock();
        if !slot.fired.load(Ordering::Relaxed) {
            slot.raw.signal()?;
            slot.fired.store(true, Ordering::Relaxed);
            slot.is_awaited.store(false, Ordering::Relaxed);
            *pending = None;
        }
        Ok(())
    }
}

impl Drop for Lease {
    /// If the last two leases drop at the same moment, neither may see that it is the last. The
    /// event is then destroyed instead of recycled, which is just as right.
    #[inline]
    fn drop(&mut self) {
        if self.is_last()
            && let Some(slot) = self.slot.take()
        {
            slot.give_back();
        }
    }
}
