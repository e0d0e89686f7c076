//! Catches a program's own accesses to memory that a device is using, with no recompiling. It is a
//! part of `ze-fake`, and has no stable interface of its own.
//!
//! It knows bytes and pages, and nothing of commands or findings. Each module imports only those
//! above it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `ranges`, `pages` | Sets of addresses; the protection of pages |
//! | `stack`, `registers`, `signals` | Threads' stacks; what a signal interrupted; the handler for faults, which shares its signals with the program |
//! | `claim`, `index` | Bytes that a device is using; a copy of their bounds that needs no lock |
//! | `tools` | AddressSanitizer and Valgrind |
//! | `shield` | The guards, copies and marks on those bytes |
//! | `watch` | Keeps the shield in step with the claims |

#[doc(hidden)]
pub mod claim;
#[doc(hidden)]
pub mod index;
#[doc(hidden)]
pub mod pages;
mod ranges;
mod registers;
mod shield;
#[doc(hidden)]
pub mod signals;
#[doc(hidden)]
pub mod stack;
#[doc(hidden)]
pub mod tools;
#[doc(hidden)]
pub mod watch;

#[doc(hidden)]
pub use {
    claim::{Claim, Delivery, Home, Role},
    index::Index,
    watch::{Change, Limit, Watch},
};
