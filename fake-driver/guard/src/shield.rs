//! What stands between the program and claimed bytes.
//!
//! A page gets a guard only if every live byte of it is claimed. Then a fault is always a mistake,
//! and no correct system call fails. The claimed bytes of any other page are copied, to be compared
//! later, and marked for the tools that see each access.

use std::collections::BTreeMap;
use std::ops::Range;

use ze_validate::intervals::Intervals;
use ze_validate::system::foreign;

use crate::claim::{Claim, Delivery, Home, Role};
use crate::pages::{self, Allowed};
use crate::ranges::Ranges;
use crate::tools;

/// Each guard may split a mapping in three, and a process has some 65,000 of those.
pub(crate) const MOST_GUARDS: usize = 4096;
/// The most pages that are copied at once.
const MOST_COPIES: usize = 16 << 10;
/// Before a device writes a range, this many of its first pages are remembered, and its last.
const REMEMBERED: usize = 16;
const POISON: u8 = 0xcd;

type Page = Box<[u8]>;

/// A page with claimed bytes that no guard covers.
#[derive(Debug)]
struct Loose {
    /// The page as the program was left to see it.
    shown: Page,
    compared: Vec<Range<usize>>,
    /// The page as the device left it, and the bytes in which the two differ.
    real: Page,
    withheld: Vec<Range<usize>>,
}

#[derive(Debug, Default)]
pub(crate) struct Shield {
    guards: Intervals<()>,
    marks: Intervals<()>,
    /// By their addresses.
    loose: BTreeMap<usize, Loose>,
    /// Pages that are not shielded at present, as the program last saw them.
    old: BTreeMap<usize, Page>,
}

fn read_page(address: usize) -> Option<Page> {
    let mut page = vec![0; pages::size()].into_boxed_slice();
    foreign::read(address, &mut page).then_some(page)
}

/// Where the bytes at `range` are in their page.
fn offsets(range: &Range<usize>) -> Range<usize> {
    let start = range.start % pages::size();
    start..start + range.len()
}

impl Shield {
    /// Takes all away from whole `pages`, and gives the claimed bytes that the program has changed.
    pub(crate) fn lift(&mut self, pages: &Range<usize>) -> Vec<Range<usize>> {
        for (guard, ()) in self.guards.take(pages.clone()) {
            // SAFETY: it allows what was allowed before the guard.
            unsafe { pages::allow(guard, Allowed::Everything) };
        }
        self.marks.take(pages.clone()).for_each(|(mark, ())| tools::permit(mark));
        let mut changed = Vec::new();
        for (address, loose) in self.loose.extract_if(pages.clone(), |_, _| true) {
            let Some(now) = read_page(address) else {
                changed.extend(loose.compared);
                continue;
            };
            let is_intact =
                |range: &Range<usize>| now[offsets(range)] == loose.shown[offsets(range)];
            for range in loose.compared.iter().filter(|range| !is_intact(range)) {
                let differs = |at: &usize| now[at - address] != loose.shown[at - address];
                changed.extend(range.clone().filter(differs).map(|at| at..at + 1));
            }
            // Bytes that have changed may be someone else's by now.
            for range in loose.withheld.iter().filter(|range| is_intact(range)) {
                foreign::write(range.start, &loose.real[offsets(range)]);
            }
            self.old.insert(address, now);
        }
        Ranges::from_iter(changed).iter().collect()
    }

    /// Notes what lifted `pages` hold, since the device is about to write there.
    pub(crate) fn remember(&mut self, pages: &Range<usize>) {
        let mut all = pages.clone().step_by(pages::size());
        for address in all.next_back().into_iter().chain(all.take(REMEMBERED)) {
            if !self.old.contains_key(&address) {
                self.old.extend(read_page(address).map(|page| (address, page)));
            }
        }
    }

