//! The process that the checker is a guest in: its memory, its stacks and its threads.

pub mod foreign;
pub mod threads;
pub(crate) mod unwind;

/// Runs `body`, on a stack of its own if the thread's is nearly used up.
///
/// A program may call from a thread with 16 KiB, which is too little to read debug information or
/// to run a kernel.
pub fn with_large_stack<R>(body: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(512 << 10, 4 << 20, body)
}
