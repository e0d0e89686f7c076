//! Vector clocks that share their structure.
//!
//! A launch may have millions of work-items, each of which releases all that it has acquired. So a
//! clock is a persistent binary trie: a copy is free, and a join skips the parts that both share.

use std::sync::Arc;

/// A time for each key, which is 0 unless it was raised.
#[derive(Clone, Default)]
pub(super) struct Clock(Option<Arc<Node>>);

enum Node {
    Leaf {
        key: u64,
        time: u64,
    },
    /// The keys that are `prefix` above `bit`, divided by that bit.
    Fork {
        prefix: u64,
        bit: u64,
        sides: [Arc<Node>; 2],
    },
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
            self.join(&Self(Some(Arc::new(Node::Leaf { key, time }))));
        }
    }

    #[inline]
    pub(super) fn join(&mut self, other: &Self) {
        if let Some(theirs) = &other.0 {
            self.0 =
                Some(self.0.as_ref().map_or_else(|| Arc::clone(theirs), |ours| join(ours, theirs)));
        }
    }
}

impl Node {
    /// A leaf has no bit, and its whole key as its prefix.
    fn prefix_and_bit(&self) -> (u64, u64) {
        match *self {
            Self::Leaf { key, .. } => (key, 0),
            Self::Fork { prefix, bit, .. } => (prefix, bit),
        }
    }

    fn sides(&self) -> Option<&[Arc<Node>; 2]> {
        if let Self::Fork { sides, .. } = self { Some(sides) } else { None }
    }
}

fn above(key: u64, bit: u64) -> u64 {
    key & !(bit | (bit - 1))
}

/// Gives one of the two itself where it can, and `b` for choice, so that clocks keep sharing.
fn join(a: &Arc<Node>, b: &Arc<Node>) -> Arc<Node> {
    if Arc::ptr_eq(a, b) {
        return Arc::clone(b);
    }
    let ((a_prefix, a_bit), (b_prefix, b_bit)) = (a.prefix_and_bit(), b.prefix_and_bit());
    let (prefix, bit, sides) = match (&**a, &**b) {
        (Node::Leaf { time: ours, .. }, Node::Leaf { time: theirs, .. })
            if a_prefix == b_prefix =>
        {
            return Arc::clone(if ours > theirs { a } else { b });
        }
        (Node::Fork { sides: ours, .. }, Node::Fork { sides: theirs, .. })
            if (a_prefix, a_bit) == (b_prefix, b_bit) =>
        {
            (a_prefix, a_bit, [0, 1].map(|side| join(&ours[side], &theirs[side])))
        }
        (Node::Fork { sides, .. }, _) if a_bit > b_bit && above(b_prefix, a_bit) == a_prefix => {
            (a_prefix, a_bit, replace(sides, b_prefix & a_bit, |side| join(side, b)))
        }
        (_, Node::Fork { sides, .. }) if b_bit > a_bit && above(a_prefix, b_bit) == b_prefix => {
            (b_prefix, b_bit, replace(sides, a_prefix & b_bit, |side| join(a, side)))
        }
        _ => {
            let bit = 1 << (a_prefix ^ b_prefix).ilog2();
            (
                above(a_prefix, bit),
                bit,
                if a_prefix & bit == 0 { [a, b] } else { [b, a] }.map(Arc::clone),
            )
        }
    };
    let has_them = |node: &&Arc<Node>| {
        node.sides()
            .is_some_and(|old| old.iter().zip(&sides).all(|(old, new)| Arc::ptr_eq(old, new)))
    };
    [b, a]
        .into_iter()
        .find(has_them)
        .cloned()
        .unwrap_or_else(|| Arc::new(Node::Fork { prefix, bit, sides }))
}

fn replace(
    sides: &[Arc<Node>; 2],
    bit: u64,
    new: impl FnOnce(&Arc<Node>) -> Arc<Node>,
) -> [Arc<Node>; 2] {
    let [low, high] = sides;
    if bit == 0 { [new(low), Arc::clone(high)] } else { [Arc::clone(low), new(high)] }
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
        for round in 0..3000 {
            let other = clocks[random.usize(..8)].clone();
            let (clock, plain) = &mut clocks[random.usize(..8)];
            match (random.u8(..10), random.usize(..24), random.u64(..=round)) {
                (0, ..) => (*clock, *plain) = Default::default(),
                (1..4, ..) => {
                    clock.join(&other.0);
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
}
