//! Shows cheaply that accesses cannot race, so that most kernels need no shadow.
//!
//! Whatever the order, there is no race while no two work-items share a byte that one of them writes.
//! A screen passes each batch for which it can see that. At the first that it cannot, the window's
//! earlier accesses are replayed into the shadow, which takes over.

use std::ops::Range;

use smallvec::SmallVec;

use crate::Access;
use crate::batch::{AccessSets, Affine, Batch, Grid, Lane, Pattern};

/// How many footprints of each sort a screen compares a batch with.
const OWNED: usize = 8;
const RECENT: usize = 48;

/// The screen of a region of global memory, for a whole launch.
#[derive(Default)]
pub(super) struct RegionScreen {
    /// Whether the shadow has taken over.
    pub(super) is_watched: bool,
    /// The group to which `owned` refers.
    group: u64,
    /// Its latest footprints in which each lane has bytes that no other work-item has accessed.
    owned: [Option<Owned>; OWNED],
    added: usize,
}

#[derive(Clone, Copy)]
struct Owned {
    offsets: Affine,
    size: u64,
    first: Lane,
    end: Lane,
}

impl RegionScreen {
    /// If the batch passes, adds it to what was `accessed` and says whether any byte was new there.
    #[inline]
    pub(super) fn pass(
        &mut self,
        batch: &Batch<'_>,
        group: u64,
        accessed: &mut AccessSets,
    ) -> Option<bool> {
        let Batch { access, ref footprint, .. } = *batch;
        if std::mem::replace(&mut self.group, group) != group {
            self.added = 0;
        }
        let regular = match footprint.pattern {
            Pattern::Regular { offsets, first, end } => {
                Some(Owned { offsets, size: footprint.size, first, end })
            }
            Pattern::Listed { .. } => None,
        };
        if regular.is_some_and(|it| self.owns(&it)) {
            return Some(accessed[access as usize].insert_footprint(footprint).any_new());
        }
        let mut is_shared = false;
        for kind in Access::ALL {
            if kind != access
                && !accessed[kind as usize].is_empty()
                && accessed[kind as usize].meets(footprint)
            {
                if kind.conflicts_with(access) {
                    return None;
                }
                is_shared = true;
            }
        }
        let mut is_first = true;
        if access == Access::Write {
            accessed[access as usize].claim(footprint).then_some(())?;
        } else {
            let found = accessed[access as usize].insert_footprint(footprint);
            (is_first, is_shared) = (found.any_new(), is_shared || found.any_old());
        }
        if is_shared {
            self.added = 0;
        } else if regular.is_some() && footprint.is_exclusive() {
            self.owned[self.added % OWNED] = regular;
            self.added += 1;
        }
        Some(is_first)
    }

    #[inline]
    fn owns(&self, new: &Owned) -> bool {
        self.owned[..self.added.min(OWNED)].iter().flatten().any(|old| {
            old.offsets == new.offsets
                && new.size <= old.size
                && old.first <= new.first
                && new.end <= old.end
        })
    }
}

/// The screen of a group's local memory, since its last barrier.
#[derive(Default)]
pub(super) struct LocalScreen {
    /// The variables for which the shadow has taken over.
    pub(super) watched: SmallVec<[usize; 4]>,
    /// Reads, and all else. Past [`RECENT`], a list is no longer whole.
    recent: [Vec<Recent>; 2],
}

struct Recent {
    window: usize,
    access: Access,
    hull: Range<u64>,
    /// The offsets, if they are regular, and the size.
    offsets: Option<Affine>,
    size: u64,
}

impl LocalScreen {
    #[inline]
    pub(super) fn clear(&mut self) {
        self.watched.clear();
        self.recent.iter_mut().for_each(Vec::clear);
    }

    #[inline]
    pub(super) fn pass(&mut self, batch: &Batch<'_>) -> bool {
        let Batch { access, window, ref footprint, .. } = *batch;
        let [reads, others] = &mut self.recent;
        if access == Access::Read && others.is_empty() && reads.len() > RECENT {
            return true;
        }
        let offsets = if let Pattern::Regular { offsets, .. } = footprint.pattern {
            Some(offsets)
        } else {
            None
        };
        let new = Recent {
            window: window.index,
            access,
            hull: footprint.hull(),
            offsets,
            size: footprint.size,
        };
        let is_clear = |list: &[Recent]| {
            list.len() <= RECENT && list.iter().all(|old| old.is_apart_from(&new, footprint.grid))
        };
        let passes = is_clear(others)
            && (access == Access::Read || is_clear(reads))
            && (access != Access::Write || footprint.is_exclusive());
        let list = if access == Access::Read { reads } else { others };
        if passes && list.len() <= RECENT {
            list.push(new);
        }
        passes
    }
}

impl Recent {
    /// Whether the two cannot race.
    #[inline]
    fn is_apart_from(&self, other: &Self, grid: &Grid) -> bool {
        if self.window != other.window
            || self.hull.end <= other.hull.start
            || other.hull.end <= self.hull.start
            || !self.access.conflicts_with(other.access)
        {
            return true;
        }
        // Both may fall within one element that each lane has for itself.
        let (Some(ours), Some(theirs)) = (&self.offsets, &other.offsets) else { return false };
        let shift = theirs.base.wrapping_sub(ours.base).cast_signed();
        let element = shift.unsigned_abs().saturating_add(self.size.max(other.size));
        ours.steps == theirs.steps && grid.keeps_apart(ours, element)
    }
}
