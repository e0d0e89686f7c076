//! Who first accessed each byte of global memory, in far less room than a shadow.
//!
//! An entry is the footprint of one instruction, repeated at even distances by a loop and by
//! successive groups. So a dense kernel needs a few, whatever its size. Finding an access is slow,
//! and is done only to name it in a fault.
//!
//! It also holds the accesses that a screen has passed, in case the shadow needs them after all.

use super::stamp::{LANE_BITS, PointId, Points};
use crate::batch::{Affine, Batch, Footprint, Grid, Lane, Pattern};
use crate::{Access, limits};

#[derive(Default)]
pub(super) struct History {
    entries: Vec<Entry>,
    /// What the entries take, with their lists.
    bytes: usize,
    /// The entry that each point added last.
    latest: Vec<usize>,
    /// Entries before this are of groups that have ended.
    ended: usize,
    /// Entries before this are of groups that ended with nothing released.
    sealed: usize,
    /// Where the entries of the last group to be sealed begin.
    last_sealed: usize,
    /// The bytes that the sealed entries take.
    sealed_bytes: usize,
    /// The addresses of the windows that lack some sealed entry, and of those that lack another.
    lost_sealed: Vec<u64>,
    lost_open: Vec<u64>,
}

struct Entry {
    point: PointId,
    access: Access,
    /// Whether it was the first access of its kind to any byte.
    is_first: bool,
    window: u64,
    size: u64,
    time: u64,
    group: u64,
    shape: Shape,
    by_loop: Repeats,
    by_group: Repeats,
}

enum Shape {
    Regular {
        offsets: Affine,
        first: Lane,
        end: Lane,
    },
    /// Each lane is in the low [`LANE_BITS`], below its offset.
    Listed(Box<[u64]>),
}

#[derive(Clone, Copy, PartialEq)]
struct Repeats {
    count: u64,
    distance: u64,
}

/// One execution of an instruction, as the history gives it back.
pub(super) struct Replayed<'a> {
    pub(super) point: PointId,
    pub(super) access: Access,
    pub(super) time: u64,
    pub(super) group: u64,
    pub(super) is_sealed: bool,
    pub(super) footprint: Footprint<'a>,
}

impl Repeats {
    const ONCE: Self = Self { count: 1, distance: 0 };

    /// With one more, `distance` from the first, if that keeps them even.
    fn and_one_at(self, distance: u64) -> Option<Self> {
        match self.count {
            1 => Some(Self { count: 2, distance }),
            count => (self.distance.wrapping_mul(count) == distance)
                .then_some(Self { count: count + 1, ..self }),
        }
    }
}

impl Entry {
    #[inline]
    fn bytes(&self) -> usize {
        size_of::<Self>()
            + if let Shape::Listed(list) = &self.shape { size_of_val(&**list) } else { 0 }
    }

    /// How far `later` is from this one, if it is the same but for that.
    #[inline]
    fn distance_to(&self, later: &Self) -> Option<u64> {
        let (
            Shape::Regular { offsets: a, first, end },
            Shape::Regular { offsets: b, first: b_first, end: b_end },
        ) = (&self.shape, &later.shape)
        else {
            return None;
        };
        let kind = |it: &Self| (it.point, it.access, it.window, it.size);
        (kind(self) == kind(later) && (a.steps, first, end) == (b.steps, b_first, b_end))
            .then(|| b.base.wrapping_sub(a.base))
    }
}

impl History {
    #[inline]
    pub(super) fn add(
        &mut self,
        batch: &Batch<'_>,
        point: PointId,
        time: u64,
        group: u64,
        is_first: bool,
    ) {
        let shape = match batch.footprint.pattern {
            Pattern::Regular { offsets, first, end } => Shape::Regular { offsets, first, end },
            Pattern::Listed { lanes, offsets } => {
                let pack = |(&lane, &offset): (&Lane, &u64)| offset << LANE_BITS | lane as u64;
                Shape::Listed(lanes.iter().zip(offsets).map(pack).collect())
            }
        };
        let (access, window, size) = (batch.access, batch.window.base, batch.footprint.size);
        let [by_loop, by_group] = [Repeats::ONCE; 2];
        let entry =
            Entry { point, access, is_first, window, size, time, group, shape, by_loop, by_group };
        if self.latest.len() <= point as usize {
            self.latest.resize(point as usize + 1, 0);
        }
        if let Some(last) = self.entries.get_mut(self.latest[point as usize])
            && (last.time, last.group) == (time, group)
            && let Some(by_loop) =
                last.distance_to(&entry).and_then(|it| last.by_loop.and_one_at(it))
        {
            (last.by_loop, last.is_first) = (by_loop, last.is_first | is_first);
        } else if self.open_bytes() > limits::HISTORY_BYTES {
            lose(&mut self.lost_open, window);
        } else {
            self.latest[point as usize] = self.entries.len();
            self.push(entry);
        }
    }

    #[inline]
    fn push(&mut self, entry: Entry) {
        self.bytes += entry.bytes();
        self.entries.push(entry);
    }

    #[inline]
    fn open_bytes(&self) -> usize {
        self.bytes - self.sealed_bytes
    }

    /// Whether it may soon have no room for the accesses of groups that are not sealed.
    #[inline]
    pub(super) fn is_crowded(&self) -> bool {
        self.open_bytes() > limits::HISTORY_BYTES / 2
    }

    pub(super) fn has_all_sealed(&self, window: u64) -> bool {
        !self.lost_sealed.contains(&window)
    }

