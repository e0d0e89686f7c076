//! Finds the loader that `--on-device` passes the calls on to.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::Read;
use std::mem;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

const HELP: &str = "install it (Debian's libze1), or name one with --loader";

/// The path of the loader that is `given`, or else of the one that a program would get.
pub(crate) fn find(given: Option<&Path>) -> Result<PathBuf> {
    let path = given.map_or_else(installed, |path| Ok(path.to_owned()))?;
    // Only the program can load it: it may need the program's own C library.
    let check = || {
        let mut magic = [0; 4];
        let is_read = File::open(&path)?.read_exact(&mut magic).is_ok();
        ensure!(is_read && magic == *b"\x7fELF", "it is not a shared library");
        let whole = path.canonicalize()?;
        ensure!(whole.to_str().is_some(), "its path is not UTF-8");
        Ok(whole)
    };
    check().with_context(|| format!("cannot use the loader {}", path.display()))
}

fn installed() -> Result<PathBuf> {
    // SAFETY: Opening the loader starts no driver, and so no thread. Each pointer is checked before
    // it is used, and the library stays loaded.
    unsafe {
        let library = libc::dlopen(c"libze_loader.so.1".as_ptr(), libc::RTLD_LAZY);
        if library.is_null() {
            let cause = CStr::from_ptr(libc::dlerror()).to_string_lossy();
            bail!("--on-device needs the Level Zero loader ({cause}); {HELP}");
        }
        let is_fake = !libc::dlsym(library, c"zeCheckCheckpoint".as_ptr()).is_null();
        ensure!(!is_fake, "--on-device needs a real Level Zero loader, and found the fake; {HELP}");
        let mut found: libc::Dl_info = mem::zeroed();
        libc::dladdr(libc::dlsym(library, c"zeInit".as_ptr()), &mut found);
        ensure!(!found.dli_fname.is_null(), "libze_loader.so.1 has no zeInit; {HELP}");
        Ok(OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes()).into())
    }
}
