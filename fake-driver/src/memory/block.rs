//! The real memory behind an allocation.

use std::alloc::{self, Layout};
use std::io;
use std::ops::Range;
use std::os::fd::RawFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};

use ze_validate::system::foreign::{PAGE, system_page};

use super::mapping::{ANONYMOUS, Mapping, PRIVATE};
use super::poison;
use super::shared_file::{Contents, SharedFile};

/// Unused bytes after a block, so that a pointer just past its end is never in another.
const GAP: usize = 256;
/// A block of this size has its poison mapped, and a smaller one has it written.
const LARGE: usize = 16 << 10;
/// Of a larger block only this much is poisoned, and the rest is zeroes.
const POISONED: usize = 16 << 20;
/// How much of a freed block stays in memory, with its poison.
const KEPT: usize = 256 << 10;

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

/// How a block stands to the host's own loads and stores.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Exposure {
    /// Nothing faults.
    Open,
    /// A store to the pages around it faults, and any access once it is freed.
    Fenced,
    /// Every access faults. Its bytes are somewhere else.
    Hidden,
}

/// Memory that the program knows by its address, and may read and write at any time.
///
/// So may running kernels. Whoever does so without order has a race of their own, which can spoil
/// only these plain bytes.
pub(crate) struct Block {
    start: NonNull<u8>,
    size: usize,
    /// The size with the gap.
    extent: usize,
    backing: Backing,
    exposure: Exposure,
    /// The addresses that the program knows it by, if it is hidden.
    front: Option<Mapping>,
}

enum Backing {
    Pages {
        _mapping: Mapping,
        /// Whether a file is mapped in place of some.
        shows_file: AtomicBool,
    },
    Heap(Layout),
}

// SAFETY: a block owns its memory, which belongs to no thread.
unsafe impl Send for Block {}
// SAFETY: it lends no reference to its bytes, and they stay mapped for as long as it lives.
unsafe impl Sync for Block {}

impl Block {
    /// Zeroes in pages of their own. `alignment` is a power of two.
    pub(crate) fn in_pages(size: usize, alignment: usize) -> Option<Self> {
        Self::exposed(size, alignment, Exposure::Open)
    }

    /// Like [`Self::in_pages`].
    pub(super) fn exposed(size: usize, alignment: usize, exposure: Exposure) -> Option<Self> {
        let page = system_page();
        let body = size.max(1).checked_next_multiple_of(page)?;
        let extent = match exposure {
            Exposure::Open => size.checked_add(GAP)?.checked_next_multiple_of(page)?,
            Exposure::Fenced | Exposure::Hidden => body.checked_add(page)?,
        };
        let public = |protection| Mapping::public(extent, alignment, protection);
        let (mapping, front) = match exposure {
            Exposure::Open => (public(READ_WRITE)?, None),
            Exposure::Fenced => (public(libc::PROT_READ)?, None),
            Exposure::Hidden => {
                (Mapping::private(body, READ_WRITE)?, Some(public(libc::PROT_NONE)?))
            }
        };
        let (start, backing) =
            (mapping.start, Backing::Pages { _mapping: mapping, shows_file: false.into() });
        Some(Self { start, size, extent, backing, exposure, front }).filter(Self::unseal)
    }

    /// Poisoned memory that shares its pages, for when there are very many blocks.
    pub(super) fn on_heap(size: usize, alignment: usize) -> Option<Self> {
        let layout = Layout::from_size_align(size.checked_add(GAP)?, alignment).ok()?;
        // SAFETY: the gap makes the size positive.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })?;
        let (extent, backing) = (layout.size(), Backing::Heap(layout));
        let block = Self { start, size, extent, backing, exposure: Exposure::Open, front: None };
        block.poison();
        Some(block)
    }

    pub(crate) fn base(&self) -> usize {
        self.front.as_ref().map_or(self.start, |front| front.start).as_ptr().expose_provenance()
    }

