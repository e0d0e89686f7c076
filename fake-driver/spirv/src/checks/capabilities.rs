//! An access must be one that the device can make to its allocation.

use crate::batch::Batch;
use crate::fault_log::FaultLog;
use crate::{Allocation, FaultKind};

#[inline]
pub(crate) fn check(batch: &Batch<'_>, allocation: &Allocation, faults: &mut FaultLog<'_>) {
    if batch.end > allocation.addressable || (batch.access.is_atomic() && !allocation.atomics) {
        check_each_lane(batch, allocation, faults);
    }
}

#[cold]
fn check_each_lane(batch: &Batch<'_>, allocation: &Allocation, faults: &mut FaultLog<'_>) {
    let (access, base, limit) = (batch.access, allocation.base, allocation.addressable);
    batch.footprint.each(|lane, offset| {
        let address = batch.window.address(lane, offset);
        if access.is_atomic() && !allocation.atomics {
            faults.add(FaultKind::UnsupportedAtomic { access, address, base }, batch.point, lane);
        }
        if offset + batch.footprint.size > limit {
            faults.add(
                FaultKind::Unaddressable { access, address, base, limit },
                batch.point,
                lane,
            );
        }
    });
}
