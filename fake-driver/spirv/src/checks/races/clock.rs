//! Vector clocks that share their structure.
//!
//! A launch may have millions of work-items, each of which releases all that it has acquired. So a
//! clock is a persistent binary trie: a copy is free, and a join skips the parts that both share.
//!
//! The clocks of two locks that are taken in turn share nothing, since they know each work-item at
//! different times. But each has changed only a little since they were last joined, so [`Joins`]
//! remembers the results for their parts.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::limits;

/// Parts with fewer keys than this are joined sooner than they are looked up.
const REMEMBERED_KEYS: u64 = 8;
/// How many results make a generation of [`Joins`].
const GENERATION: usize = 1 << 15;

/// A time for each key, which is 0 unless it was raised.
#[derive(Clone, Default)]
pub(super) struct Clock(Option<Rc<Node>>);

#[derive(Clone)]
enum Node {
    Leaf {
        key: u64,
        time: u64,
    },
    /// The `keys` that are `prefix` above `bit`, divided by that bit.
    Fork {
        prefix: u64,
        bit: u64,
        keys: u64,
        sides: [Rc<Node>; 2],
    },
}

/// Joins clocks, and counts the work.
#[derive(Default)]
pub(super) struct Joins {
    /// The results that were used lately, and those of the generation before. Each is found by the
    /// addresses of its two operands, and holds them, so that those nodes neither change nor move.
    results: [FxHashMap<[*const Node; 2], [Rc<Node>; 3]>; 2],
    /// The nodes visited, less [`limits::NODES_PER_JOIN`] for each join.
    excess: u64,
}

impl Clock {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn get(&self, wanted: u64) -> u64 {
        let Some(mut node) = self.0.as_deref() else { return 0 };
        loop {
            match node {
                Node::Leaf { key, time } => return if *key == wanted { *time } else { 0 },
                Node::Fork { bit, sides, .. } => node = &sides[usize::from(wanted & bit != 0)],
            }
        }
    }

    pub(super) fn raise(&mut self, key: u64, time: u64) {
        if self.get(key) < time {
            set(self.0.get_or_insert_with(|| Rc::new(Node::Leaf { key, time })), key, time);
        }
    }

    #[inline]
    pub(super) fn join(&mut self, other: &Self, joins: &mut Joins) {
        match (&mut self.0, &other.0) {
            (_, None) => {}
            (None, theirs) => self.0.clone_from(theirs),
            (Some(ours), Some(theirs)) => {
                if !joins.are_too_slow() {
                    joins.excess = joins.excess.saturating_sub(limits::NODES_PER_JOIN);
                }
                *ours = joins.join(ours, theirs);
            }
        }
    }
}

impl Node {
    fn fork(prefix: u64, bit: u64, sides: [Rc<Self>; 2]) -> Rc<Self> {
        Rc::new(Self::Fork { prefix, bit, keys: sides[0].keys() + sides[1].keys(), sides })
    }

    /// For two nodes of which neither lies within the other.
    fn over(a: &Rc<Self>, b: &Rc<Self>) -> Rc<Self> {
        let (prefix, _) = a.prefix_and_bit();
        let bit = 1 << (prefix ^ b.prefix_and_bit().0).ilog2();
        let sides = if prefix & bit == 0 { [a, b] } else { [b, a] };
        Self::fork(above(prefix, bit), bit, sides.map(Rc::clone))
    }

    /// A leaf has no bit, and its whole key as its prefix.
    fn prefix_and_bit(&self) -> (u64, u64) {
        match *self {
            Self::Leaf { key, .. } => (key, 0),
            Self::Fork { prefix, bit, .. } => (prefix, bit),
        }
    }

    fn keys(&self) -> u64 {
        if let Self::Fork { keys, .. } = *self { keys } else { 1 }
    }

    fn has_sides(&self, wanted: &[Rc<Self>; 2]) -> bool {
        matches!(self, Self::Fork { sides, .. } if sides.iter().zip(wanted).all(|(a, b)| Rc::ptr_eq(a, b)))
    }
}

fn above(key: u64, bit: u64) -> u64 {
    key & !(bit | (bit - 1))
}

/// Copies only those nodes on the way that another clock has too.
fn set(node: &mut Rc<Node>, key: u64, time: u64) {
    let (prefix, bit) = node.prefix_and_bit();
    if prefix != if bit == 0 { key } else { above(key, bit) } {
        *node = Node::over(node, &Rc::new(Node::Leaf { key, time }));
        return;
    }
    match Rc::make_mut(node) {
        Node::Leaf { time: old, .. } => *old = time,
        Node::Fork { keys, sides, .. } => {
            set(&mut sides[usize::from(key & bit != 0)], key, time);
            *keys = sides[0].keys() + sides[1].keys();
        }
    }
}

impl Joins {
    /// Whether the clocks have so little in common that going on would stall the launch. It stays so.
    #[inline]
    pub(super) fn are_too_slow(&self) -> bool {
        self.excess > limits::EXCESS_NODES
    }

    /// No clock is left.
    #[inline]
    pub(super) fn clear(&mut self) {
        if !self.are_too_slow() && (self.excess != 0 || !self.results[0].is_empty()) {
            *self = Self::default();
        }
    }

