//! Keeps the shield in step with the claims.
//!
//! Whatever changes a claim, or lets the device at its bytes, first lifts the shield from their
//! pages. [`Watch::settle`] raises it again, once for all that has happened since the last time.

use std::mem;
use std::ops::Range;

use ze_validate::intervals::overlap;

use crate::claim::{Claim, Delivery, Home, Role};
use crate::index::{CAPACITY, Index};
use crate::ranges::Ranges;
use crate::shield::Shield;
use crate::stack::Frame;
use crate::{pages, signals};

/// A claim has at most this many separate pieces. Any further ones are left out.
const MOST_PIECES: usize = 1024;

/// Shielding old claims again may cost this many times what the new ones beside them cost.
const UPKEEP: usize = 16;
/// Or it may cost this much each time, in [`Claim::weight`].
const FREE_UPKEEP: usize = 256;
/// What it may cost beyond that, which is about a second.
const MOST_DEBT: usize = 4 << 20;

/// Claimed bytes that the program has changed. Their claim has ended with that.
#[derive(Debug)]
pub struct Change<C> {
    pub claim: Claim<C>,
    pub bytes: Range<usize>,
}

/// A reason why some claims are not watched.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Limit {
    /// There are too many claims, guards or copies at once.
    Room,
    /// Many small commands use the pages of a large claim, each of which lifts its guard.
    Time,
}

/// The claims of owners of type `C`.
#[derive(Debug)]
pub struct Watch<C> {
    /// Each has its bounds in the same slot of `index`.
    claims: Vec<Claim<C>>,
    index: &'static Index,
    shield: Shield,
    /// The pages that the shield has been lifted from.
    lifted: Vec<Range<usize>>,
    /// The pages that stay lifted, each for the user with this key.
    pins: Vec<(u64, Range<usize>)>,
    changes: Vec<Change<C>>,
    debt: usize,
    limit: Option<Limit>,
}

impl<C> Watch<C> {
    pub fn new(index: &'static Index) -> Self {
        let (claims, shield, lifted, pins, changes) = Default::default();
        Self { claims, index, shield, lifted, pins, changes, debt: 0, limit: None }
    }

    pub fn claims(&self) -> &[Claim<C>] {
        &self.claims
    }

    /// The owners, whose claims stay as they are.
    pub fn owners(&mut self) -> impl Iterator<Item = (Role, &mut C)> {
        self.claims.iter_mut().map(|claim| (claim.role, &mut claim.owner))
    }

    /// Claims `pieces`, in place of an equal claim. With no `home` they are the program's own memory.
    pub fn claim(
        &mut self,
        owner: C,
        (role, delivery): (Role, Delivery),
        pieces: impl Iterator<Item = Range<usize>>,
        home: Option<Home>,
    ) {
        let bytes = Ranges::from_iter(pieces.take(MOST_PIECES));
        let bounds = bytes.bounds();
        if bounds.is_empty() {
            return;
        }
        self.lift(bounds.clone());
        let home = home.unwrap_or_else(|| Home::of(bounds.clone()));
        let frame = Frame::holding(bounds.start);
        let claim = Claim { owner, role, delivery, home, bytes, frame, is_new: true };
        let is_equal = |it: &Claim<C>| {
            (it.role == Role::Read) == (role == Role::Read) && it.bytes == claim.bytes
        };
        match self.claims.iter().position(is_equal) {
            Some(slot) => self.claims[slot] = claim,
            None if self.claims.len() == CAPACITY => self.limit = Some(Limit::Room),
            None => {
                self.index.set(self.claims.len(), bounds);
                self.claims.push(claim);
                self.index.resize(self.claims.len());
            }
        }
    }

    /// Ends the claims that `ends` picks, and gives those that the program has kept to.
    pub fn end(&mut self, ends: impl Fn(&Claim<C>) -> bool) -> Vec<Claim<C>> {
        self.lift_claims(&ends);
        self.remove(ends)
    }

    /// Lets `change` alter the claims that `is_due`.
    pub fn revise(
        &mut self,
        is_due: impl Fn(&Claim<C>) -> bool,
        change: impl FnMut(&mut Claim<C>),
    ) {
        self.lift_claims(&is_due);
        self.claims.iter_mut().filter(|claim| is_due(claim)).for_each(change);
    }

    fn lift_claims(&mut self, is_due: impl Fn(&Claim<C>) -> bool) {
        let due = self.claims.iter().filter(|claim| is_due(claim));
        Ranges::from_iter(due.map(|it| pages::around(it.bounds())))
            .iter()
            .for_each(|it| self.lift(it));
    }

