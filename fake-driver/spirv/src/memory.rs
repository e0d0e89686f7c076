//! The caller's memory, as a kernel sees it.

use std::fmt;
use std::ops::Range;

use crate::bytes::{Bulk, Bytes, Foreign};
use crate::{Access, Fault};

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

/// Global memory that several threads may use at once, as may the host.
#[doc(hidden)]
pub trait SharedMemory: Sync {
    /// The live allocation that holds `address`, and a way to its bytes.
    ///
    /// Each thread of a launch asks for itself, and must get the same answer. See also
    /// [`Memory::resolve`].
    fn resolve(&self, address: u64) -> Option<Resolved<'_>>;

    /// Whether to end the launch early, with no fault. It is asked every few microseconds.
    fn is_cancelled(&self) -> bool {
        false
    }

    /// Whether to call [`faults_so_far`](Self::faults_so_far) now. It is asked every few microseconds
    /// while the launch has faults that it has not told of.
    fn wants_faults(&self) -> bool {
        false
    }

    /// The faults that the launch would have if it ended now, for a caller that may not live to see its end.
    fn faults_so_far(&self, _faults: &[Fault]) {}

    /// Calls `start`, which starts threads. They inherit what this sets up, such as a signal mask.
    fn start_threads(&self, start: &mut dyn FnMut()) {
        start();
    }
}

/// An allocation of [`SharedMemory`], as one thread holds it until the launch ends.
#[doc(hidden)]
pub struct Resolved<'a> {
    pub(crate) allocation: Allocation,
    pub(crate) bytes: Box<dyn Bulk + 'a>,
}

impl<'a> Resolved<'a> {
    /// `bytes` has the allocation's contents.
    pub fn new(allocation: Allocation, bytes: impl Bytes + 'a) -> Self {
        Self { allocation, bytes: Box::new(Foreign(bytes)) }
    }
}

impl fmt::Debug for Resolved<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resolved").field(&self.allocation).finish_non_exhaustive()
    }
}

/// A live block of [`Memory`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub(crate) key: usize,
    pub(crate) base: u64,
    pub(crate) size: u64,
    pub(crate) resident: bool,
    pub(crate) writable: bool,
    pub(crate) atomics: bool,
    pub(crate) addressable: u64,
    pub(crate) read_ahead: bool,
}

impl Allocation {
    /// A resident, writable block of `size` bytes at `base`, which the caller knows as `key`.
    pub fn new(key: usize, base: u64, size: u64) -> Self {
        Self {
            key,
            base,
            size,
            resident: true,
            writable: true,
            atomics: true,
            addressable: u64::MAX,
            read_ahead: true,
        }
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

    /// Whether the device has atomics for the block. If not, one is made and is also a fault.
    #[must_use]
    pub fn atomics(self, atomics: bool) -> Self {
        Self { atomics, ..self }
    }

    /// How many of its first bytes the kernel can address. An access past them is made and is also
    /// a fault.
    #[must_use]
    pub fn addressable(self, addressable: u64) -> Self {
        Self { addressable, ..self }
    }

    /// Whether the executor may read bytes of the block that the kernel does not access. If not, a
    /// launch that writes to it runs on one thread.
    #[must_use]
    #[doc(hidden)]
    pub fn read_ahead(self, read_ahead: bool) -> Self {
        Self { read_ahead, ..self }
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
