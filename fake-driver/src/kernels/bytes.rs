//! The bytes of one allocation, as one thread of a launch reads and writes them.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use ze_spirv::{Bytes, Unwritten};

use crate::memory::Block;

/// The host, other launches and this one's other threads may use the same bytes meanwhile. Whoever
/// does so without order has a race that can spoil only those plain bytes. The executor also copies
/// the bytes around a store to its undo log while others may write them, but never uses those.
pub(super) struct BlockBytes {
    bytes: NonNull<[u8]>,
    unwritten: Option<Arc<Unwritten>>,
    /// Keeps `bytes` mapped. By the specification the program does that for its own memory.
    _block: Option<Arc<Block>>,
}

fn of_program(range: &Range<usize>) -> NonNull<[u8]> {
    let start = NonNull::new(ptr::with_exposed_provenance_mut(range.start));
    NonNull::slice_from_raw_parts(start.expect("nothing is mapped at 0"), range.len())
}

impl BlockBytes {
    pub(super) fn new(
        block: Option<Arc<Block>>,
        range: Range<usize>,
        unwritten: Option<Arc<Unwritten>>,
    ) -> Self {
        let bytes = block.as_ref().map_or_else(|| of_program(&range), |it| it.bytes(range.clone()));
        Self { bytes, unwritten, _block: block }
    }

    /// The first of `size` bytes that are all in the allocation.
    #[inline(always)]
    fn at(&self, offset: u64, size: usize) -> *mut u8 {
        let last = self.bytes.len().checked_sub(size);
        assert!(last.is_some_and(|last| offset <= last as u64), "the executor checks bounds");
        self.bytes.cast::<u8>().as_ptr().wrapping_add(offset as usize)
    }

    #[inline(always)]
    fn load_plainly(&mut self, offset: u64, size: u8) -> u64 {
        let mut value = [0; size_of::<u64>()];
        self.read(offset, &mut value[..size.into()]);
        u64::from_le_bytes(value)
    }
}

/// Evaluates `$body` with the `$size` bytes at `$pointer` as an atomic, or `$otherwise` if they are
/// misaligned, which the executor reports.
macro_rules! with_atomic {
    ($pointer:expr, $size:expr, |$atomic:ident| $body:expr, $otherwise:expr) => {
        with_atomic!(@ $pointer, $size, $atomic, $body, $otherwise, 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, 8 AtomicU64)
    };
    (@ $pointer:expr, $size:expr, $atomic:ident, $body:expr, $otherwise:expr, $($bytes:literal $type:ident),*) => {
        match ($pointer, $size) {
            $((pointer, $bytes) if pointer.cast::<$type>().is_aligned() => {
                // SAFETY: the bytes are aligned, and stay mapped for longer than this reference.
                let $atomic = unsafe { $type::from_ptr(pointer.cast()) };
                $body.into()
            })*
            _ => $otherwise,
        }
    };
}

impl Bytes for BlockBytes {
    #[inline(always)]
    fn read(&mut self, offset: u64, into: &mut [u8]) {
        // SAFETY: both have that many bytes, and no reference points into a block.
        unsafe {
            self.at(offset, into.len()).copy_to_nonoverlapping(into.as_mut_ptr(), into.len());
        };
    }

    #[inline(always)]
    fn write(&mut self, offset: u64, from: &[u8]) {
        // SAFETY: as in `read`.
        unsafe { self.at(offset, from.len()).copy_from_nonoverlapping(from.as_ptr(), from.len()) };
    }

    #[inline(always)]
    fn load(&mut self, offset: u64, size: u8) -> u64 {
        with_atomic!(
            self.at(offset, size.into()),
            size,
            |it| it.load(SeqCst),
            self.load_plainly(offset, size)
        )
    }

    #[inline(always)]
    fn compare_exchange(&mut self, offset: u64, size: u8, expected: u64, new: u64) -> u64 {
        with_atomic!(
            self.at(offset, size.into()),
            size,
            |it| it
                .compare_exchange(expected as _, new as _, SeqCst, SeqCst)
                .unwrap_or_else(|old| old),
            {
                self.write(offset, &new.to_le_bytes()[..size.into()]);
                expected
            }
        )
    }

    fn unwritten(&self) -> Option<Arc<Unwritten>> {
        self.unwritten.clone()
    }
}
