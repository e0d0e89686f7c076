//! Who made an access, where in the kernel and when, in eight bytes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::batch::{Lane, Point};

pub(super) const LANE_BITS: u32 = crate::limits::GROUP_SIZE.ilog2();
const POINT_BITS: u32 = 17;
const TIME_SHIFT: u32 = LANE_BITS + POINT_BITS;

/// A time, a point and a lane, from the highest bits down. Times start at 1, so 0 is no access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp(u64);

impl Stamp {
    pub(super) const NONE: Self = Self(0);
    pub(super) const LAST_TIME: u64 = u64::MAX >> TIME_SHIFT;

    #[inline(always)]
    pub(super) fn new(time: u64, point: PointId, lane: Lane) -> Self {
        Self(time << TIME_SHIFT | u64::from(point) << LANE_BITS | lane as u64)
    }

    /// The stamp of the work-item so many lanes on.
    #[inline(always)]
    pub(super) fn after(self, lanes: usize) -> Self {
        Self(self.0 + lanes as u64)
    }

    #[inline(always)]
    pub(super) fn time(self) -> u64 {
        self.0 >> TIME_SHIFT
    }

    pub(super) fn point(self) -> PointId {
        (self.0 >> LANE_BITS) as PointId % (1 << POINT_BITS)
    }

    #[inline(always)]
    pub(super) fn lane(self) -> Lane {
        self.0 as Lane % (1 << LANE_BITS)
    }

    /// 0 for the same lane, and less than the size of a sub-group for lanes of one.
    #[inline(always)]
    pub(super) fn distance(self, other: Self) -> usize {
        Self(self.0 ^ other.0).lane()
    }
}

/// A number for a [`Point`]. 0 stands for all that came after the numbers ran out.
pub(super) type PointId = u32;

type Path = SmallVec<[u32; 8]>;

#[derive(Default)]
pub(super) struct Points {
    /// The calls and then the site of each point, from number 1 on.
    paths: Vec<Path>,
    numbers: FxHashMap<Path, PointId>,
    /// The number that each site had last.
    recent: Vec<PointId>,
}

impl Points {
    #[inline]
    pub(super) fn number(&mut self, point: Point<'_>) -> PointId {
        match self.recent.get(point.site as usize) {
            Some(&id) if self.get(id).is_some_and(|known| known.calls.iter().eq(point.calls)) => id,
            _ => self.look_up(point),
        }
    }

    fn look_up(&mut self, Point { site, calls }: Point<'_>) -> PointId {
        let path: Path = calls.iter().copied().chain([site]).collect();
        let id = match self.numbers.get(&path) {
            Some(&id) => id,
            None if self.paths.len() + 1 == 1 << POINT_BITS => 0,
            None => {
                self.paths.push(path.clone());
                *self.numbers.entry(path).or_insert(self.paths.len() as PointId)
            }
        };
        self.recent.resize(self.recent.len().max(site as usize + 1), 0);
        self.recent[site as usize] = id;
        id
    }

    #[inline]
    pub(super) fn get(&self, id: PointId) -> Option<Point<'_>> {
        let (&site, calls) = self.paths[id.checked_sub(1)? as usize].split_last()?;
        Some(Point { site, calls })
    }
}
