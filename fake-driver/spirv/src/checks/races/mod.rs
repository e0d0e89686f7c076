//! Races between the work-items of a launch, by OpenCL's memory model.
//!
//! Two accesses race if they share a byte, one writes, they are not both atomic, and neither
//! happens before the other. `order` knows what happens before what, `shadow` remembers the latest
//! accesses, and `judge` compares a batch with them.
//!
//! A shadow is several times as large as its memory, so that of global memory is kept small:
//!
//! - A region gets none until the launch first writes to it. Its reads so far are then replayed
//!   from the `history`.
//! - It is dropped when a group ends, unless something has been released. All that the group did is
//!   then unordered with all that is to come, so the launch's sets of accessed bytes are enough to
//!   find a race, and the history names the other side.

mod clock;
mod history;
mod judge;
mod order;
mod shadow;
mod stamp;
mod synchronize;

use self::history::History;
pub(crate) use self::judge::Unchanged;
use self::judge::{Conflict, Echoes, Judge};
use self::order::{Order, Timeline};
use self::shadow::Shadow;
use self::stamp::{Points, Stamp};
pub(crate) use self::synchronize::Semantics;
use crate::batch::{AccessSets, Batch, Lane, Point};
use crate::fault_log::FaultLog;
use crate::geometry::Geometry;
use crate::{Access, FaultKind, RacingAccess, Space, limits};

/// What outlasts a group.
pub(crate) struct Races<'a> {
    geometry: &'a Geometry,
    /// Without these, there is no need to track what fences and atomics release.
    has_atomics: bool,
    has_local_memory: bool,
    timeline: Timeline,
    /// When all groups last met, whatever that ordered.
    last_meeting: u64,
    points: Points,
    global: Shadow,
    history: History,
    /// Whether each region has been written, and so has a shadow.
    watched: Vec<bool>,
    /// Whether the shadow was dropped while it may have held accesses that later ones follow.
    forgot: bool,
    /// Whether a limit has ended the check.
    gave_up: bool,
}

/// What belongs to one group.
#[derive(Default)]
pub(crate) struct GroupRaces {
    local: View,
    global: View,
    local_shadow: Shadow,
}

/// All that is left of groups that ended with nothing released.
pub(crate) struct Record {
    history: History,
    points: Points,
}

/// A group's state for one address space.
#[derive(Default)]
struct View {
    order: Order,
    echoes: Echoes,
}

impl<'a> Races<'a> {
    pub(crate) fn new(geometry: &'a Geometry, has_atomics: bool, has_local_memory: bool) -> Self {
        Self {
            geometry,
            has_atomics,
            has_local_memory,
            timeline: Timeline::default(),
            last_meeting: 0,
            points: Points::default(),
            global: Shadow::default(),
            history: History::default(),
            watched: Vec::new(),
            forgot: false,
            gave_up: false,
        }
    }

    pub(crate) fn start(&mut self, group: &mut GroupRaces, number: u64) {
        let now = self.timeline.begin_turn(number);
        for view in [&mut group.local, &mut group.global] {
            view.order.start(number, now, self.geometry.lanes(), self.geometry.sub_group_size);
            view.echoes.clear();
        }
        group.local_shadow.clear();
    }

    pub(crate) fn resume(&mut self, group: &mut GroupRaces) {
        group.global.order.since = self.timeline.begin_turn(group.global.order.group);
    }

    /// No group is under way.
    pub(crate) fn end_groups(&mut self) {
        let seal = !self.groups_are_ordered();
        self.history.end_groups(seal);
        if seal {
            self.global.clear();
            self.timeline.forget_turns();
            self.forgot = false;
        }
    }

    /// Whether any group may have been ordered after another.
    fn groups_are_ordered(&self) -> bool {
        self.timeline.met != 0 || !self.timeline.released.is_empty()
    }

    /// Checks accesses to local memory, or to a region in which these bytes have been `accessed`.
    #[inline]
    pub(crate) fn access(
        &mut self,
        group: &mut GroupRaces,
        batch: &Batch<'_>,
        accessed: Option<&AccessSets>,
        unchanged: Unchanged<'_>,
        faults: &mut FaultLog<'_>,
    ) {
        let is_global = batch.window.space == Space::Global;
        if is_global && !self.is_watched(batch.window.index) {
            if !batch.access.writes() {
                return;
            }
            self.watch(batch.window.index);
            self.replay_reads(group, batch);
        }
        if !self.make_room(group, batch, faults) {
            return;
        }
        let (view, shadow) = match is_global {
            true => (&mut group.global, &mut self.global),
            false => (&mut group.local, &mut group.local_shadow),
        };
        let mut judge = Judge {
            shadow,
            echoes: &mut view.echoes,
            order: &view.order,
            timeline: &self.timeline,
            before: accessed,
            window: batch.window.index,
            access: batch.access,
            stamp: Stamp::new(self.timeline.now, self.points.number(batch.point), 0),
            sub_group_size: self.geometry.sub_group_size,
            conflicts: [None; 2],
        };
        judge.batch(&batch.footprint, unchanged);
        let [between, within] = judge.conflicts;
        for (conflict, within_sub_group) in [(between, false), (within, true)] {
            if let Some(conflict) = conflict {
                self.report(&view.order, batch, conflict, within_sub_group, faults);
            }
        }
    }

