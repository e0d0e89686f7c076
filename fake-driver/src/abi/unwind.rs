//! Walks the calling thread's stack, and finds the library that an address is in.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::slice;

/// `_Unwind_Reason_Code`s: go on, and stop.
const NO_REASON: c_int = 0;
const END_OF_STACK: c_int = 5;

// The system's unwinder, which the standard library links.
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    safe fn _Unwind_FindEnclosingFunction(return_address: usize) -> usize;
}

/// Where the function starts that `return_address` is in, or 0 if it has no unwind table.
pub(crate) fn function_start(return_address: usize) -> usize {
    _Unwind_FindEnclosingFunction(return_address)
}

/// Appends return addresses, innermost first, until `stack` has `limit` items.
pub(crate) fn capture(stack: &mut Vec<usize>, limit: usize) {
    type Walk<'a> = (&'a mut Vec<usize>, usize);

    extern "C" fn visit(frame: *mut c_void, walk: *mut c_void) -> c_int {
        // SAFETY: `walk` is the value below, and `frame` comes from the unwinder.
        let ((stack, limit), address) =
            unsafe { (&mut *walk.cast::<Walk>(), _Unwind_GetIP(frame)) };
        if address == 0 || stack.len() >= *limit {
            return END_OF_STACK;
        }
        stack.push(address);
        NO_REASON
    }

    let mut walk: Walk = (stack, limit);
    // SAFETY: `walk` outlives the call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut walk).cast()) };
}

/// The file that `address` was loaded from, and the address that it has in that file.
///
/// The path is empty for the program itself. Unlike `dladdr` this does not wait for a `dlopen` in
/// progress, whose constructors may be waiting for us.
pub(crate) fn locate(address: usize) -> Option<(PathBuf, u64)> {
    type Search = (u64, Option<(PathBuf, u64)>);

    unsafe extern "C" fn visit(
        info: *mut libc::dl_phdr_info,
        _: usize,
        data: *mut c_void,
    ) -> c_int {
        // SAFETY: `data` is the value below, and the C library describes a loaded object.
        let ((address, found), info) = unsafe { (&mut *data.cast::<Search>(), &*info) };
        // SAFETY: the object has this many program headers.
        let headers = unsafe { slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let offset = address.wrapping_sub(info.dlpi_addr);
        let mut segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        if segments.any(|segment| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz) {
            // SAFETY: the name is a C string.
            let name = unsafe { CStr::from_ptr(info.dlpi_name) };
            *found = Some((OsStr::from_bytes(name.to_bytes()).into(), offset));
        }
        found.is_some().into()
    }

    let mut search: Search = (address as u64, None);
    // SAFETY: `search` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}
