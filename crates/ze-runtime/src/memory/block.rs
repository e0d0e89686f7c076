//! A piece of memory as the heap knows it, with the commands that use it.

use std::ops::Deref;
use std::sync::Arc;

use crate::progress::Hazards;
use crate::raw::Place;
use crate::sync::atomic::AtomicBool;
use crate::sync::is_only;

/// A share in a block. The heap holds only blocks that have no other share, and keeps each in its
/// `Arc`: a warm buffer then needs no host allocation, and moving a block is moving a pointer.
#[derive(Debug)]
pub(crate) struct Block<B>(Arc<Parts<B>>);

#[derive(Debug)]
pub(crate) struct Parts<B> {
    pub(super) raw: B,
    pub(super) size: usize,
    /// None if it must go back to the driver instead of being reused.
    pub(super) reuse: Option<Place>,
    /// They stay with the block when its buffer is dropped.
    pub(super) hazards: Hazards,
    /// Set when its buffer is dropped while a graph has a share.
    pub(super) is_orphan: AtomicBool,
}

impl<B> Block<B> {
    pub(super) fn new(raw: B, size: usize, reuse: Option<Place>) -> Self {
        let (hazards, is_orphan) = Default::default();
        Self(Arc::new(Parts { raw, size, reuse, hazards, is_orphan }))
    }

    #[inline]
    pub(super) fn is_only(&self) -> bool {
        is_only(&self.0)
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Gives up this share, unless it is the last.
    pub(super) fn into_last(self) -> Option<Self> {
        // The other shares may go at this very moment, and exactly one of us must notice.
        Arc::into_inner(self.0).map(|parts| Self(Arc::new(parts)))
    }

    /// For a block of the heap, or fresh from it.
    #[inline]
    pub(super) fn parts_mut(&mut self) -> &mut Parts<B> {
        assert!(self.is_only(), "a block of the heap has no other share");
        // SAFETY: this is the only share, it is borrowed mutably, and no `Weak` is ever made.
        unsafe { &mut *Arc::as_ptr(&self.0).cast_mut() }
    }

    /// For a block of the heap: whether all its commands have retired.
    #[inline]
    pub(super) fn is_idle(&mut self) -> bool {
        self.parts_mut().hazards.is_idle(None)
    }

    /// For a block of the heap.
    pub(super) fn into_parts(self) -> Parts<B> {
        Arc::into_inner(self.0).expect("a block of the heap has no other share")
    }
}

impl<B> Clone for Block<B> {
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
