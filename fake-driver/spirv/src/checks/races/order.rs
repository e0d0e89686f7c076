//! Which accesses happen before which, in one address space.
//!
//! Time advances at each barrier and release, and when another group takes its turn. An earlier
//! access precedes a work-item's next one if it is its own, or is from before the last barrier that
//! both passed, or is known to the work-item's clock. Clocks come only from acquiring, so a kernel
//! that has just barriers never makes one.

use rustc_hash::FxHashMap;

use super::clock::{Clock, Joins};
use super::stamp::Stamp;
use crate::batch::{Lane, Lanes};
use crate::limits;

/// What the groups of a launch share.
#[derive(Default)]
pub(super) struct Timeline {
    pub(super) now: u64,
    /// The time at which each turn began, and whose it was.
    turns: Vec<(u64, u64)>,
    /// When all groups last passed a barrier that orders global memory.
    pub(super) met: u64,
    /// What has been released at each address to the whole device.
    pub(super) released: FxHashMap<u64, Clock>,
}

impl Timeline {
    pub(super) fn tick(&mut self) -> u64 {
        self.now += 1;
        self.now
    }

    /// Returns the time since which only `group` has run.
    pub(super) fn begin_turn(&mut self, group: u64) -> u64 {
        match self.turns.last() {
            Some(&(since, last)) if last == group => since,
            _ => {
                let since = self.tick();
                self.turns.push((since, group));
                since
            }
        }
    }

    /// No stamp of the past will be asked about again.
    pub(super) fn forget_turns(&mut self) {
        self.turns.clear();
    }

    pub(super) fn group_at(&self, time: u64) -> u64 {
        let later = self.turns.partition_point(|&(since, _)| since <= time);
        self.turns[later.saturating_sub(1)].1
    }
}

/// Who is meant by the scope of an atomic or a fence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    SubGroup,
    Group,
    Device,
}

impl Reach {
    /// Where a release with this reach is kept. A sub-group also reads what is kept for its group.
    fn audiences(self) -> &'static [Self] {
        match self {
            Self::SubGroup => &[Self::SubGroup],
            Self::Group => &[Self::Group],
            Self::Device => &[Self::Group, Self::Device],
        }
    }

    /// Whether an acquire with this reach gets what is kept for `audience`.
    fn hears(self, audience: Self) -> bool {
        audience <= self.max(Self::Group)
    }
}

/// One group's view.
#[derive(Default)]
pub(super) struct Order {
    pub(super) group: u64,
    /// Every stamp from this time on is the group's own.
    pub(super) since: u64,
    width: usize,
    /// When the group, and each of its sub-groups, last passed a barrier.
    barrier: u64,
    sub_group_barriers: Vec<u64>,
    /// The one time in `sub_group_barriers`, if they agree.
    common_sub_group_barrier: Option<u64>,
    /// What all of its work-items have acquired.
    known: Clock,
    shared: SharedFences,
    /// Empty until one of them needs an entry.
    items: Vec<Item>,
    /// What has been released at each address to the group, or to one of its sub-groups.
    released: FxHashMap<(u64, Option<usize>), Clock>,
}

/// What an [`Item`] has for the reach of the device, for a whole group as of its last barrier.
///
/// One work-item often does the atomic for all, with a barrier between it and their fences.
#[derive(Default)]
struct SharedFences {
    seen: Clock,
    fenced: Clock,
    until: u64,
}

#[derive(Clone, Default)]
struct Item {
    known: Clock,
    /// By reach, what its atomics have read, which its next acquire fence makes known.
    seen: [Clock; 3],
    /// By reach, its past at its last release fence, which its later atomics release.
    fenced: [Option<Past>; 3],
}

/// All that precedes a moment of a work-item. It becomes a clock only if it is released.
#[derive(Clone)]
struct Past {
    known: [Clock; 2],
    /// The times of the work-item, of its sub-group and of its group.
    times: [u64; 3],
}

impl Past {
    /// `keys` are those of its work-item.
    fn add_to(&self, clock: &mut Clock, keys: [u64; 3], joins: &mut Joins) {
        self.known.iter().for_each(|known| clock.join(known, joins));
        keys.into_iter().zip(self.times).for_each(|(key, time)| clock.raise(key, time));
    }
}

/// The part of an [`Order`] that needs no look-up, for stamps that are all of the group itself.
#[derive(Clone, Copy)]
pub(super) struct Barriers {
    group: Stamp,
    sub_group: Stamp,
    width: usize,
}

impl Barriers {
    /// It also holds for no access at all.
    #[inline(always)]
    pub(super) fn precedes(self, earlier: Stamp, later: Stamp) -> bool {
        let distance = earlier.distance(later);
        (earlier < self.group)
            | (distance == 0)
            | ((distance < self.width) & (earlier < self.sub_group))
    }
}

