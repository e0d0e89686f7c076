//! What a command in flight owns.
//!
//! Memory is not among that. A block knows the commands that use it, and the heap keeps it until
//! they have retired.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::ptr;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Lease;
use super::host_events::PendingHostEvent;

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

/// An event that a command waits for.
#[derive(Debug)]
pub(crate) struct Wait {
    pub(crate) event: Lease,
    pub(crate) source: Source,
}

/// Who signals an event that a command waits for.
#[derive(Debug)]
pub(crate) enum Source {
    Command,
    User,
    /// Nobody tells us when native code has, so it counts as pending until the command retires.
    Foreign(#[expect(dead_code, reason = "it is only kept alive")] PendingHostEvent),
}

/// What a new command is to own, besides its own event and its objects.
#[derive(Debug, Default)]
pub(crate) struct Claims {
    pub(crate) waits: Vec<Wait>,
    pub(crate) indirect: Option<IndirectLaunch>,
}

/// What a queue remembers of a command.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CommandFlags {
    pub(crate) is_indirect: bool,
    pub(crate) flushes: bool,
    /// Whether a wait for it may cover later commands like it, and the other way round.
    pub(crate) may_be_silent: bool,
}

/// Things that a queue's commands own, each with the position of the last that needs it, in that order.
#[derive(Debug)]
pub(super) struct Kept<T>(VecDeque<(u64, T)>);

impl Wait {
    pub(crate) fn for_command(event: Lease) -> Self {
        Self { event, source: Source::Command }
    }
}

impl<T> Kept<T> {
    #[inline]
    pub(super) fn push(&mut self, position: u64, thing: T) {
        self.0.push_back((position, thing));
    }

    #[inline]
    pub(super) fn newest(&self) -> Option<&T> {
        self.0.back().map(|(_, thing)| thing)
    }

    /// Hands the newest on to a later command. So a loop over one kernel adds and counts nothing.
    #[inline]
    pub(super) fn extend_newest(&mut self, position: u64) {
        if let Some((last, _)) = self.0.back_mut() {
            *last = position;
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(_, thing)| thing)
    }

    /// Takes out what no command after `position` needs.
    #[inline]
    pub(super) fn release_through(&mut self, position: u64) -> SmallVec<[T; 1]> {
        let mut released = SmallVec::new();
        while let Some((_, thing)) = self.0.pop_front_if(|(last, _)| *last <= position) {
            released.push(thing);
        }
        released
    }
}

impl<T> Default for Kept<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl Drop for IndirectLaunch {
    fn drop(&mut self) {
        self.counter.end_launch(self.epoch);
    }
}
