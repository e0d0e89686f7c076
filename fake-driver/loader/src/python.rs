//! The Python lines of the calling thread.
//!
//! Asking Python takes its global lock, which a thread that waits for one of ours may hold. But its
//! `faulthandler` module prints a thread's stack on a signal, and needs no lock. The pytest plugin
//! sets that up, and tells us the signal and the file.

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::BorrowedFd;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::sys::signal::{SigmaskHow, Signal, raise};
use ze_report::Frame;
use ze_validate::system::threads;

use crate::per_process::PerProcess;

static SOURCE: PerProcess<Mutex<Option<(Signal, File)>>> = PerProcess::new();
/// Keeps the cost of asking from programs that are not Python.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

fn lock() -> MutexGuard<'static, Option<(Signal, File)>> {
    SOURCE.get_or_init(Mutex::default).lock().unwrap_or_else(PoisonError::into_inner)
}

/// For the pytest plugin alone, and not stable. A signal of 0 ends it.
///
/// # Safety
///
/// Unless `signal` is 0, `file` is an open descriptor.
#[unsafe(no_mangle)]
unsafe extern "C" fn zeCheckInternalWatchPython(signal: c_int, file: c_int) {
    let source = Signal::try_from(signal).ok().and_then(|signal| {
        // SAFETY: The caller promises this.
        let copy = unsafe { BorrowedFd::borrow_raw(file) }.try_clone_to_owned().ok()?;
        Some((signal, copy.into()))
    });
    IS_IN_USE.store(source.is_some(), Relaxed);
    *lock() = source;
}

#[inline]
pub(crate) fn is_watched() -> bool {
    IS_IN_USE.load(Relaxed)
}

/// Innermost first, and without pytest's own.
pub(crate) fn frames() -> Vec<Frame> {
    let text =
        is_watched().then(|| lock().as_mut().and_then(|(signal, file)| dump(*signal, file).ok()));
    let text = text.flatten().unwrap_or_default();
    let is_runner = |frame: &Frame| frame.file.as_ref().is_some_and(|it| it.contains("/_pytest/"));
    text.lines().filter_map(parse).take_while(|frame| !is_runner(frame)).collect()
}

fn dump(signal: Signal, file: &mut File) -> io::Result<String> {
    file.rewind()?;
    // A finding may be made in a fault's handler, which has the signal blocked.
    threads::with_mask(SigmaskHow::SIG_UNBLOCK, signal.into(), || raise(signal))?;
    let length = file.stream_position()?;
    file.rewind()?;
    io::read_to_string(file.take(length))
}

/// Reads `  File "app.py", line 3 in main`.
fn parse(line: &str) -> Option<Frame> {
    let (file, rest) = line.strip_prefix("  File \"")?.rsplit_once("\", line ")?;
    let (number, function) = rest.split_once(" in ")?;
    let file = unescape(file);
    let folder = std::env::current_dir().unwrap_or_default();
    let file = file.strip_prefix(&format!("{}/", folder.display())).unwrap_or(&file);
    Some(Frame::new(unescape(function)).with_source(file, number.parse().ok()?))
}

/// Python writes whatever is not ASCII as `\xe9`, `\u4e2d` or `\U0001f600`.
fn unescape(text: &str) -> String {
    let mut parts = text.split('\\');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| {
        let decode = |(letter, digits): (char, usize)| {
            let (code, rest) = part.strip_prefix(letter)?.split_at_checked(digits)?;
            Some(format!("{}{rest}", char::from_u32(u32::from_str_radix(code, 16).ok()?)?))
        };
        let decoded = [('x', 2), ('u', 4), ('U', 8)].into_iter().find_map(decode);
        text + &decoded.unwrap_or_else(|| format!("\\{part}"))
    })
}
