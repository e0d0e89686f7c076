//! What the library notes about each call, around the checker.

use std::collections::HashSet;
use std::ffi::c_int;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use level_zero_sys::{ZE_RESULT_SUCCESS, ze_context_handle_t, ze_result_t};
use ze_report::protocol::Record;
use ze_validate::system::threads;

use crate::per_process::PerProcess;
use crate::{environment, journal, origin, process, python, sanitizers};

/// What a function of the API returns.
pub(crate) trait Returned: Copy {
    fn is_success(self) -> bool {
        true
    }
}

impl Returned for ze_result_t {
    fn is_success(self) -> bool {
        self == ZE_RESULT_SUCCESS
    }
}

impl Returned for ze_context_handle_t {}
impl Returned for *mut std::ffi::c_void {}
impl Returned for u32 {}

/// Makes the call `function` of the program.
#[inline]
pub(crate) fn make<R: Returned>(function: &'static str, body: impl FnOnce() -> R) -> R {
    threads::without_cancellation(|| make_and_note(function, body))
}

#[inline]
fn make_and_note<R: Returned>(function: &'static str, body: impl FnOnce() -> R) -> R {
    if python::is_watched() {
        note_origin(function);
    }
    let notes_sites = environment::request().is_some_and(|request| request.call_sites);
    let fallible_calls = notes_sites.then(count_fallible_calls);
    let result = sanitizers::in_order(function, || process::call(body));
    // This is told at once, since the process may not reach its exit handlers.
    if matches!(function, "zeInit" | "zeInitDrivers" | "zesInit") {
        process::note_initialization(result.is_success());
    }
    if let Some(before) = fallible_calls {
        note_call_site(function, before);
    }
    result
}

#[cold]
fn note_origin(function: &str) {
    if ["Create", "MemAlloc", "Reserve", "OpenIpc"].iter().any(|verb| function.contains(verb)) {
        origin::mark(origin::current(), process::checkpoint());
    }
}

fn count_fallible_calls() -> u64 {
    process::ask_if_started(|checker| checker.fallible_calls()).unwrap_or(0)
}

#[cold]
fn note_call_site(function: &'static str, calls_before: u64) {
    type Stacks = HashSet<(&'static str, Vec<usize>)>;
    static SEEN: PerProcess<Mutex<Stacks>> = PerProcess::new();
    const DEPTH: usize = 64;
    let number = count_fallible_calls();
    if number > calls_before {
        let mut stack = [ptr::null_mut(); DEPTH];
        // SAFETY: The array has room for that many addresses.
        let depth = unsafe { libc::backtrace(stack.as_mut_ptr(), DEPTH as c_int) };
        let stack = stack.iter().take(depth as usize).map(|address| address.addr()).collect();
        let seen = SEEN.get_or_init(Mutex::default);
        if seen.lock().unwrap_or_else(PoisonError::into_inner).insert((function, stack)) {
            journal::note(&Record::NewCallSite(number));
        }
    }
}
