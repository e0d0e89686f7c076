//! The interfaces of the sanitizers, if the program was built with one.

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;
use std::{mem, ptr};

/// A function of the program that takes one pointer.
type Hook = extern "C" fn(*const c_void);

/// What stands for the device in ThreadSanitizer's model.
static DEVICE: u8 = 0;

fn find(name: &CStr) -> Option<Hook> {
    // SAFETY: Each name that this module asks for has that signature, and null is `None`.
    unsafe { mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr())) }
}

/// Has a sanitizer call `callback` before it ends the process.
pub(crate) fn on_death(callback: extern "C" fn()) {
    if let Some(set) = find(c"__sanitizer_set_death_callback") {
        set(callback as *const c_void);
    }
}

/// Shows ThreadSanitizer the order that the API gives threads, since it cannot see our locks: what
/// a thread did before any call comes before what another does after a wait or an allocation.
#[inline]
pub(crate) fn in_order<R>(function: &str, call: impl FnOnce() -> R) -> R {
    static HOOKS: OnceLock<Option<(Hook, Hook)>> = OnceLock::new();
    let hooks = HOOKS.get_or_init(|| find(c"__tsan_release").zip(find(c"__tsan_acquire")));
    let device = ptr::from_ref(&DEVICE).cast();
    hooks.inspect(|(release, _)| release(device));
    let result = call();
    if let Some((_, acquire)) = hooks
        && ["Synchronize", "Query", "Alloc"].iter().any(|verb| function.contains(verb))
    {
        acquire(device);
    }
    result
}
