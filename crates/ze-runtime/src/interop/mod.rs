//! Sharing objects with code that calls Level Zero itself.
//!
//! | | Borrowed | Owned |
//! |---|---|---|
//! | Out | `native()`: valid while the object lives | `into_native()`: the caller destroys it |
//! | In | `import*(.., Ownership::Borrowed)`: never destroyed | `import*(.., Ownership::Owned)`: destroyed like any other |
//!
//! The ledger counts owned imports and exports apart, so neither shows as a leak. If an import
//! fails, the handle is still the caller's.
//!
//! The runtime knows only of its own commands. Native code must see its own work complete before
//! the runtime may destroy or reuse what that work uses. On a driver without `zeMemFreeExt` that
//! covers every buffer, for as long as a native kernel with indirect access runs.
//!
//! ```
//! use ze_runtime::interop::Ownership;
//! use ze_runtime::DeviceBuffer;
//!
//! # ze_testing::run(|context| {
//! let queue = context.queue()?;
//! // SAFETY: the context outlives the memory.
//! let pointer = unsafe { queue.upload(&[1_u32, 2, 3])?.into_native() }?;
//! // SAFETY: it is the start of a device allocation that nothing else uses or frees.
//! let back: DeviceBuffer<u32> = unsafe { context.import_buffer(pointer, 3, Ownership::Owned) }?;
//! assert_eq!(queue.read(&back)?, [1, 2, 3]);
//! # Ok(()) });
//! ```

mod context;
mod event;
mod memory;
mod program;
mod queue;

pub use event::NativeEvent;
pub use queue::NativeQueue;

pub use crate::raw::Ownership;
use crate::{Error, Result};

fn check_not_null(what: &str, handle: impl level_zero_sys::Handle) -> Result<()> {
    if handle.is_null() {
        return Err(Error::misuse(format_args!("cannot import a null {what}")));
    }
    Ok(())
}
