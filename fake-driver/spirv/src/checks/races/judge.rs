//! Compares a batch of accesses with the shadow, and records it there.
//!
//! Of the reads of a cell that nothing orders, the two farthest apart are kept. Under barriers, a
//! write that follows both follows all the others.
//!
//! A plain write of the value that an unordered write has just stored is an *echo*. It races with
//! neither that write nor any read, and the work-item may read the value back.

use rustc_hash::FxHashMap;

use super::order::{Barriers, Order, Timeline};
use super::shadow::{PAGE_BYTES, Plane, Shadow};
use super::stamp::Stamp;
use crate::Access;
use crate::batch::{AccessSets, Footprint, Lane, Lanes, Row};
use crate::ops::vectorized;

/// For a window and a cell's offset, when a group first echoed the cell, and which lanes have.
pub(super) type Echoes = FxHashMap<(usize, u64), (u64, Lanes)>;

/// Whether a lane stores what is already there. It is also given the lane that wrote there last.
pub(crate) type Unchanged<'a> = &'a mut dyn FnMut(Lane, Lane) -> bool;

/// An access that an earlier one does not precede.
#[derive(Clone, Copy)]
pub(super) struct Conflict {
    pub(super) lane: Lane,
    pub(super) offset: u64,
    pub(super) earlier_access: Access,
    /// There is none if it came before the shadow's page.
    pub(super) earlier: Option<Stamp>,
    pub(super) count: u64,
}

pub(super) struct Judge<'a> {
    pub(super) shadow: &'a mut Shadow,
    pub(super) echoes: &'a mut Echoes,
    pub(super) order: &'a Order,
    pub(super) timeline: &'a Timeline,
    /// What has been accessed in this window so far, if the shadow may have forgotten some of it.
    pub(super) before: Option<&'a AccessSets>,
    pub(super) window: usize,
    pub(super) access: Access,
    /// That of lane 0.
    pub(super) stamp: Stamp,
    pub(super) sub_group_size: usize,
    /// The first between sub-groups, and the first within one.
    pub(super) conflicts: [Option<Conflict>; 2],
}

