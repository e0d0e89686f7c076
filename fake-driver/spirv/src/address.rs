//! Addresses of things that the executor owns.
//!
//! They lie where no host address can. Each local or private variable sits in the middle of a
//! terabyte of its own, so a stray pointer still names the variable that it came from, even after
//! a trip through memory or an integer.

use crate::Space;

const TAG_SHIFT: u32 = 60;
const PRIVATE: u64 = 4;
const LOCAL: u64 = 5;
const FUNCTION: u64 = 6;
const OBJECT_SHIFT: u32 = 40;

/// The address of the local or private variable numbered `index`.
pub(crate) fn of_object(space: Space, index: usize) -> u64 {
    let tag = if space == Space::Local { LOCAL } else { PRIVATE };
    tag << TAG_SHIFT | (index as u64) << OBJECT_SHIFT | 1 << (OBJECT_SHIFT - 1)
}

/// The number of the local or private variable that `address` was derived from.
pub(crate) fn object(address: u64) -> Option<usize> {
    let index = (address << (64 - TAG_SHIFT) >> (64 - TAG_SHIFT + OBJECT_SHIFT)) as usize;
    (space(address) != Space::Global).then_some(index)
}

/// Where a generic pointer points.
pub(crate) fn space(address: u64) -> Space {
    match address >> TAG_SHIFT {
        PRIVATE => Space::Private,
        LOCAL => Space::Local,
        _ => Space::Global,
    }
}

/// Whether all the addresses from one to the other are sure to be in one space.
pub(crate) fn share_space([least, most]: [u64; 2]) -> bool {
    (least ^ most) >> TAG_SHIFT == 0
}

/// The value of a pointer to a function.
pub(crate) fn of_function(module: usize, id: u32) -> u64 {
    FUNCTION << TAG_SHIFT | (module as u64) << 32 | u64::from(id)
}
