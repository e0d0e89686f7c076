//! What a command in flight owns.
//!
//! Memory is not among that. A block knows the commands that use it, and the heap keeps it until
//! they have retired.

use std::fmt::Debug;
use std::sync::Arc;
use std::{mem, ptr};

use smallvec::SmallVec;

use super::Lease;

/// Anything that must outlive a command.
pub(crate) type Held = Arc<dyn Debug + Send + Sync>;

/// What a command can take a share in.
pub(crate) trait Hold: Debug + Sync {
    fn hold(&self) -> Held;

    fn is_kept_by(&self, held: &Held) -> bool;
}

impl<T: Debug + Send + Sync + 'static> Hold for Arc<T> {
    fn hold(&self) -> Held {
        Arc::clone(self) as _
    }

    fn is_kept_by(&self, held: &Held) -> bool {
        ptr::addr_eq(Arc::as_ptr(self), Arc::as_ptr(held))
    }
}

/// Whoever must know when launches with indirect access have retired.
pub(crate) trait LaunchCounter: Debug + Send + Sync {
    fn end_launch(&self, epoch: u64);
}

/// A launch with indirect access, from before it is appended until it retires. A later launch of
/// the same queue and epoch takes it over, so that a series of them is counted once.
#[derive(Debug)]
pub(crate) struct IndirectLaunch {
    pub(crate) counter: Arc<dyn LaunchCounter>,
    pub(crate) epoch: u64,
}

#[derive(Debug)]
pub(super) struct Command {
    pub(super) signal: Lease,
    pub(super) claims: Claims,
}

/// All that a command owns but its own event.
#[derive(Debug, Default)]
pub(crate) struct Claims {
    pub(crate) waits: SmallVec<[Lease; 1]>,
    /// The user events among the waits.
    pub(crate) gates: Vec<Lease>,
    pub(crate) held: SmallVec<[Held; 1]>,
    pub(crate) indirect: Option<IndirectLaunch>,
}

/// What a queue remembers of a command.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traits {
    pub(crate) is_indirect: bool,
    pub(crate) flushes: bool,
}

impl Claims {
    /// Takes a share in `objects`. If the command before it holds the same, it takes those over: it
    /// retires no sooner than that one, and a loop over one kernel then counts nothing.
    #[inline]
    pub(super) fn hold<'a>(
        &mut self,
        objects: impl Iterator<Item = &'a dyn Hold> + Clone,
        previous: Option<&mut Self>,
    ) {
        let is_same = |previous: &&mut Self| {
            self.held.is_empty()
                && previous.held.len() == objects.clone().count()
                && objects.clone().zip(&previous.held).all(|(object, held)| object.is_kept_by(held))
        };
        match previous.filter(is_same) {
            Some(previous) => mem::swap(&mut self.held, &mut previous.held),
            None => objects.for_each(|object| self.held.push(object.hold())),
        }
    }
}

impl Drop for IndirectLaunch {
    fn drop(&mut self) {
        self.counter.end_launch(self.epoch);
    }
}
