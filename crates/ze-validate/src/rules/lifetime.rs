//! `use-after-destroy`, `double-destroy`, `parent-before-child` and `context-before-child`.

use level_zero_sys::*;
use ze_report::{ObjectKind, Rule};

use super::scene::{Scene, Then, Validation};
use super::step::Step;
use super::wording::used_after_free;
use crate::diagnostics::FindingBuilder;
use crate::names::{Id, Site, a};

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    let objects = &scene.tracker.objects;
    match *step {
        Step::Use { id, appended } if !objects.is_usable(id) => unusable(scene, id, appended),
        Step::Destroy(id) => match objects.get(id) {
            None => destroyed_twice(scene, id),
            Some(object) if object.children() > 0 => has_children(scene, id, object.children()),
            Some(_) => {}
        },
        Step::NameMemory(address) => freed_memory(scene, address),
        _ => {}
    }
}

#[cold]
fn unusable(scene: &mut Scene, id: Id, appended: Option<Site>) {
    let objects = &scene.tracker.objects;
    let dead_context = objects.get(id).and_then(|object| object.context);
    let after = match (dead_context, id.kind()) {
        (Some(_), _) => "its context was destroyed",
        (None, ObjectKind::Memory) => "it was freed",
        (None, _) => "it was destroyed",
    };
    let problem = format!("{} was used after {after}", a(id.noun()));
    let finding = scene.misuse(Rule::UseAfterDestroy, problem).site("appended at", appended);
    let mut finding = scene.with_life(finding, id).help("release it only after its last use");
    if let Some(context) = dead_context {
        let destroyed = objects.grave(context).map(|grave| grave.destroyed);
        finding = finding.object(context).site("context destroyed at", destroyed);
        finding = finding.help("destroy the context last");
    }
    scene.report(finding, Then::Contain);
}

#[cold]
fn destroyed_twice(scene: &mut Scene, id: Id) {
    let (verb, label) = match id.kind() {
        ObjectKind::Memory => ("freed", "freed again at"),
        _ => ("destroyed", "destroyed again at"),
    };
    let result = match id.kind() {
        ObjectKind::Memory | ObjectKind::IpcMemory | ObjectKind::VirtualMemory => {
            ZE_RESULT_ERROR_INVALID_ARGUMENT
        }
        _ => ZE_RESULT_ERROR_INVALID_NULL_HANDLE,
    };
    let finding =
        FindingBuilder::new(Rule::DoubleDestroy, format!("{} was {verb} twice", a(id.noun())))
            .site(label, Site::THIS_CALL)
            .help("give it one owner, who releases it once");
    scene.report(scene.with_life(finding, id), Then::Refuse(result));
}

#[cold]
fn has_children(scene: &mut Scene, id: Id, children: u64) {
    let objects = &scene.tracker.objects;
    let Some(child) = objects.a_child_of(id) else { return };
    let is_context = id.kind() == ObjectKind::Context;
    let rule = if is_context { Rule::ContextBeforeChild } else { Rule::ParentBeforeChild };
    let message = format!("{} was destroyed before {} of it", a(id.noun()), a(child.noun()));
    let finding = FindingBuilder::new(rule, message).site("destroyed at", Site::THIS_CALL);
    let finding = scene
        .with_life(finding, id)
        .object(child)
        .site("child created at", objects.created(child))
        .note(format!("{child} is alive; {id} has {children} live in all"))
        .help(format!("destroy everything in {id} first"));
    // Intel's layer lets only memory outlive its context.
    let then = match child.kind() {
        ObjectKind::Memory => Then::Proceed,
        _ => Then::RefuseUnder(Validation::HandleLifetime, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE),
    };
    scene.report(finding, then);
    if child.kind() != ObjectKind::Memory {
        scene.also(Then::Contain);
    }
}

fn freed_memory(scene: &mut Scene, address: usize) {
    if let Some(region) = scene.tracker.regions.at(address).filter(|it| it.freed.is_some()) {
        let finding =
            used_after_free(scene.function, region).first_site("called at", Site::THIS_CALL);
        scene.report(finding, Then::Refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT));
    }
}
