//! Vector clocks that share what they have in common.
//!
//! The commands of a timeline start in order but may finish in any. So a clock holds two prefixes of
//! each timeline: the commands known to have started, and those known to have finished.
//!
//! Every command keeps a clock, and a program may have thousands of timelines. The readings are
//! therefore the leaves of a tree that is copied on write. A copy costs one pointer, and a join
//! visits only the branches that differ.

use std::array;
use std::sync::Arc;

/// The index of a timeline. A timeline is reused with its positions running on.
pub type TimelineId = usize;

/// The host, whose position counts the commands that it has seen finish out of turn.
pub(super) const HOST: TimelineId = 0;

const BITS: u32 = 3;
const WIDTH: usize = 1 << BITS;

/// How far one timeline is known to have come.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(super) struct Reading {
    pub started: u64,
    pub finished: u64,
}

impl Reading {
    #[inline]
    fn max(self, other: Self) -> Self {
        Self {
            started: self.started.max(other.started),
            finished: self.finished.max(other.finished),
        }
    }
}

#[derive(Clone, Debug)]
enum Node {
    Leaf([Reading; WIDTH]),
    Branch([Subtree; WIDTH]),
}

/// `None` stands for readings of 0.
type Subtree = Option<Arc<Node>>;

/// What is known to have happened before some point.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    root: Subtree,
    /// The levels of branches above the leaves.
    height: u32,
    /// The timeline that this is a clock of. Its reading moves with every command, and is kept
    /// outside the tree so that the tree need not be copied for that.
    owner: TimelineId,
    own: Reading,
}

impl Clock {
    pub(super) fn owned_by(owner: TimelineId) -> Self {
        Self { owner, ..Self::default() }
    }

    #[inline]
    pub(super) fn owner(&self) -> TimelineId {
        self.owner
    }

    #[inline]
    pub(super) fn of(&self, timeline: TimelineId) -> Reading {
        let stored = self.stored(timeline).unwrap_or_default();
        if timeline == self.owner { stored.max(self.own) } else { stored }
    }

    #[inline]
    fn stored(&self, timeline: TimelineId) -> Option<Reading> {
        let mut node = self.root.as_deref().filter(|_| self.has_room_for(timeline))?;
        let mut height = self.height;
        loop {
            match node {
                Node::Leaf(readings) => return Some(readings[slot(timeline, 0)]),
                Node::Branch(children) => node = children[slot(timeline, height)].as_deref()?,
            }
            height -= 1;
        }
    }

    #[inline]
    fn has_room_for(&self, timeline: TimelineId) -> bool {
        timeline >> (BITS * (self.height + 1)) == 0
    }

    #[inline]
    pub(super) fn advance(&mut self, timeline: TimelineId, started: u64, finished: u64) {
        let new = Reading { started, finished };
        if timeline == self.owner {
            self.own = self.own.max(new);
        } else if let old = self.of(timeline)
            && old.max(new) != old
        {
            self.store(timeline, old.max(new));
        }
    }

    fn store(&mut self, timeline: TimelineId, reading: Reading) {
        while !self.has_room_for(timeline) {
            self.grow_to(self.height + 1);
        }
        let (mut subtree, mut height) = (&mut self.root, self.height);
        loop {
            let empty = || match height {
                0 => Arc::new(Node::Leaf(Default::default())),
                _ => Arc::new(Node::Branch(Default::default())),
            };
            match Arc::make_mut(subtree.get_or_insert_with(empty)) {
                Node::Leaf(readings) => return readings[slot(timeline, 0)] = reading,
                Node::Branch(children) => subtree = &mut children[slot(timeline, height)],
            }
            height -= 1;
        }
    }

    fn grow_to(&mut self, height: u32) {
        while self.height < height {
            self.height += 1;
            if self.root.is_some() {
                let children = array::from_fn(|_| self.root.take());
                self.root = Some(Arc::new(Node::Branch(children)));
            }
        }
    }

    /// Learns all that `other` knows.
    pub(super) fn join(&mut self, other: &Self) {
        self.join_noting(other, &mut |_| {});
    }

    /// Like [`Self::join`], and calls `advanced` with each timeline of which `other` may know more.
    pub(super) fn join_noting(&mut self, other: &Self, advanced: &mut impl FnMut(TimelineId)) {
        if other.root.is_some() && !is_same(&self.root, &other.root) {
            let mut other = other.clone();
            self.grow_to(other.height);
            other.grow_to(self.height);
            for_each_ahead(&other.root, &self.root, 0, advanced);
            self.root = merged(&self.root, &other.root);
        }
        self.advance(other.owner, other.own.started, other.own.finished);
        advanced(other.owner);
    }
}

#[inline]
fn slot(timeline: TimelineId, height: u32) -> usize {
    (timeline >> (BITS * height)) % WIDTH
}

