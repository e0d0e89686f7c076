//! The host in memory that is not its to use: `host-access` for device memory, `use-after-destroy`
//! for freed memory, and `out-of-bounds` beside an allocation.

use ze_report::Rule;

use super::scene::{Scene, Then};
use super::step::{Act, HostAccess, HostStep, Step};
use super::wording::{used_after_free, with_region};
use crate::diagnostics::FindingBuilder;
use crate::tracker::{MemoryKind, Region};

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    if let Step::Host(access, HostStep::Stray { region }) = *step {
        let finding = region.map_or_else(forgotten, |region| strayed(access, region));
        scene.report(finding.first_site(access.act.label(), access.site), Then::Proceed);
    }
}

fn forgotten() -> FindingBuilder {
    FindingBuilder::new(Rule::UseAfterDestroy, "the host uses memory that was freed long ago")
        .help("free it only after its last use")
}

fn strayed(HostAccess { act, address, .. }: &HostAccess, region: &Region) -> FindingBuilder {
    let verb = match act {
        Act::Read => "reads",
        Act::Change => "wrote",
        _ => "writes",
    };
    let finding = if region.freed.is_some() {
        used_after_free("the host", region)
    } else if region.kind == MemoryKind::Device {
        let finding = FindingBuilder::new(Rule::HostAccess, format!("the host {verb} {region}"));
        with_region(finding, region).help("copy it with a command, or allocate it as shared memory")
    } else {
        let side = if *address < region.base() { "before the start" } else { "past the end" };
        let message = format!("the host {verb} {side} of {region}");
        with_region(FindingBuilder::new(Rule::OutOfBounds, message), region)
            .help("check the size of the allocation, which is in bytes")
    };
    let offset = address.wrapping_sub(region.base()).cast_signed();
    finding.note(format!("the access is at offset {offset}"))
}
