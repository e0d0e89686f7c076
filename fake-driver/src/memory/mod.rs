//! The address space: allocations, their backing, and the program's own memory beside them.

mod block;
pub(crate) mod foreign;
mod lifetime;
mod operand;
mod region;
mod space;

pub(crate) use block::Block;
pub(crate) use lifetime::{Allocation, Release};
pub(crate) use region::{MemoryKind, Protection, Region};
pub(crate) use space::AddressSpace;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
}

impl Access {
    pub(crate) fn writes(self) -> bool {
        self == Self::Write
    }

    pub(crate) fn conflicts_with(self, other: Self) -> bool {
        self.writes() || other.writes()
    }
}
