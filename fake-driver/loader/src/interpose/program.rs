//! The functions through which a program opens the loader, ends early, or frees through SYCL.

use std::cell::Cell;
use std::ffi::CStr;
use std::ptr;

use super::next::{Arguments, Next};
use crate::{environment, exit, in_call, process};

interpose! {
    static ENDINGS;
    leave = [_exit, _Exit, quick_exit, execl, execle, execlp, execv, execve, execvp, execvpe, fexecve];
}

interpose! {
    static OTHERS;
    redirect_loader = [dlopen];
    // `sycl::free`, with a queue and with a context.
    check_free = [
        _ZN4sycl3_V14freeEPvRKNS0_5queueERKNS0_6detail13code_locationE,
        _ZN4sycl3_V14freeEPvRKNS0_7contextERKNS0_6detail13code_locationE
    ];
}

/// A signal handler or a child of `vfork` may end the process, and must not look anything up.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn look_up() {
        ENDINGS.iter().for_each(|ending| _ = ending.address());
    }
    look_up
};

/// SYCL aborts at a pointer that it does not know, and never tells the driver.
fn check_free(&mut [address, ..]: &mut Arguments) {
    thread_local! {
        /// One overload may call the other.
        static REPORTED: Cell<usize> = const { Cell::new(0) };
    }
    if address != 0
        && address != REPORTED.take()
        && process::ask_if_started(|it| it.may_free("sycl::free", address)) == Some(false)
    {
        REPORTED.set(address);
    }
}

fn leave(_: &mut Arguments) {
    exit::leave();
}

/// Makes a path of Intel's loader, which need not even exist, a request for this library.
fn redirect_loader([path, ..]: &mut Arguments) {
    const SONAME: &CStr = c"libze_loader.so.1";
    // SAFETY: The first argument of `dlopen` is null or a C string.
    let name = (*path != 0).then(|| unsafe { CStr::from_ptr(ptr::with_exposed_provenance(*path)) });
    let file = name.and_then(|name| name.to_bytes().rsplit(|&byte| byte == b'/').next());
    let is_loader = file.is_some_and(|file| file.starts_with(b"libze_loader.so"));
    if is_loader && !in_call::now() && environment::request().is_some() {
        *path = SONAME.as_ptr().expose_provenance();
    }
}
