//! `leak`: the objects that are still alive, grouped by the place that made them.

use std::cmp;

use rustc_hash::FxHashMap;
use ze_report::Rule;

use super::scene::{Scene, Then};
use super::step::Step;
use super::wording::labels;
use crate::diagnostics::FindingBuilder;
use crate::names::{Bytes, Id, a};
use crate::tracker::{Allocation, Moment};

/// An object, or a block that the program's allocator has made of one.
#[derive(Clone, Copy)]
struct Leak {
    id: Id,
    made: Moment,
    bytes: usize,
    /// Whether it is an allocation whose blocks have all been given back to their allocator.
    is_cached: bool,
}

/// The leaks of one kind from one place.
struct Group {
    oldest: Leak,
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
    let mut add = |leak: Leak| {
        // What an allocator keeps for later is no growth between two checkpoints.
        if leak.made.tick <= tick || (leak.is_cached && tick > 0) {
            return;
        }
        let empty = Group { oldest: leak, count: 0, bytes: 0 };
        let group = groups.entry((leak.id.kind(), leak.made.site, leak.is_cached)).or_insert(empty);
        group.oldest = cmp::min_by_key(group.oldest, leak, Leak::age);
        group.count += 1;
        group.bytes += leak.bytes;
    };
    for (id, object) in scene.tracker.objects.iter() {
        let made = Moment { site: object.created, tick: object.born };
        let whole = Leak { id, made, bytes: 0, is_cached: false };
        match object.body::<Allocation>() {
            Some(Allocation { blocks, .. }) if blocks.owned().next().is_some() => {
                for block in blocks.owned() {
                    add(Leak { made: block.taken, bytes: block.range.len(), ..whole });
                }
            }
            Some(Allocation { size, blocks, .. }) => {
                add(Leak { bytes: *size, is_cached: blocks.are_known_at(u64::MAX), ..whole });
            }
            None if scene.tracker.default_contexts.contains(&id) => {}
            None => add(whole),
        }
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|group| group.oldest.age());
    groups.iter().for_each(|group| leaked(scene, group));
}

impl Leak {
    fn age(&self) -> (u64, Id) {
        (self.made.tick, self.id)
    }
}

fn leaked(scene: &mut Scene, group: &Group) {
    let Leak { id, made, bytes, is_cached } = group.oldest;
    let finding = match scene.tracker.objects.body::<Allocation>(id) {
        Some(memory) => {
            let message = format!("{} of {} memory was never freed", Bytes(bytes), memory.kind);
            let mut finding = FindingBuilder::new(Rule::Leak, message);
            if group.count > 1 {
                finding =
                    finding.note(format!("these {} hold {}", group.count, Bytes(group.bytes)));
            }
            match is_cached {
                true => finding
                    .note("its owners gave it back to their allocator, which keeps it for reuse")
                    .help("end that allocator, or the context that it belongs to"),
                false => finding.help("free it on every path"),
            }
        }
        None => FindingBuilder::new(Rule::Leak, format!("{} was never destroyed", a(id.noun())))
            .help("destroy it on every path"),
    };
    let (begun, _) = labels(id);
    scene.report(finding.object(id).site(begun, made.site).times(group.count), Then::Proceed);
}
