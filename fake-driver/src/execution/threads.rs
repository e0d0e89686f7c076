//! Starts the instance's own threads.

use ze_validate::system::threads;

use super::run::contain_panic;
use crate::host::process;
use crate::simulator::Call;

/// Runs `body` on a new thread, with the lock. Says whether the system had a thread to give.
///
/// The thread keeps the instance alive, so `body` returns when the device is lost.
pub(super) fn spawn(call: &Call, body: fn(&mut Call)) -> bool {
    let Some(checker) = call.checker().downgrade().upgrade() else { return false };
    let run = move || {
        process::set_inside(true);
        contain_panic(&mut Call::internal(&checker), body);
    };
    threads::spawn("ze-fake", run).is_ok()
}
