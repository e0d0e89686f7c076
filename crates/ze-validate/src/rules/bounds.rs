//! `out-of-bounds`, and `use-after-destroy` of memory, for the bytes that a command names.

use std::ops::Range;

use level_zero_sys::ze_image_region_t;
use ze_report::Rule;

use super::scene::{Scene, Then};
use super::step::{Outside, Step};
use super::wording::{used_after_free, with_region};
use crate::diagnostics::FindingBuilder;
use crate::names::{Bytes, Site, What};
use crate::order::Access;
use crate::tracker::{Command, Image, Key, Region, Reservation, Tracker};

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    let (command, finding) = match *step {
        Step::Operand { command, address, size, outside } => {
            (command, operand(scene.tracker, &command.what, address, size, outside))
        }
        Step::Pages { command, access, range, site } => {
            (command, pages(scene.tracker, command, access, range, site))
        }
        Step::ImageRegion { image, region } => return image_region(scene, image, region),
        _ => return,
    };
    if let Some(finding) = finding {
        scene.report(finding.first_site("appended at", command.site), Then::Contain);
    }
}

fn operand(
    tracker: &Tracker,
    what: &What,
    address: usize,
    size: usize,
    outside: Outside,
) -> Option<FindingBuilder> {
    let end = address.saturating_add(size);
    let Some(region) = tracker.regions.at(address) else {
        return (size > 0).then(|| foreign(tracker, what, address..end, outside))?;
    };
    let reservation = region.is_reserved.then(|| tracker.objects.body(region.owner)).flatten();
    let limit = match reservation {
        Some(Reservation { range }) => range.end,
        None if region.freed.is_some() => return Some(used_after_free(what, region)),
        None => region.range.end,
    };
    (end > limit).then(|| {
        let message = format!("{what} runs past the end of {region}");
        with_region(FindingBuilder::new(Rule::OutOfBounds, message), region)
            .note(format!("it names {size} bytes at offset {}", address - region.base()))
            .help("check the offset and the size, which are in bytes")
    })
}

/// For bytes that do not start in a region.
fn foreign(
    tracker: &Tracker,
    what: &What,
    range: Range<usize>,
    outside: Outside,
) -> Option<FindingBuilder> {
    const HELP: &str = "check the pointer and the size";
    if let Some(region) = tracker.regions.overlapping(range.clone()) {
        let message = format!("{what} begins outside {region} and runs into it");
        return Some(
            with_region(FindingBuilder::new(Rule::OutOfBounds, message), region).help(HELP),
        );
    }
    match outside {
        Outside::Mapped | Outside::Unknown => None,
        Outside::Freed => {
            let message = format!("{what} uses memory that was freed long ago");
            let finding = FindingBuilder::new(Rule::UseAfterDestroy, message);
            Some(finding.help("free it only after its last use"))
        }
        Outside::Unmapped => {
            let message = format!("{what} names memory that does not exist");
            let note =
                format!("not all of the {} at {:#x} are mapped", Bytes(range.len()), range.start);
            Some(FindingBuilder::new(Rule::OutOfBounds, message).note(note).help(HELP))
        }
    }
}

/// Whether the reserved pages in `range` are there for `command` as it is submitted at `site`.
fn pages(
    tracker: &Tracker,
    command: &Command,
    access: Access,
    range: &Range<usize>,
    site: Site,
) -> Option<FindingBuilder> {
    let refusal = |region: &Region| {
        let (problem, help) = match &region.mapping {
            _ if region.freed.is_some() => return Some(used_after_free(&command.what, region)),
            None => ("names reserved addresses that are not mapped", "map them first"),
            Some(_) if region.protection.allows(access) => return None,
            Some(_) => {
                ("accesses memory against its access attribute", "change the attribute first")
            }
        };
        let finding = FindingBuilder::new(Rule::OutOfBounds, format!("{} {problem}", command.what));
        Some(with_region(finding, region).help(help))
    };
    let touched = tracker.regions.touching(range.clone()).filter(|_| !range.is_empty());
    let finding = touched.filter(|region| region.is_reserved).find_map(refusal)?;
    Some(finding.site("submitted at", Some(site).filter(|&site| site != command.site)))
}

fn image_region(scene: &mut Scene, image: Key<Image>, region: ze_image_region_t) {
    let shape = scene.tracker.objects[image].shape;
    let Some(shape) = shape.filter(|shape| shape.rows(0, Some(region)).is_none()) else { return };
    let origin = [region.originX, region.originY, region.originZ];
    let size = [region.width, region.height, region.depth];
    let finding = scene
        .misuse_of(image.id, Rule::OutOfBounds, "the region runs past the edge of an image")
        .note(format!("it names {size:?} pixels at {origin:?}, of {:?}", shape.extent))
        .help("check the origin and the size, which are in pixels");
    scene.report(finding, Then::Contain);
}
