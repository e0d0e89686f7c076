//! What the library notes about each call, around the checker.

use std::collections::HashSet;
use std::ffi::c_int;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use level_zero_sys::{ZE_RESULT_NOT_READY, ZE_RESULT_SUCCESS, ze_context_handle_t, ze_result_t};
use ze_report::protocol::{Record, Refusal};

use crate::per_process::PerProcess;
use crate::{environment, journal, origin, process, python, sanitizers};

/// What a function of the API returns.
pub(crate) trait Returned: Copy {
    fn error(self) -> Option<ze_result_t> {
        None
    }
}

impl Returned for ze_result_t {
    fn error(self) -> Option<ze_result_t> {
        (self != ZE_RESULT_SUCCESS && self != ZE_RESULT_NOT_READY).then_some(self)
    }
}

impl Returned for ze_context_handle_t {}
impl Returned for *mut std::ffi::c_void {}
impl Returned for u32 {}

/// Makes the call `function` of the program.
#[inline]
pub(crate) fn make<R: Returned>(function: &'static str, body: impl FnOnce() -> R) -> R {
    if python::is_watched() {
        note_origin(function);
    }
    let notes_sites = environment::request().is_some_and(|request| request.call_sites);
    let fallible_calls = notes_sites.then(count_fallible_calls);
    let result = sanitizers::in_order(function, || process::call(body));
    // This is told at once, since the process may not reach its exit handlers.
    if matches!(function, "zeInit" | "zeInitDrivers" | "zesInit") {
        process::note_initialization();
    }
    if let Some(before) = fallible_calls {
        note_call_site(function, before);
    }
    if let Some(error) = result.error() {
        note_refusal(function, error);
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
    static SITES: Seen<(&str, Vec<usize>)> = PerProcess::new();
    const DEPTH: usize = 64;
    let number = count_fallible_calls();
    if number > calls_before {
        let mut stack = [ptr::null_mut(); DEPTH];
        // SAFETY: The array has room for that many addresses.
        let depth = unsafe { libc::backtrace(stack.as_mut_ptr(), DEPTH as c_int) };
        let stack = stack.iter().take(depth as usize).map(|address| address.addr()).collect();
        if is_new(&SITES, (function, stack)) {
            journal::note(&Record::NewCallSite(number));
        }
    }
}

#[cold]
fn note_refusal(function: &'static str, result: ze_result_t) {
    static REFUSALS: Seen<(&str, u32)> = PerProcess::new();
    if is_new(&REFUSALS, (function, result.0)) {
        let (function, result) = (function.to_owned(), format!("{result:?}"));
        journal::note(&Record::Refused(Refusal {
            function,
            result,
            cause: None,
            frames: Vec::new(),
        }));
    }
}

type Seen<T> = PerProcess<Mutex<HashSet<T>>>;

fn is_new<T: Eq + std::hash::Hash>(seen: &Seen<T>, value: T) -> bool {
    seen.get_or_init(Mutex::default).lock().unwrap_or_else(PoisonError::into_inner).insert(value)
}
