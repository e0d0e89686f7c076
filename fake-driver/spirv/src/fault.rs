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
