//! Pages, and what the program may do with them.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use ze_validate::system::foreign;

/// What the program may do with a page.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Allowed {
    Nothing,
    Reading,
    Everything,
}

static OPENINGS: AtomicU64 = AtomicU64::new(0);

pub fn size() -> usize {
    foreign::system_page()
}

/// The pages that `range` reaches into.
pub fn around(range: Range<usize>) -> Range<usize> {
    let mask = size() - 1;
    range.start & !mask..range.end.saturating_add(mask) & !mask
}

/// The pages that `range` covers from end to end.
pub fn inside(range: Range<usize>) -> Range<usize> {
    let mask = size() - 1;
    let start = range.start.saturating_add(mask) & !mask;
    start..start.max(range.end & !mask)
}

/// Changes what is allowed in whole `pages`. It fails at the system's limit on mappings.
///
/// # Safety
///
/// The pages hold data, and whatever a later access is denied has to be handled as a fault.
pub unsafe fn allow(pages: Range<usize>, allowed: Allowed) -> bool {
    let protection = match allowed {
        Allowed::Nothing => libc::PROT_NONE,
        Allowed::Reading => libc::PROT_READ,
        Allowed::Everything => libc::PROT_READ | libc::PROT_WRITE,
    };
    let start = ptr::with_exposed_provenance_mut(pages.start);
    // SAFETY: the caller answers for the pages.
    let has_changed = unsafe { libc::mprotect(start, pages.len(), protection) } == 0;
    if allowed == Allowed::Everything {
        OPENINGS.fetch_add(1, Ordering::SeqCst);
    }
    has_changed
}

/// How often pages have been opened again. A fault from before the last time may be out of date.
pub(crate) fn openings() -> u64 {
    OPENINGS.load(Ordering::SeqCst)
}

/// Whether the byte at `address`, which nobody is changing, could be written.
pub(crate) fn is_writable(address: usize) -> bool {
    let byte = ptr::with_exposed_provenance_mut(address);
    // SAFETY: the byte keeps its value.
    unsafe { foreign::copy(byte, byte, 1) }
}
