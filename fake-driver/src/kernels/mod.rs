//! The bridge to `ze-spirv`: building modules, and running launches over the address space.

mod binary;
mod faults;
mod launch;
mod linkage;

pub(crate) use binary::{Binary, Source};
pub(crate) use launch::{Launch, SUB_GROUP_SIZE};
pub(crate) use linkage::{Linkage, Part};
