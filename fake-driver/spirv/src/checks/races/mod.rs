//! Races between the work-items of a launch, by OpenCL's memory model.
//!
//! Two accesses race if they share a byte, one writes, they are not both atomic, and neither
//! happens before the other. `order` knows what happens before what, `shadow` remembers the latest
//! accesses, and `judge` compares a batch with them.
//!
//! A shadow is slow, and several times as large as its memory, so it is kept small:
//!
//! - Memory gets none while a `screen` shows that its accesses cannot race. After that, those so far
//!   are replayed from the `history`.
//! - That of global memory is dropped when a group ends, unless something has been released. All
//!   that the group did is then unordered with all that is to come, so the launch's sets of accessed
//!   bytes are enough to find a race, and the history names the other side.

mod clock;
mod history;
mod judge;
mod order;
mod report;
mod screen;
mod shadow;
mod stamp;
mod synchronize;

use self::clock::Joins;
use self::history::History;
pub(crate) use self::judge::Unchanged;
use self::judge::{Echoes, Judge};
use self::order::{Order, Timeline};
use self::screen::{LocalScreen, RegionScreen};
use self::shadow::Shadow;
use self::stamp::{Points, Stamp};
pub(crate) use self::synchronize::Semantics;
use crate::batch::{AccessSets, Batch, Point, Window};
use crate::code::Dialect;
use crate::fault_log::FaultLog;
use crate::geometry::Geometry;
use crate::{Access, Space, limits};

/// What the check needs to know of a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    /// Without these, there is no need to track what fences and atomics release.
    pub(crate) has_atomics: bool,
    pub(crate) has_local_memory: bool,
    pub(crate) dialect: Dialect,
}

/// What outlasts a group.
pub(crate) struct Races<'a> {
    geometry: &'a Geometry,
    traits: Traits,
    /// Whether a sub-group that runs in step has acquired something, as it does to take a lock.
    has_locked: bool,
    timeline: Timeline,
    joins: Joins,
    /// When all groups last met, whatever that ordered.
    last_meeting: u64,
    points: Points,
    global: Shadow,
    history: History,
    /// One for each region.
    screens: Vec<RegionScreen>,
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
    /// Both are emptied by each barrier for local memory.
    local_screen: LocalScreen,
    local_history: History,
    /// Before the first barrier of a hierarchical kernel, every work-item builds the kernel's object
    /// in the same local memory, by the same steps.
    is_in_prologue: bool,
}

/// All that is left of groups that ended with nothing released.
pub(crate) struct Record {
    history: History,
    points: Points,
    watched: Vec<bool>,
    has_locked: bool,
}

/// A group's state for one address space.
#[derive(Default)]
struct View {
    order: Order,
    echoes: Echoes,
}

impl GroupRaces {
    /// All of them precede all that are to come.
    #[inline]
    fn forget_local_accesses(&mut self) {
        self.local_screen.clear();
        self.local_history.clear();
    }
}

impl<'a> Races<'a> {
    pub(crate) fn new(geometry: &'a Geometry, traits: Traits) -> Self {
        Self {
            geometry,
            traits,
            has_locked: false,
            timeline: Timeline::default(),
            joins: Joins::default(),
            last_meeting: 0,
            points: Points::default(),
            global: Shadow::default(),
            history: History::default(),
            screens: Vec::new(),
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
        group.is_in_prologue = self.traits.dialect == Dialect::Hierarchical;
        group.forget_local_accesses();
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
            self.joins.clear();
            self.forgot = false;
        }
    }

    /// Whether any group may have been ordered after another.
    fn groups_are_ordered(&self) -> bool {
        self.timeline.met != 0 || !self.timeline.released.is_empty()
    }

    /// Whether it no longer follows atomics. It then gives up at the next access that needs the shadow.
    #[inline]
    pub(crate) fn is_too_slow(&self) -> bool {
        self.joins.are_too_slow()
    }

    /// Checks accesses to a region, and adds them to the bytes that have been `accessed` there.
    #[inline]
    pub(crate) fn access_global(
        &mut self,
        group: &mut GroupRaces,
        batch: &Batch<'_>,
        accessed: &mut AccessSets,
        unchanged: Unchanged<'_>,
        faults: &mut FaultLog<'_>,
    ) {
        let (batch, number) = (&self.as_judged(batch), group.global.order.group);
        let is_written = || batch.access.writes() || !accessed[Access::Write as usize].is_empty();
        let has_room = !(self.history.is_crowded() && is_written());
        let screen = self.screen(batch.window.index);
        let passed = if has_room && !screen.is_watched {
            screen.pass(batch, number, accessed)
        } else {
            None
        };
        let is_first = passed.unwrap_or_else(|| {
            if !std::mem::replace(&mut self.screens[batch.window.index].is_watched, true) {
                self.watch_region(group, batch, accessed);
            }
            self.judge(group, batch, Some(accessed), unchanged, faults);
            accessed[batch.access as usize].insert_footprint(&batch.footprint).any_new()
        });
        if is_first || passed.is_some() {
            let point = self.points.number(batch.point);
            self.history.add(batch, point, self.timeline.now, number, is_first);
        }
    }

    #[inline]
    pub(crate) fn access_local(
        &mut self,
        group: &mut GroupRaces,
        batch: &Batch<'_>,
        unchanged: Unchanged<'_>,
        faults: &mut FaultLog<'_>,
    ) {
        if group.is_in_prologue {
            return;
        }
        let batch = &self.as_judged(batch);
        if !group.local_screen.watched.contains(&batch.window.index) {
            if !group.local_history.is_crowded() && group.local_screen.pass(batch) {
                let point = self.points.number(batch.point);
                return group.local_history.add(
                    batch,
                    point,
                    self.timeline.now,
                    group.local.order.group,
                    true,
                );
            }
            group.local_screen.watched.push(batch.window.index);
            self.replay(group, batch.window, None);
        }
        self.judge(group, batch, None, unchanged, faults);
    }

