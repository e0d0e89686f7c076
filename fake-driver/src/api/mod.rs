//! The handlers: one safe function for each function of the API that the fake implements.
//!
//! A handler has the C function's name and parameters, after a [`Call`](crate::call::Call). Being
//! exported from here is all that it takes for the shim of that name to call it.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "the signatures are the C API's")]

mod context;
mod copy;
mod device;
mod discovery;
mod driver;
mod event;
mod event_pool;
mod fence;
mod getters;
mod image;
mod ipc;
mod kernel;
mod launch;
mod link;
mod list;
mod memory;
mod module;
mod queue;
mod synchronization;
mod sysman;
mod timestamps;
#[allow(unsafe_code, reason = "these are shims")]
mod vendor;
mod virtual_memory;

pub(crate) use context::*;
pub(crate) use copy::*;
pub(crate) use device::*;
pub(crate) use discovery::*;
pub(crate) use driver::*;
pub(crate) use event::*;
pub(crate) use event_pool::*;
pub(crate) use fence::*;
pub(crate) use getters::*;
pub(crate) use image::*;
pub(crate) use ipc::*;
pub(crate) use kernel::*;
pub(crate) use launch::*;
pub(crate) use link::*;
pub(crate) use list::*;
pub(crate) use memory::*;
pub(crate) use module::*;
pub(crate) use queue::*;
pub(crate) use synchronization::*;
pub(crate) use sysman::*;
pub(crate) use timestamps::*;
pub(crate) use vendor::lookup as lookup_extension;
pub(crate) use virtual_memory::*;

/// What nearly every handler needs.
mod prelude {
    pub(super) use std::ffi::c_void;

    pub(super) use level_zero_sys::*;
    pub(super) use ze_report::{ObjectKind, Rule};

    pub(super) use crate::Capability;
    pub(super) use crate::abi::{Address, Chain, In, Out};
    pub(super) use crate::call::{Call, Layer, Outcome};
    pub(super) use crate::objects::{Device, Id, Key, Tracked};
    pub(super) use crate::state::State;
}
