//! Reads and runs OpenCL-flavoured SPIR-V kernels, with every memory access checked.
//!
//! [`Module::parse`] reads a binary, [`Program::link`] joins modules, and [`Kernel::run`] runs a
//! [`Launch`] over the caller's [`Memory`]. The [`Outcome`] lists the faults and the bytes touched.
//!
//! A kernel is lowered once, at its first use, to instructions on scalar registers. The work-items
//! of a group then run together, one instruction at a time, so results are the same on every run.
//! [`Checks::All`] adds races and undefined values to what is found.
//!
//! Hidden items run a launch on several threads and follow unwritten global memory. They are for
//! `ze-fake`, and change with it.
//!
//! ```
//! use ze_spirv::{Allocation, Argument, Launch, Memory, Module, Program};
//!
//! /// One allocation, at address 4096.
//! struct Buffer(Vec<u8>);
//!
//! impl Memory for Buffer {
//!     fn resolve(&mut self, address: u64) -> Option<Allocation> {
//!         let size = self.0.len() as u64;
//!         (4096..4096 + size).contains(&address).then(|| Allocation::new(0, 4096, size))
//!     }
//!
//!     fn bytes(&mut self, _key: usize) -> &mut [u8] {
//!         &mut self.0
//!     }
//! }
//!
//! let module = Module::parse(include_bytes!("../tests/kernels/language.spv"))?;
//! let program = Program::link(&[module]);
//! let kernel = program.kernel("collatz").unwrap();
//!
//! // Four work-items write a `uint` each, and there is room for three.
//! let mut buffer = Buffer(vec![0; 12]);
//! let launch = Launch::new([1, 1, 1], [4, 1, 1]).arguments(vec![Argument::Pointer(4096)]);
//! let outcome = kernel.run(&launch, &mut buffer);
//!
//! assert_eq!(buffer.0[8], 7);
//! assert_eq!(
//!     outcome.faults[0].to_string(),
//!     "kernel `collatz`, work-item (3, 0, 0): 4-byte write at offset 12 of 12 bytes of global memory"
//! );
//! # Ok::<(), ze_spirv::BuildError>(())
//! ```

#![forbid(unsafe_code)]

mod access;
mod address;
mod batch;
mod bytes;
mod checks;
mod code;
mod error;
mod exec;
mod fault;
mod fault_log;
mod geometry;
mod image;
mod kernel;
mod launch;
mod limits;
mod linked;
mod lower;
mod memory;
mod module;
mod ops;
mod program;
mod unwritten;

pub use access::{Access, Space};
pub use bytes::Bytes;
pub use error::BuildError;
pub use fault::{Fault, FaultKind, Frame, Origin, RacingAccess, Usage};
pub use image::{Addressing, Channel, Encoding, Image, Sampler};
pub use kernel::Kernel;
pub use launch::{Argument, Checks, Launch, Outcome, Slice};
pub use memory::{Allocation, Memory, Resolved, SharedMemory, Touched};
pub use module::{Global, Module, Number, Parameter};
pub use program::Program;
pub use unwritten::Unwritten;
