//! Device code: modules, their kernels, and launches.

mod argument;
mod description;
mod dispatch;
mod kernel;
mod launch;
mod module;

pub use argument::{Argument, Local};
pub use kernel::{IndirectAccess, Kernel};
pub use launch::Launch;
pub use module::{Code, Module};