    /// Notes accesses to a region, once they are known to be the first to some byte or not.
    #[inline]
    pub(crate) fn record(&mut self, group: &GroupRaces, batch: &Batch<'_>, is_first: bool) {
        if is_first || !self.is_watched(batch.window.index) {
            let point = self.points.number(batch.point);
            self.history.add(batch, point, self.timeline.now, group.global.order.group, is_first);
        }
    }

    pub(crate) fn into_record(self) -> Record {
        Record { history: self.history, points: self.points }
    }

    /// Takes over from groups that ran on another thread, while none is under way here.
    pub(crate) fn absorb(&mut self, other: Record, written_regions: &[usize]) {
        self.history.absorb(other.history, &other.points, &mut self.points);
        written_regions.iter().for_each(|&region| self.watch(region));
    }

    #[inline]
    fn is_watched(&self, region: usize) -> bool {
        self.watched.get(region) == Some(&true)
    }

    fn watch(&mut self, region: usize) {
        self.watched.resize(self.watched.len().max(region + 1), false);
        self.watched[region] = true;
    }

    /// Gives the shadow the reads that were made before the first write to a region.
    #[cold]
    fn replay_reads(&mut self, group: &mut GroupRaces, write: &Batch<'_>) {
        let (base, grid) = (write.window.base, &self.geometry.grid);
        if !self.history.is_whole(base) {
            self.forgot = true;
            return;
        }
        let mut sealed = AccessSets::default();
        // The order of another group is gone, so its records are kept as if it had no barriers.
        let (mut order, mut fits) = (Order::default(), true);
        self.history.replay(base, grid, |record| {
            if record.is_sealed {
                sealed[record.access as usize].insert_footprint(&record.footprint);
                return;
            }
            fits &= self.global.bytes() < limits::SHADOW_BYTES
                && record.footprint.size < limits::SHADOWED_ACCESS;
            if fits {
                let own = &group.global.order;
                order.start(record.group, 0, grid.lanes, self.geometry.sub_group_size);
                order.since = if record.group == own.group { own.since } else { u64::MAX };
                let mut judge = Judge {
                    shadow: &mut self.global,
                    echoes: &mut group.global.echoes,
                    order: if record.group == own.group { own } else { &order },
                    timeline: &self.timeline,
                    before: Some(&sealed),
                    window: write.window.index,
                    access: record.access,
                    stamp: Stamp::new(record.time, record.point, 0),
                    sub_group_size: self.geometry.sub_group_size,
                    conflicts: [None; 2],
                };
                judge.batch(&record.footprint, &mut |_, _| false);
            }
        });
        self.forgot |= !fits;
    }

    /// Whether the batch can be checked.
    #[inline]
    fn make_room(
        &mut self,
        group: &mut GroupRaces,
        batch: &Batch<'_>,
        faults: &mut FaultLog<'_>,
    ) -> bool {
        if self.global.bytes() + 128 * group.global.echoes.len() > limits::SHADOW_BYTES {
            self.global.clear();
            group.global.echoes.clear();
            self.forgot = true;
        }
        let releases = self.timeline.released.len() + group.global.order.release_count();
        if releases > limits::RELEASES || self.timeline.now > Stamp::LAST_TIME {
            self.give_up("the launch synchronises too often", batch.point, faults);
        } else if batch.footprint.size >= limits::SHADOWED_ACCESS
            || group.local_shadow.bytes() > 8 * limits::SHADOW_BYTES
        {
            self.forgot = true;
            faults.incomplete("races of a very large copy or local variable", batch.point);
            return false;
        }
        !self.gave_up
    }

    #[cold]
    fn give_up(&mut self, why: &str, point: Point<'_>, faults: &mut FaultLog<'_>) {
        if !std::mem::replace(&mut self.gave_up, true) {
            faults.incomplete(&format!("races from here on, since {why}"), point);
        }
    }

    #[cold]
    fn report(
        &mut self,
        order: &Order,
        batch: &Batch<'_>,
        conflict: Conflict,
        within_sub_group: bool,
        faults: &mut FaultLog<'_>,
    ) {
        let Conflict { lane, offset, earlier_access, earlier, count } = conflict;
        let Batch { access, window, point, .. } = *batch;
        let race = |other| FaultKind::Race {
            access,
            address: window.address(lane, offset),
            space: window.space,
            offset,
            within_sub_group,
            other_access: earlier_access,
            other,
        };
        if faults.count_again(&race(None), point, count) {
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
        faults.add(race(other), point, lane);
        faults.count_again(&race(None), point, count - 1);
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
