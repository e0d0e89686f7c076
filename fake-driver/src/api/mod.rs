//! The simulator's part of each function of the API: what a driver answers, makes or refuses.
//!
//! The checker has accepted a call's handles and descriptors by the time that it comes here, and
//! records what the call has done afterwards. So most functions need nothing here at all.
//!
//! A function has the C function's name and parameters, after a [`Call`](crate::simulator::Call).
//! Being exported from here is all that it takes for the shim of that name to call it.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "the signatures are the C API's")]

mod atomics;
mod commands;
mod device;
mod discovery;
mod driver;
mod external;
mod fabric;
mod getters;
mod graph;
mod host_pointers;
mod image;
mod ipc;
mod kernel;
mod link;
mod memory;
mod module;
mod prelude;
mod source;
mod sysman;
mod timestamps;
mod virtual_memory;

pub(crate) use atomics::*;
pub(crate) use commands::*;
pub(crate) use device::*;
pub(crate) use discovery::*;
pub(crate) use driver::*;
pub(crate) use external::*;
pub(crate) use fabric::*;
pub(crate) use getters::*;
pub(crate) use graph::*;
pub(crate) use host_pointers::*;
pub(crate) use image::*;
pub(crate) use ipc::*;
pub(crate) use kernel::*;
pub(crate) use link::*;
pub(crate) use memory::*;
pub(crate) use module::*;
pub(crate) use sysman::*;
pub(crate) use timestamps::*;
pub(crate) use virtual_memory::*;
