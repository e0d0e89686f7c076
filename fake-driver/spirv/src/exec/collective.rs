//! Instructions in which lanes see each other's registers.

use super::Lane;
use super::group::Runner;
use crate::code::{Register, Scan, Team};
use crate::ops::Operation;

impl Runner<'_, '_> {
    pub(super) fn fold(
        &mut self,
        result: Register,
        value: Register,
        operation: &Operation,
        scan: Scan,
        team: Team,
        lanes: &[Lane],
    ) {
        let size = self.setup.geometry.team_size(team);
        let registers = &mut self.group.registers;
        let mut rest = lanes;
        while let Some(&first) = rest.first() {
            let end = (usize::from(first) / size + 1) * size;
            let (members, later) =
                rest.split_at(rest.partition_point(|&lane| usize::from(lane) < end));
            let mut total = None;
            for &lane in members {
                let own = registers.get(value, lane);
                let with_own = total.map_or(own, |total| operation.apply([total, own, 0]));
                let before = total.replace(with_own);
                registers.set(
                    result,
                    lane,
                    if let Scan::Exclusive { identity } = scan {
                        before.unwrap_or(identity)
                    } else {
                        with_own
                    },
                );
            }
            if let (Scan::Reduce, Some(total)) = (scan, total) {
                members.iter().for_each(|&lane| registers.set(result, lane, total));
            }
            rest = later;
        }
    }

    /// An index wraps around the team. One that names a missing work-item gives the lane's own value.
    pub(super) fn shuffle(
        &mut self,
        result: Register,
        value: Register,
        index: Register,
        team: Team,
        lanes: &[Lane],
    ) {
        let (size, count) =
            (self.setup.geometry.team_size(team) as u32, self.setup.geometry.lanes() as u32);
        let registers = &mut self.group.registers;
        for &lane in lanes {
            let source = u32::from(lane) / size * size + registers.get(index, lane) as u32 % size;
            registers.set(
                result,
                lane,
                registers.get(value, if source < count { source as Lane } else { lane }),
            );
        }
    }
}