impl Order {
    pub(super) fn start(&mut self, group: u64, now: u64, lanes: usize, width: usize) {
        (self.group, self.width, self.barrier, self.known) = (group, width, now, Clock::default());
        self.sub_group_barriers.resize(lanes.div_ceil(width), 0);
        self.common_sub_group_barrier = Some(0);
        self.shared = SharedFences::default();
        self.items.clear();
        self.released.clear();
    }

    #[inline]
    pub(super) fn barriers(&self) -> Option<Barriers> {
        let (group, sub_group) =
            (Stamp::new(self.barrier, 0, 0), Stamp::new(self.common_sub_group_barrier?, 0, 0));
        Some(Barriers { group, sub_group, width: self.width })
    }

    #[inline]
    pub(super) fn group_of(&self, stamp: Stamp, timeline: &Timeline) -> u64 {
        if stamp.time() >= self.since { self.group } else { timeline.group_at(stamp.time()) }
    }

    /// As [`Stamp::distance`], and most for work-items of different groups.
    #[inline]
    pub(super) fn distance(&self, a: Stamp, b: Stamp, timeline: &Timeline) -> usize {
        if self.group_of(a, timeline) == self.group_of(b, timeline) {
            a.distance(b)
        } else {
            usize::MAX
        }
    }

    #[inline]
    pub(super) fn precedes(&self, earlier: Stamp, later: Stamp, timeline: &Timeline) -> bool {
        if earlier == Stamp::NONE
            || (earlier.time() < timeline.met && earlier.time() < self.barrier)
        {
            return true;
        }
        let (time, group, lane) = (earlier.time(), self.group_of(earlier, timeline), later.lane());
        let distance = earlier.distance(later);
        if group == self.group
            && (time < self.barrier
                || distance == 0
                || (distance < self.width && time < self.sub_group_barriers[lane / self.width]))
        {
            return true;
        }
        let knows = |clock: &Clock| {
            !clock.is_empty()
                && self.keys(group, earlier.lane()).iter().any(|&key| time < clock.get(key))
        };
        knows(&self.known) || self.items.get(lane).is_some_and(|item| knows(&item.known))
    }

    /// Whether a barrier or program order leads from what one of `lanes` did at `time` to `lane`.
    pub(super) fn follows_any(&self, lanes: &Lanes, time: u64, lane: Lane) -> bool {
        let sub_group = lane / self.width;
        lanes.contains(lane)
            || time < self.barrier
            || (time < self.sub_group_barriers[sub_group]
                && lanes.of_sub_group(sub_group, self.width) != 0)
    }

    /// Whether no work-item has seen or fenced anything by itself.
    #[inline]
    pub(super) fn is_only_barriers(&self) -> bool {
        self.items.is_empty()
    }

    #[inline]
    pub(super) fn has_just_passed_barrier(&self, now: u64) -> bool {
        self.barrier == now
    }

    pub(super) fn pass_barrier(&mut self, now: u64, joins: &mut Joins) {
        (self.barrier, self.common_sub_group_barrier) = (now, Some(0));
        self.share_acquired(joins);
    }

    /// All work-items now follow what any of them has acquired.
    pub(super) fn share_acquired(&mut self, joins: &mut Joins) {
        for item in &mut self.items {
            self.known.join(&std::mem::take(&mut item.known), joins);
        }
    }

    /// The group has met at a barrier, whatever memory that names.
    pub(super) fn share_fences(&mut self, now: u64, joins: &mut Joins) {
        const DEVICE: usize = Reach::Device as usize;
        let mut shared = std::mem::take(&mut self.shared);
        let fenced_at = |item: &Item| item.fenced[DEVICE].as_ref().map(|past| past.times[0]);
        // A fence that all have passed together needs only the group's key.
        let is_common = self.items.windows(2).all(|it| fenced_at(&it[0]) == fenced_at(&it[1]));
        for (lane, item) in self.items.iter().enumerate() {
            shared.seen.join(&item.seen[DEVICE], joins);
            if let Some(past) = item.fenced[DEVICE].as_ref().filter(|it| it.times[0] > shared.until)
            {
                let keys = self.keys(self.group, lane);
                past.add_to(&mut shared.fenced, if is_common { [keys[2]; 3] } else { keys }, joins);
            }
        }
        self.shared = SharedFences { until: now, ..shared };
    }

    /// For the sub-groups that have any of `lanes`.
    pub(super) fn pass_sub_group_barrier(&mut self, lanes: &Lanes, now: u64, joins: &mut Joins) {
        if self.items.is_empty() && lanes.len() == self.sub_group_barriers.len() * self.width {
            self.sub_group_barriers.fill(now);
            self.common_sub_group_barrier = Some(now);
            return;
        }
        let mut all = true;
        for (index, time) in self.sub_group_barriers.iter_mut().enumerate() {
            if lanes.of_sub_group(index, self.width) == 0 {
                all = false;
                continue;
            }
            *time = now;
            if let Some(items) = self.items.chunks_mut(self.width).nth(index) {
                let mut known = Clock::default();
                items.iter().for_each(|item| known.join(&item.known, joins));
                items.iter_mut().for_each(|item| item.known = known.clone());
            }
        }
        self.common_sub_group_barrier = all.then_some(now);
    }

