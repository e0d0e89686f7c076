//! What a simulator, which alone can know of them, tells of the host's own accesses.

use crate::checker::Call;
use crate::names::Site;
use crate::rules::{HostAccess, HostStep, Step};

/// The place with these return addresses, for a thread that is in no call.
pub fn site_at<D>(call: &mut Call<D>, addresses: &[usize]) -> Site {
    call.log.site_at(addresses)
}

/// Shows the rules an access that has been made, or will be whatever they say.
pub fn accessed<D>(call: &mut Call<D>, access: &HostAccess, step: HostStep) {
    let _ = call.judge(Step::Host(access, step));
}
