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

    pub(super) fn shuffle(
        &mut self,
        result: Register,
        value: Register,
        index: Register,
        team: Team,
        lanes: &[Lane],
    ) {
        for &lane in lanes {
            let taken = self.group.registers.get(value, self.shuffle_source(index, team, lane));
            self.group.registers.set(result, lane, taken);
        }
    }

    /// An index wraps around the team. One that names a missing work-item stands for the lane itself.
    #[inline]
    pub(super) fn shuffle_source(&self, index: Register, team: Team, lane: Lane) -> Lane {
        let (size, index) = (
            self.setup.geometry.team_size(team) as u32,
            self.group.registers.get(index, lane) as u32,
        );
        let source = if size.is_power_of_two() {
            u32::from(lane) & !(size - 1) | index & (size - 1)
        } else {
            index % size
        };
        if (source as usize) < self.setup.geometry.lanes() { source as Lane } else { lane }
    }
}
