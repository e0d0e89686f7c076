//! The clock that Intel's driver reports as the host's.

use std::sync::LazyLock;
use std::time::Instant;

/// One reading of both clocks, so that a moment converts to the same number every time.
static ORIGIN: LazyLock<(Instant, u64)> = LazyLock::new(|| {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &raw mut time) };
    (Instant::now(), time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
});

/// `moment` in nanoseconds of `CLOCK_MONOTONIC_RAW`.
pub(crate) fn at(moment: Instant) -> u64 {
    let (origin, reading) = *ORIGIN;
    let (after, before) = (moment.duration_since(origin), origin.duration_since(moment));
    reading + after.as_nanos() as u64 - before.as_nanos() as u64
}
