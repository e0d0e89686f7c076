//! The process that the checker is a guest in: its memory, its stacks and its threads.

pub mod foreign;
pub mod threads;
pub(crate) mod unwind;

/// Runs `body`, on a stack of its own unless the thread's has plenty left.
///
/// A program may call from a thread with 16 KiB, which is too little to read debug information or
/// to run a kernel. Such work may also open files, so it cannot be cancelled.
pub fn with_large_stack<R>(body: impl FnOnce() -> R) -> R {
    const SIZE: usize = 4 << 20;
    let body = || threads::without_cancellation(body);
    // `stacker` would count all that lies between a coroutine's stack and the thread's as free.
    if threads::is_above_own_stack() {
        return stacker::grow(SIZE, body);
    }
    stacker::maybe_grow(512 << 10, SIZE, body)
}

#[cfg(test)]
mod tests {
    use std::ffi::c_void;
    use std::{mem, ptr};

    use super::*;

    const SMALL: usize = 64 << 10;
    const LARGE: usize = 1 << 20;

    extern "C" fn coroutine() {
        #[inline(never)]
        fn use_much_stack() {
            std::hint::black_box(&mut [1_u8; 2 * SMALL]);
        }
        with_large_stack(use_much_stack);
    }

    extern "C" fn run_coroutine(stack: *mut c_void) -> *mut c_void {
        // SAFETY: both contexts, and the stack, outlive the coroutine.
        unsafe {
            let [mut caller, mut callee]: [libc::ucontext_t; 2] = mem::zeroed();
            libc::getcontext(&raw mut callee);
            (callee.uc_stack.ss_sp, callee.uc_stack.ss_size) = (stack, SMALL);
            callee.uc_link = &raw mut caller;
            libc::makecontext(&raw mut callee, coroutine, 0);
            libc::swapcontext(&raw mut caller, &raw const callee);
        }
        ptr::null_mut()
    }

    #[test]
    fn a_coroutine_above_its_threads_stack_gets_room() {
        // The thread's stack, a gap that shows an overflow, and the coroutine's stack.
        let mut memory = vec![0_u8; 2 * LARGE + SMALL];
        let start = memory.as_mut_ptr().cast::<c_void>();
        // SAFETY: both stacks are in `memory`, which outlives the thread.
        unsafe {
            let (mut attributes, mut thread) = mem::zeroed();
            libc::pthread_attr_init(&raw mut attributes);
            libc::pthread_attr_setstack(&raw mut attributes, start, LARGE);
            let stack = start.byte_add(2 * LARGE);
            assert_eq!(libc::pthread_create(&mut thread, &attributes, run_coroutine, stack), 0);
            libc::pthread_join(thread, ptr::null_mut());
            libc::pthread_attr_destroy(&raw mut attributes);
        }
        assert!(memory[LARGE..2 * LARGE].iter().all(|&byte| byte == 0));
    }
}
