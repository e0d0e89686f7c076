//! State that a forked child starts afresh.
//!
//! A child inherits its parent's locks as they were, held perhaps by a thread that the child lacks.
//! So it never touches the parent's value, and adds one of its own to a chain.

use std::process;
use std::sync::OnceLock;

pub(crate) struct PerProcess<T>(OnceLock<Box<Generation<T>>>);

struct Generation<T> {
    pid: u32,
    value: T,
    /// Only ever filled in a child's copy.
    child: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// It neither allocates nor locks, so a signal handler or a child of `vfork` may call it.
    pub(crate) fn get(&self) -> Option<&T> {
        self.newest().filter(|newest| newest.pid == process::id()).map(|newest| &newest.value)
    }

    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let pid = process::id();
        let free = match self.newest() {
            Some(own) if own.pid == pid => return &own.value,
            Some(ancestor) => &ancestor.child,
            None => self,
        };
        &free
            .0
            .get_or_init(|| Box::new(Generation { pid, value: make(), child: Self::new() }))
            .value
    }

    fn newest(&self) -> Option<&Generation<T>> {
        std::iter::successors(self.0.get(), |parent| parent.child.0.get()).last().map(Box::as_ref)
    }
}
