//! Filling a table from a shared library.

use std::ffi::{OsStr, c_void};
use std::{error, fmt, mem, ptr};

use libloading::Library;

use crate::Table;

/// The file name of the system's Level Zero loader.
pub const LOADER: &str = if cfg!(windows) { "ze_loader.dll" } else { "libze_loader.so.1" };

/// Why a library could not serve as a Level Zero loader.
#[derive(Debug)]
pub struct LoadError {
    path: String,
    reason: String,
}

/// Opens the loader at `path`, which may be a bare file name such as [`LOADER`].
///
/// The library is never unloaded: drivers keep threads and exit handlers in it.
///
/// # Errors
///
/// If the library cannot be opened, or has no `zeInit`.
///
/// # Safety
///
/// Opening a library runs its code. Its symbols that start with `ze` must be those of Level Zero.
pub unsafe fn load(path: impl AsRef<OsStr>) -> Result<Table, LoadError> {
    let path = path.as_ref();
    let failed = |reason| LoadError { path: path.display().to_string(), reason };
    // SAFETY: the caller trusts the library.
    let library = unsafe { Library::new(path) }.map_err(|error| failed(error.to_string()))?;
    let lookup = |name: &std::ffi::CStr| {
        // SAFETY: any symbol can be read as an address.
        let symbol = unsafe { library.get::<*const c_void>(name.to_bytes_with_nul()) };
        symbol.map_or(ptr::null(), |address| *address)
    };
    // SAFETY: the caller vouches for the symbols, and the library stays loaded.
    let table = unsafe { Table::from_lookup(lookup) };
    mem::forget(library);
    match table.zeInit {
        Some(_) => Ok(table),
        None => Err(failed("it has no function zeInit".to_owned())),
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot load the Level Zero loader `{}`: {}", self.path, self.reason)
    }
}

impl error::Error for LoadError {}
