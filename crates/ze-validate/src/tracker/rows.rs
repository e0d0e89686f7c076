//! The bytes of a copy in two or three dimensions.

use level_zero_sys::ze_copy_region_t;

use crate::order::{Footprint, Run};

/// A box of bytes in a pitched array.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    /// The address of the first byte of the first row.
    pub start: usize,
    pub width: usize,
    pub height: usize,
    pub depth: usize,
    pub pitch: usize,
    pub slice_pitch: usize,
}

impl Rows {
    pub(crate) fn new(base: usize, region: ze_copy_region_t, pitch: u32, slice_pitch: u32) -> Self {
        let ze_copy_region_t { originX, originY, originZ, width, height, depth } = region;
        // A depth of 0 means two dimensions, where the slice pitch is ignored.
        let (pitch, slice_pitch) =
            (pitch as usize, if depth == 0 { 0 } else { slice_pitch as usize });
        let offsets = [originX as usize, originY as usize * pitch, originZ as usize * slice_pitch];
        let start = offsets.into_iter().fold(base, usize::saturating_add);
        let (width, height, depth) = (width as usize, height as usize, depth.max(1) as usize);
        Self { start, width, height, depth, pitch, slice_pitch }
    }

    /// The bytes from the first of the box to its last.
    pub(crate) fn span(self) -> usize {
        if self.width == 0 || self.height == 0 || self.depth == 0 {
            return 0;
        }
        let rows = (self.height - 1).saturating_mul(self.pitch);
        let slices = (self.depth - 1).saturating_mul(self.slice_pitch);
        slices.saturating_add(rows).saturating_add(self.width)
    }

    /// The bytes that a copy moves.
    pub fn size(self) -> usize {
        self.width.saturating_mul(self.height).saturating_mul(self.depth)
    }

    fn slices(self) -> impl Iterator<Item = usize> {
        let depth = if self.span() == 0 { 0 } else { self.depth };
        (0..depth).map(move |z| self.start + z * self.slice_pitch)
    }

    /// The address of each row.
    pub fn starts(self) -> impl Iterator<Item = usize> {
        self.slices().flat_map(move |slice| (0..self.height).map(move |y| slice + y * self.pitch))
    }

    pub(crate) fn footprints(self) -> impl Iterator<Item = Footprint> {
        let (length, stride, count) = (self.width, self.pitch, self.height);
        Footprint::gather(self.slices().map(move |start| Run { start, length, stride, count }))
    }

    /// Whether the two share a byte.
    pub(crate) fn overlaps(self, other: Self) -> bool {
        let mut theirs = other.starts().peekable();
        self.start < other.start + other.span()
            && other.start < self.start + self.span()
            && self.starts().any(|row| {
                while theirs.next_if(|theirs| theirs + other.width <= row).is_some() {}
                theirs.peek().is_some_and(|&theirs| theirs < row + self.width)
            })
    }
}
