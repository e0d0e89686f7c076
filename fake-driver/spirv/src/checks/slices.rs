//! An access through an argument must stay in the [`Slice`] that the argument stands for.

use crate::batch::{Batch, Lane};
use crate::{FaultKind, Slice, Space};

/// The fault of the first lane that has one. `origin` gives the pointer that a lane started from.
pub(crate) fn check(
    slices: &[Slice],
    batch: &Batch<'_>,
    origin: impl Fn(Lane) -> u64,
) -> Option<FaultKind> {
    let (Batch { access, window, .. }, size) = (*batch, batch.footprint.size);
    if window.space != Space::Global {
        return None;
    }
    let mut found = None;
    batch.footprint.each(|lane, offset| {
        let (origin, address) = (origin(lane), window.base + offset);
        let Some(slice) = slices.iter().position(|slice| slice.address == origin) else { return };
        let last = slices[slice].size.checked_sub(size);
        if last.is_none_or(|last| address.wrapping_sub(origin) > last) {
            found.get_or_insert(FaultKind::LeftSlice { slice, access, address, size });
        } else if access.writes() && !slices[slice].writable {
            found.get_or_insert(FaultKind::WroteSlice { slice, address });
        }
    });
    found
}
