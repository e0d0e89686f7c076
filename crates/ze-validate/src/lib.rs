//! The checker behind `ze-fake`, `ze-check` and `ze-testing`. Use it through one of those: it
//! changes with them, and has no stable interface of its own.
//!
//! It sits between a program and a driver. For each call it checks, calls the driver, and records.
//! Each module imports only those above it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `system`, `names`, `intervals` | The process's stacks, threads and memory; what objects and commands are called; a map from ranges of addresses |
//! | `order` | Which command happens before which, and what the host has seen |
//! | `diagnostics` | Building and merging findings, and their backtraces |
//! | `tracker` | The live objects, allocations and recorded commands |
//! | `rules` | One file for each family of findings |
//! | `checker` | The lock around all of those, and one call's hold on it |
//! | `layer` | What each function of the API checks and records, over any driver |
//! | `hardware` | The driver that is a table of C functions |

#![deny(unsafe_code)]

#[doc(hidden)]
pub mod checker;
#[doc(hidden)]
pub mod diagnostics;
#[allow(unsafe_code, reason = "it calls a driver")]
mod hardware;
#[doc(hidden)]
pub mod intervals;
#[doc(hidden)]
pub mod layer;
#[doc(hidden)]
pub mod names;
#[doc(hidden)]
pub mod order;
#[doc(hidden)]
pub mod rules;
#[doc(hidden)]
#[allow(unsafe_code, reason = "it calls the C library")]
pub mod system;
#[doc(hidden)]
pub mod tracker;

#[doc(hidden)]
pub use {
    checker::{Injection, Options},
    diagnostics::Observer,
    hardware::Layer,
    layer::Checked,
};
