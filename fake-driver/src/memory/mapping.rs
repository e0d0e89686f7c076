//! Pages from the system.

use std::ptr::{self, NonNull};

use ze_validate::system::foreign::system_page;

use super::arena;

pub(super) const PRIVATE: i32 = libc::MAP_PRIVATE | libc::MAP_NORESERVE;
pub(super) const ANONYMOUS: i32 = PRIVATE | libc::MAP_ANONYMOUS;

/// Pages of zeroes, which go back to the system with it.
pub(super) struct Mapping {
    pages: *mut libc::c_void,
    size: usize,
    /// The first address with the alignment that was asked for.
    pub start: NonNull<u8>,
}

impl Mapping {
    /// `size` bytes of whole pages that the program knows by their address, which is in the arena.
    pub(super) fn public(size: usize, alignment: usize, protection: i32) -> Option<Self> {
        let size = size.checked_add(alignment.saturating_sub(system_page()))?;
        let hint = arena::next(size);
        Self::at(hint, size, alignment, protection).inspect(|it| arena::note(hint, it.pages.addr()))
    }

    /// `size` bytes of whole pages that only the simulator knows of.
    pub(super) fn private(size: usize, protection: i32) -> Option<Self> {
        Self::at(0, size, 1, protection)
    }

    fn at(hint: usize, size: usize, alignment: usize, protection: i32) -> Option<Self> {
        let hint = ptr::without_provenance_mut(hint);
        // SAFETY: a new anonymous mapping touches nothing that exists.
        let pages = unsafe { libc::mmap(hint, size, protection, ANONYMOUS, -1, 0) };
        if pages == libc::MAP_FAILED {
            return None;
        }
        let start = NonNull::new(pages.cast::<u8>().map_addr(|it| it.next_multiple_of(alignment)))?;
        Some(Self { pages, size, start })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: these are the pages that `at` mapped.
        unsafe { libc::munmap(self.pages, self.size) };
    }
}