    pub(crate) fn exposure(&self) -> Exposure {
        self.exposure
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn range(&self) -> Range<usize> {
        self.base()..self.base() + self.size
    }

    pub(crate) fn gap_end(&self) -> usize {
        self.base() + self.extent
    }

    /// Whether nothing else lives in the pages that it touches.
    pub(crate) fn owns_pages(&self) -> bool {
        matches!(self.backing, Backing::Pages { .. })
    }

    /// The bytes at `range`, which is inside the block.
    pub(crate) fn bytes(&self, range: Range<usize>) -> NonNull<[u8]> {
        assert!(self.base() <= range.start && range.end <= self.range().end, "not of this block");
        // SAFETY: the offset is within the block.
        NonNull::slice_from_raw_parts(
            unsafe { self.start.add(range.start - self.base()) },
            range.len(),
        )
    }

    pub(crate) fn read(&self, address: usize, into: &mut [u8]) {
        let from = self.bytes(address..address + into.len()).cast::<u8>();
        // SAFETY: both have that many bytes, and no reference points into a block.
        unsafe { from.as_ptr().copy_to_nonoverlapping(into.as_mut_ptr(), into.len()) };
    }

    pub(crate) fn write(&self, address: usize, from: &[u8]) {
        let into = self.bytes(address..address + from.len()).cast::<u8>();
        // SAFETY: as in `read`.
        unsafe { into.as_ptr().copy_from_nonoverlapping(from.as_ptr(), from.len()) };
    }

    fn fill_first(&self, size: usize, byte: u8) {
        // SAFETY: the block owns at least this much.
        unsafe { self.start.write_bytes(byte, size.min(self.size)) };
    }

    /// Maps something else in place of the pages that `range` touches.
    fn replace(
        &self,
        range: Range<usize>,
        flags: i32,
        file: RawFd,
        offset: usize,
    ) -> io::Result<()> {
        let Backing::Pages { shows_file, .. } = &self.backing else {
            return Err(io::ErrorKind::Unsupported.into());
        };
        shows_file.fetch_or(flags != ANONYMOUS, Ordering::Relaxed);
        let (start, flags) = (self.bytes(range.clone()).as_ptr().cast(), flags | libc::MAP_FIXED);
        // SAFETY: the pages are the block's, and none of our files can shrink.
        let pages = unsafe {
            libc::mmap(start, range.len(), READ_WRITE, flags, file, offset as libc::off_t)
        };
        if pages == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// Maps `file`, from `offset`, in place of the pages at `range`.
    pub(crate) fn share(
        &self,
        range: Range<usize>,
        file: &SharedFile,
        offset: usize,
    ) -> io::Result<()> {
        assert!(offset + range.len() <= file.size, "a page past the end of a file would fault");
        self.replace(range, libc::MAP_SHARED, file.descriptor(), offset)
    }

    /// Moves the contents of a block that owns its pages into a file, at the same address.
    pub(super) fn move_into_file(&self, contents: Contents) -> io::Result<SharedFile> {
        let (file, mut page) = (SharedFile::new(contents, self.size)?, vec![0; PAGE]);
        for offset in (0..self.size).step_by(PAGE) {
            let piece = &mut page[..PAGE.min(self.size - offset)];
            self.read(self.base() + offset, piece);
            // Pages that were never written stay free of cost.
            if piece != &[0; PAGE][..piece.len()] {
                file.write(offset, piece)?;
            }
        }
        self.share(self.range(), &file, 0).map(|()| file)
    }

    /// Puts new pages in place of those at `range`, which also ends any sharing.
    pub(crate) fn clear(&self, range: Range<usize>) {
        // If the system refuses, the old pages do as well.
        let _ = self.replace(range, ANONYMOUS, -1, 0);
    }

    /// Gives it the poison of new memory.
    pub(super) fn poison(&self) {
        let size = self.size.min(POISONED);
        let range = self.base()..self.base() + size;
        let map = || self.replace(range, PRIVATE, poison::template(size)?, 0);
        if size < LARGE || !self.owns_pages() || map().is_err() {
            self.fill_first(size, poison::NEW);
        }
    }

    /// Makes a block that was freed as good as new.
    pub(super) fn renew(&self) {
        self.unseal();
        self.poison();
    }

    /// Poisons a block that was freed, and gives back most of a large one.
    pub(super) fn spoil(&self) {
        if let Backing::Pages { shows_file, .. } = &self.backing
            && (shows_file.swap(false, Ordering::Relaxed) || self.size > KEPT)
        {
            self.clear(self.range());
        }
        self.fill_first(self.footprint(), poison::FREED);
    }

    /// The memory that a spoiled block holds on to.
    pub(super) fn footprint(&self) -> usize {
        if self.owns_pages() { self.extent.min(KEPT) } else { self.extent }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Backing::Heap(layout) = self.backing {
            // SAFETY: this is the allocation that `on_heap` made.
            unsafe { alloc::dealloc(self.start.as_ptr(), layout) };
        }
    }
}
