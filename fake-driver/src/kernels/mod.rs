//! Running launches with `ze-spirv`, and telling the checker what they did.

mod annotated;
mod arguments;
mod faults;
mod launch;
#[allow(unsafe_code, reason = "it lends blocks to the executor")]
mod memory;

pub(crate) use launch::{SUB_GROUP_SIZE, run};
