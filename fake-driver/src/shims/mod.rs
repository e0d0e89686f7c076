//! The `extern "C"` functions. Each finds its instance, and gives the call to its checker.

mod core;
mod define;
mod routing;
mod vendor;

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::sync::LazyLock;

use level_zero_sys::Table;
pub(crate) use routing::{set_default, unsupported};

/// Every function of the core API.
pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let address = |name: &CStr| {
        let found = name.to_str().ok().and_then(core::lookup);
        found.map_or(ptr::null(), |address| address.as_ptr().cast_const())
    };
    // SAFETY: the shims and the table come from one list of signatures.
    unsafe { Table::from_lookup(address) }
});

/// The address of a function: one of the core API, or a vendor or sysman one that the fake has.
pub(crate) fn lookup(name: &str) -> Option<NonNull<c_void>> {
    core::lookup(name).or_else(|| vendor::lookup(name))
}
