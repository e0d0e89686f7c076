//! The C ABI of the oneAPI Level Zero core API, version 1.17, under its C names. System management
//! is in [`sysman`].
//!
//! Nothing is linked. A [`Table`] holds the functions of one implementation, and [`load`] fills one
//! from a shared library.
//!
//! - An enum is an integer newtype, because a driver may return a value that is newer than these
//!   bindings. Flags are plain `u32`s.
//! - Each kind of handle is its own type; see [`Handle`].
//! - A structure's `Default` is all zeroes, with the right `stype`; see [`Structure`].
//!
//! ```
//! use level_zero_sys::*;
//!
//! let descriptor = ze_event_pool_desc_t { count: 256, ..Default::default() };
//! assert_eq!(descriptor.stype, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
//!
//! // SAFETY: an empty table calls nothing.
//! let result = unsafe { Table::default().zeInit(0) };
//! assert_eq!(result, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
//! ```

#![allow(non_camel_case_types, non_snake_case, reason = "the names are those of the C API")]

pub mod annotations;
#[macro_use]
mod c_types;
#[macro_use]
#[allow(missing_docs, reason = "the Level Zero specification documents these")]
mod generated {
    include!("generated/types.rs");
    include!("generated/functions.rs");
    include!("generated/sysman_functions.rs");
}
mod library;
pub mod sysman;
mod table;

pub use c_types::{Handle, Structure};
pub use generated::*;
pub use library::{LOADER, LoadError, load};
pub use table::{Function, Table};