    fn join(&mut self, a: &Rc<Node>, b: &Rc<Node>) -> Rc<Node> {
        if Rc::ptr_eq(a, b) {
            return Rc::clone(b);
        }
        self.excess += 1;
        if a.keys().min(b.keys()) < REMEMBERED_KEYS {
            return self.merge(a, b);
        }
        let operands = [a, b].map(Rc::as_ptr);
        if let Some([.., result]) = self.results[0].get(&operands) {
            return Rc::clone(result);
        }
        let result = match self.results[1].remove(&operands) {
            Some([.., result]) => result,
            None => self.merge(a, b),
        };
        if self.results[0].len() == GENERATION {
            self.results.swap(0, 1);
            self.results[0].clear();
        }
        self.results[0].insert(operands, [a, b, &result].map(Rc::clone));
        result
    }

    /// Gives one of the two itself where it can, and `b` for choice, so that clocks keep sharing.
    fn merge(&mut self, a: &Rc<Node>, b: &Rc<Node>) -> Rc<Node> {
        let ((a_prefix, a_bit), (b_prefix, b_bit)) = (a.prefix_and_bit(), b.prefix_and_bit());
        let (prefix, bit, sides) = match (&**a, &**b) {
            (Node::Leaf { time: ours, .. }, Node::Leaf { time: theirs, .. })
                if a_prefix == b_prefix =>
            {
                return Rc::clone(if ours > theirs { a } else { b });
            }
            (Node::Fork { sides: ours, .. }, Node::Fork { sides: theirs, .. })
                if (a_prefix, a_bit) == (b_prefix, b_bit) =>
            {
                (a_prefix, a_bit, [0, 1].map(|side| self.join(&ours[side], &theirs[side])))
            }
            (Node::Fork { sides, .. }, _)
                if a_bit > b_bit && above(b_prefix, a_bit) == a_prefix =>
            {
                (a_prefix, a_bit, replace(sides, b_prefix & a_bit, |side| self.join(side, b)))
            }
            (_, Node::Fork { sides, .. })
                if b_bit > a_bit && above(a_prefix, b_bit) == b_prefix =>
            {
                (b_prefix, b_bit, replace(sides, a_prefix & b_bit, |side| self.join(a, side)))
            }
            _ => return Node::over(a, b),
        };
        let same = [b, a].into_iter().find(|node| node.has_sides(&sides));
        same.cloned().unwrap_or_else(|| Node::fork(prefix, bit, sides))
    }
}

fn replace(
    sides: &[Rc<Node>; 2],
    bit: u64,
    new: impl FnOnce(&Rc<Node>) -> Rc<Node>,
) -> [Rc<Node>; 2] {
    let [low, high] = sides;
    if bit == 0 { [new(low), Rc::clone(high)] } else { [Rc::clone(low), new(high)] }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_plain_vectors() {
        let mut random = fastrand::Rng::with_seed(1);
        let keys: Vec<u64> =
            (0..24).map(|index| random.u64(..) >> random.u32(5..64) << 5 | index).collect();
        let mut clocks = vec![(Clock::default(), [0; 24]); 8];
        let mut joins = Joins::default();
        for round in 0..3000 {
            let other = clocks[random.usize(..8)].clone();
            let (clock, plain) = &mut clocks[random.usize(..8)];
            match (random.u8(..10), random.usize(..24), random.u64(..=round)) {
                (0, ..) => (*clock, *plain) = Default::default(),
                (1..4, ..) => {
                    clock.join(&other.0, &mut joins);
                    plain
                        .iter_mut()
                        .zip(other.1)
                        .for_each(|(ours, theirs)| *ours = theirs.max(*ours));
                }
                (_, index, time) => {
                    clock.raise(keys[index], time);
                    plain[index] = plain[index].max(time);
                }
            }
            assert!(keys.iter().map(|&key| clock.get(key)).eq(*plain));
        }
    }

    #[test]
    fn locks_that_are_taken_in_turn_cost_little_however_many_have_taken_them() {
        let (mut locks, mut joins) = ([(); 3].map(|()| Clock::default()), Joins::default());
        for item in 0..4 * limits::NODES_PER_JOIN {
            let mut known = Clock::default();
            for (time, lock) in (1..).zip(&mut locks) {
                known.join(lock, &mut joins);
                lock.join(&known, &mut joins);
                lock.raise(item, time);
                assert!(joins.excess < limits::NODES_PER_JOIN);
            }
        }
        assert_eq!(locks.map(|lock| lock.get(77)), [1, 2, 3]);
    }

    #[test]
    fn too_much_work_is_never_forgiven() {
        let mut joins = Joins { excess: limits::EXCESS_NODES, ..Joins::default() };
        let [mut a, b] = [1, 2].map(|time| {
            let mut clock = Clock::default();
            (0..limits::NODES_PER_JOIN).for_each(|key| clock.raise(key, time));
            clock
        });
        for _ in 0..3 {
            a.join(&b, &mut joins);
            joins.clear();
            assert!(joins.are_too_slow());
        }
    }
}
