//! The real memory behind the checker's regions: plain data, which knows no call and no command.

mod arena;
mod block;
mod budget;
mod deferred;
mod exposure;
mod mapping;
mod poison;
mod shared_file;
mod store;
mod writes;

pub(crate) use arena::{has_left_arena, is_in_arena, map_stray_page, open_page, was_freed};
pub(crate) use block::{Block, Exposure};
pub(crate) use deferred::DeferredFrees;
pub(crate) use shared_file::{Contents, IpcBytes, IpcHandle, SharedFile};
pub(crate) use store::{Memory, Origin, Place};
