//! The environment in which Intel's driver starts with no GPU. It then writes its commands to a
//! capture file, and executes none.
//!
//! `xtask` and the fake's benchmark include this file by its path, so it uses only `std`.

use std::env;

/// These replace the user's values, since the driver's other receivers of commands open a socket.
const REQUIRED: [(&str, &str); 3] =
    [("NEOReadDebugKeys", "1"), ("SetCommandStreamReceiver", "1"), ("UseAubStream", "0")];

/// Nobody reads the capture, and each launch adds megabytes to it.
const DEFAULTS: [(&str, &str); 2] =
    [("ProductFamilyOverride", "tgllp"), ("AUBDumpCaptureFileName", "/dev/null")];

/// What to add to this process's environment.
pub(crate) fn variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    let unset = DEFAULTS.into_iter().filter(|(name, _)| env::var_os(name).is_none());
    REQUIRED.into_iter().chain(unset)
}
