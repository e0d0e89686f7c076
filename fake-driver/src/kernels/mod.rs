//! Running launches with `ze-spirv`, and telling the checker what they did.

mod annotated;
mod arguments;
#[allow(unsafe_code, reason = "it reads and writes blocks for the executor")]
mod bytes;
mod faults;
mod launch;
mod memory;
pub(crate) mod program_memory;

pub(crate) use launch::{Effects, run};
