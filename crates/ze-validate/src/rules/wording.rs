//! The parts of findings that several families, and a simulator's own findings, have in common.

use std::fmt::Display;

use ze_report::{ObjectKind, Rule};

use super::step::HostAccess;
use crate::diagnostics::FindingBuilder;
use crate::names::{Bytes, Id, Origin};
use crate::tracker::{Block, Objects, Region, Regions};

/// The labels for where an object began and ended.
pub(super) fn labels(id: Id) -> (&'static str, &'static str) {
    match id.kind() {
        ObjectKind::Memory => ("allocated at", "freed at"),
        _ => ("created at", "destroyed at"),
    }
}

/// Adds `id` to a finding, with where it was destroyed and created.
pub fn with_life(finding: FindingBuilder, objects: &Objects, id: Id) -> FindingBuilder {
    let (begin, end) = labels(id);
    match objects.get(id) {
        Some(object) => finding.object(id).site(begin, object.created),
        None => {
            let grave = objects.grave(id);
            let finding = finding.object(id).site(end, grave.map(|grave| grave.destroyed));
            finding.site(begin, grave.map(|grave| grave.created))
        }
    }
}

/// Adds `region` to a finding, with where it was freed and allocated.
pub fn with_region(finding: FindingBuilder, region: &Region) -> FindingBuilder {
    let freed = region.freed.map(|freed| freed.site);
    finding.object(region.owner).site("freed at", freed).site("allocated at", region.allocated)
}

/// A block of `region`, in words.
pub fn block_of(region: &Region, block: &Block) -> String {
    format!("{} of {} memory", Bytes(block.range.len()), region.kind)
}

/// Like [`with_region`], for a block that the program's allocator has made of it.
pub fn with_block(finding: FindingBuilder, region: &Region, block: &Block) -> FindingBuilder {
    let freed = block.returned.map(|returned| returned.site);
    finding.object(region.owner).site("freed at", freed).site("allocated at", block.taken.site)
}

pub(super) fn used_after_free(user: impl Display, region: &Region) -> FindingBuilder {
    let message = format!("{user} uses {region} after it was freed");
    with_region(FindingBuilder::new(Rule::UseAfterDestroy, message), region)
        .help("free it only after its last use")
}

/// Adds where the host made `access`, the command that it met, and what memory that is.
pub(super) fn with_host_access(
    finding: FindingBuilder,
    access: &HostAccess,
    command: &Origin,
    regions: &Regions,
) -> FindingBuilder {
    let finding = finding.site(access.act.label(), access.site).origin(command);
    match regions.at(access.address) {
        Some(region) => {
            let note =
                format!("the access is at offset {} of {region}", access.address - region.base());
            with_region(finding, region).note(note)
        }
        None => finding
            .note(format!("the access is at {:#x}, in the host's own memory", access.address)),
    }
}
