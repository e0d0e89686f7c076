//! What went wrong in a kernel, and where.

use std::fmt;

use crate::{Access, Space};

/// A mistake that a kernel made at one instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What happened the first time.
    pub kind: FaultKind,
    /// The kernel's name.
    pub kernel: String,
    /// The global id of the first work-item that made it.
    pub work_item: [u64; 3],
    /// That work-item's calls, innermost first.
    pub frames: Vec<Frame>,
    /// How often it happened.
    pub count: u64,
}

/// A place in a kernel's source, as far as the module tells.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// The function's name, which may be mangled.
    pub function: Option<String>,
    /// The source file.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
}

/// The kinds of [`Fault`].
///
/// After a bad access the kernel goes on: a load gives zero and a store is dropped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// An access where [`Memory`](crate::Memory) has no live allocation, and not through a pointer
    /// into one. Only the caller knows whether the memory was freed or never existed.
    #[non_exhaustive]
    Unmapped {
        /// What was tried.
        access: Access,
        /// Where.
        address: u64,
        /// How many bytes.
        size: u64,
        /// The pointer that `address` was derived from.
        origin: u64,
    },
    /// An access outside the allocation or variable that its pointer was derived from.
    #[non_exhaustive]
    OutOfBounds {
        /// What was tried.
        access: Access,
        /// Where.
        address: u64,
        /// How many bytes.
        size: u64,
        /// Where the allocation or variable lives.
        space: Space,
        /// Its address.
        base: u64,
        /// Its size.
        extent: u64,
    },
    /// The first access to an allocation that is not resident. The access is made.
    #[non_exhaustive]
    NotResident {
        /// What was done.
        access: Access,
        /// Where.
        address: u64,
        /// The allocation's address.
        base: u64,
    },
    /// A write to a constant, or to an allocation that is not writable.
    #[non_exhaustive]
    ReadOnly {
        /// Where.
        address: u64,
    },
    /// Only part of a group reached a barrier. Those that did go on.
    #[non_exhaustive]
    BarrierDivergence {
        /// Work-items at the barrier.
        arrived: u32,
        /// Work-items in the group.
        expected: u32,
    },
    /// A group used up its steps. This ends the launch.
    #[non_exhaustive]
    StepLimit {
        /// See [`Launch::step_limit`](crate::Launch::step_limit).
        limit: u64,
    },
    /// The kernel reached something that the executor cannot run. This ends the launch.
    #[non_exhaustive]
    Unsupported {
        /// The instruction or function.
        what: String,
    },
    /// The kernel failed an assertion or reached unreachable code. This ends the launch.
    #[non_exhaustive]
    Aborted {
        /// What it did.
        reason: String,
    },
    /// The launch does not fit the kernel, and nothing ran.
    #[non_exhaustive]
    InvalidLaunch {
        /// What does not fit.
        reason: String,
    },
    /// An access that conflicts with an earlier one by another work-item, and that nothing orders.
    #[non_exhaustive]
    Race {
        /// What was done.
        access: Access,
        /// Where.
        address: u64,
        /// In which memory.
        space: Space,
        /// How far into its allocation or variable.
        offset: u64,
        /// Whether the two work-items are of one sub-group.
        within_sub_group: bool,
        /// What the other did.
        other_access: Access,
        /// Which it was and where, unless the launch was too irregular to remember.
        other: Option<RacingAccess>,
    },
    /// A value that nothing wrote was put to use.
    #[non_exhaustive]
    Uninitialized {
        /// For what.
        usage: Usage,
        /// Where it comes from.
        origin: Origin,
        /// Where the kernel read it, if it was in memory.
        read_at: Vec<Frame>,
    },
    /// A value was put to use that a shuffle or broadcast took from a work-item that was not there.
    #[non_exhaustive]
    AbsentLane {
        /// For what.
        usage: Usage,
        /// Whether that work-item exists, and only did not take part.
        exists: bool,
        /// Where the shuffle is.
        read_at: Vec<Frame>,
    },
    /// Only part of a sub-group reached an operation that all of it must reach.
    #[non_exhaustive]
    SubGroupDivergence {
        /// Work-items at the operation.
        arrived: u32,
        /// Work-items in the sub-group.
        expected: u32,
    },
    /// An address lacks the alignment that its instruction states. The access is made.
    #[non_exhaustive]
    Misaligned {
        /// What was done.
        access: Access,
        /// Where.
        address: u64,
        /// In which memory.
        space: Space,
        /// What the address should be a multiple of.
        alignment: u32,
    },
    /// An atomic on an allocation that [has none](crate::Allocation::atomics).
    #[non_exhaustive]
    UnsupportedAtomic {
        /// What was done.
        access: Access,
        /// Where.
        address: u64,
        /// The allocation's address.
        base: u64,
    },
    /// An access past what is [addressable](crate::Allocation::addressable) of an allocation.
    #[non_exhaustive]
    Unaddressable {
        /// What was done.
        access: Access,
        /// Where.
        address: u64,
        /// The allocation's address.
        base: u64,
        /// The bytes that can be addressed.
        limit: u64,
    },
    /// An access outside the [slice](crate::Launch::slices) that its pointer was derived from. The
    /// access is made.
    #[non_exhaustive]
    LeftSlice {
        /// The index of the slice.
        slice: usize,
        /// What was done.
        access: Access,
        /// Where.
        address: u64,
        /// How many bytes.
        size: u64,
    },
    /// A write through the pointer to a [slice](crate::Launch::slices) that is not writable. The
    /// write is made.
    #[non_exhaustive]
    WroteSlice {
        /// The index of the slice.
        slice: usize,
        /// Where.
        address: u64,
    },
    /// No mistake of the kernel's: a limit cut a check short.
    #[non_exhaustive]
    Incomplete {
        /// What was not checked.
        what: String,
    },
}

