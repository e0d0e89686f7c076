//! The edge between C and the safe model: shims, checked pointers, unwinding and `fork`.

mod arguments;
mod busy;
mod chain;
mod entry;
pub(crate) mod fork;
pub(crate) mod host_clock;
pub(crate) mod host_function;
mod properties;
pub(crate) mod shims;
pub(crate) mod sysman;
pub(crate) mod unwind;

pub(crate) use arguments::{Address, In, Out};
pub(crate) use chain::Chain;
pub(crate) use entry::{Class, Entry};
pub(crate) use properties::set_nested;