    fn remove(&mut self, ends: impl Fn(&Claim<C>) -> bool) -> Vec<Claim<C>> {
        let Some(first) = self.claims.iter().position(&ends) else { return Vec::new() };
        let ended = Vec::from_iter(self.claims.extract_if(first.., |claim| ends(claim)));
        (first..self.claims.len())
            .for_each(|slot| self.index.set(slot, self.claims[slot].bounds()));
        self.index.resize(self.claims.len());
        ended
    }

    /// Gives `range` its real bytes, and lets anyone at them until the next [`Self::settle`].
    pub fn lift(&mut self, range: Range<usize>) {
        let mut due = vec![pages::around(range)];
        let mut changed = Vec::new();
        while let Some(pages) = due.pop() {
            let found = self.shield.lift(&pages);
            self.lifted.push(pages);
            for claim in &self.claims[..if found.is_empty() { 0 } else { self.claims.len() }] {
                let is_hit = found.iter().any(|bytes| claim.first_in(bytes).is_some());
                due.extend(is_hit.then(|| pages::around(claim.bounds())));
            }
            changed.extend(found);
        }
        if !changed.is_empty() {
            let first = |claim: &Claim<C>| changed.iter().find_map(|bytes| claim.first_in(bytes));
            for claim in
                self.remove(|claim| claim.role != Role::Unflushed && first(claim).is_some())
            {
                self.changes.extend(first(&claim).map(|bytes| Change { claim, bytes }));
            }
        }
    }

    /// [Lifts](Self::lift) the bytes of every claim.
    pub fn lift_all(&mut self) {
        for bounds in Vec::from_iter(self.claims.iter().map(Claim::bounds)) {
            self.lift(bounds);
        }
    }

    /// Lifts `range` for a device that may write there, until [`Self::unpin`] with the same `key`.
    pub fn pin(&mut self, key: u64, range: Range<usize>) {
        let pages = pages::around(range);
        self.lift(pages.clone());
        self.shield.remember(&pages);
        self.pins.push((key, pages));
    }

    pub fn unpin(&mut self, key: u64) {
        self.pins.retain(|(it, _)| *it != key);
    }

    /// Raises the shield wherever it was lifted and is not pinned.
    pub fn settle(&mut self) {
        if self.lifted.is_empty() {
            return;
        }
        let lifted = Ranges::from_iter(mem::take(&mut self.lifted));
        let due = lifted.without(&self.pins.iter().map(|(_, pages)| pages.clone()).collect());
        self.lifted.extend(lifted.without(&due).iter());
        if self.claims.iter().any(|claim| claim.is_new) {
            signals::reclaim();
        }
        for pages in due.iter() {
            self.economise(&pages);
            let is_there = |claim: &&Claim<C>| overlap(&claim.bounds(), &pages).is_some();
            if !self.shield.raise(&pages, &Vec::from_iter(self.claims.iter().filter(is_there))) {
                self.limit = Some(Limit::Room);
            }
        }
        let raised = self
            .claims
            .iter_mut()
            .filter(|it| it.is_new && due.within(it.bounds()).next().is_some());
        raised.for_each(|claim| claim.is_new = false);
    }

    /// Drops the old claims within `pages`, if shielding them again and again has cost too much.
    fn economise(&mut self, pages: &Range<usize>) {
        let is_inside = |claim: &Claim<C>| {
            pages.start <= claim.bounds().start && claim.bounds().end <= pages.end
        };
        let weight = |is_new| -> usize {
            let claims = self.claims.iter().filter(|it| it.is_new == is_new && is_inside(it));
            claims.map(Claim::weight).sum()
        };
        let excess = weight(false).saturating_sub(UPKEEP * weight(true) + FREE_UPKEEP);
        self.debt += excess;
        if excess > 0 && self.debt > MOST_DEBT {
            self.remove(|claim| !claim.is_new && is_inside(claim));
            (self.debt, self.limit) = (MOST_DEBT / 2, Some(Limit::Time));
        }
    }

    /// Whether the program is being shown old bytes anywhere.
    pub fn is_withholding(&self) -> bool {
        self.shield.is_withholding()
    }

    /// What lifting has shown since the last call.
    pub fn take_changes(&mut self) -> Vec<Change<C>> {
        mem::take(&mut self.changes)
    }

    /// The limit that has been met since the last call.
    pub fn take_limit(&mut self) -> Option<Limit> {
        self.limit.take()
    }
}

impl<C> Drop for Watch<C> {
    fn drop(&mut self) {
        self.shield.lift(&(0..usize::MAX));
        self.index.resize(0);
    }
}
