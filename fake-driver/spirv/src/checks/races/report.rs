//! From a conflict in the shadow to a fault that names both accesses.

use super::Races;
use super::judge::Conflict;
use super::order::Order;
use crate::batch::{Batch, Lane};
use crate::fault_log::FaultLog;
use crate::{Access, FaultKind, RacingAccess};

impl Races<'_> {
    #[cold]
    pub(super) fn report(
        &mut self,
        order: &Order,
        batch: &Batch<'_>,
        conflict: Conflict,
        within_sub_group: bool,
        faults: &mut FaultLog<'_>,
    ) {
        let Conflict { lane, offset, earlier_access, earlier, count } = conflict;
        let Batch { access, window, point, .. } = *batch;
        let race = |other_access, other| FaultKind::Race {
            access: if batch.is_volatile && !access.writes() { Access::Read } else { access },
            address: window.address(lane, offset),
            space: window.space,
            offset,
            within_sub_group,
            other_access,
            other,
        };
        if faults.count_again(&race(earlier_access, None), point, count) {
            return;
        }
        let found = match earlier {
            Some(stamp) => {
                Some((order.group_of(stamp, &self.timeline), stamp.lane(), stamp.point()))
            }
            None => self.find_first(batch, offset, earlier_access),
        };
        let is_sure =
            !self.groups_are_ordered() && found.is_some_and(|(group, ..)| group != order.group);
        if earlier.is_none() && self.forgot && !is_sure {
            return self.give_up(
                "a group comes back to more memory than can be followed",
                point,
                faults,
            );
        }
        let other = found.map(|(group, lane, point)| {
            let frames =
                self.points.get(point).map(|point| faults.frames(point)).unwrap_or_default();
            RacingAccess {
                work_item: self.geometry.global_id(self.geometry.group_id(group), lane),
                frames,
            }
        });
        let site = found.and_then(|(.., point)| self.points.get(point)).map(|point| point.site);
        let is_volatile_read = earlier_access == Access::AtomicRead
            && site.is_some_and(|site| faults.is_volatile(site));
        faults.add(
            race(if is_volatile_read { Access::Read } else { earlier_access }, other),
            point,
            lane,
        );
        faults.count_again(&race(earlier_access, None), point, count - 1);
    }

    /// The earlier access may have reached only a part of the cell at `offset`.
    fn find_first(
        &self,
        batch: &Batch<'_>,
        offset: u64,
        access: Access,
    ) -> Option<(u64, Lane, u32)> {
        (offset..offset + batch.footprint.size.min(8)).find_map(|offset| {
            self.history.find(batch.window.base, offset, access, &self.geometry.grid)
        })
    }
}
