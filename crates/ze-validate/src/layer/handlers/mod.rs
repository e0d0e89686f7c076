//! One safe function for each function of the API that has more to check than its parameters.
//!
//! A handler has the C function's name and parameters, after a [`Call`](crate::checker::Call).
//! Being exported from here is all that it takes for that function to go through it.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "the signatures are the C API's")]

mod annotations;
mod context;
mod copy;
mod event;
mod event_pool;
mod graph;
mod graph_exp;
mod image;
mod image_copy;
mod imports;
mod kernel;
mod launch;
mod list;
mod memory;
mod module;
mod mutable;
mod queue;
mod synchronization;
mod virtual_memory;

pub use annotations::*;
pub use context::*;
pub use copy::*;
pub use event::*;
pub use event_pool::*;
pub use graph::*;
pub use graph_exp::*;
pub use image::*;
pub use image_copy::*;
pub use imports::*;
pub use kernel::*;
pub use launch::*;
pub use list::*;
pub use memory::*;
pub use module::*;
pub use mutable::*;
pub use queue::*;
pub use synchronization::*;
pub use virtual_memory::*;

/// What nearly every handler needs.
mod prelude {
    pub(super) use std::ffi::c_void;

    pub(super) use level_zero_sys::*;
    pub(super) use ze_report::{ObjectKind, Rule};

    pub(super) use crate::checker::{Call, Outcome};
    pub(super) use crate::layer::abi::{
        Address, Chain, In, Out, check_range, descriptor, ensure, reject,
    };
    pub(super) use crate::layer::driver::{Driver, Feature, require};
    pub(super) use crate::layer::submit::{self, Events};
    pub(super) use crate::layer::{handles, losses, objects, regions, waits};
    pub(super) use crate::names::Id;
    pub(super) use crate::order::{Access, Goal, Sequence};
    pub(super) use crate::rules::Step;
    pub(super) use crate::tracker::{Command, Key, List, Operation};
}
