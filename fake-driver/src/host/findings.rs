//! From a broken claim, or a limit, to a finding.

use ze_guard::{Change, Claim, Home, Limit, Role};
use ze_report::Rule;
use ze_validate::diagnostics::FindingBuilder;
use ze_validate::layer::host;
use ze_validate::names::Site;
use ze_validate::order::Access;
use ze_validate::rules::{Act, HostAccess, HostStep, Staleness};

use crate::host_watch::User;
use crate::simulator::Call;

/// Reports that `access` broke `claim`, which has ended with that.
pub(super) fn broken(call: &mut Call, claim: &Claim<User>, access: HostAccess) {
    let (Some(host), user) = (&mut call.driver.host, &claim.owner) else { return };
    let (work, signal) = (&*user.work, user.signal);
    let may_be_gone = matches!(access.act, Act::Free | Act::Leave) || claim.home() == Home::Stack;
    if may_be_gone && work.times().is_none() {
        host.abandoned.insert(work.submitted);
    }
    // A later kernel that is still running may have told the host that this command is done.
    let mut running = host.early_kernels.iter().filter(|kernel| kernel.times().is_none());
    if work.times().is_some() && running.any(|kernel| user.is_at_or_before(kernel)) {
        return;
    }
    let step = match claim.role {
        Role::Read => HostStep::Race { work, device: Access::Read, signal },
        Role::Write => HostStep::Race { work, device: Access::Write, signal },
        Role::Unflushed if access.act == Act::Read => {
            HostStep::Unflushed { work, staleness: staleness(call, user) }
        }
        Role::Unflushed => return,
    };
    host::accessed(call, &access, step);
}

fn staleness(call: &Call, user: &User) -> Staleness {
    match user.seen_flushes(call.tracker.order.host()).find_map(|flush| flush.staleness) {
        Some(staleness) => staleness,
        None if call.driver.spec().needs_flush => Staleness::NoScope,
        None => Staleness::NoScopeTolerated,
    }
}

/// Reports the changes to claimed bytes that have come to light, and any limit that was met.
pub(super) fn changes(call: &mut Call) {
    let Some(host) = &mut call.driver.host else { return };
    let (changes, limit) = (host.watch.take_changes(), host.watch.take_limit());
    for Change { claim, bytes } in changes {
        broken(
            call,
            &claim,
            HostAccess { act: Act::Change, address: bytes.start, site: Site::THIS_CALL },
        );
    }
    match limit {
        Some(Limit::Room) => cut_short(
            call,
            "commands in flight use too many separate pieces of the host's memory",
            "the host's accesses to the later ones were not checked",
        ),
        Some(Limit::Time) => cut_short(
            call,
            "many small commands use one large piece of the host's memory, with no wait between",
            "the host's accesses were checked only against the latest of them",
        ),
        None => {}
    }
}

/// Says once that a limit has been met, and what is lost by that.
pub(super) fn cut_short(call: &mut Call, cause: &'static str, loss: &str) {
    if let Some(host) = call.driver.host.as_mut().filter(|host| !host.limits.contains(&cause)) {
        host.limits.push(cause);
        let finding =
            FindingBuilder::new(Rule::Incomplete, cause).site("noticed at", Site::THIS_CALL);
        call.note(finding.note(loss));
    }
}
