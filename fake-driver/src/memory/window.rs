//! The addresses that blocks are mapped at: far from all else, and each used once.
//!
//! So a stale pointer is known for what it is, however long ago its region was forgotten.

use std::sync::atomic::{AtomicUsize, Ordering};

use ze_validate::system::foreign;

/// Between the shadow memory of sanitizers and the program's own. After 32 TiB it starts again.
const START: usize = 0x2000_0000_0000;
const SIZE: usize = 0x2000_0000_0000;

/// The bytes given out so far, to all instances.
static USED: AtomicUsize = AtomicUsize::new(0);

/// Where to ask for `size` bytes of whole pages, or 0 for anywhere. The system may choose otherwise.
pub(super) fn next(size: usize) -> usize {
    if size < SIZE { START + USED.fetch_add(size, Ordering::Relaxed) % SIZE } else { 0 }
}

/// Whether `address` was in a block that no longer exists.
pub(crate) fn was_freed(address: usize) -> bool {
    address.wrapping_sub(START) < USED.load(Ordering::Relaxed).min(SIZE)
        && !foreign::is_mapped(address, 1)
}
