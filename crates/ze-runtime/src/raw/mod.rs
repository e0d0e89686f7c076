//! The only module that calls the function table. It checks results, wraps handles in RAII types
//! and keeps the ledger.
//!
//! A raw object owns its raw parent and nothing else. It knows nothing of work in flight: the
//! layers above keep it alive until the host has seen that work complete.

/// Calls a function of the table and gives a [`Reply`](caller::Reply). It needs an `unsafe` block.
macro_rules! call {
    ($caller:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let caller: &$crate::raw::Caller = $caller;
        caller.reply(level_zero_sys::Function::$function, caller.table().$function($($argument),*))
    }};
}

mod annotations;
mod caller;
mod context;
pub(crate) mod device;
mod discovery;
mod event;
mod image;
mod list;
mod memory;
mod module;
mod object;
mod queue;

pub(crate) use annotations::Checker;
pub(crate) use caller::{Api, Caller};
pub(crate) use context::RawContext;
pub(crate) use discovery::{DeviceFacts, DriverFacts, PerDriver, discover, text};
pub(crate) use event::{Flavor, RawEvent, RawEventPool};
pub(crate) use image::{RawImage, RawSampler};
pub(crate) use list::{Edges, ListOptions, Operation, Pattern, RawList};
pub(crate) use memory::{FreeCall, MemoryKind, Place, RawBlock};
pub(crate) use module::{ModuleCode, RawArgument, RawKernel, RawModule};
pub use object::Ownership;
pub(crate) use queue::{EngineAddress, RawFence, RawQueue};
