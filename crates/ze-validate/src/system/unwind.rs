//! Walks the calling thread's stack, and finds the library that an address is in.

use std::collections::VecDeque;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{ptr, slice};

use rustc_hash::FxHashMap;

/// `_Unwind_Reason_Code`s: go on, and stop.
const NO_REASON: c_int = 0;
const END_OF_STACK: c_int = 5;

// The system's unwinder, which the standard library links.
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    fn _Unwind_GetCFA(frame: *mut c_void) -> usize;
    safe fn _Unwind_FindEnclosingFunction(return_address: usize) -> usize;
}

/// Where the function starts that `return_address` is in, or 0 if it has no unwind table.
pub(crate) fn function_start(return_address: usize) -> usize {
    _Unwind_FindEnclosingFunction(return_address)
}

/// The most stacks that are remembered for one key, and the most keys.
const TRAILS_PER_KEY: usize = 32;
const KEYS: usize = 4096;

/// The return addresses of a stack, innermost first, each with where on the stack it may be kept.
type Trail = Vec<(usize, usize)>;

/// Remembers a value for each stack that it has walked, and knows such a stack again with no walk.
///
/// A walk takes a microsecond or more. But a return address fixes the size of the frame that it
/// returns to. So if the stack pointer is the same, and the same addresses are in the same slots,
/// then so is the whole stack.
pub(crate) struct Unwinder<T> {
    /// By the caller's key, the thread and the stack pointer.
    known: FxHashMap<[usize; 3], VecDeque<(Trail, T)>>,
}

impl<T: Copy> Unwinder<T> {
    pub(crate) fn new() -> Self {
        Self { known: FxHashMap::default() }
    }

    /// What `name` makes of the `limit` return addresses above `mark`, now or when first asked.
    pub(crate) fn identify(
        &mut self,
        key: usize,
        mark: StackMark,
        limit: usize,
        name: impl FnOnce(Vec<usize>) -> T,
    ) -> T {
        let key = [key, super::threads::token(), mark.0];
        let mut trails = self.known.get(&key).into_iter().flatten();
        if let Some(&(_, value)) = trails.find(|(trail, _)| is_current(trail)) {
            return value;
        }
        let trail = walk(mark.0, limit);
        let value = name(trail.iter().map(|&(_, address)| address).collect());
        // Other processors, and the frames of signal handlers, keep return addresses elsewhere.
        if cfg!(target_arch = "x86_64") && is_current(&trail) {
            if self.known.len() == KEYS {
                self.known.clear();
            }
            let trails = self.known.entry(key).or_default();
            trails.truncate(TRAILS_PER_KEY - 1);
            trails.push_front((trail, value));
        }
        value
    }
}

/// Whether a trail that was taken on this thread, from the present mark, is its stack now.
fn is_current(trail: &Trail) -> bool {
    // SAFETY: each slot is on this thread's stack, above the mark.
    let read = |slot| unsafe { ptr::with_exposed_provenance::<usize>(slot).read_volatile() };
    trail.iter().all(|&(slot, address)| read(slot) == address)
}

/// Where a call entered the checker on its thread's stack. It is good until that call returns.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StackMark(usize);

impl StackMark {
    /// The caller's stack pointer, or with no way to read that, the very top.
    #[inline(always)]
    pub(crate) fn here() -> Self {
        let mut pointer = 0;
        #[cfg(target_arch = "x86_64")]
        // SAFETY: it only reads a register.
        unsafe {
            std::arch::asm!("mov {}, rsp", inout(reg) pointer, options(nomem, nostack));
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: it only reads a register.
        unsafe {
            std::arch::asm!("mov {}, sp", inout(reg) pointer, options(nomem, nostack));
        }
        Self(pointer)
    }
}

fn walk(top: usize, limit: usize) -> Trail {
    type Walk = (Trail, usize, usize);

    extern "C" fn visit(frame: *mut c_void, walk: *mut c_void) -> c_int {
        // SAFETY: `walk` is the value below, and `frame` comes from the unwinder.
        let ((trail, top, limit), address, bottom) =
            unsafe { (&mut *walk.cast::<Walk>(), _Unwind_GetIP(frame), _Unwind_GetCFA(frame)) };
        if address == 0 || trail.len() >= *limit {
            return END_OF_STACK;
        }
        if bottom > *top {
            trail.push((bottom - size_of::<usize>(), address));
        }
        NO_REASON
    }

    let mut walk: Walk = (Vec::new(), top, limit);
    // SAFETY: `walk` outlives the call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut walk).cast()) };
    walk.0
}

/// The file that `address` was loaded from, and the address that it has in that file.
///
/// The path is empty for the program itself. Unlike `dladdr` this does not wait for a `dlopen` in
/// progress, whose constructors may be waiting for us.
pub(crate) fn locate(address: usize) -> Option<(PathBuf, u64)> {
    type Search = (u64, Option<(PathBuf, u64)>);

    unsafe extern "C" fn visit(
        info: *mut libc::dl_phdr_info,
        _: usize,
        data: *mut c_void,
    ) -> c_int {
        // SAFETY: `data` is the value below, and the C library describes a loaded object.
        let ((address, found), info) = unsafe { (&mut *data.cast::<Search>(), &*info) };
        // SAFETY: the object has this many program headers.
        let headers = unsafe { slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let offset = address.wrapping_sub(info.dlpi_addr);
        let mut segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        if segments.any(|segment| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz) {
            // SAFETY: the name is a C string.
            let name = unsafe { CStr::from_ptr(info.dlpi_name) };
            *found = Some((OsStr::from_bytes(name.to_bytes()).into(), offset));
        }
        found.is_some().into()
    }

    let mut search: Search = (address as u64, None);
    // SAFETY: `search` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}
