//! An address must have the alignment that its instruction states.
//!
//! A local or private variable counts as aligned to anything, so only offsets into it are judged.

use crate::FaultKind;
use crate::batch::Batch;
use crate::fault_log::FaultLog;

#[inline]
pub(crate) fn check(batch: &Batch<'_>, alignment: u32, faults: &mut FaultLog<'_>) {
    let (window, low) = (&batch.window, u64::from(alignment) - 1);
    if low != 0 && (window.base | window.lane_stride() | batch.footprint.offset_bits()) & low != 0 {
        check_each_lane(batch, alignment, faults);
    }
}

#[cold]
fn check_each_lane(batch: &Batch<'_>, alignment: u32, faults: &mut FaultLog<'_>) {
    let Batch { access, window, .. } = *batch;
    batch.footprint.each(|lane, offset| {
        let address = window.address(lane, offset);
        if !address.is_multiple_of(alignment.into()) {
            let kind = FaultKind::Misaligned { access, address, space: window.space, alignment };
            faults.add(kind, batch.point, lane);
        }
    });
}
