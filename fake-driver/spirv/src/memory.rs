//! The caller's memory, as a kernel sees it.

use std::fmt;
use std::ops::Range;

/// Global memory. The executor checks every access against what [`resolve`](Self::resolve) says.
///
/// Leave a gap between allocations, so that the end of one is never the start of another.
pub trait Memory {
    /// The live allocation that holds `address`.
    ///
    /// A launch remembers the answer. It also asks about pointers that it never follows.
    fn resolve(&mut self, address: u64) -> Option<Allocation>;

    /// All the bytes of the allocation that was given this `key`. Called once per instruction.
    fn bytes(&mut self, key: usize) -> &mut [u8];
}

/// A live block of [`Memory`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub(crate) key: usize,
    pub(crate) base: u64,
    pub(crate) size: u64,
    pub(crate) resident: bool,
    pub(crate) writable: bool,
}

impl Allocation {
    /// A resident, writable block of `size` bytes at `base`, which the caller knows as `key`.
    pub fn new(key: usize, base: u64, size: u64) -> Self {
        Self { key, base, size, resident: true, writable: true }
    }

    /// Whether the kernel may reach the block. If not, the access is made and is also a fault.
    #[must_use]
    pub fn resident(self, resident: bool) -> Self {
        Self { resident, ..self }
    }

    /// Whether the kernel may write to the block.
    #[must_use]
    pub fn writable(self, writable: bool) -> Self {
        Self { writable, ..self }
    }
}

/// What an instruction does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Access {
    /// A plain load.
    Read,
    /// A plain store.
    Write,
    /// An atomic load.
    AtomicRead,
    /// An atomic store or update.
    AtomicWrite,
}

impl Access {
    pub(crate) const ALL: [Self; 4] =
        [Self::Read, Self::Write, Self::AtomicRead, Self::AtomicWrite];

    /// Whether it may change memory.
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    /// Whether it is atomic.
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }

    /// Whether the two race when they touch the same byte and nothing orders them.
    pub fn conflicts_with(self, other: Self) -> bool {
        (self.writes() || other.writes()) && !(self.is_atomic() && other.is_atomic())
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::AtomicRead => "atomic read",
            Self::AtomicWrite => "atomic write",
        })
    }
}

/// An address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Space {
    /// The caller's allocations and a module's variables.
    Global,
    /// A module's constants.
    Constant,
    /// Shared by the work-items of a group.
    Local,
    /// One work-item's own.
    Private,
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Global => "global",
            Self::Constant => "constant",
            Self::Local => "local",
            Self::Private => "private",
        })
    }
}

/// The bytes of one allocation that a launch accessed in one way.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Touched {
    /// The allocation's key.
    pub key: usize,
    /// The allocation's address.
    pub base: u64,
    /// How the bytes were accessed.
    pub access: Access,
    /// Their addresses: exact, in order and disjoint.
    pub ranges: Vec<Range<u64>>,
}
