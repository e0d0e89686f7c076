//! What a command in flight owns.

use std::fmt::Debug;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::event::Lease;
use crate::memory::{Allocation, IndirectLaunch};

/// Anything that must outlive a command.
#[derive(Debug)]
#[expect(dead_code, reason = "these are held only to be dropped")]
pub(crate) enum Held {
    Memory(Allocation),
    Object(Arc<dyn Debug + Send + Sync>),
}

/// A command's claim on everything that it uses.
#[derive(Debug)]
pub(super) struct Command {
    pub(super) signal: Lease,
    pub(super) waits: SmallVec<[Lease; 2]>,
    /// The user events among the waits.
    pub(super) gates: Vec<Lease>,
    pub(super) held: SmallVec<[Held; 3]>,
    pub(super) indirect: Option<IndirectLaunch>,
}
