//! The real memory behind an allocation.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::{io, slice};

use super::foreign::{PAGE, system_page};
use super::{Contents, SharedFile, window};

/// Unused bytes after a block, so that a pointer just past its end is never in another.
const GAP: usize = 256;
/// Of a larger block only this much is poisoned, so that the rest costs nothing until it is used.
const POISONED: usize = 16 << 20;
/// How much of a freed block stays in memory, with its poison.
const KEPT: usize = 256 << 10;

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;
const ANONYMOUS: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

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
    Pages {
        start: *mut libc::c_void,
        size: usize,
        /// Whether a file was ever mapped in their place.
        shows_file: bool,
    },
    Heap(Layout),
    /// Part of another block.
    Borrowed,
}

// SAFETY: a block owns its memory, which belongs to no thread.
unsafe impl Send for Block {}

impl Block {
    /// Poisoned memory in pages of its own. `alignment` is a power of two.
    pub(crate) fn in_pages(size: usize, alignment: usize) -> Option<Self> {
        Self::untouched(size, alignment).map(Self::renewed)
    }

    /// Like [`Self::in_pages`], with zeroes that cost nothing until they are written.
    pub(crate) fn untouched(size: usize, alignment: usize) -> Option<Self> {
        let page = system_page();
        let extent = size.checked_add(GAP)?.checked_next_multiple_of(page)?;
        let mapped = extent.checked_add(alignment.saturating_sub(page))?;
        let hint = ptr::without_provenance_mut(window::next(mapped));
        // SAFETY: a new anonymous mapping touches nothing that exists.
        let pages = unsafe { libc::mmap(hint, mapped, READ_WRITE, ANONYMOUS, -1, 0) };
        if pages == libc::MAP_FAILED {
            return None;
        }
        let start = NonNull::new(pages.cast::<u8>().map_addr(|it| it.next_multiple_of(alignment)))?;
        let backing = Backing::Pages { start: pages, size: mapped, shows_file: false };
        Some(Self { start, size, extent, backing })
    }

    /// The contents of `file`, shared with whoever else maps it.
    pub(crate) fn of_file(file: &SharedFile, alignment: usize) -> io::Result<Self> {
        let mut block = Self::untouched(file.size, alignment).ok_or(io::ErrorKind::OutOfMemory)?;
        block.show(block.range(), file, 0).map(|()| block)
    }

    /// Poisoned memory that shares its pages, for when there are very many blocks.
    pub(crate) fn on_heap(size: usize, alignment: usize) -> Option<Self> {
        let layout = Layout::from_size_align(size.checked_add(GAP)?, alignment).ok()?;
        // SAFETY: the gap makes the size positive.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })?;
        Some(Self { start, size, extent: layout.size(), backing: Backing::Heap(layout) }.renewed())
    }

    /// The whole pages at `range`, as a block that is never poisoned and has no gap.
    ///
    /// # Safety
    ///
    /// It is dropped before the block that owns the pages.
    pub(super) unsafe fn view(&self, range: Range<usize>) -> Self {
        let (start, size) = (self.pointer_to(&range), range.len());
        Self { start, size, extent: size, backing: Backing::Borrowed }
    }

    /// Shortens a view to end at `address`, and returns the rest.
    pub(super) fn split_off(&mut self, address: usize) -> Self {
        assert!(self.is_borrowed(), "only a view can be split");
        // SAFETY: the rest lives as long as this view would have.
        let rest = unsafe { self.view(address..self.range().end) };
        self.size -= rest.size;
        self.extent = self.size;
        rest
    }

    fn pointer_to(&self, range: &Range<usize>) -> NonNull<u8> {
        let is_inside = self.base() <= range.start && range.end <= self.range().end;
        assert!(is_inside && !matches!(self.backing, Backing::Heap(_)), "not pages of this block");
        self.start.with_addr(range.start.try_into().expect("a block is not at address 0"))
    }

    /// Maps `file`, from `offset`, in place of the pages at `range`.
    pub(super) fn show(
        &mut self,
        range: Range<usize>,
        file: &SharedFile,
        offset: usize,
    ) -> io::Result<()> {
        assert!(offset + range.len() <= file.size, "a page past the end of a file would fault");
        let (start, flags) =
            (self.pointer_to(&range).as_ptr().cast(), libc::MAP_SHARED | libc::MAP_FIXED);
        if let Backing::Pages { shows_file, .. } = &mut self.backing {
            *shows_file = true;
        }
        // SAFETY: the pages are the block's, and the file cannot shrink.
        let pages = unsafe {
            libc::mmap(
                start,
                range.len(),
                READ_WRITE,
                flags,
                file.descriptor(),
                offset as libc::off_t,
            )
        };
        if pages == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// Moves the contents of a block that owns its pages into a file, at the same address.
    pub(crate) fn move_into_file(&mut self, contents: Contents) -> io::Result<SharedFile> {
        let file = SharedFile::new(contents, self.size)?;
        for (index, piece) in self.bytes().chunks(PAGE).enumerate() {
            // Pages that were never written stay free of cost.
            if piece != &[0; PAGE][..piece.len()] {
                file.write(index * PAGE, piece)?;
            }
        }
        self.show(self.range(), &file, 0).map(|()| file)
    }

    /// Puts new pages in place of the block's, which also ends any sharing.
    pub(super) fn clear(&mut self) {
        let start = self.pointer_to(&self.range()).as_ptr().cast();
        // SAFETY: the pages are the block's.
        unsafe { libc::mmap(start, self.extent, READ_WRITE, ANONYMOUS | libc::MAP_FIXED, -1, 0) };
    }

    pub(crate) fn range(&self) -> Range<usize> {
        self.base()..self.base() + self.size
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
        matches!(self.backing, Backing::Borrowed)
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
        let poisoned = if self.owns_pages() { self.size.min(KEPT) } else { self.size };
        if poisoned < self.size || matches!(self.backing, Backing::Pages { shows_file: true, .. }) {
            self.clear();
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
            Backing::Pages { start, size, .. } => unsafe {
                libc::munmap(start, size);
            },
            // SAFETY: this is the allocation that `on_heap` made.
            Backing::Heap(layout) => unsafe { alloc::dealloc(self.start.as_ptr(), layout) },
            Backing::Borrowed => {}
        }
    }
}