#[inline]
fn is_same(a: &Subtree, b: &Subtree) -> bool {
    a.as_ref().map(Arc::as_ptr) == b.as_ref().map(Arc::as_ptr)
}

/// The later readings of two subtrees of one height. It is one of the two if it can be, so that
/// clocks that know the same come to share it.
fn merged(ours: &Subtree, theirs: &Subtree) -> Subtree {
    let node = match (ours.as_deref(), theirs.as_deref()) {
        _ if is_same(ours, theirs) => return theirs.clone(),
        (Some(Node::Leaf(a)), Some(Node::Leaf(b))) => {
            let readings = array::from_fn(|at| a[at].max(b[at]));
            match (readings == *b, readings == *a) {
                (true, _) => return theirs.clone(),
                (_, true) => return ours.clone(),
                _ => Node::Leaf(readings),
            }
        }
        (Some(Node::Branch(a)), Some(Node::Branch(b))) => {
            let children = array::from_fn(|at| merged(&a[at], &b[at]));
            let are = |old: &[Subtree]| old.iter().zip(&children).all(|(a, b)| is_same(a, b));
            match (are(b), are(a)) {
                (true, _) => return theirs.clone(),
                (_, true) => return ours.clone(),
                _ => Node::Branch(children),
            }
        }
        _ => return ours.as_ref().or(theirs.as_ref()).cloned(),
    };
    Some(Arc::new(node))
}

/// Calls `visit` with each timeline that `new` reads further than `old`. `path` leads to both.
fn for_each_ahead(new: &Subtree, old: &Subtree, path: usize, visit: &mut impl FnMut(TimelineId)) {
    // Where nothing listens, the walk is not even compiled.
    if size_of_val(visit) == 0 || is_same(new, old) {
        return;
    }
    for at in 0..WIDTH {
        let path = path << BITS | at;
        match (new.as_deref(), old.as_deref()) {
            (Some(Node::Leaf(new)), Some(Node::Leaf(old))) if old[at].max(new[at]) == old[at] => {}
            (Some(Node::Leaf(new)), _) if new[at] != Reading::default() => visit(path),
            (Some(Node::Branch(new)), Some(Node::Branch(old))) => {
                for_each_ahead(&new[at], &old[at], path, visit);
            }
            (Some(Node::Branch(new)), _) => for_each_ahead(&new[at], &None, path, visit),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;

    #[test]
    fn clocks_read_as_plain_maps_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut clocks = Vec::from_iter((0..6).map(|it| (Clock::owned_by(it), BTreeMap::new())));
        for step in 1..2000 {
            let (other, their_map): (_, BTreeMap<_, Reading>) = clocks[random.usize(..6)].clone();
            let (clock, map) = &mut clocks[random.usize(..6)];
            let (mut learnt, mut noted) = (their_map, BTreeSet::new());
            let is_join = random.bool();
            if is_join {
                clock.join_noting(&other, &mut |timeline| _ = noted.insert(timeline));
            } else {
                let timeline = random.usize(..=step) % 700;
                let (started, finished) = (random.u64(1..99), random.u64(..99));
                clock.advance(timeline, started, finished);
                (learnt, noted) =
                    ([(timeline, Reading { started, finished })].into(), [timeline].into());
            }
            let is_news = |it| map.get(it).is_none_or(|known| known.max(learnt[it]) != *known);
            let owners = [clock.owner, other.owner];
            assert!(!is_join || noted.iter().all(|it| owners.contains(it) || is_news(it)));
            for (timeline, reading) in learnt {
                let known = map.entry(timeline).or_default();
                assert!(known.max(reading) == *known || noted.contains(&timeline));
                *known = known.max(reading);
            }
            assert!(map.iter().all(|(&timeline, &reading)| clock.of(timeline) == reading));
            assert_eq!(clock.of(700), Reading::default());
        }
    }

    #[test]
    fn a_clock_that_learns_from_a_fuller_one_shares_its_tree() {
        let mut full = Clock::default();
        (1..500).for_each(|timeline| full.advance(timeline, 2, 2));
        let mut partial = Clock::default();
        (1..500).step_by(7).for_each(|timeline| partial.advance(timeline, 1, 1));
        let mut unchanged = full.clone();
        unchanged.join(&partial);
        partial.join(&full);
        assert!(is_same(&partial.root, &full.root) && is_same(&unchanged.root, &full.root));
    }

    #[test]
    fn a_tree_grows_only_when_it_is_full() {
        let mut clock = Clock::default();
        let heights = [WIDTH - 1, WIDTH, WIDTH * WIDTH - 1, WIDTH * WIDTH].map(|timeline| {
            clock.advance(timeline, 1, 1);
            clock.height
        });
        assert_eq!(heights, [0, 1, 1, 2]);
    }
}
