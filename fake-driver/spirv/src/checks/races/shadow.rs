//! The stamps of the latest accesses to each byte.
//!
//! Memory is cut into pages, which exist only where it was accessed. A page has one cell for each
//! element, and its cells are split if a narrower access comes.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::stamp::Stamp;
use crate::Access;
use crate::batch::{AccessSets, words};

pub(super) const PAGE_BYTES: u64 = 256;
const PAGE_WORDS: usize = PAGE_BYTES as usize / 64;

/// One stamp for each cell of a page.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Plane(usize);

impl Plane {
    const COUNT: usize = 2 * Access::ALL.len() + 1;
    /// The latest plain write.
    pub(super) const WRITE: Self = Self::pair(Access::Write)[0];
    /// Two plain writes of the same value that followed it.
    pub(super) const ECHOES: [Self; 2] = [Self::pair(Access::Write)[1], Self(Self::COUNT - 1)];

    /// Two accesses that no later one of their kind is known to follow.
    pub(super) const fn pair(access: Access) -> [Self; 2] {
        [Self(2 * access as usize), Self(2 * access as usize + 1)]
    }

    /// The planes whose accesses conflict with `access`.
    pub(super) fn against(access: Access) -> &'static [Self] {
        match access {
            // An echo changes nothing that a read could see.
            Access::Read => &[Self(2), Self(6), Self(7)],
            Access::Write => {
                &[Self(2), Self(0), Self(1), Self(3), Self(8), Self(4), Self(5), Self(6), Self(7)]
            }
            Access::AtomicRead => &[Self(2)],
            Access::AtomicWrite => &[Self(2), Self(0), Self(1), Self(3), Self(8)],
        }
    }

    pub(super) fn access(self) -> Access {
        Access::ALL.get(self.0 / 2).copied().unwrap_or(Access::Write)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Page {
    /// When it was made.
    pub(super) born: u64,
    /// A cell has `1 << shift` bytes.
    pub(super) shift: u8,
    /// One bit for each kind of access that reached its bytes before it was made.
    older_kinds: u8,
    /// Its entry in [`Shadow::older`], if it has any such bit.
    older: u32,
    /// One more than the start of each plane in [`Shadow::stamps`], or 0 while it would be empty.
    planes: [u32; Plane::COUNT],
}

impl Page {
    #[inline]
    pub(super) fn has(&self, plane: Plane) -> bool {
        self.planes[plane.0] != 0
    }

    /// Whether any access from before the page is of a kind that conflicts with `access`.
    #[inline]
    pub(super) fn has_older(&self, access: Access) -> bool {
        self.older_kinds != 0
            && Access::ALL
                .iter()
                .any(|&kind| self.older_kinds >> kind as u8 & 1 != 0 && kind.conflicts_with(access))
    }

    fn cells(&self) -> usize {
        (PAGE_BYTES >> self.shift) as usize
    }
}

#[derive(Default)]
pub(super) struct Shadow {
    /// The place in `pages` of each window's page.
    directory: FxHashMap<(u32, u32), u32>,
    pub(super) pages: Vec<Page>,
    stamps: Vec<Stamp>,
    /// By kind, the bytes of a page that were accessed before it was made.
    older: Vec<[[u64; PAGE_WORDS]; Access::ALL.len()]>,
}

impl Shadow {
    pub(super) fn clear(&mut self) {
        if !self.pages.is_empty() {
            self.directory.clear();
            self.pages.clear();
            self.stamps.clear();
            self.older.clear();
        }
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.stamps[..])
            + size_of_val(&self.older[..])
            + 2 * size_of_val(&self.pages[..])
    }

    /// The page that holds `offset`, with cells of at most `1 << shift` bytes.
    #[inline]
    pub(super) fn page(
        &mut self,
        window: usize,
        offset: u64,
        shift: u8,
        now: u64,
        before: Option<&AccessSets>,
    ) -> usize {
        let number = offset / PAGE_BYTES;
        match self.directory.entry((window as u32, number as u32)) {
            Entry::Occupied(entry) => {
                let page = *entry.get() as usize;
                if self.pages[page].shift > shift {
                    self.split(page, shift);
                }
                page
            }
            Entry::Vacant(entry) => {
                entry.insert(self.pages.len() as u32);
                let mut page = Page {
                    born: now,
                    shift,
                    older_kinds: 0,
                    older: self.older.len() as u32,
                    planes: [0; Plane::COUNT],
                };
                let mut older = [[0; PAGE_WORDS]; Access::ALL.len()];
                for (kind, set) in
                    before.into_iter().flatten().enumerate().filter(|(_, set)| !set.is_empty())
                {
                    for (index, word) in (number * PAGE_WORDS as u64..).zip(&mut older[kind]) {
                        *word = set.word(index);
                        page.older_kinds |= u8::from(*word != 0) << kind;
                    }
                }
                if page.older_kinds != 0 {
                    self.older.push(older);
                }
                self.pages.push(page);
                self.pages.len() - 1
            }
        }
    }

    #[cold]
    fn split(&mut self, page: usize, shift: u8) {
        let page = &mut self.pages[page];
        let (cells, parts) = (page.cells(), 1 << (page.shift - shift));
        for start in page.planes.iter_mut().filter(|start| **start != 0) {
            let old = std::mem::replace(start, self.stamps.len() as u32 + 1) as usize - 1;
            for cell in old..old + cells {
                self.stamps.extend(std::iter::repeat_n(self.stamps[cell], parts));
            }
        }
        page.shift = shift;
    }

    /// Whether an access of this `kind` reached the cell before its page was made.
    #[inline]
    pub(super) fn is_older(&self, page: usize, cell: usize, kind: Access) -> bool {
        let page = &self.pages[page];
        let start = (cell as u64) << page.shift;
        page.older_kinds >> kind as u8 & 1 != 0
            && words(start..start + (1 << page.shift)).any(|(word, bits)| {
                self.older[page.older as usize][kind as usize][word as usize] & bits != 0
            })
    }

    #[inline]
    pub(super) fn get(&self, page: usize, plane: Plane, cell: usize) -> Stamp {
        match self.pages[page].planes[plane.0] as usize {
            0 => Stamp::NONE,
            start => self.stamps[start - 1 + cell],
        }
    }

    /// `count` stamps of a plane, which is made if need be.
    #[inline]
    pub(super) fn stamps(
        &mut self,
        page: usize,
        plane: Plane,
        cell: usize,
        count: usize,
    ) -> &mut [Stamp] {
        let start = self.start(page, plane) + cell;
        &mut self.stamps[start..start + count]
    }

    #[inline]
    pub(super) fn both(
        &mut self,
        page: usize,
        planes: [Plane; 2],
        cell: usize,
        count: usize,
    ) -> [&mut [Stamp]; 2] {
        let (a, b) = (self.start(page, planes[0]) + cell, self.start(page, planes[1]) + cell);
        self.stamps.get_disjoint_mut([a..a + count, b..b + count]).expect("planes lie apart")
    }

    #[inline]
    fn start(&mut self, page: usize, plane: Plane) -> usize {
        let page = &mut self.pages[page];
        if page.planes[plane.0] == 0 {
            page.planes[plane.0] = self.stamps.len() as u32 + 1;
            self.stamps.resize(self.stamps.len() + page.cells(), Stamp::NONE);
        }
        page.planes[plane.0] as usize - 1
    }
}