    /// OpenCL 1.2 has no atomic load, so a volatile one stands for it, as in Intel's own locks.
    #[inline(always)]
    fn as_judged<'b>(&self, batch: &Batch<'b>) -> Batch<'b> {
        let is_poll = batch.is_volatile && batch.access == Access::Read && self.traits.has_atomics;
        Batch { access: if is_poll { Access::AtomicRead } else { batch.access }, ..*batch }
    }

    /// Compares a batch with the shadow. A region comes with the bytes accessed `before`.
    fn judge(
        &mut self,
        group: &mut GroupRaces,
        batch: &Batch<'_>,
        before: Option<&AccessSets>,
        unchanged: Unchanged<'_>,
        faults: &mut FaultLog<'_>,
    ) {
        if !self.make_room(group, batch, faults) {
            return;
        }
        let (view, shadow) = match batch.window.space {
            Space::Global => (&mut group.global, &mut self.global),
            _ => (&mut group.local, &mut group.local_shadow),
        };
        let mut judge = Judge {
            shadow,
            echoes: &mut view.echoes,
            order: &view.order,
            timeline: &self.timeline,
            before,
            window: batch.window.index,
            access: batch.access,
            stamp: Stamp::new(self.timeline.now, self.points.number(batch.point), 0),
            sub_group_size: self.geometry.sub_group_size,
            conflicts: [None; 2],
        };
        judge.batch(&batch.footprint, unchanged);
        let [between, within] = judge.conflicts;
        // One lane takes a lock for its whole sub-group, whose lanes then have their turns in step.
        for (conflict, within_sub_group) in
            [(between, false), (within.filter(|_| !self.has_locked), true)]
        {
            if let Some(conflict) = conflict {
                self.report(&view.order, batch, conflict, within_sub_group, faults);
            }
        }
    }

    pub(crate) fn into_record(self) -> Record {
        let watched = self.screens.iter().map(|screen| screen.is_watched).collect();
        Record { history: self.history, points: self.points, watched, has_locked: self.has_locked }
    }

    /// Takes over from groups that ran on another thread, while none is under way here. `regions`
    /// has our number for each of theirs.
    pub(crate) fn absorb(&mut self, other: Record, regions: &[usize]) {
        self.history.absorb(other.history, &other.points, &mut self.points);
        self.has_locked |= other.has_locked;
        for (&region, is_watched) in regions.iter().zip(other.watched) {
            self.screen(region).is_watched |= is_watched;
        }
    }

    #[inline]
    fn screen(&mut self, region: usize) -> &mut RegionScreen {
        if self.screens.len() <= region {
            self.screens.resize_with(region + 1, RegionScreen::default);
        }
        &mut self.screens[region]
    }

    /// Gives the shadow the accesses that a region's screen has passed.
    #[cold]
    fn watch_region(&mut self, group: &mut GroupRaces, batch: &Batch<'_>, accessed: &AccessSets) {
        let (base, grid) = (batch.window.base, &self.geometry.grid);
        if !self.history.has_all_open(base) {
            self.forgot = true;
            return;
        }
        // Only one work-item has written any byte, so if sealed entries are lost, their writes are
        // those that are left.
        let is_whole = self.history.has_all_sealed(base);
        let mut sealed = if is_whole { AccessSets::default() } else { accessed.clone() };
        self.history.replay(base, grid, |record| {
            let set = &mut sealed[record.access as usize];
            match (is_whole, record.is_sealed) {
                (true, true) => _ = set.insert_footprint(&record.footprint),
                (false, false) if record.access == Access::Write => {
                    record.footprint.spans(|bytes| set.remove(bytes));
                }
                (false, false) => self.forgot = true,
                _ => {}
            }
        });
        self.replay(group, batch.window, Some(&sealed));
    }

    /// Puts a window's history in the shadow, but for what is `sealed`.
    #[cold]
    fn replay(&mut self, group: &mut GroupRaces, window: Window, sealed: Option<&AccessSets>) {
        let (view, shadow, history) = match window.space {
            Space::Global => (&mut group.global, &mut self.global, &self.history),
            _ => (&mut group.local, &mut group.local_shadow, &group.local_history),
        };
        let Geometry { ref grid, sub_group_size, .. } = *self.geometry;
        // The order of another group is gone, so its records are kept as if it had no barriers.
        let (mut other, mut fits) = (Order::default(), true);
        history.replay(window.base, grid, |record| {
            if record.is_sealed || !fits {
                return;
            }
            fits = shadow.bytes() < limits::SHADOW_BYTES
                && record.footprint.size < limits::SHADOWED_ACCESS;
            if record.group != view.order.group {
                other.start(record.group, 0, grid.lanes, sub_group_size);
                other.since = u64::MAX;
            }
            let mut judge = Judge {
                shadow,
                echoes: &mut view.echoes,
                order: if record.group == view.order.group { &view.order } else { &other },
                timeline: &self.timeline,
                before: sealed,
                window: window.index,
                access: record.access,
                stamp: Stamp::new(record.time, record.point, 0),
                sub_group_size,
                conflicts: [None; 2],
            };
            if fits {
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
        if releases > limits::RELEASES
            || self.timeline.now > Stamp::LAST_TIME
            || self.joins.are_too_slow()
        {
            self.give_up("the launch synchronises too often", batch.point, faults);
        } else if batch.footprint.size >= limits::SHADOWED_ACCESS
            || group.local_shadow.bytes() > 2 * limits::SHADOW_BYTES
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
}
