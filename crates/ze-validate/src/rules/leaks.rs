//! `leak`: the objects that are still alive, grouped by the place that made them.

use rustc_hash::FxHashMap;
use ze_report::Rule;

use super::scene::{Scene, Then};
use super::step::Step;
use crate::diagnostics::FindingBuilder;
use crate::names::{Bytes, Id, a};
use crate::tracker::Allocation;

/// The objects of one kind from one place.
struct Group {
    /// The oldest of them, with its tick first.
    oldest: (u64, Id),
    count: u64,
    bytes: usize,
}

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    if let Step::End { since } = *step {
        alive_since(scene, since);
    }
}

fn alive_since(scene: &mut Scene, tick: u64) {
    let mut groups = FxHashMap::default();
    for (id, object) in scene.tracker.objects.iter() {
        if object.born <= tick || scene.tracker.default_contexts.contains(&id) {
            continue;
        }
        let empty = Group { oldest: (object.born, id), count: 0, bytes: 0 };
        let group = groups.entry((id.kind(), object.created)).or_insert(empty);
        group.oldest = group.oldest.min((object.born, id));
        group.count += 1;
        group.bytes += object.body::<Allocation>().map_or(0, |memory| memory.size);
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|group| group.oldest);
    groups.iter().for_each(|group| leaked(scene, group));
}

fn leaked(scene: &mut Scene, group: &Group) {
    let (_, id) = group.oldest;
    let finding = match scene.tracker.objects.body::<Allocation>(id) {
        Some(memory) => {
            let message =
                format!("{} of {} memory was never freed", Bytes(memory.size), memory.kind);
            let finding = FindingBuilder::new(Rule::Leak, message).help("free it on every path");
            match group.count {
                1 => finding,
                count => finding.note(format!("these {count} hold {}", Bytes(group.bytes))),
            }
        }
        None => FindingBuilder::new(Rule::Leak, format!("{} was never destroyed", a(id.noun())))
            .help("destroy it on every path"),
    };
    scene.report(scene.with_life(finding, id).times(group.count), Then::Proceed);
}
