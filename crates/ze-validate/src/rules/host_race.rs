//! `host-race`: the host uses bytes that a command is using, before a wait has seen it finish.

use ze_report::{ObjectKind, Rule};

use super::scene::{Scene, Then};
use super::step::{Act, HostAccess, HostStep, Step};
use super::wording::with_host_access;
use crate::diagnostics::FindingBuilder;
use crate::names::Id;
use crate::order::{Access, Work};

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    if let Step::Host(access, HostStep::Race { work, device, signal }) = *step
        && !scene.tracker.is_forgiven(work)
    {
        raced(scene, access, work, device, signal);
    }
}

fn raced(scene: &mut Scene, access: &HostAccess, work: &Work, device: Access, signal: Option<Id>) {
    let (what, stream) = (&work.origin.what, work.origin.stream);
    let verb = if device.writes() { "writes" } else { "reads" };
    let message = match access.act {
        Act::Read => format!("the host reads memory that {what} {verb}, with no wait between"),
        Act::Write => format!("the host writes memory that {what} {verb}, with no wait between"),
        Act::Change => format!("the host changed memory that {what} {verb}, with no wait between"),
        Act::Free => format!("the host frees memory that {what} {verb}, with no wait between"),
        Act::Leave => format!("stack memory that {what} {verb} went out of scope before a wait"),
    };
    let finding = FindingBuilder::new(Rule::HostRace, message);
    let mut finding = with_host_access(finding, access, &work.origin, &scene.tracker.regions)
        .note(format!("{what} was submitted to {stream}; no wait had seen it finish"));
    if stream.kind() == ObjectKind::CommandList
        && scene.tracker.regions.at(access.address).is_none()
    {
        finding = finding.note("Intel's driver may do a small copy at once, which hides this");
    }
    let help = format!("wait for {} first", signal.unwrap_or(stream));
    scene.report(finding.help(help), Then::Proceed);
}
