//! A place for a breakpoint.

/// Is called for each new error that is not suppressed, inside the call that showed it.
#[unsafe(no_mangle)]
#[inline(never)]
pub(crate) extern "C" fn zeCheckOnError() {
    // An empty function could be merged with another, and its calls removed.
    std::hint::black_box("zeCheckOnError");
}
