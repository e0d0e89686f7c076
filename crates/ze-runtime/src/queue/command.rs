//! What a command in flight owns.

use std::fmt::Debug;
use std::sync::Arc;
use std::{mem, ptr};

use smallvec::SmallVec;

use super::Use;
use crate::event::Lease;
use crate::memory::{Allocation, IndirectLaunch};

/// Anything that must outlive a command.
#[derive(Debug)]
pub(crate) enum Held {
    Memory(Allocation),
    Object(Arc<dyn Debug + Send + Sync>),
}

/// What a command can take a share in.
pub(crate) trait Hold: Debug + Sync {
    fn hold(&self) -> Held;

    fn is_kept_by(&self, held: &Held) -> bool;
}

impl<T: Debug + Send + Sync + 'static> Hold for Arc<T> {
    fn hold(&self) -> Held {
        Held::Object(Arc::clone(self) as _)
    }

    fn is_kept_by(&self, held: &Held) -> bool {
        matches!(held, Held::Object(other) if ptr::addr_eq(Arc::as_ptr(self), Arc::as_ptr(other)))
    }
}

/// A command's claim on everything that it uses.
#[derive(Debug)]
pub(super) struct Command {
    pub(super) signal: Lease,
    pub(super) claims: Claims,
}

/// All that a command owns but its own event.
#[derive(Debug, Default)]
pub(super) struct Claims {
    pub(super) waits: SmallVec<[Lease; 2]>,
    /// The user events among the waits.
    pub(super) gates: Vec<Lease>,
    pub(super) held: SmallVec<[Held; 3]>,
    pub(super) indirect: Option<IndirectLaunch>,
}

impl Claims {
    pub(super) fn hold(&mut self, uses: &[Use<'_>]) {
        uses.iter().for_each(|used| self.held.push(used.object.hold()));
    }

    /// Like `hold`, but takes over the claims of the command before it if they are the same. It
    /// retires no sooner than that one, and a loop over the same buffers then counts nothing.
    #[inline]
    pub(super) fn succeed(&mut self, previous: &mut Self, uses: &[Use<'_>]) {
        if let (Some(ours), Some(theirs)) = (&mut self.indirect, &mut previous.indirect) {
            ours.take_over(theirs);
        }
        let is_same = self.held.is_empty()
            && previous.held.len() == uses.len()
            && uses.iter().zip(&previous.held).all(|(used, held)| used.object.is_kept_by(held));
        if is_same { mem::swap(&mut self.held, &mut previous.held) } else { self.hold(uses) }
    }
}
