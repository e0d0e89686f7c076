//! A safe runtime for oneAPI Level Zero.
//!
//! Safe code cannot free, destroy or reset anything that the device may still use, and cannot race
//! on a buffer. Anything may be dropped at any time. Forgetting a value may leak, but never frees
//! early. Only building a module, launching a kernel and exchanging native handles are `unsafe`.
//!
//! ```
//! use ze_runtime::{Context, Result};
//!
//! fn round_trip(context: &Context) -> Result<Vec<u32>> {
//!     let (upload, download) = (context.queue()?, context.queue()?);
//!     let source = upload.upload(&[1, 2, 3])?;
//!     let mut copy = context.device_buffer(3)?;
//!     upload.copy(&source, &mut copy)?;
//!     drop(source); // The copy keeps the memory alive.
//!     download.read(&copy) // This queue waits for the other.
//! }
//! # ze_testing::run(|context| Ok(assert_eq!(round_trip(context)?, [1, 2, 3])));
//! ```
//!
//! Start at [`Backend`], which finds a [`Device`], and then [`Context`], which makes the rest. The
//! crate `ze-testing` gives tests a context that needs no GPU.
//!
//! Each driver call is a `tracing` event of level `TRACE`. A subscriber that panics does not
//! unwind through the runtime.

mod backend;
mod context;
mod deadline;
mod device;
mod driver;
mod error;
mod event;
mod extent;
mod image;
pub mod interop;
mod ledger;
mod memory;
#[cfg(doctest)]
mod misuse;
mod program;
mod progress;
mod queue;
mod raw;
mod sync;
mod watcher;

pub use backend::Backend;
pub use bytemuck::Pod;
pub use context::{Context, ContextBuilder};
pub use device::{Device, DeviceKind, EngineGroup};
pub use driver::Driver;
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, EventFuture, UserEvent};
pub use extent::Extent;
pub use image::{Addressing, Coordinates, Filter, Image, Normalized, Pixel, Sampler};
pub use ledger::Ledger;
pub use level_zero_sys as sys;
pub use memory::{
    Buffer, DeviceBuffer, FreePolicy, HostBuffer, MemoryStatistics, SharedBuffer, Slice, SliceMut,
    location,
};
pub use program::{Argument, Code, IndirectAccess, Kernel, Launch, Local, Module};
pub use progress::Timing;
pub use queue::{Graph, Priority, Queue, QueueBuilder, QueueMode, ReadFuture, Replay};
pub use ze_report::{Balance, Finding, ObjectKind, Report};
