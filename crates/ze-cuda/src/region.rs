//! The boxes of bytes that `zeCommandListAppendMemoryCopyRegion` copies.

use cudarc::driver::sys::CUdeviceptr;
use level_zero_sys::*;

/// One end of a copy: its first byte, and the steps from one row and one slice to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rows {
    pub(crate) start: CUdeviceptr,
    pub(crate) pitch: u64,
    pub(crate) slice_pitch: u64,
}

impl Rows {
    pub(crate) fn new(
        base: CUdeviceptr,
        region: &ze_copy_region_t,
        pitch: u32,
        slice_pitch: u32,
    ) -> Self {
        // A depth of zero means two dimensions, and the slice pitch is then ignored.
        let slice_pitch = if region.depth == 0 { 0 } else { slice_pitch.into() };
        let pitch = pitch.into();
        let offsets = [(region.originX, 1), (region.originY, pitch), (region.originZ, slice_pitch)];
        let offsets = offsets.map(|(origin, step)| u64::from(origin) * step);
        Self { start: offsets.into_iter().fold(base, u64::saturating_add), pitch, slice_pitch }
    }
}

/// The bytes of a row, the rows of a slice, and the slices.
pub(crate) fn extent(region: &ze_copy_region_t) -> [u64; 3] {
    [region.width, region.height, region.depth.max(1)].map(u64::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slice_pitch_counts_only_in_three_dimensions() {
        let solid =
            ze_copy_region_t { originX: 1, originY: 2, originZ: 3, width: 4, height: 5, depth: 6 };
        assert_eq!(Rows::new(1000, &solid, 10, 100).start, 1321);
        let flat = ze_copy_region_t { depth: 0, ..solid };
        assert_eq!(Rows::new(1000, &flat, 10, 100).start, 1021);
        assert_eq!(extent(&flat), [4, 5, 1]);
    }
}