    pub(super) fn has_all_open(&self, window: u64) -> bool {
        !self.lost_open.contains(&window)
    }

    /// Empties a history that is never sealed.
    #[inline]
    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.bytes = 0;
        self.lost_open.clear();
    }

    /// No group is under way, so only first accesses are still of use, and writes that a later group
    /// may follow. Sealing rules those out and forgets all times, and so lets the groups share entries.
    pub(super) fn end_groups(&mut self, seal: bool) {
        let is_useless = |it: &mut Entry| !it.is_first && (seal || !it.access.writes());
        self.entries.extract_if(self.ended.., is_useless).for_each(|it| self.bytes -= it.bytes());
        if seal {
            self.seal();
        }
        self.ended = self.entries.len();
    }

    fn seal(&mut self) {
        self.lost_open.drain(..).for_each(|window| lose(&mut self.lost_sealed, window));
        if self.entries.len() == self.sealed || self.fold_into_previous_group() {
            return;
        }
        if self.bytes > limits::HISTORY_BYTES {
            self.entries.drain(self.sealed..).for_each(|it| lose(&mut self.lost_sealed, it.window));
            self.bytes = self.sealed_bytes;
        }
        (self.last_sealed, self.sealed, self.sealed_bytes) =
            (self.sealed, self.entries.len(), self.bytes);
    }

    fn fold_into_previous_group(&mut self) -> bool {
        let (previous, new) =
            self.entries[self.last_sealed..].split_at_mut(self.sealed - self.last_sealed);
        let extended = |old: &Entry, new: &Entry| {
            let follows = old.group + old.by_group.count == new.group && old.by_loop == new.by_loop;
            old.by_group.and_one_at(old.distance_to(new).filter(|_| follows)?)
        };
        if previous.len() != new.len()
            || previous.iter().zip(&*new).any(|(old, new)| extended(old, new).is_none())
        {
            return false;
        }
        for (old, new) in previous.iter_mut().zip(&*new) {
            old.by_group = extended(old, new).unwrap_or(old.by_group);
        }
        self.entries.truncate(self.sealed);
        self.bytes = self.sealed_bytes;
        true
    }

    /// Takes over the history of groups that ran on another thread. All of both is sealed.
    pub(super) fn absorb(&mut self, other: Self, their_points: &Points, points: &mut Points) {
        other.lost_sealed.into_iter().for_each(|window| lose(&mut self.lost_sealed, window));
        for mut entry in other.entries {
            if self.bytes > limits::HISTORY_BYTES {
                lose(&mut self.lost_sealed, entry.window);
                continue;
            }
            entry.point = their_points.get(entry.point).map_or(0, |point| points.number(point));
            entry.time = 0;
            self.push(entry);
        }
        [self.ended, self.sealed, self.last_sealed] = [self.entries.len(); 3];
        self.sealed_bytes = self.bytes;
    }

    /// Visits what was done in the window at this address. Each group's records are in order.
    pub(super) fn replay(&self, window: u64, grid: &Grid, mut visit: impl FnMut(Replayed<'_>)) {
        let (mut lanes, mut offsets) = (Vec::new(), Vec::new());
        for (index, entry) in
            self.entries.iter().enumerate().filter(|(_, entry)| entry.window == window)
        {
            let Entry { point, access, time, size, by_loop, by_group, .. } = *entry;
            let rounds = if by_loop.distance == 0 { 1 } else { by_loop.count };
            for (group, round) in
                (0..by_group.count).flat_map(|group| (0..rounds).map(move |round| (group, round)))
            {
                let distance = by_group
                    .distance
                    .wrapping_mul(group)
                    .wrapping_add(by_loop.distance.wrapping_mul(round));
                let pattern = match entry.shape {
                    Shape::Regular { offsets, first, end } => {
                        Pattern::Regular { offsets: offsets.displaced(distance), first, end }
                    }
                    Shape::Listed(ref list) => {
                        lanes.splice(.., list.iter().map(|&it| it as Lane % (1 << LANE_BITS)));
                        offsets.splice(.., list.iter().map(|it| it >> LANE_BITS));
                        Pattern::Listed { lanes: &lanes, offsets: &offsets }
                    }
                };
                let (group, is_sealed) = (entry.group + group, index < self.sealed);
                visit(Replayed {
                    point,
                    access,
                    time,
                    group,
                    is_sealed,
                    footprint: Footprint { size, pattern, grid },
                });
            }
        }
    }

    /// The group, lane and point of the first `access` to a byte.
    pub(super) fn find(
        &self,
        window: u64,
        offset: u64,
        access: Access,
        grid: &Grid,
    ) -> Option<(u64, Lane, PointId)> {
        let mut found: Option<(u64, Lane, PointId)> = None;
        self.replay(window, grid, |record| {
            let size = record.footprint.size;
            let may_hold = match record.footprint.pattern {
                Pattern::Regular { offsets, .. } => {
                    grid.bounds(&offsets).is_none_or(|[least, most]| {
                        least <= offset && offset.saturating_sub(most) < size
                    })
                }
                Pattern::Listed { .. } => true,
            };
            if may_hold && record.access == access {
                record.footprint.each(|lane, start| {
                    if offset.wrapping_sub(start) < size
                        && found.is_none_or(|(group, ..)| record.group < group)
                    {
                        found = Some((record.group, lane, record.point));
                    }
                });
            }
        });
        found
    }
}

fn lose(lost: &mut Vec<u64>, window: u64) {
    if !lost.contains(&window) {
        lost.push(window);
    }
}
