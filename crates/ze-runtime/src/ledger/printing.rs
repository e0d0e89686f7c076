//! `ZE_DEBUG=4`: printing each ledger once, at its end.

use std::ffi::c_int;
use std::io::{self, Write};
use std::sync::{Arc, LazyLock, Weak};
use std::{env, mem};

use parking_lot::Mutex;

use super::Shared;

/// A leaked object keeps its ledger from being dropped, and those are the tables that matter.
static UNPRINTED: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

static WANTED: LazyLock<bool> = LazyLock::new(|| {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }
    let wanted = env::var("ZE_DEBUG").is_ok_and(|value| asks_for_balance(&value));
    if wanted {
        atexit(print_the_rest);
    }
    wanted
});

/// The variable is a mask, and -1 sets every bit.
fn asks_for_balance(value: &str) -> bool {
    value.trim().parse::<i64>().is_ok_and(|mask| mask & 4 != 0)
}

pub(super) fn arrange(shared: &Arc<Shared>) {
    if *WANTED {
        shared.0.lock().prints_at_teardown = true;
        let mut unprinted = UNPRINTED.lock();
        unprinted.retain(|shared| shared.strong_count() > 0);
        unprinted.push(Arc::downgrade(shared));
    }
}

extern "C" fn print_the_rest() {
    UNPRINTED.lock().iter().filter_map(Weak::upgrade).for_each(|shared| shared.print());
}

impl Shared {
    fn print(&self) {
        let mut accounts = self.0.lock();
        if mem::take(&mut accounts.prints_at_teardown) {
            // With standard error closed there is nobody to tell.
            let _ = io::stderr().write_all(accounts.balance.to_string().as_bytes());
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.print();
    }
}

#[cfg(test)]
mod tests {
    use super::asks_for_balance;

    #[test]
    fn ze_debug_is_a_mask() {
        assert_eq!(["4", "6", "-1", " 4\n"].map(asks_for_balance), [true; 4]);
        assert_eq!(["", "0", "3", "yes"].map(asks_for_balance), [false; 4]);
    }
}
