//! Marks the handles that threads are inside exclusive calls on.
//!
//! The mark is made before the instance's lock is taken, since that lock would put the calls in a
//! row and hide the overlap.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::objects::Id;

const SLOT_BITS: u32 = 10;

/// A busy handle, or 0. Two handles that share a slot go unchecked while both are busy.
static SLOTS: [AtomicU64; 1 << SLOT_BITS] = [const { AtomicU64::new(0) }; 1 << SLOT_BITS];

/// Keeps a handle marked until it is dropped.
pub(super) struct Busy(Option<&'static AtomicU64>);

impl Busy {
    /// Marks `id`, or returns it as the error if another thread has.
    #[inline]
    pub(super) fn mark(id: Id) -> Result<Self, Id> {
        let hash = id.bits().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOT_BITS);
        let slot = &SLOTS[hash as usize];
        // Two threads may both find the slot free. That is a miss, which costs less than an exchange.
        match slot.load(Ordering::Relaxed) {
            0 => {
                slot.store(id.bits(), Ordering::Relaxed);
                Ok(Self(Some(slot)))
            }
            holder if holder == id.bits() => Err(id),
            _ => Ok(Self(None)),
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        if let Some(slot) = self.0 {
            slot.store(0, Ordering::Relaxed);
        }
    }
}

/// Clears the marks of threads that a child process does not have.
pub(super) fn clear() {
    SLOTS.iter().for_each(|slot| slot.store(0, Ordering::Relaxed));
}
