//! The arguments of the C API, read and written without trusting them.

mod chain;
mod invalid;
mod pointers;
mod structures;

pub use chain::Chain;
pub use invalid::{check_range, ensure, reject};
pub use pointers::{Address, Argument, In, Out};
pub(super) use structures::{check_input, check_output};
pub use structures::{describe, describe_each, descriptor, set_nested};