impl Judge<'_> {
    pub(super) fn batch(&mut self, footprint: &Footprint<'_>, unchanged: Unchanged<'_>) {
        if self.access == Access::Write {
            return footprint.rows(|row| self.row(row, footprint, unchanged));
        }
        // Of lanes or rows that read the same bytes, the first and the last stand for all.
        let (mut previous, mut last_alike) = (None, None);
        footprint.rows(|row| {
            let shape = Some((row.offset, row.count));
            if std::mem::replace(&mut previous, shape) == shape {
                last_alike = Some(row);
                return;
            }
            if let Some(last) = last_alike.take() {
                self.row(last, footprint, unchanged);
            }
            self.row(row, footprint, unchanged);
        });
        if let Some(last) = last_alike {
            self.row(last, footprint, unchanged);
        }
    }

    fn row(&mut self, mut row: Row, footprint: &Footprint<'_>, unchanged: Unchanged<'_>) {
        let size = footprint.size;
        let shift = (row.offset | size | 8).trailing_zeros() as u8;
        if row.count == 1 || row.step != size || size != 1 << shift {
            let skip = if row.step == 0 && self.access != Access::Write {
                row.count.max(2) - 1
            } else {
                1
            };
            for index in (0..row.count).step_by(skip) {
                self.lane(row.lane + index, row.at(index), footprint, unchanged);
            }
            return;
        }
        while row.count > 0 {
            let page =
                self.shadow.page(self.window, row.offset, shift, self.stamp.time(), self.before);
            let cell = (row.offset % PAGE_BYTES) as usize >> shift;
            let count = row.count.min((PAGE_BYTES as usize >> shift) - cell);
            if self.shadow.pages[page].shift != shift
                || !self.all_at_once(page, cell, count, row.lane)
            {
                (0..count).for_each(|index| {
                    self.lane(row.lane + index, row.at(index), footprint, unchanged);
                });
            }
            row = Row {
                lane: row.lane + count,
                count: row.count - count,
                offset: row.at(count),
                ..row
            };
        }
    }

    /// Records one cell for each of `count` lanes, if barriers alone show that none races.
    #[inline]
    fn all_at_once(&mut self, index: usize, cell: usize, count: usize, lane: Lane) -> bool {
        let (page, first) = (self.shadow.pages[index], self.stamp.after(lane));
        let Some(barriers) = self.order.barriers() else { return false };
        if page.born < self.order.since || page.has(Plane::ECHOES[0]) {
            return false;
        }
        let is_older =
            |kind| (cell..cell + count).any(|cell| self.shadow.is_older(index, cell, kind));
        if page.has_older(self.access)
            && Access::ALL
                .into_iter()
                .any(|kind| kind.conflicts_with(self.access) && is_older(kind))
        {
            return false;
        }
        for &plane in Plane::against(self.access).iter().filter(|&&plane| page.has(plane)) {
            if !all_precede(self.shadow.stamps(index, plane, cell, count), first, barriers) {
                return false;
            }
        }
        let planes = Plane::pair(self.access);
        let stamps = self.shadow.stamps(index, planes[0], cell, count);
        if self.access == Access::Write
            || !page.has(planes[0])
            || all_precede(stamps, first, barriers)
        {
            overwrite(stamps, first);
        } else {
            keep_farthest(self.shadow.both(index, planes, cell, count), first, barriers);
        }
        true
    }

    #[inline]
    fn lane(
        &mut self,
        lane: Lane,
        start: u64,
        footprint: &Footprint<'_>,
        unchanged: Unchanged<'_>,
    ) {
        let (end, shift) =
            (start + footprint.size, (start | footprint.size | 8).trailing_zeros() as u8);
        let (mut offset, mut found) = (start, None);
        while offset < end {
            let page = self.shadow.page(self.window, offset, shift, self.stamp.time(), self.before);
            let (shift, page_end) =
                (self.shadow.pages[page].shift, (offset / PAGE_BYTES + 1) * PAGE_BYTES);
            while offset < end.min(page_end) {
                let at = Cell { page, cell: (offset % PAGE_BYTES) as usize >> shift, offset };
                found = found.or(self.cell(at, lane, footprint, unchanged));
                offset += 1 << shift;
            }
        }
        if let Some((conflict, distance)) = found {
            let first =
                self.conflicts[usize::from(distance < self.sub_group_size)].get_or_insert(conflict);
            first.count += 1;
        }
    }

    /// Returns the conflict with the farthest work-item, and how far that is.
    #[inline]
    fn cell(
        &mut self,
        at: Cell,
        lane: Lane,
        footprint: &Footprint<'_>,
        unchanged: Unchanged<'_>,
    ) -> Option<(Conflict, usize)> {
        let (stamp, page) = (self.stamp.after(lane), &self.shadow.pages[at.page]);
        let mut found: Option<(Conflict, usize)> = None;
        let mut meets_write = false;
        let mut meet = |earlier_access, earlier: Option<Stamp>| {
            if earlier_access == Access::Write {
                meets_write = true;
                if !self.access.writes() && self.has_echoed(at, lane) {
                    return;
                }
            }
            let distance =
                earlier.map_or(usize::MAX, |it| self.order.distance(it, stamp, self.timeline));
            if found
                .is_none_or(|(_, farthest)| distance > farthest && farthest < self.sub_group_size)
            {
                found = Some((
                    Conflict { lane, offset: at.offset, earlier_access, earlier, count: 0 },
                    distance,
                ));
            }
        };
        for &plane in Plane::against(self.access).iter().filter(|&&plane| page.has(plane)) {
            let earlier = self.shadow.get(at.page, plane, at.cell);
            if !self.order.precedes(earlier, stamp, self.timeline) {
                meet(plane.access(), Some(earlier));
            }
        }
        if page.has_older(self.access) {
            for kind in Access::ALL.into_iter().filter(|kind| kind.conflicts_with(self.access)) {
                if self.shadow.is_older(at.page, at.cell, kind) {
                    meet(kind, None);
                }
            }
        }
        if self.access != Access::Write {
            self.keep(at, Plane::pair(self.access), stamp);
            return found;
        }
        let was_echoed = self.shadow.get(at.page, Plane::ECHOES[0], at.cell) != Stamp::NONE;
        if (meets_write || was_echoed)
            && unchanged(lane, self.shadow.get(at.page, Plane::WRITE, at.cell).lane())
        {
            self.keep(at, Plane::ECHOES, stamp);
            let none = || (stamp.time(), Lanes::none(footprint.grid.lanes));
            self.echoes.entry((self.window, at.offset)).or_insert_with(none).1.insert(lane);
            return None;
        }
        if was_echoed {
            self.shadow
                .both(at.page, Plane::ECHOES, at.cell, 1)
                .into_iter()
                .for_each(|it| it[0] = Stamp::NONE);
            self.echoes.remove(&(self.window, at.offset));
        }
        self.shadow.stamps(at.page, Plane::WRITE, at.cell, 1)[0] = stamp;
        found
    }

    /// Whether an echo of the cell's latest write precedes `lane`.
    fn has_echoed(&self, at: Cell, lane: Lane) -> bool {
        let by_barriers =
            |&(time, ref lanes): &(u64, Lanes)| self.order.follows_any(lanes, time, lane);
        let by_clocks = |&plane: &Plane| {
            let echo = self.shadow.get(at.page, plane, at.cell);
            echo != Stamp::NONE && self.order.precedes(echo, self.stamp.after(lane), self.timeline)
        };
        // The cell may have been a part of a wider one when it was echoed.
        let echoes =
            [1, 2, 4, 8].map(|size| self.echoes.get(&(self.window, at.offset / size * size)));
        self.shadow.get(at.page, Plane::ECHOES[0], at.cell) != Stamp::NONE
            && (echoes.into_iter().flatten().next().is_some_and(by_barriers)
                || Plane::ECHOES.iter().any(by_clocks))
    }

    /// [`keep_farthest`] for one cell, by the whole order.
    #[inline]
    fn keep(&mut self, at: Cell, planes: [Plane; 2], stamp: Stamp) {
        let (first, second) = (
            self.shadow.get(at.page, planes[0], at.cell),
            self.shadow.get(at.page, planes[1], at.cell),
        );
        let precedes = |earlier| self.order.precedes(earlier, stamp, self.timeline);
        let distance = |other| self.order.distance(first, other, self.timeline);
        if precedes(first) {
            self.shadow.stamps(at.page, planes[0], at.cell, 1)[0] = stamp;
        } else if precedes(second) || distance(stamp) >= distance(second) {
            self.shadow.stamps(at.page, planes[1], at.cell, 1)[0] = stamp;
        }
    }
}

