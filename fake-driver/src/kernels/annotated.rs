//! The faults that only the program's own annotations explain: its slices, and its allocator's blocks.

use std::fmt::Display;

use ze_report::Rule;
use ze_spirv::{FaultKind, Origin, Space, Usage};
use ze_validate::diagnostics::FindingBuilder;
use ze_validate::names::Bytes;
use ze_validate::rules::wording::{block_of, with_block, with_region};
use ze_validate::tracker::{Launch, Slice, Tracker};

pub(super) const CHECK_THE_INDEX: &str =
    "check the index, and the size of the launch against the buffer's";

pub(super) const WRITE_IT_FIRST: &str =
    "fill the memory or copy to it first: a new allocation holds anything";

pub(super) fn unwritten_value(memory: impl Display, usage: Usage) -> String {
    format!("a value that nothing wrote, from {memory}, {usage}")
}

pub(super) fn slices(launch: &Launch) -> Vec<ze_spirv::Slice> {
    let convert = |Slice { range, is_writable, .. }: &Slice| {
        ze_spirv::Slice::new(range.start as u64, range.len() as u64, *is_writable)
    };
    launch.slices.iter().map(convert).collect()
}

/// The finding for a fault, if an annotation bears on it. `begin` starts one from its rule and its words.
pub(super) fn explain(
    tracker: &Tracker,
    launch: &Launch,
    kind: &FaultKind,
    begin: impl Fn(Rule, String) -> FindingBuilder,
) -> Option<FindingBuilder> {
    let (finding, address) = match *kind {
        FaultKind::LeftSlice { slice, access, address, size, .. } => {
            let Slice { argument, range, buffer, .. } = launch.slices.get(slice)?;
            let (start, offset) = (address as usize, address.wrapping_sub(range.start as u64));
            let problem = format!(
                "{size}-byte {access} at offset {} of argument {argument}, which has {}",
                offset.cast_signed(),
                Bytes(range.len())
            );
            let finding = begin(Rule::OutOfBounds, problem);
            let is_in_buffer = buffer.start <= start && start + size as usize <= buffer.end;
            let finding = match is_in_buffer {
                true => finding.help("pass a slice with all that the kernel touches"),
                false => finding.help(CHECK_THE_INDEX),
            };
            // A stencil looks beside its slice. An indirect kernel may have the same pointer by right.
            let could_be_meant = is_in_buffer && (!access.writes() || launch.indirect != 0);
            (if could_be_meant { finding.warning() } else { finding }, range.start)
        }
        FaultKind::WroteSlice { slice, .. } => {
            let Slice { argument, range, is_repeated, .. } = launch.slices.get(slice)?;
            let problem = format!("write to argument {argument}, which was passed as read-only");
            let finding = begin(Rule::ReadOnlyWrite, problem);
            let finding = match is_repeated {
                true => {
                    finding.warning().help("to run in place, pass `&mut` once and `repeat_arg`")
                }
                false => finding.help("pass it as `&mut`, so that later uses wait for the kernel"),
            };
            (finding, range.start)
        }
        FaultKind::OutOfBounds { space: Space::Global, base, .. } => {
            tracker.blocks(tracker.regions.at(base as usize)?, launch.appended)?;
            (begin(Rule::OutOfBounds, kind.to_string()).help(CHECK_THE_INDEX), base as usize)
        }
        FaultKind::Unmapped { access, size, origin, .. } => {
            let region = tracker.regions.live_at(origin as usize)?;
            let block = tracker.blocks(region, launch.appended)?.at(origin as usize)?;
            let memory = block_of(region, block);
            let finding = if block.returned.is_some_and(|it| it.tick <= launch.appended) {
                let problem = format!("{size}-byte {access} of {memory} after it was freed");
                begin(Rule::UseAfterDestroy, problem).help("free it only after its last use")
            } else {
                let problem = format!("{size}-byte {access} past the end of {memory}");
                begin(Rule::OutOfBounds, problem).help(CHECK_THE_INDEX)
            };
            (finding, origin as usize)
        }
        FaultKind::Uninitialized { usage, origin: Origin::Allocation(start), .. } => {
            let region = tracker.regions.at(start as usize)?;
            let block = tracker.blocks(region, tracker.tick())?.at(start as usize)?;
            let problem = unwritten_value(block_of(region, block), usage);
            let finding = begin(Rule::UninitializedRead, problem).help(WRITE_IT_FIRST);
            (if usage == Usage::Argument { finding.warning() } else { finding }, start as usize)
        }
        _ => return None,
    };
    let Some(region) = tracker.regions.at(address) else { return Some(finding) };
    Some(match tracker.blocks(region, tracker.tick()).and_then(|blocks| blocks.at(address)) {
        Some(block) if block.taken.tick <= launch.appended => with_block(finding, region, block),
        // It has changed hands since, and its new owner is not to blame.
        Some(_) => finding.object(region.owner),
        None => with_region(finding, region),
    })
}
