//! What one instruction does for many work-items at once. The executor makes these descriptions,
//! and the checks read them.

mod affine;
mod byte_set;
mod footprint;
mod lanes;
mod rectangle;

pub(crate) use self::affine::{Affine, Grid};
pub(crate) use self::byte_set::{AccessSets, ByteSet, words};
pub(crate) use self::footprint::{Footprint, Pattern, Row};
pub(crate) use self::lanes::{Lane, Lanes};
pub(crate) use self::rectangle::Rectangle;
use crate::code::{Site, Target};
use crate::{Access, Space};

/// An instruction, and the calls that led to it, outermost first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Point<'a> {
    pub(crate) site: Site,
    pub(crate) calls: &'a [Target],
}

impl Point<'_> {
    pub(crate) const NOWHERE: Self = Self { site: Site::MAX, calls: &[] };
}

/// The accesses of one instruction that fall within one allocation or variable.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub(crate) access: Access,
    pub(crate) is_volatile: bool,
    pub(crate) point: Point<'a>,
    pub(crate) window: Window,
    pub(crate) footprint: Footprint<'a>,
    /// The offset past the last byte of any lane.
    pub(crate) end: u64,
}

/// An allocation or variable that may be accessed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    /// `Global`, `Local` or `Private`.
    pub(crate) space: Space,
    /// Its number among the regions of global memory, or else among the variables.
    pub(crate) index: usize,
    pub(crate) base: u64,
    pub(crate) size: u64,
}

impl Window {
    /// How far apart the lanes' copies are. Offsets into private memory count from lane 0's copy.
    #[inline]
    pub(crate) fn lane_stride(&self) -> u64 {
        if self.space == Space::Private { self.size } else { 0 }
    }

    /// The address that a lane used to get to `offset`.
    pub(crate) fn address(&self, lane: Lane, offset: u64) -> u64 {
        self.base + offset - lane as u64 * self.lane_stride()
    }
}
