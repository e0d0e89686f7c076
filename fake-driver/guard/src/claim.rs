//! Bytes of the host's that a device is using.

use std::ops::Range;

use ze_validate::intervals::overlap;

use crate::ranges::Ranges;
use crate::stack::Frame;
use crate::{pages, stack};

/// What the device does with the bytes, and so what the host may not.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Role {
    /// It has written them, but only to its cache. The host may not read them.
    Unflushed,
    /// The host may not change them.
    Read,
    /// The host may not touch them.
    Write,
}

/// What kind of memory the bytes are in, which decides how they can be guarded.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Home {
    /// An allocation that has its pages to itself, and `end`s here.
    Pages { end: usize },
    /// Writable memory that has neighbours.
    Heap,
    /// No page of a stack can be guarded: a signal handler would have nowhere to run.
    Stack,
    /// Its bytes are not watched, only its life.
    Constant,
}

impl Home {
    /// The home of the program's own memory at `range`, which has no guard.
    pub(crate) fn of(range: Range<usize>) -> Self {
        let whole = pages::inside(range.clone());
        if stack::own().contains(&range.start) || stack::is_on_first(range.start) {
            Self::Stack
        } else if whole.is_empty()
            || [whole.start, whole.end - 1].into_iter().all(pages::is_writable)
        {
            Self::Heap
        } else {
            Self::Constant
        }
    }
}

/// When the host gets to see what the device writes to bytes that no guard covers.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Delivery {
    /// As soon as it is written.
    Early,
    /// When the claim ends. Until then it sees the old bytes, where those were kept.
    Late,
    /// The same for bytes that have been written already. Poison stands in for old ones.
    Overdue,
}

/// Some bytes, and the `C` that uses them.
#[derive(Clone, Debug)]
pub struct Claim<C> {
    pub owner: C,
    pub role: Role,
    pub delivery: Delivery,
    pub(crate) home: Home,
    pub(crate) bytes: Ranges,
    /// The call whose variables they are, if that is known.
    pub(crate) frame: Option<Frame>,
    /// Whether it has never been shielded.
    pub(crate) is_new: bool,
}

impl<C> Claim<C> {
    pub fn home(&self) -> Home {
        self.home
    }

    /// From its first byte to its last.
    pub fn bounds(&self) -> Range<usize> {
        self.bytes.bounds()
    }

    /// The first of its bytes that lie in `range`.
    pub fn first_in(&self, range: &Range<usize>) -> Option<Range<usize>> {
        self.bytes.within(overlap(&self.bounds(), range)?).next()
    }

    /// Whether its bytes are on the calling thread's stack, in a call that has returned.
    pub fn is_out_of_scope(&self) -> bool {
        stack::dead().contains(&self.bounds().start) || self.frame.is_some_and(Frame::has_returned)
    }

    /// Its bytes in `range` that a guard may cover, with the dead ones after an allocation's end.
    pub(crate) fn guardable(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let can_guard = matches!(self.home, Home::Pages { .. } | Home::Heap);
        let pieces = self.bytes.within(range).filter(move |_| can_guard);
        pieces.map(|piece| match self.home {
            Home::Pages { end } if piece.end == end => piece.start..pages::around(piece).end,
            _ => piece,
        })
    }

    /// Whether it has all the live bytes of some page that can be guarded.
    pub fn covers_a_page(&self) -> bool {
        self.guardable(self.bounds()).any(|piece| !pages::inside(piece).is_empty())
    }

    /// The work of shielding it, in pages and pieces.
    pub(crate) fn weight(&self) -> usize {
        self.bytes.iter().len() + self.bounds().len() / pages::size()
    }
}
