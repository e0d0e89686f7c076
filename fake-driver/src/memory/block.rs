//! The real memory behind an allocation.

use std::alloc::{self, Layout};
use std::any::Any;
use std::ptr::{self, NonNull};
use std::slice;

use super::foreign::system_page;

/// Unused bytes after a block, so that a pointer just past its end is never in another.
const GAP: usize = 256;
/// Of a larger block only this much is poisoned, so that the rest costs nothing until it is used.
const POISONED: usize = 16 << 20;
/// How much of a freed block stays in memory, with its poison.
const KEPT: usize = 256 << 10;

/// Reads as a huge integer, and as a large negative float.
const NEW: u8 = 0xcd;
const FREED: u8 = 0xdd;

/// Memory that the program knows by its address, and may read and write at any time.
pub(crate) struct Block {
    start: NonNull<u8>,
    size: usize,
    /// The size with the gap.
    extent: usize,
    backing: Backing,
}

enum Backing {
    Pages { start: *mut libc::c_void, size: usize },
    Heap(Layout),
    Borrowed { _owner: Box<dyn Any + Send> },
}

// SAFETY: a block owns its memory, which belongs to no thread.
unsafe impl Send for Block {}

impl Block {
    /// Poisoned memory in pages of its own. `alignment` is a power of two.
    pub(crate) fn in_pages(size: usize, alignment: usize) -> Option<Self> {
        let page = system_page();
        let extent = size.checked_add(GAP)?.checked_next_multiple_of(page)?;
        let mapped = extent.checked_add(alignment.saturating_sub(page))?;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new anonymous mapping touches nothing that exists.
        let pages = unsafe { libc::mmap(ptr::null_mut(), mapped, protection, flags, -1, 0) };
        if pages == libc::MAP_FAILED {
            return None;
        }
        let start = NonNull::new(pages.cast::<u8>().map_addr(|it| it.next_multiple_of(alignment)))?;
        let backing = Backing::Pages { start: pages, size: mapped };
        Some(Self { start, size, extent, backing }.renewed())
    }

    /// Poisoned memory that shares its pages, for when there are very many blocks.
    pub(crate) fn on_heap(size: usize, alignment: usize) -> Option<Self> {
        let layout = Layout::from_size_align(size.checked_add(GAP)?, alignment).ok()?;
        // SAFETY: the gap makes the size positive.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })?;
        Some(Self { start, size, extent: layout.size(), backing: Backing::Heap(layout) }.renewed())
    }

    /// Memory that `owner` keeps mapped. It is never poisoned, and has no gap.
    ///
    /// # Safety
    ///
    /// The range stays mapped until `owner` is dropped, with the protection that its region says.
    pub(crate) unsafe fn from_mapping(
        start: NonNull<u8>,
        size: usize,
        owner: impl Any + Send,
    ) -> Self {
        Self { start, size, extent: size, backing: Backing::Borrowed { _owner: Box::new(owner) } }
    }

    pub(crate) fn base(&self) -> usize {
        self.start.as_ptr().expose_provenance()
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn extent(&self) -> usize {
        self.extent
    }

    /// Whether nothing else lives in the pages that it touches.
    pub(crate) fn owns_pages(&self) -> bool {
        matches!(self.backing, Backing::Pages { .. })
    }

    pub(crate) fn is_borrowed(&self) -> bool {
        matches!(self.backing, Backing::Borrowed { .. })
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the block owns the range. A program that touches it meanwhile has a race of its
        // own, which can spoil only these plain bytes.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.size) }
    }

    /// The block with the poison of new memory.
    pub(super) fn renewed(self) -> Self {
        // SAFETY: the block owns at least this much.
        unsafe { self.start.write_bytes(NEW, self.size.min(POISONED)) };
        self
    }

    /// Poisons a block of our own that was freed, and gives back most of a large one.
    pub(super) fn spoil(&mut self) {
        let mut poisoned = self.size;
        if self.owns_pages() {
            poisoned = self.size.min(KEPT);
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
            let (start, protection) =
                (self.start.as_ptr().cast(), libc::PROT_READ | libc::PROT_WRITE);
            // SAFETY: the pages are the block's. New ones also end any sharing with other processes.
            unsafe { libc::mmap(start, self.extent, protection, flags | libc::MAP_FIXED, -1, 0) };
        }
        self.bytes()[..poisoned].fill(FREED);
    }

    /// The memory that a spoiled block holds on to.
    pub(super) fn footprint(&self) -> usize {
        if self.owns_pages() { self.extent.min(KEPT) } else { self.extent }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        match self.backing {
            // SAFETY: this is the mapping that `in_pages` made.
            Backing::Pages { start, size } => unsafe {
                libc::munmap(start, size);
            },
            // SAFETY: this is the allocation that `on_heap` made.
            Backing::Heap(layout) => unsafe { alloc::dealloc(self.start.as_ptr(), layout) },
            Backing::Borrowed { .. } => {}
        }
    }
}
