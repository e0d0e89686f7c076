//! Whether this thread is inside a call of the API, where it may hold any of our locks.

use std::cell::Cell;

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

#[inline]
pub(crate) fn during<R>(body: impl FnOnce() -> R) -> R {
    let was_inside = IS_INSIDE.replace(true);
    let result = body();
    IS_INSIDE.set(was_inside);
    result
}

pub(crate) fn now() -> bool {
    IS_INSIDE.get()
}
