//! The edge between C and the safe model: shims, checked pointers, unwinding and `fork`.

mod arguments;
mod busy;
mod chain;
mod entry;
pub(crate) mod fork;
pub(crate) mod host_function;
pub(crate) mod shims;
pub(crate) mod unwind;

pub(crate) use arguments::{Address, In, Out};
pub(crate) use chain::Chain;
pub(crate) use entry::{Class, Entry};
