//! The *arena* is the addresses that blocks are mapped at: far from all else, and each used once.
//!
//! So a stale pointer is known for what it is, however long ago its region was forgotten.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use ze_guard::pages::{self, Allowed};
use ze_validate::system::foreign;

/// Just above the shadow memory of AddressSanitizer, which leaves the 64 TiB below the program's own
/// in one piece. After 4 TiB it starts again.
const START: usize = 0x1080_0000_0000;
const SIZE: usize = 0x400_0000_0000;

/// The bytes given out so far, to all instances.
static USED: AtomicUsize = AtomicUsize::new(0);
static HAS_LEFT: AtomicBool = AtomicBool::new(false);

/// Where to ask for `size` bytes of whole pages, or 0 for anywhere. The system may choose otherwise.
pub(super) fn next(size: usize) -> usize {
    if size < SIZE { START + USED.fetch_add(size, Ordering::Relaxed) % SIZE } else { 0 }
}

/// Notes that the system has answered a request for `hint` with `address`.
pub(super) fn note(hint: usize, address: usize) {
    HAS_LEFT.fetch_or(hint != address, Ordering::Relaxed);
}

/// Whether some block is somewhere else, as all are under ThreadSanitizer.
pub(crate) fn has_left_arena() -> bool {
    HAS_LEFT.load(Ordering::Relaxed)
}

/// Whether `address` has been given out.
pub(crate) fn is_in_arena(address: usize) -> bool {
    address.wrapping_sub(START) < USED.load(Ordering::Relaxed).min(SIZE)
}

/// Whether `address` was in a block that no longer exists.
pub(crate) fn was_freed(address: usize) -> bool {
    is_in_arena(address) && !foreign::is_mapped(address, 1)
}

/// Puts a page where a block once was, so that a stray access to `address` can go on.
pub(crate) fn map_stray_page(address: usize) -> bool {
    let page = pages::around(address..address + 1);
    let start = std::ptr::without_provenance_mut(page.start);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: it replaces nothing.
    unsafe {
        libc::mmap(start, page.len(), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) == start
    }
}

/// Lets an access to `address` go on, which is known to be in memory that the fake has closed.
pub(crate) fn open_page(address: usize) -> bool {
    // SAFETY: it denies nothing, and the page holds data.
    unsafe {
        pages::allow(pages::around(address..address + 1), Allowed::Everything)
            || map_stray_page(address)
    }
}
