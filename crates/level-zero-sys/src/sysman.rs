//! The C ABI of the system-management API (`zes*`), with a [`Table`] of its own.
//!
//! Drivers, devices and results are those of the core API.

#![allow(missing_docs, reason = "the Level Zero specification documents these")]

use crate::generated::*;
pub use crate::table::sysman::{Function, Table};

include!("generated/sysman_types.rs");
