//! Telling the process's threads apart, counting them, and adding one that the program cannot notice.

use std::ffi::c_int;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;
use std::{fs, io, mem, ptr, thread};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};

/// Tells the live threads apart, and is reused after they end.
#[inline]
pub fn token() -> usize {
    thread_local! {
        /// Has no destructor, so it still works while a thread exits.
        static ANCHOR: u8 = const { 0 };
    }
    ANCHOR.with(|anchor| ptr::from_ref(anchor).addr())
}

/// Whether the caller is on a stack that lies above its thread's, as that of a coroutine may.
pub(super) fn is_above_own_stack() -> bool {
    thread_local! {
        static END: Option<usize> = end_of_stack();
    }
    let local = 0_u8;
    END.with(|end| end.is_some_and(|end| ptr::from_ref(&local).addr() > end))
}

fn end_of_stack() -> Option<usize> {
    let (mut start, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are plain data, and are read and destroyed only once they are filled.
    unsafe {
        let mut attributes = mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &raw mut attributes) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(&raw const attributes, &raw mut start, &raw mut size);
        libc::pthread_attr_destroy(&raw mut attributes);
    }
    Some(start.addr() + size)
}

/// How many threads the process has.
///
/// The kernel keeps this count as the folder's links. Listing the folder would be no good: it skips
/// live threads when another one ends meanwhile.
pub(crate) fn count() -> Option<usize> {
    usize::try_from(fs::metadata("/proc/self/task").ok()?.nlink().checked_sub(2)?).ok()
}

/// How many times slower than on an idle machine a thread has lately been running, roughly.
pub(crate) fn slowdown() -> f64 {
    /// The load also counts threads that wait for a disk, so it can be any size.
    const MOST: f64 = 16.0;
    let mut load = 0.0;
    // SAFETY: The calls write only `load`.
    let processors = unsafe {
        libc::getloadavg(&raw mut load, 1);
        libc::sysconf(libc::_SC_NPROCESSORS_ONLN)
    };
    (load / processors.max(1) as f64).clamp(1.0, MOST)
}

/// Runs `body` with every signal blocked but those of its own faults. Threads that it starts keep
/// that mask, so they never take a signal that the program means to wait for.
pub fn with_signals_blocked<R>(body: impl FnOnce() -> R) -> R {
    use Signal::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
    let mut blocked = SigSet::all();
    [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP].into_iter().for_each(|it| blocked.remove(it));
    with_mask(SigmaskHow::SIG_BLOCK, blocked, body)
}

/// Runs `body` with a change to the calling thread's mask of signals.
pub fn with_mask<R>(how: SigmaskHow, signals: SigSet, body: impl FnOnce() -> R) -> R {
    struct Restore(SigSet);

    impl Drop for Restore {
        fn drop(&mut self) {
            _ = self.0.thread_set_mask();
        }
    }

    let _restore = signals.thread_swap_mask(how).map(Restore);
    body()
}

/// Runs `body`, and leaves a `pthread_cancel` pending until the program's next cancellation point.
///
/// Cancellation unwinds the thread from any call that does I/O, and Rust's frames abort on that.
#[inline]
pub fn without_cancellation<R>(body: impl FnOnce() -> R) -> R {
    const DISABLE: c_int = 1;
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: c_int, earlier: &mut c_int) -> c_int;
    }

    struct Restore(c_int);

    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            pthread_setcancelstate(self.0, &mut 0);
        }
    }

    let mut restore = Restore(DISABLE);
    pthread_setcancelstate(DISABLE, &mut restore.0);
    body()
}

/// Starts a thread that takes none of the program's signals.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    with_signals_blocked(|| thread::Builder::new().name(name.to_owned()).spawn(body).map(drop))
}

/// The processor time that one thread has used since a moment. Any thread can read it.
#[derive(Clone, Copy, Debug)]
pub struct CpuTimer {
    clock: libc::clockid_t,
    start: Duration,
}

impl CpuTimer {
    /// Starts timing the calling thread.
    pub fn start() -> Self {
        let mut clock = libc::CLOCK_MONOTONIC;
        // SAFETY: the thread is alive, and the call writes only `clock`.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &raw mut clock) };
        Self { clock, start: read_clock(clock) }
    }

    pub fn elapsed(self) -> Duration {
        read_clock(self.clock).saturating_sub(self.start)
    }
}

/// What one of the system's clocks reads, or 0 if there is no such clock.
pub fn read_clock(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only `time`.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    Duration::new(time.tv_sec.cast_unsigned(), time.tv_nsec as u32)
}