    /// An atomic reads `address`, and acquires with this reach or is relaxed.
    pub(super) fn read(
        &mut self,
        lane: Lane,
        address: u64,
        acquires: Option<Reach>,
        timeline: Option<&Timeline>,
        joins: &mut Joins,
    ) {
        let [from_sub_group, from_group] = [Some(lane / self.width), None]
            .map(|sub_group| self.released.get(&(address, sub_group)).cloned());
        let from_device = timeline.and_then(|timeline| timeline.released.get(&address));
        for (reach, clock) in [
            (Reach::SubGroup, from_sub_group.as_ref()),
            (Reach::Group, from_group.as_ref()),
            (Reach::Device, from_device),
        ] {
            let Some(clock) = clock else { continue };
            let item = self.item(lane);
            if acquires.is_some_and(|it| it.hears(reach)) {
                item.known.join(clock, joins);
            } else {
                item.seen[reach as usize].join(clock, joins);
            }
        }
    }

    /// An atomic writes `address`, and releases with this reach or is relaxed.
    pub(super) fn write(
        &mut self,
        lane: Lane,
        address: u64,
        releases: Option<Reach>,
        now: u64,
        mut timeline: Option<&mut Timeline>,
        joins: &mut Joins,
    ) {
        for reach in [Reach::SubGroup, Reach::Group, Reach::Device] {
            let past = if releases.is_some_and(|it| it.audiences().contains(&reach)) {
                Some(self.past(lane, now + 1))
            } else {
                self.items.get(lane).and_then(|item| item.fenced[reach as usize].clone())
            };
            let Some(past) = past else { continue };
            let keys = self.keys(self.group, lane);
            let released = match (reach, &mut timeline) {
                (Reach::SubGroup, _) => {
                    self.released.entry((address, Some(lane / self.width))).or_default()
                }
                (Reach::Group, _) => self.released.entry((address, None)).or_default(),
                (Reach::Device, Some(timeline)) => timeline.released.entry(address).or_default(),
                (Reach::Device, None) => continue,
            };
            past.add_to(released, keys, joins);
        }
        if let Some(timeline) = timeline.filter(|_| !self.shared.fenced.is_empty()) {
            timeline.released.entry(address).or_default().join(&self.shared.fenced, joins);
        }
    }

    /// An atomic store, unlike an update, passes on none of what others have released at `address`.
    /// It all stays if the storing sub-group, which runs in step, has a share in it. So it does if
    /// the group has one, and has made [fences](SharedFences) for which any of it may do the atomic.
    pub(super) fn overwrite(&mut self, lane: Lane, address: u64, timeline: Option<&mut Timeline>) {
        let first = lane / self.width * self.width;
        let [key, _, group] = self.keys(self.group, first);
        let stands_in = (!self.shared.fenced.is_empty()).then_some(group);
        let own = (key..key + self.width as u64).chain(stands_in);
        let to_device = timeline.and_then(|timeline| timeline.released.get_mut(&address));
        for released in self.released.get_mut(&(address, None)).into_iter().chain(to_device) {
            if own.clone().all(|key| released.get(key) == 0) {
                *released = Clock::default();
            }
        }
    }

    pub(super) fn acquire_fence(&mut self, lane: Lane, reach: Reach, joins: &mut Joins) {
        if let Some(item) = self.items.get_mut(lane) {
            for seen in &mut item.seen[..=reach.max(Reach::Group) as usize] {
                item.known.join(&std::mem::take(seen), joins);
            }
            if reach == Reach::Device {
                item.known.join(&self.shared.seen, joins);
            }
        }
    }

    pub(super) fn release_fence(&mut self, lane: Lane, reach: Reach, now: u64) {
        let past = self.past(lane, now);
        let item = self.item(lane);
        reach.audiences().iter().for_each(|&it| item.fenced[it as usize] = Some(past.clone()));
    }

    /// Addresses at which something has been released to the group.
    pub(super) fn release_count(&self) -> usize {
        self.released.len()
    }

    fn past(&self, lane: Lane, until: u64) -> Past {
        let own = self.items.get(lane).map(|item| item.known.clone()).unwrap_or_default();
        let times = [until, self.sub_group_barriers[lane / self.width], self.barrier];
        Past { known: [self.known.clone(), own], times }
    }

    fn item(&mut self, lane: Lane) -> &mut Item {
        if self.items.is_empty() {
            self.items.resize(self.sub_group_barriers.len() * self.width, Item::default());
        }
        &mut self.items[lane]
    }

    /// What a clock calls a work-item, its sub-group and its group.
    fn keys(&self, group: u64, lane: Lane) -> [u64; 3] {
        let key =
            |level: u64, index: usize| (group * 4 + level) * limits::GROUP_SIZE + index as u64;
        [key(0, lane), key(1, lane / self.width), key(2, 0)]
    }
}
