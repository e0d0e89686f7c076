//! Functions of other libraries that a preloaded library gets to see first.
//!
//! Each is a few instructions that call a hook and then jump to the real function. A wrapper in Rust
//! would not do: `dlopen` searches the paths of whoever called it, and `execl` is variadic.

#![cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use crate::{environment, process};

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

/// Exports each name, which runs its `$before` on the first argument and then the real function.
macro_rules! interpose {
    ($($name:ident => $before:expr,)*) => {
        $(mod $name {
            use super::*;

            pub(super) static NEXT: Next = Next::new(concat!(stringify!($name), "\0"));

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

        /// A signal handler or a child of `vfork` may call these, and must not look anything up.
        #[used]
        #[unsafe(link_section = ".init_array")]
        static CONSTRUCTOR: extern "C" fn() = {
            extern "C" fn look_up() {
                $($name::NEXT.address();)*
            }
            look_up
        };
    };
}

interpose! {
    dlopen => redirect_loader,
    _exit => leave,
    _Exit => leave,
    quick_exit => leave,
    execl => leave,
    execle => leave,
    execlp => leave,
    execv => leave,
    execve => leave,
    execvp => leave,
    execvpe => leave,
    fexecve => leave,
}

/// The C library's function of a name, or that of whoever interposes it after us.
struct Next {
    name: &'static str,
    address: AtomicPtr<c_void>,
}

impl Next {
    const fn new(terminated_name: &'static str) -> Self {
        Self { name: terminated_name, address: AtomicPtr::new(ptr::null_mut()) }
    }

    fn address(&self) -> *mut c_void {
        if self.address.load(Relaxed).is_null() {
            // SAFETY: The name ends in a NUL.
            let find = |scope| unsafe { libc::dlsym(scope, self.name.as_ptr().cast()) };
            // The C library comes first if this one was not preloaded.
            let next = NonNull::new(find(libc::RTLD_NEXT));
            self.address
                .store(next.map_or_else(|| find(libc::RTLD_DEFAULT), NonNull::as_ptr), Relaxed);
        }
        self.address.load(Relaxed)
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
    if is_loader && !process::is_in_call() && environment::request().is_some() {
        *path = SONAME.as_ptr().cast();
    }
}
