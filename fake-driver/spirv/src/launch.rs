//! What goes into a run of a kernel, and what comes out.

use crate::{Fault, Image, Sampler, Touched};

/// The shape and the arguments of one run of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub(crate) groups: [u32; 3],
    pub(crate) group_size: [u32; 3],
    pub(crate) offset: [u64; 3],
    pub(crate) sub_group_size: u32,
    pub(crate) arguments: Vec<Argument>,
    pub(crate) data: Vec<u64>,
    pub(crate) slices: Vec<Slice>,
    pub(crate) step_limit: u64,
    pub(crate) checks: Checks,
    pub(crate) threads: usize,
}

impl Launch {
    /// Some seconds of work for one group in an optimised build.
    pub const DEFAULT_STEP_LIMIT: u64 = 500_000_000;

    /// A launch of `groups` work-groups, each of `group_size` work-items.
    pub fn new(groups: [u32; 3], group_size: [u32; 3]) -> Self {
        Self {
            groups,
            group_size,
            offset: [0; 3],
            sub_group_size: 16,
            arguments: Vec::new(),
            data: Vec::new(),
            slices: Vec::new(),
            step_limit: Self::DEFAULT_STEP_LIMIT,
            checks: Checks::Bounds,
            threads: 1,
        }
    }

    /// The global id of the first work-item.
    #[must_use]
    pub fn offset(self, offset: [u64; 3]) -> Self {
        Self { offset, ..self }
    }

    /// The size of a sub-group, unless the kernel requires one. The default is 16.
    #[must_use]
    pub fn sub_group_size(self, sub_group_size: u32) -> Self {
        Self { sub_group_size, ..self }
    }

    /// One argument for each of the kernel's parameters.
    #[must_use]
    pub fn arguments(self, arguments: Vec<Argument>) -> Self {
        Self { arguments, ..self }
    }

    /// The address of each module's [data block](crate::Module::data_size), in link order.
    #[must_use]
    pub fn data(self, data: Vec<u64>) -> Self {
        Self { data, ..self }
    }

    /// What the kernel may access through some of its pointers, where that is less than their
    /// allocations. No two have the same address. They are checked under all [`Checks`].
    #[must_use]
    pub fn slices(self, slices: Vec<Slice>) -> Self {
        Self { slices, ..self }
    }

    /// The steps after which a work-group counts as endless.
    ///
    /// A step is one scalar instruction for up to 16 work-items. Atomics, copies and `printf` cost more.
    /// Waiting for a lock or a flag stops counting once another work-item changes memory.
    #[must_use]
    pub fn step_limit(self, step_limit: u64) -> Self {
        Self { step_limit, ..self }
    }

    /// What is checked. The default is [`Checks::Bounds`].
    #[must_use]
    pub fn checks(self, checks: Checks) -> Self {
        Self { checks, ..self }
    }

    /// How many threads [`Kernel::run_shared`](crate::Kernel::run_shared) may use, the caller's
    /// among them. The default is 1. The outcome does not depend on it.
    #[must_use]
    #[doc(hidden)]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }
}

/// The bytes that a kernel may access through the pointer to their start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    pub(crate) address: u64,
    pub(crate) size: u64,
    pub(crate) writable: bool,
}

impl Slice {
    /// `size` bytes at `address`, which the kernel may only read unless they are `writable`.
    pub fn new(address: u64, size: u64, writable: bool) -> Self {
        Self { address, size, writable }
    }
}

/// What a launch is checked for. It computes the same values under each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Checks {
    /// Accesses outside live, resident memory, barriers that part of a group misses, and the step limit.
    Bounds,
    /// Also races, undefined values, alignment, sub-group operations and what the device can access.
    All,
}

/// The value of a [`Parameter`](crate::Parameter).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Argument {
    /// An address in global memory, or 0.
    Pointer(u64),
    /// So many bytes of local memory.
    Local(u64),
    /// The bytes of a value. Surplus bytes are ignored. Zeros also stand for no image or sampler.
    Value(Vec<u8>),
    /// An image.
    Image(Image),
    /// A sampler.
    Sampler(Sampler),
}

/// What a launch did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// The mistakes, one for each kind, instruction and chain of calls.
    pub faults: Vec<Fault>,
    /// The global memory that was accessed.
    pub touched: Vec<Touched>,
    /// What `printf` wrote.
    pub output: Vec<u8>,
    /// Whether every work-item ran to its end.
    pub completed: bool,
    /// Whether an atomic wrote global memory in a way that lets the host read results before the
    /// end: with or after a release to the whole device, or with the scope of the whole system.
    #[doc(hidden)]
    pub has_released: bool,
}
