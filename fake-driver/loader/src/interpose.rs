//! Functions of other libraries that a preloaded library gets to see first.
//!
//! Each is a few instructions that call a hook and then jump to the real function. A wrapper in Rust
//! would not do: `dlopen` searches the paths of whoever called it, and `execl` is variadic.

#![cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]

/// Calls `$hook` with the address of the first argument, and jumps to the address that it returns.
#[cfg(target_arch = "x86_64")]
macro_rules! detour {
    ($hook:ident) => {
        ::std::arch::naked_asm!(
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
        ::std::arch::naked_asm!(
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

/// Exports each name, which shows its arguments to `$before` and then runs the real function. `$all`
/// lists those.
macro_rules! interpose {
    (static $all:ident; $($before:ident = [$($name:ident),*];)*) => {
        $($(mod $name {
            use $crate::interpose::next::Next;

            pub(super) static NEXT: Next = Next::new(concat!(stringify!($name), "\0"), $name);

            extern "C" fn hook(arguments: &mut super::Arguments) -> *mut ::std::ffi::c_void {
                super::$before(arguments);
                NEXT.address()
            }

            // SAFETY: The instructions keep the stack aligned, and restore every argument.
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                detour!(hook)
            }
        })*)*

        #[allow(dead_code, reason = "only some are looked up early")]
        static $all: &[&Next] = &[$($(&$name::NEXT,)*)*];
    };
}

mod host;
mod next;
mod program;
