//! The `extern "C"` functions. Each finds its instance, and gives the call to its checker.

mod core;
mod define;
mod intel;
mod routing;
mod sysman;
mod vendor;

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::sync::LazyLock;

use level_zero_sys::Table;
use level_zero_sys::sysman::Table as SysmanTable;
pub(crate) use routing::{set_default, unsupported};

use crate::simulator::Lookup;

/// Every function of the core API.
pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    // SAFETY: the shims and the table come from one list of signatures.
    unsafe { Table::from_lookup(|name| address(name, core::lookup)) }
});

pub(crate) static SYSMAN_TABLE: LazyLock<SysmanTable> = LazyLock::new(|| {
    // SAFETY: as above.
    unsafe { SysmanTable::from_lookup(|name| address(name, sysman::lookup)) }
});

fn address(name: &CStr, lookup: Lookup) -> *const c_void {
    name.to_str().ok().and_then(lookup).map_or(ptr::null(), |address| address.as_ptr().cast_const())
}

/// The address of a function: one of the core or sysman API, or a vendor one that the fake has.
pub(crate) fn lookup(name: &str) -> Option<NonNull<c_void>> {
    [core::lookup, sysman::lookup, vendor::lookup, intel::lookup].iter().find_map(|it| it(name))
}

/// [`lookup`], but for the functions that would only report that the fake lacks them.
pub(crate) fn lookup_implemented(name: &str) -> Option<NonNull<c_void>> {
    let lacks = [core::lacks, sysman::lacks, vendor::lacks, intel::lacks];
    lookup(name).filter(|_| !lacks.iter().any(|it| it(name)))
}
