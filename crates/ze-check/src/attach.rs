//! Points every way of finding Level Zero at the fake.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use crate::scratch::Scratch;

/// A runtime's memory pool hides small leaks, overruns and early frees from the driver. Each of
/// these turns one off, unless the user has set that variable or one of its alternatives.
const POOLS: [(&str, &str, &[&str]); 2] = [
    // Unified Runtime's `async_malloc` breaks without a pool, so it gets one that keeps nothing.
    (
        "UR_L0_USM_ALLOCATOR",
        "1;0;0,0,64K",
        &[
            "UR_L0_DISABLE_USM_ALLOCATOR",
            "SYCL_PI_LEVEL_ZERO_USM_ALLOCATOR",
            "SYCL_PI_LEVEL_ZERO_DISABLE_USM_ALLOCATOR",
        ],
    ),
    ("LIBOMPTARGET_LEVEL_ZERO_MEMORY_POOL", "0", &["LIBOMPTARGET_LEVEL0_MEMORY_POOL"]),
];

/// Lets the library see each allocation that the program makes through a runtime.
pub(crate) fn without_pools(command: &mut Command) {
    for (variable, value, alternatives) in POOLS {
        if alternatives.iter().chain([&variable]).all(|it| env::var_os(it).is_none()) {
            command.env(variable, value);
        }
    }
}

/// Makes the fake the only driver of any Intel loader that the program uses.
pub(crate) fn as_driver(command: &mut Command, scratch: &Scratch) {
    command.env("ZE_ENABLE_ALT_DRIVERS", scratch.library());
}

/// Puts the library in the loader's place.
pub(crate) fn as_loader(command: &mut Command, scratch: &Scratch) {
    let folder = scratch.path().as_os_str();
    // Preloading beats an RPATH. Coming last lets the user's own interposers see each call.
    let preloaded = inherited("LD_PRELOAD");
    let others = preloaded.as_bytes().split(|byte| b": ".contains(byte)).map(OsStr::from_bytes);
    let library = scratch.library();
    let preload = others.filter(|path| !is_loader(path.as_ref())).chain([library.as_os_str()]);
    command
        .env("LD_PRELOAD", list(preload))
        .env("LD_LIBRARY_PATH", list([folder, &inherited("LD_LIBRARY_PATH")]))
        // Unified Runtime embeds the front of Intel's loader, which reads this.
        .env("ZEL_LIBRARY_PATH", folder);
    // AddressSanitizer refuses to start behind a preloaded library unless it is told to.
    let lenient = OsStr::new("verify_asan_link_order=0");
    command.env("ASAN_OPTIONS", list([lenient, &inherited("ASAN_OPTIONS")]));
}

fn inherited(variable: &str) -> OsString {
    env::var_os(variable).unwrap_or_default()
}

fn is_loader(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libze_loader.so"))
}

/// Joins with colons. An empty entry would mean the working folder, so none is kept.
fn list<'a>(entries: impl IntoIterator<Item = &'a OsStr>) -> OsString {
    let entries: Vec<_> = entries.into_iter().filter(|entry| !entry.is_empty()).collect();
    entries.join(OsStr::new(":"))
}
