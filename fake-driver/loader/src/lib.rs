//! The software Level Zero driver as `libze_loader.so.1`.
//!
//! One file serves both as a loader and as a driver under Intel's loader. It holds no checking
//! logic: it exports `ze-fake`, or the checker over a real loader, reads the environment, and
//! delivers the findings. It only looks up a few symbols before the first call, since `ze-check`
//! preloads it into every process of a tree.

#![allow(non_snake_case, reason = "the names are those of the C API")]

mod calls;
mod checkpoints;
mod crash;
mod debugger;
mod device;
mod environment;
mod exit;
mod exports;
mod findings;
mod in_call;
mod interpose;
mod journal;
mod leaks;
mod loader_api;
mod observer;
mod origin;
mod per_process;
mod process;
mod python;
mod sanitizers;
mod standard_error;
mod suppressions;
mod tables;
mod test_bounds;

// Each new thread registers destructors, and this function of the C library does so under the
// dynamic linker's lock. So no thread of ours could start while a library's constructor waits for a
// kernel. Hidden, it is null to this library, and Rust uses a key of `pthread` in its place.
std::arch::global_asm!(".weak __cxa_thread_atexit_impl", ".hidden __cxa_thread_atexit_impl");
