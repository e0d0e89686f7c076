//! Closing a block to the host, and opening it again so that a stray access can go on.

use std::ops::Range;
use std::ptr;

use ze_guard::pages::{self, Allowed};

use super::arena;
use super::block::{Block, Exposure};
use super::mapping::ANONYMOUS;

/// A stray access to a hidden block opens this much of it, so that a long copy takes few faults.
const CHUNK: usize = 2 << 20;

impl Block {
    fn allow(&self, allowed: Allowed) -> bool {
        // SAFETY: the pages are the block's own, and the instance that fences blocks handles faults.
        self.exposure() != Exposure::Fenced
            || unsafe { pages::allow(pages::around(self.range()), allowed) }
    }

    /// Closes a fenced block that has been freed.
    pub(super) fn seal(&self) {
        self.allow(Allowed::Nothing);
    }

    /// Opens a fenced block, and says whether the system had room for that.
    pub(crate) fn unseal(&self) -> bool {
        self.allow(Allowed::Everything)
    }

    /// Lets the host at `address`, which is in or beside the block, and gives the pages that it opens.
    ///
    /// In a hidden block those hold a copy, so what the host stores there is lost.
    pub(crate) fn open(&self, address: usize) -> Option<Range<usize>> {
        let (body, page) = (pages::around(self.range()), pages::around(address..address + 1));
        if !body.contains(&address) {
            let is_ours =
                arena::is_in_arena(address) || (body.end..self.gap_end()).contains(&address);
            return (is_ours && arena::open_page(address)).then_some(page.start..page.start);
        }
        let start = address - (address - body.start) % CHUNK;
        let chunk = start..body.end.min(start + CHUNK);
        if self.exposure() != Exposure::Hidden {
            return arena::open_page(address).then_some(page);
        }
        // SAFETY: the pages are the block's front, which holds nothing.
        unsafe { pages::allow(chunk.clone(), Allowed::Everything) }.then_some(())?;
        let bytes = self.bytes(start..chunk.end.min(self.range().end));
        let front = ptr::with_exposed_provenance_mut(start);
        // SAFETY: the chunk has just been opened, and is apart from the block's bytes.
        unsafe { bytes.cast::<u8>().as_ptr().copy_to(front, bytes.len()) };
        Some(chunk)
    }

    /// Undoes [`Self::open`] in a hidden block.
    pub(crate) fn close(&self, pages: Range<usize>) {
        let start = ptr::with_exposed_provenance_mut(pages.start);
        // SAFETY: the pages are the block's front, which holds only a copy.
        unsafe {
            libc::mmap(start, pages.len(), libc::PROT_NONE, ANONYMOUS | libc::MAP_FIXED, -1, 0)
        };
    }
}
