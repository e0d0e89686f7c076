//! Buffers, and where their memory comes from and goes.
//!
//! A [`Buffer`] is typed [`Storage`], which is a share in a block of the [`heap`]. The heap gets blocks
//! from the [`supplier`]: whole allocations of the driver, or parts of [`slabs`]. A dropped block
//! passes the [`epochs`] before it is reused, and the [`reclaimer`] says when the driver may have it.

mod block;
mod buffer;
mod cache;
mod epochs;
mod free_ranges;
mod heap;
pub mod location;
mod reclaimer;
mod slabs;
mod slice;
mod storage;
mod supplier;

pub use buffer::{Buffer, DeviceBuffer, HostBuffer, SharedBuffer};
pub(crate) use heap::DroppedImage;
pub use heap::MemoryStatistics;
pub use slice::{Slice, SliceMut};
pub(crate) use storage::{Allocator, Storage};
pub(crate) use supplier::Heap;

/// What dropping a buffer does. Both are safe on every driver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FreePolicy {
    /// The drop takes constant time and never blocks. The memory is cached for later buffers once
    /// no work can reach it.
    #[default]
    Deferred,
    /// The drop waits for the work that can reach the memory, and gives it back to the driver.
    /// While a command waits for an unsignalled event of the host, it defers instead of risking a
    /// deadlock.
    Blocking,
}