    /// Shields the bytes that `claims` have in lifted `pages`. Says whether there was room for all.
    pub(crate) fn raise<C>(&mut self, pages: &Range<usize>, claims: &[&Claim<C>]) -> bool {
        let whole_pages = |counts: &dyn Fn(&Claim<C>) -> bool| {
            let claims = claims.iter().filter(|claim| counts(claim));
            Ranges::from_iter(claims.flat_map(|it| it.guardable(pages.clone()))).whole_pages()
        };
        let bytes = |counts: &dyn Fn(&Claim<C>) -> bool| {
            let claims = claims.iter().filter(|it| it.home != Home::Constant && counts(it));
            Ranges::from_iter(claims.flat_map(|it| it.bytes.within(pages.clone())))
        };
        let can_hide = |claim: &Claim<C>| claim.home != Home::Heap || !tools::reads_the_heap();
        let hidden = whole_pages(&|it| it.role != Role::Read && can_hide(it));
        let frozen = whole_pages(&|it| it.role != Role::Unflushed).without(&hidden);

        let written = whole_pages(&|it| it.role == Role::Write);
        let late = bytes(&|it| it.role == Role::Write && it.delivery != Delivery::Early);
        let overdue = bytes(&|it| it.role == Role::Write && it.delivery == Delivery::Overdue);
        let compared = bytes(&|it| it.role != Role::Unflushed).without(&hidden).without(&frozen);
        let mut has_room = self.copy(&compared, &late.without(&written).without(&hidden), &overdue);
        self.old.extract_if(pages.clone(), |_, _| true).for_each(drop);

        if tools::can_forbid() {
            for range in bytes(&|it| it.role == Role::Write).without(&hidden).iter() {
                tools::forbid(range.clone());
                self.marks.set(range, ());
            }
        }
        for (ranges, allowed) in [(hidden, Allowed::Nothing), (frozen, Allowed::Reading)] {
            ranges.iter().for_each(|range| has_room &= self.guard(range, allowed));
        }
        has_room
    }

    fn guard(&mut self, pages: Range<usize>, allowed: Allowed) -> bool {
        if self.guards.len() >= MOST_GUARDS {
            return false;
        }
        // A call that fails may have changed some of the pages.
        self.guards.set(pages.clone(), ());
        // SAFETY: the pages are claimed, so the program has no business there that this denies.
        unsafe { pages::allow(pages, allowed) }
    }

    /// Copies the pages of `compared` and `late` bytes, and shows old bytes in place of the latter.
    fn copy(&mut self, compared: &Ranges, late: &Ranges, overdue: &Ranges) -> bool {
        for address in Ranges::from_iter(compared.iter().chain(late.iter())).pages() {
            if self.loose.len() >= MOST_COPIES {
                return false;
            }
            let (page, Some(real)) = (address..address + pages::size(), read_page(address)) else {
                continue;
            };
            let mut shown = real.clone();
            match self.old.get(&address) {
                Some(old) => late.within(page.clone()).for_each(|range| {
                    shown[offsets(&range)].copy_from_slice(&old[offsets(&range)]);
                }),
                None => (late.within(page.clone()).flat_map(|range| overdue.within(range)))
                    .for_each(|range| shown[offsets(&range)].fill(POISON)),
            }
            let mut withheld = Vec::from_iter(late.within(page.clone()));
            withheld.retain(|range| {
                let (shown, real) = (&mut shown[offsets(range)], &real[offsets(range)]);
                let is_withheld = shown != real && foreign::write(range.start, shown);
                if !is_withheld {
                    shown.copy_from_slice(real);
                }
                is_withheld
            });
            let compared = compared.within(page).collect();
            self.loose.insert(address, Loose { shown, compared, real, withheld });
        }
        true
    }

    /// Whether the program is being shown old bytes anywhere.
    pub(crate) fn is_withholding(&self) -> bool {
        self.loose.values().any(|loose| !loose.withheld.is_empty())
    }
}
