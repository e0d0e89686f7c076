//! `deadlock`: explains a wait that nothing can end, or that the end of the run has cut short.

use level_zero_sys::*;
use ze_report::Rule;

use super::scene::{Scene, Then};
use super::step::Step;
use crate::diagnostics::FindingBuilder;
use crate::names::{Origin, Site};
use crate::order::{Blockage, Cause, Goal, Link, Signal, Target, Work};
use crate::tracker::{List, Objects};

/// A longer chain shows only this many links at each end.
const SHOWN: usize = 16;

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    match *step {
        Step::Stuck { goal, blockage } => stuck(scene, goal, blockage),
        Step::Stalled { goal, blockage, site, is_poll } if !scene.tracker.has_lost_track() => {
            stalled(scene, goal, blockage, site, is_poll);
        }
        _ => {}
    }
}

fn stuck(scene: &mut Scene, goal: &Goal, blockage: &Blockage) {
    let message = format!("{} waits for ever", scene.function);
    let finding = FindingBuilder::new(Rule::Deadlock, message).site("waiting at", Site::THIS_CALL);
    let mut finding = with_chain(finding, &scene.tracker.objects, goal, blockage);
    if let Cause::Device = blockage.cause {
        finding = finding.note("the device is held").help("release or step the fake");
    }
    scene.report(finding, Then::Refuse(ZE_RESULT_ERROR_DEVICE_LOST));
}

fn stalled(scene: &mut Scene, goal: &Goal, blockage: &Blockage, site: Site, is_poll: bool) {
    let function = scene.function;
    let (message, label) = match is_poll {
        true => {
            (format!("a loop of {function} was still polling when the run was ended"), "polling at")
        }
        false => (format!("{function} was still waiting when the run was ended"), "waiting at"),
    };
    let finding = FindingBuilder::new(Rule::Deadlock, message).site(label, site);
    let mut finding = with_chain(finding, &scene.tracker.objects, goal, blockage);
    if let Cause::Device = blockage.cause {
        for Target { work, .. } in scene.tracker.order.resolve(goal).iter().flatten().take(SHOWN) {
            let Origin { what, stream, .. } = &work.origin;
            finding =
                finding.origin(&work.origin).note(format!("that ends with {what} on {stream}"));
        }
        finding = finding.warning().note("nothing was blocked: the device was still at work");
    }
    scene.report(finding, Then::Proceed);
}

fn with_chain(
    mut finding: FindingBuilder,
    objects: &Objects,
    goal: &Goal,
    Blockage { links, cause }: &Blockage,
) -> FindingBuilder {
    if let Goal::Signal(signal) = goal {
        finding = finding.note(format!("the host waits for {}", signal.id));
    }
    let hidden = SHOWN..links.len().saturating_sub(SHOWN);
    for (index, link) in links.iter().enumerate() {
        if !hidden.contains(&index) {
            finding = with_link(finding, link);
        } else if index == hidden.start {
            finding = finding.note(format!("and so on, for {} more links", hidden.len()));
        }
    }
    match cause {
        Cause::NeverSignalled(signal) => never_signalled(finding, objects, signal),
        Cause::Cycle => {
            finding.note("that closes a cycle").help("submit each signal before its wait")
        }
        Cause::Device => finding,
    }
}

fn with_link(finding: FindingBuilder, link: &Link) -> FindingBuilder {
    let command = |work: &Work| format!("{} on {}", work.origin.what, work.origin.stream);
    let (waiter, until) = match link {
        Link::SignalledBy(signal, work) => {
            let note = format!("{} is signalled by {}", signal.id, command(work));
            return finding.object(signal.id).note(note);
        }
        Link::WaitsForSignal(waiter, signal) => (waiter, format!("{} is signalled", signal.id)),
        Link::WaitsForWork(waiter, work) => (waiter, format!("{} ends", command(work))),
    };
    let Origin { what, stream, appended_at, .. } = &waiter.origin;
    let note = format!("{stream} is held up by {what} until {until}");
    finding.object(*stream).site("held up at", *appended_at).note(note)
}

fn never_signalled(finding: FindingBuilder, objects: &Objects, signal: &Signal) -> FindingBuilder {
    let finding = finding.object(signal.id).site("created at", signal.created);
    let recorded = objects.iter().filter_map(|(id, object)| {
        let commands = &object.body::<List>()?.commands;
        Some((id, commands.iter().find(|command| command.links.signals(signal))?.site))
    });
    match recorded.min() {
        Some((list, site)) => finding
            .site("signal appended at", site)
            .note(format!("{list} would signal {}, but is not submitted", signal.id))
            .help(format!("close and execute {list} before the wait")),
        None => finding
            .note(format!("nothing that is submitted signals {}", signal.id))
            .help("signal it from the host, or submit what signals it, before the wait"),
    }
}
