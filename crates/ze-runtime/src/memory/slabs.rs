//! Sub-allocation: small blocks share a few large allocations of the driver, called slabs.
//!
//! Shared memory is left out. It migrates by whole allocations, so the host could not touch one block
//! while the device used its neighbour.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::free_ranges::FreeRanges;
use crate::ledger::{Entry, Origin};
use crate::raw::{MemoryKind, Place, RawBlock, RawModule};

const LARGEST_PART: usize = 256 << 10;
/// Slabs grow fourfold from the one to the other.
const SLAB_SIZES: (usize, usize) = (2 << 20, 32 << 20);
/// The cache must miss this many small blocks of a place first, so that a small program takes no slab.
const MISSES_BEFORE_A_SLAB: usize = 4;

/// The memory behind a block.
#[derive(Debug)]
pub(crate) enum Memory {
    Whole(RawBlock),
    Part(Part),
    /// A variable of a module. As with the others, only a release gives it up: a command may still
    /// use it when the heap of a poisoned context is dropped.
    Global(RawBlock, ManuallyDrop<Arc<RawModule>>),
}

#[derive(Debug)]
pub(crate) struct Part {
    slab: Arc<RawBlock>,
    offset: usize,
    size: usize,
    entry: Entry,
}

/// The slabs of one context.
#[derive(Debug)]
pub(super) struct Slabs {
    slabs: Vec<Slab>,
    /// How many small blocks the cache has missed, for each place.
    misses: Vec<(Place, usize)>,
    /// No slab is larger, so that the limit on dropped memory keeps its meaning.
    limit: usize,
}

#[derive(Debug)]
struct Slab {
    raw: Arc<RawBlock>,
    size: usize,
    free: FreeRanges,
}

impl Memory {
    /// The driver's allocation that it lies in.
    #[inline]
    pub(super) fn allocation(&self) -> &RawBlock {
        match self {
            Self::Whole(raw) | Self::Global(raw, _) => raw,
            Self::Part(part) => &part.slab,
        }
    }

    #[inline]
    pub(super) fn pointer(&self) -> *mut c_void {
        match self {
            Self::Whole(raw) | Self::Global(raw, _) => raw.pointer(),
            Self::Part(part) => part.slab.pointer().wrapping_byte_add(part.offset),
        }
    }

    #[inline]
    pub(super) fn reissue(&self, origin: Origin) {
        match self {
            Self::Whole(raw) | Self::Global(raw, _) => raw.reissue(origin),
            Self::Part(part) => part.entry.reissue(origin),
        }
    }
}

impl Slabs {
    pub(super) fn new(limit: usize) -> Self {
        Self { slabs: Vec::new(), misses: Vec::new(), limit }
    }

    pub(super) fn spare_bytes(&self) -> usize {
        self.slabs.iter().map(|slab| slab.free.total()).sum()
    }

    /// A part of a slab that exists, if the block may be one.
    pub(super) fn take(&mut self, place: Place, size: usize, origin: Origin) -> Option<Memory> {
        let size = (size <= LARGEST_PART).then(|| size.next_multiple_of(RawBlock::ALIGNMENT))?;
        let mut slabs = self.slabs.iter_mut().filter(|slab| slab.raw.place() == place);
        slabs.find_map(|Slab { raw, free, .. }| {
            let (offset, ledger) = (free.take(size)?, raw.context().caller().ledger());
            let entry = ledger.shared_out(raw.serial(), origin);
            Some(Memory::Part(Part { slab: Arc::clone(raw), offset, size, entry }))
        })
    }

    /// Notes that the cache had no such block, and says whether the place has no slab yet.
    pub(super) fn note_miss(&mut self, place: Place, size: usize) -> bool {
        match self.misses.iter_mut().find(|(known, _)| *known == place) {
            _ if size > LARGEST_PART || place.kind == MemoryKind::Shared => {}
            Some((_, misses)) => *misses += 1,
            None => self.misses.push((place, 1)),
        }
        self.slabs.iter().all(|slab| slab.raw.place() != place)
    }

    /// The size of the slab to make for a block that found no room, if it is to have one.
    pub(super) fn next_size(&self, place: Place, size: usize) -> Option<usize> {
        let is_due =
            self.misses.iter().any(|&(it, misses)| it == place && misses > MISSES_BEFORE_A_SLAB);
        let sizes =
            self.slabs.iter().filter(|slab| slab.raw.place() == place).map(|slab| slab.size);
        let next = (4 * sizes.max().unwrap_or(0)).clamp(SLAB_SIZES.0, SLAB_SIZES.1).min(self.limit);
        let is_small = size <= LARGEST_PART && size.max(RawBlock::ALIGNMENT) <= next / 4;
        (is_due && is_small).then_some(next)
    }

    pub(super) fn add(&mut self, raw: RawBlock, size: usize) {
        self.slabs.push(Slab { raw: Arc::new(raw), size, free: FreeRanges::new(size) });
    }

    /// Gives the part's slab if that is now empty.
    pub(super) fn give_back(&mut self, part: Part) -> Option<RawBlock> {
        let Part { slab: raw, offset, size, entry } = part;
        raw.context().caller().ledger().taken_back(&entry);
        let index = self.slabs.iter().position(|slab| Arc::ptr_eq(&slab.raw, &raw))?;
        drop(raw);
        let slab = &mut self.slabs[index];
        slab.free.give_back(offset, size);
        (slab.free.total() == slab.size).then(|| Arc::into_inner(self.slabs.remove(index).raw))?
    }
}
