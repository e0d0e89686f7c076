//! The state of the thread that a signal has interrupted.

use std::ffi::c_void;

use ze_validate::system::foreign;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Registers(*mut libc::ucontext_t);

impl Registers {
    /// # Safety
    ///
    /// `state` is null or what the kernel gave a handler, and that handler outlasts the result.
    pub(crate) unsafe fn new(state: *mut c_void) -> Self {
        Self(state.cast())
    }
}

#[cfg(target_arch = "x86_64")]
impl Registers {
    fn get(self, register: i32) -> i64 {
        // SAFETY: see `new`.
        unsafe { self.0.as_ref() }.map_or(0, |state| state.uc_mcontext.gregs[register as usize])
    }

    fn set(self, register: i32, value: i64) {
        // SAFETY: see `new`.
        if let Some(state) = unsafe { self.0.as_mut() } {
            state.uc_mcontext.gregs[register as usize] = value;
        }
    }

    /// Whether the access that faulted was a store.
    pub(crate) fn is_write(self, _address: usize) -> bool {
        self.get(libc::REG_ERR) & 1 << 1 != 0
    }

    /// Whether it was the fetch of an instruction.
    pub(crate) fn is_fetch(self) -> bool {
        self.get(libc::REG_ERR) & 1 << 4 != 0
    }

    /// Runs `unwind` as if the thread were still at the call that it has just made. No unwinder gets
    /// out of a place where there is no code.
    pub(crate) fn as_of_last_call<R>(self, unwind: impl FnOnce() -> R) -> R {
        let (code, stack, mut top) = (self.get(libc::REG_RIP), self.get(libc::REG_RSP), [0; 8]);
        if foreign::read(stack as usize, &mut top) {
            self.set(libc::REG_RIP, i64::from_ne_bytes(top).wrapping_sub(1));
            self.set(libc::REG_RSP, stack + 8);
        }
        let result = unwind();
        self.set(libc::REG_RIP, code);
        self.set(libc::REG_RSP, stack);
        result
    }
}

/// Other processors do not tell the kind of an access as plainly.
#[cfg(not(target_arch = "x86_64"))]
impl Registers {
    /// An access counts as a load, unless a load would have been allowed.
    pub(crate) fn is_write(self, address: usize) -> bool {
        foreign::read(address, &mut [0])
    }

    pub(crate) fn is_fetch(self) -> bool {
        false
    }

    pub(crate) fn as_of_last_call<R>(self, unwind: impl FnOnce() -> R) -> R {
        unwind()
    }
}
