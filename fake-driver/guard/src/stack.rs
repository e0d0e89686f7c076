//! Threads' stacks: where they are, and the calls on them.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::{fs, hint, mem, ptr};

use crate::pages;

/// A backtrace has at most this many frames.
const DEPTH: usize = 128;

// The system's unwinder, which the standard library links.
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIPInfo(frame: *mut c_void, is_interrupted: &mut c_int) -> usize;
    fn _Unwind_GetCFA(frame: *mut c_void) -> usize;
}

/// What a visitor tells the unwinder.
const GO_ON: c_int = 0;
const END_OF_STACK: c_int = 5;

/// The calls of one thread, innermost first. Taking it allocates nothing.
#[derive(Clone, Debug)]
pub struct Backtrace {
    addresses: [usize; DEPTH],
    length: usize,
    /// The first frame that a signal interrupted.
    interrupted: Option<usize>,
}

impl Backtrace {
    pub fn here() -> Self {
        extern "C" fn visit(frame: *mut c_void, trace: *mut c_void) -> c_int {
            let mut is_interrupted = 0;
            // SAFETY: `trace` is the value below.
            let trace = unsafe { &mut *trace.cast::<Backtrace>() };
            // SAFETY: `frame` comes from the unwinder.
            let address = unsafe { _Unwind_GetIPInfo(frame, &mut is_interrupted) };
            if address == 0 || trace.length == DEPTH {
                return END_OF_STACK;
            }
            if is_interrupted != 0 {
                trace.interrupted.get_or_insert(trace.length);
            }
            // An interrupted frame is at its instruction, and every other just after one.
            trace.addresses[trace.length] = address + usize::from(is_interrupted != 0);
            trace.length += 1;
            GO_ON
        }

        let mut trace = Self { addresses: [0; DEPTH], length: 0, interrupted: None };
        // SAFETY: `trace` outlives the call.
        unsafe { _Unwind_Backtrace(visit, (&raw mut trace).cast()) };
        trace
    }

    /// The backtrace of what the running signal handler has interrupted.
    pub(crate) fn interrupted() -> Self {
        let trace = Self::here();
        let first = trace.interrupted.unwrap_or(0);
        trace.starting_at(first)
    }

    /// Leaves out the frames inside the call that returns to `address`.
    pub(crate) fn outside(self, address: usize) -> Self {
        let first = self.addresses().iter().position(|&it| it == address);
        self.starting_at(first.unwrap_or(0))
    }

    fn starting_at(mut self, first: usize) -> Self {
        self.addresses.copy_within(first.., 0);
        self.length -= first;
        self
    }

    /// An address just after the instruction that each frame is at.
    pub fn addresses(&self) -> &[usize] {
        &self.addresses[..self.length]
    }
}

/// One call of a function, known by its return address and the place where that is kept.
///
/// Once it has returned, the next call that its caller makes puts another address there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame {
    slot: usize,
    return_address: usize,
}

impl Frame {
    /// The call on this thread that has `address` among its variables.
    pub(crate) fn holding(address: usize) -> Option<Self> {
        type Search = (usize, Option<Frame>);
        extern "C" fn visit(frame: *mut c_void, search: *mut c_void) -> c_int {
            // SAFETY: `search` is the value below.
            let (address, found) = unsafe { &mut *search.cast::<Search>() };
            // SAFETY: `frame` comes from the unwinder.
            let (bottom, return_address) =
                unsafe { (_Unwind_GetCFA(frame), _Unwind_GetIPInfo(frame, &mut 0)) };
            if bottom <= *address {
                return GO_ON;
            }
            *found = Some(Frame { slot: bottom - size_of::<usize>(), return_address });
            END_OF_STACK
        }

        // Other processors keep return addresses elsewhere.
        if !cfg!(target_arch = "x86_64") || !own().contains(&address) || dead().contains(&address) {
            return None;
        }
        let mut search: Search = (address, None);
        // SAFETY: `search` outlives the call.
        unsafe { _Unwind_Backtrace(visit, (&raw mut search).cast()) };
        search.1.filter(|frame| !frame.has_returned())
    }

    /// It is `false` on any other thread.
    pub(crate) fn has_returned(self) -> bool {
        let slot = ptr::with_exposed_provenance::<usize>(self.slot);
        // SAFETY: the slot is on this thread's stack, where that has been in use.
        own().contains(&self.slot) && unsafe { slot.read_volatile() } != self.return_address
    }
}

/// The addresses of the calling thread's stack. It is empty if the system does not tell.
pub fn own() -> Range<usize> {
    /// Without a limit, the first thread's stack is said to reach down to the next mapping.
    const LARGEST: usize = 1 << 30;
    thread_local! {
        static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
    }
    let (start, end) = BOUNDS.get().unwrap_or_else(|| {
        let (mut start, mut size) = (ptr::null_mut(), 0);
        // SAFETY: the attributes are plain data, which are read only once they have been filled.
        unsafe {
            let mut attributes = mem::zeroed();
            if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
                libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
                libc::pthread_attr_destroy(&mut attributes);
            }
        }
        let end = start.addr() + size;
        (end - size.min(LARGEST), end)
    });
    BOUNDS.set(Some((start, end)));
    start..end
}

/// Whether `address` is on the stack of the process's first thread, as far as that usually goes.
pub(crate) fn is_on_first(address: usize) -> bool {
    const USUAL: usize = 64 << 20;
    // SAFETY: it only reads what the kernel put at the top of that stack.
    let top = unsafe { libc::getauxval(libc::AT_RANDOM) } as usize;
    top.wrapping_sub(address) < USUAL
}

/// Whether `address` may be on the stack of any thread. It is slow, and says `true` when in doubt.
///
/// The C library starts each stack with a page that cannot be written, and that no file is behind.
pub fn may_hold(address: usize) -> bool {
    let Ok(maps) = fs::read("/proc/self/maps") else { return true };
    let parse = |line: &str| {
        let mut words = line.split_whitespace();
        let ((start, end), rights) = (words.next()?.split_once('-')?, words.next()?);
        let [start, end] = [start, end].map(|it| usize::from_str_radix(it, 16).ok());
        Some((start?..end?, !rights.contains('w') && words.nth(2)? == "0"))
    };
    // The page of `address` itself may have a guard of ours.
    let below = pages::around(address..address).start.saturating_sub(1);
    let mappings = Vec::from_iter(String::from_utf8_lossy(&maps).lines().filter_map(parse));
    let at = |address| mappings.iter().find(|(range, _)| range.contains(&address));
    at(below).is_some_and(|(range, is_guard)| {
        *is_guard || at(range.start.saturating_sub(1)).is_some_and(|(_, is_guard)| *is_guard)
    })
}

/// The part of the calling thread's stack that holds no live frame of the program's. It is empty
/// while the thread runs on another stack, as a coroutine does.
#[inline(always)]
pub(crate) fn dead() -> Range<usize> {
    let anchor = 0u8;
    let (here, own) = (ptr::from_ref(hint::black_box(&anchor)).addr(), own());
    if own.contains(&here) { own.start..here } else { 0..0 }
}
