//! A uniform sub-group operation must be reached by all of a sub-group, or by none of it.

use crate::FaultKind;
use crate::batch::{Lanes, Point};
use crate::fault_log::FaultLog;
use crate::geometry::Geometry;

pub(crate) fn check(
    lanes: &Lanes,
    point: Point<'_>,
    geometry: &Geometry,
    faults: &mut FaultLog<'_>,
) {
    let (width, span) = (geometry.sub_group_size, lanes.span());
    for index in span.start / width..span.end.div_ceil(width) {
        let here = lanes.of_sub_group(index, width);
        // The last sub-group may be short.
        let expected = width.min(geometry.lanes() - index * width) as u32;
        if here != 0 && here.count_ones() != expected {
            let kind = FaultKind::SubGroupDivergence { arrived: here.count_ones(), expected };
            faults.add(kind, point, index * width + here.trailing_zeros() as usize);
        }
    }
}
