//! Marks the handles that threads are inside exclusive calls on.
//!
//! The mark is made before the checker's lock is taken, since that lock would put the calls in a
//! row and hide the overlap.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

const SLOT_BITS: u32 = 10;
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// A busy handle, or 0. Two handles that share a slot go unchecked while both are busy.
static SLOTS: [AtomicU64; 1 << SLOT_BITS] = [const { AtomicU64::new(0) }; 1 << SLOT_BITS];

/// Keeps a handle marked until it is dropped.
pub(crate) struct Busy(Option<&'static AtomicU64>);

impl Busy {
    /// Marks a handle of the checker with this `number`. `None` if another thread has.
    ///
    /// One that `is_released` by the call is only looked at: the driver may give its value to another thread
    /// before this call has returned.
    #[inline]
    pub(crate) fn mark(number: u32, handle: usize, is_released: bool) -> Option<Self> {
        let key = handle as u64 ^ u64::from(number).wrapping_mul(SPREAD);
        let slot = &SLOTS[(key.wrapping_mul(SPREAD) >> (u64::BITS - SLOT_BITS)) as usize];
        // Two threads may both find the slot free. That is a miss, which costs less than an exchange.
        match slot.load(Ordering::Relaxed) {
            0 if !is_released => {
                slot.store(key, Ordering::Relaxed);
                linger();
                Some(Self(Some(slot)))
            }
            holder if holder == key => None,
            _ => Some(Self(None)),
        }
    }
}

/// Stays in a thread's 1st, 2nd, 4th and later marks for a while. Calls are so short that on few
/// cores two threads would seldom meet in one, and this costs a run only milliseconds in all.
#[inline]
fn linger() {
    thread_local! {
        static MARKS: Cell<u64> = const { Cell::new(1) };
    }
    if MARKS.with(|marks| marks.replace(marks.get() + 1)).is_power_of_two() {
        std::thread::sleep(Duration::from_micros(200));
    }
}

impl Drop for Busy {
    #[inline]
    fn drop(&mut self) {
        if let Some(slot) = self.0 {
            slot.store(0, Ordering::Relaxed);
        }
    }
}

/// Clears the marks of threads that a child process does not have.
pub(crate) fn clear() {
    SLOTS.iter().for_each(|slot| slot.store(0, Ordering::Relaxed));
}
