//! `invalid-argument`, where it takes the state of an object to tell.
//!
//! What is wrong with an argument by itself, such as a null pointer or an unknown flag, is reported
//! as the layer reads it.

use level_zero_sys::*;
use ze_report::Rule;

use super::scene::{Scene, Then};
use super::step::Step;
use crate::tracker::{Event, Key, List, Rows};

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    let objects = &scene.tracker.objects;
    match *step {
        Step::Launch { kernel } => {
            if let Some(index) = objects[kernel].arguments.iter().position(Option::is_none) {
                let problem = format!("argument {index} was never set");
                let finding = scene.misuse_of(kernel.id, Rule::InvalidArgument, problem);
                scene.report(finding.help("call zeKernelSetArgumentValue first"), Then::Proceed);
            }
        }
        // Intel's driver answers or hangs.
        Step::ReadTimestamps(event) if !objects[event].has_timestamps => {
            let problem = "the event has no timestamps";
            let finding = scene.misuse_of(event.id, Rule::InvalidArgument, problem);
            scene.report(finding.help("make it with a timestamp flag"), Then::Contain);
        }
        Step::EndPool { pool, is_close } if objects[pool].is_opened != is_close => {
            let right = if is_close { "zeEventPoolDestroy" } else { "zeEventPoolCloseIpcHandle" };
            let problem = format!("this pool takes {right}");
            scene.report(scene.misuse_of(pool.id, Rule::InvalidArgument, problem), Then::Proceed);
        }
        Step::Signal { list, event } => signalled(scene, list, event),
        Step::CopyRows { to, from } => copied(scene, to, from),
        Step::CopyImage { to, from } => copied_image(scene, to.format, from.format),
        _ => {}
    }
}

#[inline]
fn signalled(scene: &mut Scene, list: Key<List>, event: Key<Event>) {
    let objects = &scene.tracker.objects;
    let Some(flags) = objects[event].counter_based else { return };
    let List { is_in_order, immediate, .. } = objects[list];
    let finding = if !is_in_order {
        scene
            .misuse(Rule::InvalidArgument, "only an in-order list can signal a counter-based event")
    } else if immediate.is_none() && flags & ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE == 0 {
        let problem = "the counter-based event was made for immediate lists only";
        let finding = scene.misuse_of(event.id, Rule::InvalidArgument, problem);
        finding.help("make it with the NON_IMMEDIATE flag")
    } else {
        return;
    };
    scene.report(finding, Then::Refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT));
}

/// A copy converts nothing, so between two formats it changes what the pixels mean.
fn copied_image(scene: &mut Scene, to: ze_image_format_t, from: ze_image_format_t) {
    if (to.layout, to.type_) != (from.layout, from.type_) {
        let describe = |it: ze_image_format_t| format!("{:?} with {:?}", it.layout, it.type_);
        let finding = scene
            .misuse(Rule::InvalidArgument, "the two images differ in format")
            .note(format!("the source is {}, the destination {}", describe(from), describe(to)))
            .help("copy through memory, or from a view in the destination's format");
        scene.report(finding, Then::Proceed);
    }
}

/// Intel's driver accepts regions that cannot be copied.
fn copied(scene: &mut Scene, to: Rows, from: Rows) {
    let problem = if (to.width, to.height, to.depth) != (from.width, from.height, from.depth) {
        "the two regions differ in size"
    } else if to.size() > to.span() {
        "the destination's pitches are too small for its rows"
    } else if to.overlaps(from) {
        "the two regions overlap"
    } else {
        return;
    };
    scene.report(scene.misuse(Rule::InvalidArgument, problem), Then::Contain);
}
