//! The files that are embedded in the command.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

/// The fake as a shared library. `build.rs` makes it.
#[cfg(not(clippy))]
static LIBRARY: &[u8] = include_bytes!(env!("ZE_CHECK_LIBRARY"));
#[cfg(clippy)]
static LIBRARY: &[u8] = &[];

const HEADER: &str = include_str!("../../../fake-driver/loader/include/ze_check.h");
const CMAKE_PACKAGE: &str = include_str!("../cmake/ZeCheckConfig.cmake");

/// The name that programs ask the dynamic linker for.
pub(crate) const LIBRARY_NAME: &str = "libze_loader.so.1";
/// The name that `-lze_loader` and OpenMP look for.
const LINK_NAME: &str = "libze_loader.so";

/// Writes the library into `folder`, under both names.
pub(crate) fn write_library(folder: &Path) -> io::Result<()> {
    // `create_new` never overwrites Intel's loader, nor a library that is in use.
    let mut file = fs::File::create_new(folder.join(LIBRARY_NAME))?;
    file.set_permissions(fs::Permissions::from_mode(0o755))?;
    file.write_all(LIBRARY)?;
    symlink(LIBRARY_NAME, folder.join(LINK_NAME))
}

/// Writes the library to `prefix/lib`, and the header and the CMake package beside it.
pub(crate) fn unpack(prefix: &Path) -> io::Result<()> {
    let [lib, include, cmake] = ["lib", "include", "share/cmake/ZeCheck"].map(|it| prefix.join(it));
    [&lib, &include, &cmake].into_iter().try_for_each(fs::create_dir_all)?;
    write_library(&lib).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => io::Error::other("it already holds a Level Zero loader"),
        _ => error,
    })?;
    fs::write(include.join("ze_check.h"), HEADER)?;
    fs::write(cmake.join("ZeCheckConfig.cmake"), CMAKE_PACKAGE)
}
