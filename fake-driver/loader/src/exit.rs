//! Finds the last moment of the process, when whatever is still alive has leaked.
//!
//! OpenMP frees after the `atexit` handlers, and other runtimes free from ELF destructors that run
//! after this library's. The C library runs all ELF destructors from one exit handler, so a handler
//! that one of them registers comes after every one.

use std::ffi::{c_int, c_void};
use std::{panic, ptr};

use crate::process;

unsafe extern "C" {
    /// `atexit` would tie the handler to this library, and run it with this library's destructors.
    fn __cxa_atexit(
        handler: extern "C" fn(*mut c_void),
        argument: *mut c_void,
        library: *mut c_void,
    ) -> c_int;
}

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = destructor;

extern "C" fn destructor() {
    // SAFETY: The library is never unloaded, so the handler stays valid.
    if unsafe { __cxa_atexit(last_handler, ptr::null_mut(), ptr::null_mut()) } != 0 {
        last_handler(ptr::null_mut());
    }
}

extern "C" fn last_handler(_: *mut c_void) {
    // The hook has printed the panic, and `ze-check` says that leaks were not checked.
    let _ = panic::catch_unwind(process::finish);
}
