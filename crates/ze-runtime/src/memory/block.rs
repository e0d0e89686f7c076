//! A piece of the driver's memory, as the heap knows it.

use std::ops::Deref;
use std::sync::Arc;

use crate::raw::Place;
use crate::sync::is_only;

/// A share in a block. The heap holds only blocks that have no other share, and keeps each in its
/// `Arc`: a warm buffer then needs no host allocation, and moving a block is moving a pointer.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Block<B>(Arc<Parts<B>>);

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Parts<B> {
    pub(crate) raw: B,
    pub(crate) size: usize,
    /// None if it must go back to the driver instead of being reused.
    pub(crate) reuse: Option<Place>,
}

impl<B> Block<B> {
    pub(crate) fn new(raw: B, size: usize, reuse: Option<Place>) -> Self {
        Self(Arc::new(Parts { raw, size, reuse }))
    }

    #[inline]
    pub(super) fn is_only(&self) -> bool {
        is_only(&self.0)
    }

    /// Gives up this share, unless it is the last.
    #[inline]
    pub(super) fn into_last(self) -> Option<Self> {
        if self.is_only() {
            return Some(self);
        }
        // The other shares may go at this very moment, and exactly one of us must notice.
        Arc::into_inner(self.0).map(|parts| Self(Arc::new(parts)))
    }

    /// For a block of the heap, or fresh from it.
    pub(super) fn into_parts(self) -> Parts<B> {
        Arc::into_inner(self.0).expect("a block of the heap has no other share")
    }
}

impl<B> Clone for Block<B> {
    #[inline]
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<B> Deref for Block<B> {
    type Target = Parts<B>;

    #[inline]
    fn deref(&self) -> &Parts<B> {
        &self.0
    }
}
