//! Reads and runs OpenCL-flavoured SPIR-V kernels, with every memory access checked.
//!
//! [`Module::parse`] reads a binary, [`Program::link`] joins modules, and [`Kernel::run`] runs a
//! [`Launch`] over the caller's [`Memory`]. The [`Outcome`] lists the faults and the bytes touched.
//!
//! A kernel is lowered once, at its first use, to instructions on scalar registers. The work-items
//! of a group then run together, one instruction at a time, so results are the same on every run.

#![forbid(unsafe_code)]

mod address;
mod code;
mod error;
mod exec;
mod fault;
mod kernel;
mod launch;
mod limits;
mod lower;
mod memory;
mod module;
mod ops;
mod program;

pub use error::BuildError;
pub use fault::{Fault, FaultKind, Frame};
pub use kernel::Kernel;
pub use launch::{Argument, Launch, Outcome};
pub use memory::{Access, Allocation, Memory, Space, Touched};
pub use module::{Global, Module, Parameter};
pub use program::Program;
