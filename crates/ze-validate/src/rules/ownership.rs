//! `wrong-context`: the objects of one operation are not of one context, device, group or queue.
//!
//! Intel's driver refuses none of this, so the call goes on.

use ze_report::{ObjectKind, Rule};

use super::scene::{Scene, Then};
use super::step::Step;
use super::wording::with_region;
use crate::diagnostics::FindingBuilder;
use crate::names::{Id, Origin, a};
use crate::order::Work;
use crate::tracker::{Context, Device, Event, Image, Kernel, List, Objects, Pool, Sampler};

const NO_PEER: &str = "ask zeDeviceCanAccessPeer, and copy through the host";

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    let objects = &scene.tracker.objects;
    match *step {
        Step::UseIn { id, context } => used_in(scene, id, context),
        Step::UseOn { id, device } => used_on(scene, id, device),
        Step::PeerAccess { owner, home, device } if !home.is_related_to(device) => {
            let problem = format!("{} is on a device that this one cannot reach", a(owner.noun()));
            report(scene, owner, &problem, NO_PEER);
        }
        Step::IndirectPeerAccess { work, base, home } => touched(scene, work, base, home),
        Step::Execute { list, placement, .. } => {
            used_in(scene, list.id, placement.context);
            used_on(scene, list.id, placement.device);
            if objects[list].placement.ordinal != placement.ordinal {
                let problem = "a list was made for another queue group";
                report(scene, list.id, problem, "give the list the queue's ordinal");
            }
        }
        Step::Fence { fence, queue }
            if objects.get(fence).is_some_and(|fence| fence.parent != Some(queue)) =>
        {
            report(
                scene,
                fence,
                "the fence belongs to another queue",
                "make a fence for each queue",
            );
        }
        _ => {}
    }
}

#[inline]
fn used_in(scene: &mut Scene, id: Id, context: Id) {
    let objects = &scene.tracker.objects;
    let owner = objects.get(id).and_then(|object| object.context);
    if let Some(owner) = owner.filter(|&it| it != context && objects.get(it).is_some()) {
        other_context(scene, id, owner, context);
    }
}

#[cold]
fn other_context(scene: &mut Scene, id: Id, owner: Id, context: Id) {
    let problem = format!("{} belongs to another context", a(id.noun()));
    let finding = scene
        .misuse_of(id, Rule::WrongContext, problem)
        .note(format!("{id} is of {owner}, not of {context}"))
        .help("make every object of one operation in the same context");
    scene.report(finding, Then::Proceed);
}

fn used_on(scene: &mut Scene, id: Id, device: Device) {
    if is_made_for(&scene.tracker.objects, id, device) == Some(false) {
        let problem = format!("{} was made for another device", a(id.noun()));
        report(scene, id, &problem, "make one for this device");
    }
}

fn touched(scene: &mut Scene, work: &Work, base: usize, home: Device) {
    let Origin { what, stream, .. } = &work.origin;
    if scene.tracker.placement_of(*stream).is_some_and(|it| !it.device.is_related_to(home))
        && let Some(region) = scene.tracker.regions.at(base)
    {
        let message = format!("{what} touches {region} on a device that its own cannot reach");
        let finding = FindingBuilder::new(Rule::WrongContext, message).origin(&work.origin);
        scene.report(with_region(finding, region).help(NO_PEER), Then::Proceed);
    }
}

/// `None` if the object serves any device.
fn is_made_for(objects: &Objects, id: Id, device: Device) -> Option<bool> {
    let object = objects.get(id)?;
    Some(match id.kind() {
        ObjectKind::Context => object.body::<Context>()?.devices.includes(device),
        ObjectKind::Event => {
            let event = object.body::<Event>().filter(|event| event.counter_based.is_none())?;
            objects.body::<Pool>(event.slot?.0)?.devices.includes(device)
        }
        ObjectKind::CommandList => object.body::<List>()?.placement.device.is_related_to(device),
        ObjectKind::Kernel => object.body::<Kernel>()?.device.is_related_to(device),
        ObjectKind::Image => object.body::<Image>()?.device.is_related_to(device),
        ObjectKind::Sampler => object.body::<Sampler>()?.device.is_related_to(device),
        _ => return None,
    })
}

#[cold]
fn report(scene: &mut Scene, id: Id, problem: &str, help: &str) {
    scene.report(scene.misuse_of(id, Rule::WrongContext, problem).help(help), Then::Proceed);
}
