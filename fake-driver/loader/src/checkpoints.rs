//! The functions behind `include/ze_check.h`, which documents them.

use std::ffi::{CStr, c_char};
use std::ptr;

use ze_report::{Finding, ObjectKind};

use crate::process;

const UNKNOWN_KIND: i64 = -2;

#[unsafe(no_mangle)]
extern "C" fn zeCheckCheckpoint() -> u64 {
    process::ask(|checker| checker.checkpoint()).unwrap_or(0)
}

/// # Safety
///
/// `kind` is null or a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn zeCheckCountAlive(checkpoint: u64, kind: *const c_char) -> i64 {
    // SAFETY: The caller promises this.
    let name = (!kind.is_null()).then(|| unsafe { CStr::from_ptr(kind) }.to_string_lossy());
    let Ok(kind) = name.map(|name| name.parse::<ObjectKind>()).transpose() else {
        return UNKNOWN_KIND;
    };
    let groups = alive(checkpoint).into_iter().filter(|it| kind.is_none() || it.kind == kind);
    groups.map(|group| group.count).sum::<u64>().cast_signed()
}

/// # Safety
///
/// `buffer` is null or has room for `size` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn zeCheckDescribeAlive(checkpoint: u64, buffer: *mut u8, size: usize) -> usize {
    let text: String = alive(checkpoint).iter().map(Finding::to_string).collect();
    if !buffer.is_null() && size > 0 {
        let length = text.floor_char_boundary(size - 1);
        // SAFETY: `length` is less than `size`.
        unsafe {
            ptr::copy_nonoverlapping(text.as_ptr(), buffer, length);
            buffer.add(length).write(0);
        }
    }
    text.len()
}

fn alive(checkpoint: u64) -> Vec<Finding> {
    process::ask(|checker| checker.alive_since(checkpoint)).unwrap_or_default()
}
