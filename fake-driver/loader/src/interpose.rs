//! Functions of other libraries that a preloaded library gets to see first.
//!
//! Each is a few instructions that call a hook and then jump to the real function. A wrapper in Rust
//! would not do: `dlopen` searches the paths of whoever called it, and `execl` is variadic.

#![cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]

use std::arch::naked_asm;
use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use crate::{environment, in_call, process};

/// Calls `$hook` with the address of the first argument, and jumps to the address that it returns.
#[cfg(target_arch = "x86_64")]
macro_rules! detour {
    ($hook:ident) => {
        naked_asm!(
            ".cfi_startproc",
            ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi",
            "push \\register",
            ".cfi_adjust_cfa_offset 8",
            ".endr",
            "mov rdi, rsp",
            "call {}",
            "mov r11, rax",
            ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax",
            "pop \\register",
            ".cfi_adjust_cfa_offset -8",
            ".endr",
            "jmp r11",
            ".cfi_endproc",
            sym $hook,
        )
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! detour {
    ($hook:ident) => {
        naked_asm!(
            ".cfi_startproc",
            "stp x0, x1, [sp, #-80]!",
            ".cfi_def_cfa_offset 80",
            "stp x2, x3, [sp, #16]",
            "stp x4, x5, [sp, #32]",
            "stp x6, x7, [sp, #48]",
            "stp x8, x30, [sp, #64]",
            ".cfi_offset x30, -8",
            "mov x0, sp",
            "bl {}",
            "mov x16, x0",
            "ldp x8, x30, [sp, #64]",
            "ldp x6, x7, [sp, #48]",
            "ldp x4, x5, [sp, #32]",
            "ldp x2, x3, [sp, #16]",
            "ldp x0, x1, [sp], #80",
            "br x16",
            ".cfi_endproc",
            sym $hook,
        )
    };
}

mod host;

/// Exports each name, which runs its `$before` on the first argument and then the real function.
macro_rules! interpose {
    ($(static $all:ident: $before:ident = [$($name:ident),*];)*) => {$(
        $(mod $name {
            use super::*;

            pub(super) static NEXT: Next = Next::new(concat!(stringify!($name), "\0"), $name);

            extern "C" fn hook(first: &mut *const c_void) -> *mut c_void {
                $before(first);
                NEXT.address()
            }

            // SAFETY: The instructions keep the stack aligned, and restore every argument.
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                detour!(hook)
            }
        })*

        #[allow(dead_code, reason = "only some are looked up early")]
        static $all: &[&Next] = &[$(&$name::NEXT),*];
    )*};
}

interpose! {
    static OPENS: redirect_loader = [dlopen];
    static ENDINGS: leave =
        [_exit, _Exit, quick_exit, execl, execle, execlp, execv, execve, execvp, execvpe, fexecve];
    // `sycl::free`, with a queue and with a context.
    static FREES: check_free = [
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

/// The function that a program would have got without this library.
struct Next {
    name: &'static str,
    ours: unsafe extern "C" fn(),
    address: AtomicPtr<c_void>,
}

impl Next {
    const fn new(terminated_name: &'static str, ours: unsafe extern "C" fn()) -> Self {
        Self { name: terminated_name, ours, address: AtomicPtr::new(ptr::null_mut()) }
    }

    fn address(&self) -> *mut c_void {
        if self.address.load(Relaxed).is_null() {
            // The C library comes before this one, if this one was not preloaded. And Python loads
            // SYCL outside the global scope.
            let found =
                [libc::RTLD_NEXT, libc::RTLD_DEFAULT].into_iter().find_map(|it| self.find(it));
            let found = found.or_else(|| loaded_libraries().find_map(|library| self.find(library)));
            self.address.store(found.unwrap_or_default(), Relaxed);
        }
        self.address.load(Relaxed)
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

/// SYCL aborts at a pointer that it does not know, and never tells the driver.
fn check_free(pointer: &mut *const c_void) {
    thread_local! {
        /// One overload may call the other.
        static REPORTED: Cell<usize> = const { Cell::new(0) };
    }
    let address = pointer.addr();
    if address != 0
        && address != REPORTED.take()
        && process::ask_if_started(|it| it.may_free("sycl::free", address)) == Some(false)
    {
        REPORTED.set(address);
    }
}

fn leave(_: &mut *const c_void) {
    process::leave();
}

/// Makes a path of Intel's loader, which need not even exist, a request for this library.
fn redirect_loader(path: &mut *const c_void) {
    const SONAME: &CStr = c"libze_loader.so.1";
    // SAFETY: The first argument of `dlopen` is null or a C string.
    let name = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path.cast::<c_char>()) });
    let file = name.and_then(|name| name.to_bytes().rsplit(|&byte| byte == b'/').next());
    let is_loader = file.is_some_and(|file| file.starts_with(b"libze_loader.so"));
    if is_loader && !in_call::now() && environment::request().is_some() {
        *path = SONAME.as_ptr().cast();
    }
}
