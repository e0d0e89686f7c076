//! Happens-before as a graph of moments, with the whole past of each written out.

use std::ops::BitOrAssign;

/// The most moments in a graph.
pub(super) const CAPACITY: usize = 1024;

/// The start or the end of a command, or the signalling of an event.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment(usize);

#[derive(Clone, Copy, Default)]
pub(super) struct Moments([u128; CAPACITY / 128]);

impl Moments {
    pub(super) fn insert(&mut self, Moment(index): Moment) {
        self.0[index / 128] |= 1 << (index % 128);
    }

    pub(super) fn remove(&mut self, Moment(index): Moment) {
        self.0[index / 128] &= !(1 << (index % 128));
    }

    pub(super) fn contains(&self, Moment(index): Moment) -> bool {
        self.0[index / 128] & (1 << (index % 128)) != 0
    }

    pub(super) fn includes(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).all(|(own, other)| other & !own == 0)
    }

    pub(super) fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).any(|(own, other)| other & own != 0)
    }
}

impl BitOrAssign<&Self> for Moments {
    fn bitor_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own |= other);
    }
}

#[derive(Clone, Default)]
pub(super) struct Graph {
    /// For each moment, itself and all that happen before it.
    pasts: Vec<Moments>,
}

impl Graph {
    pub(super) fn len(&self) -> usize {
        self.pasts.len()
    }

    /// Adds a moment after `past`, which holds the past of each of its members.
    pub(super) fn add(&mut self, mut past: Moments) -> Moment {
        let moment = Moment(self.pasts.len());
        past.insert(moment);
        self.pasts.push(past);
        moment
    }

    pub(super) fn past(&self, Moment(index): Moment) -> &Moments {
        &self.pasts[index]
    }

    /// `moments` with all that happens before any of them.
    pub(super) fn past_of_all(&self, moments: &Moments) -> Moments {
        let mut past = Moments::default();
        let members = (0..self.len()).map(Moment).filter(|&it| moments.contains(it));
        members.for_each(|member| past |= self.past(member));
        past
    }

    /// Puts `past` before a moment that exists already, and so before all that follow it.
    pub(super) fn put_before(&mut self, past: Moments, moment: Moment) {
        self.pasts.iter_mut().filter(|it| it.contains(moment)).for_each(|later| *later |= &past);
    }
}
