//! The real loader, when `ze-check --on-device` has this library check the calls to it.
//!
//! That loader calls its own exports, and gets ours instead, since ours were preloaded. So a call
//! that comes from inside another one is passed on.

use std::ffi::{CStr, CString, c_void};
use std::mem;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use level_zero_sys::Table;

use crate::{environment, in_call};

/// Makes an export return what the real loader's function of that name does, if there is one.
macro_rules! pass_on {
    (@inferred $argument:ident) => { _ };
    (if $condition:expr, $name:ident($($argument:ident),*): $returns:ty) => {
        let name = concat!(stringify!($name), "\0");
        let real = ($crate::device::is_in_use() && $condition).then(|| {
            // SAFETY: It has the name of the export, and so its signature.
            unsafe { $crate::device::function(name) }
        });
        let real: Option<unsafe extern "C" fn($(pass_on!(@inferred $argument)),*) -> $returns> =
            real.flatten();
        if let Some(real) = real {
            // SAFETY: The export's caller keeps the contract of this function.
            return $crate::in_call::during(|| unsafe { real($($argument),*) });
        }
    };
    ($($call:tt)*) => { pass_on!(if true, $($call)*) };
}

pub(crate) use pass_on;

/// Whether this process runs on a real loader.
#[inline]
pub(crate) fn is_in_use() -> bool {
    path().is_some()
}

#[inline]
fn path() -> Option<&'static Path> {
    environment::request()?.loader.as_deref()
}

/// The real loader's functions, or why it has none.
pub(crate) fn table() -> Result<Table, String> {
    let library = open()?;
    // SAFETY: The user vouches for the loader, which is never unloaded.
    let table = unsafe { Table::from_lookup(|name| libc::dlsym(library.as_ptr(), name.as_ptr())) };
    table.zeInit.map(|_| table).ok_or_else(|| "it has no function zeInit".to_owned())
}

/// The real loader's function, if there is such a loader and it has one.
///
/// # Safety
///
/// `F` is the type of a pointer to that function, and `name` ends in a NUL.
pub(crate) unsafe fn function<F>(name: &str) -> Option<F> {
    let library = open().ok()?;
    // SAFETY: The caller promises both.
    unsafe {
        let address = NonNull::new(libc::dlsym(library.as_ptr(), name.as_ptr().cast()))?;
        Some(mem::transmute_copy(&address))
    }
}

/// It takes no lock, since the loader's constructors may come back here.
fn open() -> Result<NonNull<c_void>, String> {
    static LIBRARY: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    if let Some(library) = NonNull::new(LIBRARY.load(Relaxed)) {
        return Ok(library);
    }
    let path = path().and_then(|path| CString::new(path.as_os_str().as_bytes()).ok());
    let path = path.ok_or_else(String::new)?;
    // SAFETY: The user vouches for the loader. A failure leaves its text for `dlerror`.
    in_call::during(|| unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY);
        LIBRARY.store(library, Relaxed);
        NonNull::new(library)
            .ok_or_else(|| CStr::from_ptr(libc::dlerror()).to_string_lossy().into())
    })
}