#[derive(Clone, Copy)]
struct Cell {
    page: usize,
    cell: usize,
    offset: u64,
}

vectorized! {
    /// Whether each of `stamps` precedes the access of its lane, counted from that of `first`.
    fn all_precede(stamps: &[Stamp], first: Stamp, barriers: Barriers) -> bool {
        let mut races = 0;
        for (index, &stamp) in stamps.iter().enumerate() {
            races |= u64::from(!barriers.precedes(stamp, first.after(index)));
        }
        races == 0
    }
}

vectorized! {
    fn overwrite(stamps: &mut [Stamp], first: Stamp) {
        for (index, stamp) in stamps.iter_mut().enumerate() {
            *stamp = first.after(index);
        }
    }
}

vectorized! {
    /// A new access takes the place of one that precedes it, or else of the nearer one.
    fn keep_farthest(planes: [&mut [Stamp]; 2], first: Stamp, barriers: Barriers) {
        let [firsts, seconds] = planes;
        for (index, (a, b)) in firsts.iter_mut().zip(seconds).enumerate() {
            let new = first.after(index);
            let takes_first = barriers.precedes(*a, new);
            let takes_second = barriers.precedes(*b, new) | (a.distance(new) >= a.distance(*b));
            *b = if takes_second & !takes_first { new } else { *b };
            *a = if takes_first { new } else { *a };
        }
    }
}
