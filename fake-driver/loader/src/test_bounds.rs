//! The functions of `include/ze_check.h` with which a test runner says where its tests begin and end.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_char, c_int};
use std::{panic, ptr};

use ze_report::Finding;
use ze_report::protocol::Record;

use crate::{findings, journal, leaks, origin, process};

thread_local! {
    static TEST_START: Cell<u64> = const { Cell::new(0) };
    static ERRORS: RefCell<CString> = RefCell::default();
}

/// # Safety
///
/// `name` is null or a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn zeCheckBeginTest(name: *const c_char) {
    // SAFETY: The caller promises this.
    let name = if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name) } };
    _ = panic::catch_unwind(|| {
        let name = name.to_string_lossy();
        journal::note(&Record::Test(name.to_string()));
        // What went wrong between two tests is the fault of neither.
        process::run_pending();
        findings::take_errors();
        TEST_START.set(process::checkpoint());
        origin::set_test(Some(&name), TEST_START.get());
    });
}

#[unsafe(no_mangle)]
extern "C" fn zeCheckEndTest(counts_leaks: c_int) -> *const c_char {
    let text = panic::catch_unwind(|| {
        let text = Vec::from_iter(end_test(counts_leaks != 0).iter().map(Finding::to_string));
        ERRORS.set(CString::new(text.join("\n").replace('\0', " ")).unwrap_or_default());
        ERRORS.with_borrow(|errors| if errors.is_empty() { ptr::null() } else { errors.as_ptr() })
    });
    text.unwrap_or(c"the checker itself failed at the end of this test".as_ptr())
}

fn end_test(counts_leaks: bool) -> Vec<Finding> {
    process::run_pending();
    let mut errors = findings::take_errors();
    if counts_leaks {
        let start = TEST_START.get();
        let leaks = process::ask_if_started(|it| leaks::since(start, &|at| it.alive_since(at)).0);
        errors.extend(leaks.into_iter().flatten());
    }
    origin::set_test(None, process::checkpoint());
    errors
}
