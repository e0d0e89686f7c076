//! A map from objects' ids that stays in the processor's cache however many it holds.
//!
//! Serial numbers rise, so objects that are made in a row share a page. The newest page of each kind
//! is at hand, and only the older ones are hashed.

use std::mem;

use rustc_hash::FxHashMap;

use ze_report::ObjectKind;

use crate::names::Id;

pub(super) const KINDS: usize = ObjectKind::ALL.len();

const SLOTS: usize = 64;

#[derive(Debug)]
struct Page<T> {
    number: u64,
    slots: [Option<Box<T>>; SLOTS],
    live: usize,
}

impl<T> Page<T> {
    fn new(number: u64) -> Box<Self> {
        Box::new(Self { number, slots: [const { None }; SLOTS], live: 0 })
    }
}

#[derive(Debug)]
pub(super) struct Pages<T> {
    /// By kind.
    newest: [Option<Box<Page<T>>>; KINDS],
    /// None of these is empty.
    older: FxHashMap<u64, Box<Page<T>>>,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self { newest: [const { None }; KINDS], older: FxHashMap::default() }
    }
}

/// The number of the page, and the slot in it.
#[inline]
fn place(id: Id) -> (u64, usize) {
    (id.bits() / SLOTS as u64, id.bits() as usize % SLOTS)
}

impl<T> Pages<T> {
    /// Adds the next id of its kind.
    pub(super) fn insert(&mut self, id: Id, value: Box<T>) {
        let (number, slot) = place(id);
        let page = self.newest[id.kind_index()].get_or_insert_with(|| Page::new(number));
        if page.number != number && page.live > 0 {
            self.older.insert(page.number, mem::replace(page, Page::new(number)));
        }
        page.number = number;
        page.slots[slot] = Some(value);
        page.live += 1;
    }

    pub(super) fn remove(&mut self, id: Id) -> Option<Box<T>> {
        let (number, slot) = place(id);
        let page = self.page_mut(id)?;
        let value = page.slots[slot].take()?;
        page.live -= 1;
        if page.live == 0 && !self.older.is_empty() {
            self.older.remove(&number);
        }
        Some(value)
    }

    #[inline]
    pub(super) fn get(&self, id: Id) -> Option<&T> {
        let (number, slot) = place(id);
        let newest = self.newest[id.kind_index()].as_ref().filter(|page| page.number == number);
        newest.or_else(|| self.older.get(&number))?.slots[slot].as_deref()
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: Id) -> Option<&mut T> {
        self.page_mut(id)?.slots[place(id).1].as_deref_mut()
    }

    #[inline]
    fn page_mut(&mut self, id: Id) -> Option<&mut Page<T>> {
        let (number, _) = place(id);
        let newest = self.newest[id.kind_index()].as_mut().filter(|page| page.number == number);
        newest.or_else(|| self.older.get_mut(&number)).map(|page| &mut **page)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Id, &T)> {
        self.newest.iter().flatten().chain(self.older.values()).flat_map(|page| {
            let slots = (page.number * SLOTS as u64..).zip(&page.slots);
            slots.filter_map(|(id, slot)| Some((Id::from_bits(id)?, slot.as_deref()?)))
        })
    }
}
