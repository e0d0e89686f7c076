//! Recycling events.
//!
//! Users, signalling commands and waiting commands all hold a [`Lease`]. A command lets go only
//! when it retires, so the last lease of an event proves that nothing can see it being reset.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::event_supply::{Pools, Supply};
use super::gates::ClosedGate;
use crate::ledger::Origin;
use crate::raw::{Flavor, RawContext, RawEvent};
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Mutex, SpinLock, is_only};
use crate::{Error, Result};

/// Threads take from different shelves, so that they share no cache line.
const SHELVES: usize = 32;

/// A shelf that holds more than this many pools' worth of events drops all but one pool's worth.
const SPARE_POOLS: usize = 4;

/// The events of one flavour in one context.
#[derive(Debug)]
pub(crate) struct EventPool {
    shelves: [Arc<Shelf>; SHELVES],
    supply: Mutex<Supply<Pools>>,
}

/// Spare events, reset and ready. Filled by dropped leases; drained by `take`, `trim` and `close`.
#[derive(Debug)]
#[repr(align(128))]
struct Shelf {
    needs_reset: bool,
    pool_size: usize,
    /// None once the context is closed.
    spare: SpinLock<Option<Vec<Arc<Slot>>>>,
}

#[derive(Debug)]
struct Slot {
    raw: RawEvent,
    /// The host has signalled it, or a command will.
    fired: AtomicBool,
    /// Set from the first wait of a command until the host signals it. The flag spares a drop the lock.
    is_gate: AtomicBool,
    gate: SpinLock<Option<ClosedGate>>,
    /// None for an imported event, which is never pooled. A spare slot and its shelf hold each
    /// other until the pool ends, which saves a count up and down on every use.
    home: Option<Arc<Shelf>>,
}

/// A share in an event. The last one recycles it.
#[derive(Clone, Debug)]
pub(crate) struct Lease {
    /// Only `drop` takes it.
    slot: Option<Arc<Slot>>,
}

impl EventPool {
    pub(crate) fn new(context: &Arc<RawContext>, flavor: Flavor, pool_size: u32) -> Self {
        let shelf = |_| {
            let (needs_reset, pool_size) = (flavor != Flavor::Counter, pool_size as usize);
            Arc::new(Shelf { needs_reset, pool_size, spare: SpinLock::new(Some(Vec::new())) })
        };
        Self {
            shelves: std::array::from_fn(shelf),
            supply: Mutex::new(Supply::new(context, flavor, pool_size)),
        }
    }

    /// An event that has not fired.
    #[inline]
    pub(crate) fn take(&self, origin: Origin) -> Result<Lease> {
        let shelf = &self.shelves[shelf_of_this_thread()];
        let spare = shelf.spare.lock().as_mut().ok_or_else(Error::closed)?.pop();
        let slot = match spare {
            Some(slot) => slot,
            None => self.new_slot(shelf, origin)?,
        };
        slot.raw.reissue(origin);
        Ok(Lease { slot: Some(slot) })
    }

    #[cold]
    fn new_slot(&self, shelf: &Arc<Shelf>, origin: Origin) -> Result<Arc<Slot>> {
        Ok(Slot::new(self.supply.lock().create_event(origin)?, Some(Arc::clone(shelf))))
    }

    /// Destroys the spare events, and with them each pool that has no other.
    pub(crate) fn trim(&self) {
        for shelf in &self.shelves {
            let spare = shelf.spare.lock().as_mut().map(mem::take);
            drop(spare);
        }
    }

    /// Like `trim`; and events that are still leased will be destroyed when they come back.
    pub(crate) fn close(&self) {
        for shelf in &self.shelves {
            let spare = shelf.spare.lock().take();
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
fn shelf_of_this_thread() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static SHELF: usize = THREADS.fetch_add(1, Ordering::Relaxed) % SHELVES);
    SHELF.with(|shelf| *shelf)
}

impl Shelf {
    /// Keeping the events of the oldest pools lets the other pools go entirely.
    #[cold]
    fn keep_oldest(&self, mut slots: Vec<Arc<Slot>>) {
        slots.sort_by_key(|slot| slot.raw.pool_age());
        slots.truncate(self.pool_size);
        if let Some(spare) = &mut *self.spare.lock() {
            spare.append(&mut slots);
        }
    }
}

impl Slot {
    fn new(raw: RawEvent, home: Option<Arc<Shelf>>) -> Arc<Self> {
        let (fired, is_gate) = (AtomicBool::new(false), AtomicBool::new(false));
        Arc::new(Self { raw, fired, is_gate, gate: SpinLock::new(None), home })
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
        }
        true
    }

    /// Puts the slot on its shelf, or else destroys it. It must have no other owner.
    #[inline]
    fn give_back(self: Arc<Self>) {
        let Some(home) = self.home.as_ref().filter(|_| self.reset()) else { return };
        // SAFETY: the slot keeps its shelf alive until it is pushed. From then on the pool does: the
        // shelf is still open, and the pool's drop must wait for this lock to close it.
        let mut guard = unsafe { &*Arc::as_ptr(home) }.spare.lock();
        let Some(spare) = &mut *guard else { return };
        let crowded = (spare.len() >= SPARE_POOLS * home.pool_size).then(|| Arc::clone(home));
        spare.push(self);
        if let Some(shelf) = crowded {
            let all = mem::take(spare);
            drop(guard);
            shelf.keep_oldest(all);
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
        !self.is_last() || self.slot().is_gate.load(Ordering::Relaxed)
    }

    /// Does now the reset that dropping this lease would do. Nothing but that drop may follow.
    #[inline]
    pub(crate) fn reset_if_last(&self) {
        if self.is_last() {
            self.slot().reset();
        }
    }

    /// A command has been given the event to signal.
    pub(crate) fn will_fire(&self) {
        self.slot().fired.store(true, Ordering::Relaxed);
    }

    /// A command is about to wait for the host to signal the event.
    pub(crate) fn hold_gate(&self, close: impl FnOnce() -> ClosedGate) {
        let mut gate = self.slot().gate.lock();
        if !self.slot().fired.load(Ordering::Relaxed) {
            gate.get_or_insert_with(close);
            self.slot().is_gate.store(true, Ordering::Relaxed);
        }
    }

    /// Signals a user event, unless that has been done.
    #[inline]
    pub(crate) fn signal_from_host(&self) -> Result<()> {
        let slot = self.slot();
        let mut gate = slot.gate.lock();
        if !slot.fired.load(Ordering::Relaxed) {
            slot.raw.signal()?;
            slot.fired.store(true, Ordering::Relaxed);
            slot.is_gate.store(false, Ordering::Relaxed);
            *gate = None;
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
