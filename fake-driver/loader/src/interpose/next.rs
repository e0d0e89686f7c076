//! Finds the function that an interposed one stands in front of.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};

/// The registers with the first arguments of a call, as the real function will get them.
pub(super) type Arguments = [usize; 4];

/// The function that a program would have got without this library.
pub(super) struct Next {
    name: &'static str,
    ours: unsafe extern "C" fn(),
    address: AtomicPtr<c_void>,
    has_looked: AtomicBool,
}

impl Next {
    pub(super) const fn new(terminated_name: &'static str, ours: unsafe extern "C" fn()) -> Self {
        Self {
            name: terminated_name,
            ours,
            address: AtomicPtr::new(ptr::null_mut()),
            has_looked: AtomicBool::new(false),
        }
    }

    #[inline]
    pub(super) fn address(&self) -> *mut c_void {
        let known = self.address.load(Relaxed);
        if known.is_null() { self.look_up() } else { known }
    }

    #[cold]
    fn look_up(&self) -> *mut c_void {
        extern "C" fn leak(_: *mut c_void) {}

        // The search may itself free something, which is leaked while `free` is not known.
        if self.name == "free\0" && self.has_looked.swap(true, Relaxed) {
            return leak as *mut c_void;
        }
        // The C library comes before this one, if this one was not preloaded. And Python loads SYCL
        // outside the global scope.
        let found = [libc::RTLD_NEXT, libc::RTLD_DEFAULT].into_iter().find_map(|it| self.find(it));
        let found = found.or_else(|| loaded_libraries().find_map(|library| self.find(library)));
        found.inspect(|&address| self.address.store(address, Relaxed)).unwrap_or_default()
    }

    fn find(&self, scope: *mut c_void) -> Option<*mut c_void> {
        // SAFETY: The scope is a handle, and the name ends in a NUL.
        let address = unsafe { libc::dlsym(scope, self.name.as_ptr().cast()) };
        (!address.is_null() && address != self.ours as *mut c_void).then_some(address)
    }
}

/// A handle for each library that may be SYCL's, which then stays loaded.
fn loaded_libraries() -> impl Iterator<Item = *mut c_void> {
    unsafe extern "C" fn note(
        library: *mut libc::dl_phdr_info,
        _: usize,
        paths: *mut c_void,
    ) -> c_int {
        // SAFETY: The dynamic linker gives each library a name, and `paths` is the vector below.
        unsafe {
            (*paths.cast::<Vec<CString>>()).push(CStr::from_ptr((*library).dlpi_name).into());
        };
        0
    }
    let mut paths = Vec::<CString>::new();
    // SAFETY: The callback gets the vector that it expects.
    unsafe { libc::dl_iterate_phdr(Some(note), ptr::from_mut(&mut paths).cast()) };
    paths.retain(|path| path.to_string_lossy().contains("libsycl"));
    // SAFETY: It only names a library that is loaded, so it runs no code.
    let open =
        |path: CString| unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    paths.into_iter().map(open).filter(|library| !library.is_null())
}
