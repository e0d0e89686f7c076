//! The dispatch tables that a loader asks of a driver, and Unified Runtime of a loader.

use level_zero_sys::{
    ZE_RESULT_ERROR_INVALID_NULL_POINTER, ZE_RESULT_ERROR_UNSUPPORTED_VERSION, ZE_RESULT_SUCCESS,
    ze_api_version_t, ze_result_t,
};

use crate::device::pass_on;
use crate::{exports, in_call};

type Entry = *const ();

/// Each entry comes with the minor version that added it.
macro_rules! export_tables {
    ($($getter:ident { $($since:literal => $function:ident,)* })*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $getter(version: ze_api_version_t, table: *mut Entry) -> ze_result_t {
            pass_on!(if in_call::now(), $getter(version, table): ze_result_t);
            // SAFETY: The caller passes this getter's table, as `version` lays it out.
            unsafe { fill(table, version, &[$(($since, exports::$function as Entry),)*]) }
        }
    )*};
}

include!("generated/tables.rs");

/// Fills the entries that `version` has. An older loader's table has no room for the others.
///
/// # Safety
///
/// `table` is null, or valid for that many writes.
unsafe fn fill(
    table: *mut Entry,
    version: ze_api_version_t,
    entries: &[(u32, Entry)],
) -> ze_result_t {
    let (major, minor) = (version.0 >> 16, version.0 & 0xffff);
    if table.is_null() {
        return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
    }
    if major != 1 {
        return ZE_RESULT_ERROR_UNSUPPORTED_VERSION;
    }
    let known = entries.iter().take_while(|&&(since, _)| since <= minor);
    for (index, &(_, entry)) in known.enumerate() {
        // SAFETY: This version of the table has this entry.
        unsafe { table.add(index).write(entry) };
    }
    ZE_RESULT_SUCCESS
}