/// The earlier access of a [race](FaultKind::Race).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RacingAccess {
    /// The global id of its work-item.
    pub work_item: [u64; 3],
    /// That work-item's calls, innermost first.
    pub frames: Vec<Frame>,
}

/// A use that needs a value to be defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Usage {
    /// It decides a branch.
    Branch,
    /// It decides an address, a size, a pixel or a lane.
    Address,
    /// It goes into an atomic.
    Atomic,
    /// It is stored to global memory, other than by a plain copy from memory.
    Store,
    /// It is printed.
    Print,
    /// It was read from memory and is passed to a function, which C++ forbids. That does no harm by
    /// itself, so it is a fault only if the launch has no other use of the same memory.
    Argument,
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Branch => "decides a branch",
            Self::Address => "decides an address",
            Self::Atomic => "goes into an atomic",
            Self::Store => "is stored to global memory",
            Self::Print => "is printed",
            Self::Argument => "is passed to a function",
        })
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unmapped { access, address, size, .. } => {
                write!(f, "{size}-byte {access} at {address:#x}, which is in no live allocation")
            }
            Self::OutOfBounds { access, address, size, space, base, extent } => {
                let offset = address.wrapping_sub(*base).cast_signed();
                write!(
                    f,
                    "{size}-byte {access} at offset {offset} of {extent} bytes of {space} memory"
                )
            }
            Self::NotResident { access, address, base } => {
                write!(
                    f,
                    "{access} at {address:#x}, in the allocation at {base:#x}, which is not resident"
                )
            }
            Self::ReadOnly { address } => write!(f, "write to read-only memory at {address:#x}"),
            Self::BarrierDivergence { arrived, expected } => {
                write!(f, "only {arrived} of the group's {expected} work-items reached a barrier")
            }
            Self::StepLimit { limit } => {
                write!(f, "a work-group was still running after {limit} steps")
            }
            Self::Unsupported { what } => write!(f, "cannot run {what}"),
            Self::Aborted { reason } | Self::InvalidLaunch { reason } => f.write_str(reason),
            Self::Race { access, space, offset, other_access, other, .. } => {
                let article = if other_access.is_atomic() { "an" } else { "a" };
                write!(
                    f,
                    "{access} at offset {offset} of {space} memory races with {article} {other_access} by "
                )?;
                match other {
                    Some(RacingAccess { work_item: [x, y, z], .. }) => {
                        write!(f, "work-item ({x}, {y}, {z})")
                    }
                    None => f.write_str("an earlier work-group"),
                }
            }
            Self::Uninitialized { usage, origin, .. } => match origin {
                Origin::Allocation(_) => {
                    write!(f, "a value from global memory that nothing wrote {usage}")
                }
                Origin::Variable(space) => {
                    write!(f, "a value from {space} memory that nothing wrote {usage}")
                }
                Origin::Value => write!(f, "a value that was never assigned {usage}"),
            },
            Self::AbsentLane { usage, exists, .. } => {
                let why = if *exists { "took no part in the exchange" } else { "does not exist" };
                write!(f, "a value from a lane that {why} {usage}")
            }
            Self::SubGroupDivergence { arrived, expected } => {
                write!(
                    f,
                    "only {arrived} of a sub-group's {expected} work-items reached an operation for all"
                )
            }
            Self::Misaligned { access, address, space, alignment } => {
                let excess = address % u64::from(*alignment);
                write!(
                    f,
                    "{access} of {space} memory needs an alignment of {alignment}, and is off by {excess}"
                )
            }
            Self::UnsupportedAtomic { access, .. } => {
                write!(f, "{access} of memory for which the device has no atomics")
            }
            Self::Unaddressable { access, address, base, limit } => {
                write!(
                    f,
                    "{access} at offset {}, past the {limit} bytes that it can address",
                    address - base
                )
            }
            Self::LeftSlice { access, size, .. } => {
                write!(f, "{size}-byte {access} outside its slice")
            }
            Self::WroteSlice { .. } => f.write_str("write to a slice that it may only read"),
            Self::Incomplete { what } => write!(f, "did not check {what}"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel `{}`", self.kernel)?;
        if !matches!(self.kind, FaultKind::InvalidLaunch { .. }) {
            let [x, y, z] = self.work_item;
            write!(f, ", work-item ({x}, {y}, {z})")?;
        }
        if let Some(Frame { file: Some(file), line: Some(line), .. }) = self.frames.first() {
            write!(f, ", {file}:{line}")?;
        }
        write!(f, ": {}", self.kind)
    }
}

/// Where an undefined value began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// In the allocation with this tag. Only `ze-fake` follows those.
    Allocation(u64),
    /// In a local or private variable.
    Variable(Space),
    /// As a value that the kernel never assigned.
    Value,
}
