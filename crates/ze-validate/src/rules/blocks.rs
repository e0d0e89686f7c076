//! `out-of-bounds` and `use-after-destroy`, for a command that names a block of the program's allocator.

use ze_report::Rule;

use super::scene::{Scene, Then};
use super::step::Step;
use super::wording::{block_of, with_block};
use crate::diagnostics::FindingBuilder;
use crate::tracker::{Command, Tracker};

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    if let Step::Operand { command, address, size: size @ 1.., .. } = *step
        && let Some(finding) = operand(scene.tracker, command, address, size)
    {
        // The bytes are the allocation's, so the driver has no quarrel with them.
        scene.report(finding.first_site("appended at", command.site), Then::Proceed);
    }
}

#[inline]
fn operand(
    tracker: &Tracker,
    command: &Command,
    address: usize,
    size: usize,
) -> Option<FindingBuilder> {
    let (end, what) = (address.checked_add(size)?, &command.what);
    let region = tracker.regions.at(address).filter(|region| end <= region.range.end)?;
    let block = tracker.blocks(region, tracker.tick())?.at(address)?;
    if block.returned.is_none() && end <= block.range.end {
        return None;
    }
    let memory = block_of(region, block);
    let finding = if block.returned.is_some() && address < block.range.end {
        let message = format!("{what} uses {memory} after it was freed");
        FindingBuilder::new(Rule::UseAfterDestroy, message).help("free it only after its last use")
    } else {
        FindingBuilder::new(Rule::OutOfBounds, format!("{what} runs past the end of {memory}"))
            .note(format!("it names {size} bytes at offset {}", address - block.range.start))
            .help("check the offset and the size, which are in bytes")
    };
    Some(with_block(finding, region, block))
}
