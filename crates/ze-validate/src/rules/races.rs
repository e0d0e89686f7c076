//! `data-race`, and `incomplete` for when too many accesses are pending to look for one.

use std::ops::Range;

use ze_report::Rule;

use super::scene::{Scene, Then};
use super::step::Step;
use super::wording::block_of;
use crate::diagnostics::FindingBuilder;
use crate::order::Race;
use crate::tracker::MOST_RANGES;

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    match *step {
        Step::Race(race) => raced(scene, race),
        Step::HistoryOverflow => {
            let message = format!("commands in flight touch over {MOST_RANGES} separate ranges");
            let finding = FindingBuilder::new(Rule::Incomplete, message)
                .note("races between those commands and later ones were not looked for")
                .help("wait for the device more often");
            scene.report(finding, Then::Proceed);
        }
        _ => {}
    }
}

fn raced(scene: &mut Scene, Race { sides, bytes }: &Race) {
    // In the order of submission, so that it reads the same under every schedule.
    let mut sides = sides.each_ref();
    sides.sort_by_key(|(work, _)| work.submitted);
    let [(first, first_verb), (second, second_verb)] =
        sides.map(|(work, access)| (work, if access.writes() { "writes" } else { "reads" }));
    if scene.tracker.has_lost_track() {
        return;
    }
    let is_tolerated =
        first.timeline == second.timeline && first.position <= second.after_in_practice;
    let (submitted, first, second) = (second.submitted, &first.origin, &second.origin);
    let message = format!(
        "{} {second_verb} memory that {} {first_verb}, and nothing orders them",
        second.what, first.what
    );
    let finding = FindingBuilder::new(Rule::DataRace, message)
        .site("second appended at", second.appended_at)
        .site("first appended at", first.appended_at);
    let Range { start, end } = *bytes;
    let finding = match scene.tracker.regions.at(start) {
        Some(region)
            if let Some(blocks) = scene.tracker.blocks(region, submitted)
                && let Some(block) = blocks.at(start).filter(|it| it.taken.tick < submitted) =>
        {
            let (start, end) = (start - block.range.start, end - block.range.start);
            let note = format!("both touch bytes {start}..{end} of {}", block_of(region, block));
            finding.object(region.owner).site("allocated at", block.taken.site).note(note)
        }
        Some(region) => {
            let (start, end) = (start - region.base(), end - region.base());
            let note = format!("both touch bytes {start}..{end} of {region}");
            finding.object(region.owner).site("allocated at", region.allocated).note(note)
        }
        None => finding.note(format!("both touch {start:#x}..{end:#x} of the host's own memory")),
    };
    let mut finding = if first.stream == second.stream {
        let note = format!("both are on {}, where commands only start in order", first.stream);
        finding.note(note).help("append a barrier between them, or use an in-order list")
    } else {
        let note = format!("the first is on {}, the second on {}", first.stream, second.stream);
        finding.note(note).help("signal an event from the first, and wait for it in the second")
    };
    if is_tolerated {
        finding = finding.note("Intel's driver orders them today, but the specification does not");
    }
    scene.report(finding, Then::Proceed);
}
