//! The real memory behind the checker's regions: plain data, which knows no call and no command.

mod block;
mod budget;
mod deferred;
mod exposure;
mod mapping;
mod poison;
mod shared_file;
mod store;
mod window;
mod writes;

pub(crate) use block::{Block, Exposure};
pub(crate) use deferred::DeferredFrees;
pub(crate) use shared_file::{Contents, IpcBytes, IpcHandle, SharedFile};
pub(crate) use store::{Memory, Origin, Place};
pub(crate) use window::{has_left_window, is_in_window, map_stray_page, open_page, was_freed};
