//! Instructions in which lanes see each other's registers.

use super::runner::Runner;
use crate::Usage;
use crate::batch::{Lane, Lanes, Point};
use crate::checks::undefined::{Mark, propagate};
use crate::code::{Register, Scan, Team};
use crate::ops::Operation;

/// A value, and its mark if it has one.
type Marked = (u64, Option<Mark>);

impl Runner<'_, '_> {
    pub(super) fn fold(
        &mut self,
        [result, value]: [Register; 2],
        operation: &Operation,
        scan: Scan,
        team: Team,
        lanes: &Lanes,
    ) {
        let size = self.setup.geometry.team_size(team);
        let mut own = Vec::with_capacity(lanes.len());
        self.group.registers.list(value, lanes, &mut own);
        let members: Vec<Lane> =
            if lanes.is_run() { lanes.span().collect() } else { lanes.iter().collect() };
        let mut marks = Vec::new();
        if self.group.marks.has(value) {
            // A stray read is reported where it was made.
            let kept =
                self.report_marks(value, Usage::Store, Point::NOWHERE, lanes, Mark::is_stray_read);
            let mut marked: Vec<Marked> = own.iter().map(|&value| (value, None)).collect();
            for (lane, mark) in kept {
                marked[members.partition_point(|&member| member < lane)].1 = Some(mark);
            }
            combine(
                &mut marked,
                &members,
                size,
                scan,
                |identity| (identity, None),
                |(a, x), (b, y)| {
                    (
                        operation.apply([*a, *b, 0]),
                        propagate(operation, [*a, *b, 0], [x.as_ref(), y.as_ref(), None]),
                    )
                },
            );
            marks.extend(
                members.iter().zip(marked).filter_map(|(&lane, (_, mark))| Some((lane, mark?))),
            );
        }
        combine(
            &mut own,
            &members,
            size,
            scan,
            |identity| identity,
            |&a, &b| operation.apply([a, b, 0]),
        );
        self.set_marks(result, lanes, marks);
        self.group.registers.set_from(result, lanes, &own);
    }

    /// A lane whose source is absent keeps its own value. That of an index past the team goes round it.
    pub(super) fn shuffle(
        &mut self,
        [result, value, index]: [Register; 3],
        team: Team,
        wraps: bool,
        point: Point<'_>,
        lanes: &Lanes,
    ) {
        self.require(index, Usage::Address, point, lanes);
        let (size, group_size) = (self.setup.geometry.team_size(team), self.setup.geometry.lanes());
        let (registers, checks) = (&self.group.registers, self.worker.races.is_some());
        let (mut values, mut marks) = (Vec::with_capacity(lanes.len()), Vec::new());
        let mut absent: [Option<Mark>; 2] = [None, None];
        for lane in lanes.iter() {
            let index = registers.get(index, lane) as u32 as usize;
            let source = if size.is_power_of_two() {
                lane & !(size - 1) | index & (size - 1)
            } else {
                index % size
            };
            let (exists, is_here) =
                (source < group_size && (wraps || index < size), lanes.contains(source));
            values.push(registers.get(value, if is_here { source } else { lane }));
            if exists && is_here || !checks {
                marks.extend(
                    self.group
                        .marks
                        .get(value, source)
                        .filter(|_| is_here)
                        .map(|mark| (lane, mark.clone())),
                );
            } else {
                marks.push((
                    lane,
                    absent[usize::from(exists)]
                        .get_or_insert_with(|| Mark::absent_lane(exists, point))
                        .clone(),
                ));
            }
        }
        self.set_marks(result, lanes, marks);
        self.group.registers.set_from(result, lanes, &values);
    }
}

/// Replaces the `values` of `members` with their reduction or scan, in teams of `size` lanes.
fn combine<T: Clone>(
    values: &mut [T],
    members: &[Lane],
    size: usize,
    scan: Scan,
    constant: impl Fn(u64) -> T,
    apply: impl Fn(&T, &T) -> T,
) {
    let mut start = 0;
    while let Some(&first) = members.get(start) {
        let (next, rest) =
            ((first / size + 1) * size, &members[start..members.len().min(start + size)]);
        let end = start
            + if rest[rest.len() - 1] < next {
                rest.len()
            } else {
                rest.partition_point(|&lane| lane < next)
            };
        let team = &mut values[start..end];
        for index in 1..team.len() {
            team[index] = apply(&team[index - 1], &team[index]);
        }
        match scan {
            Scan::Inclusive => {}
            Scan::Reduce => team.fill(team[team.len() - 1].clone()),
            Scan::Exclusive { identity } => {
                team.rotate_right(1);
                team[0] = constant(identity);
            }
        }
        start = end;
    }
}
