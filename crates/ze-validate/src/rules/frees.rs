//! `invalid-free`: giving back what the call's counterpart did not return.

use level_zero_sys::*;
use ze_report::{ObjectKind, Rule};

use super::scene::{Scene, Then};
use super::step::Step;
use super::wording::with_region;
use crate::diagnostics::FindingBuilder;
use crate::names::{Site, noun};

const REFUSE: Then = Then::Refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT);

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    match *step {
        Step::Free { pointer, kind, is_forgotten } => free(scene, pointer, kind, is_forgotten),
        Step::FreeAbove(pointer) => free_above(scene, pointer),
        Step::FreeReservation { start, size } => free_reservation(scene, start, size),
        _ => {}
    }
}

fn free(scene: &mut Scene, pointer: usize, kind: ObjectKind, is_forgotten: bool) {
    let regions = &scene.tracker.regions;
    match regions.of_kind_at(kind, pointer) {
        Some(region) if region.freed.is_none() && pointer != region.base() => {
            let problem = format!("the pointer is {} bytes into {region}", pointer - region.base());
            let finding = scene
                .misuse_of(region.owner, Rule::InvalidFree, problem)
                .note("Intel's driver frees the whole allocation")
                .help("free the pointer that the allocation returned");
            scene.report(finding, Then::Proceed);
        }
        Some(_) => {}
        None if is_forgotten => {
            let finding = scene.misuse(Rule::DoubleDestroy, "the memory was freed long ago");
            scene.report(finding.help("give it one owner, who releases it once"), REFUSE);
        }
        None => {
            let problem = format!("the pointer is not in any {}", noun(kind));
            let finding = scene.misuse(Rule::InvalidFree, problem);
            let finding = match regions.live_at(pointer) {
                Some(other) => {
                    with_region(finding, other).note(format!("it is in {}", other.owner))
                }
                None => finding.note(format!("it is {pointer:#x}")),
            };
            let help = "give memory back with the call that pairs with the one that returned it";
            scene.report(finding.help(help), REFUSE);
        }
    }
}

fn free_above(scene: &mut Scene, pointer: usize) {
    let region = scene.tracker.regions.of_kind_at(ObjectKind::Memory, pointer);
    if let Some(region) = region.filter(|region| region.freed.is_some()) {
        let message = format!("{}: {region} was freed twice", scene.function);
        let finding =
            FindingBuilder::new(Rule::InvalidFree, message).site("freed again at", Site::THIS_CALL);
        let finding = with_region(finding, region).help("give it one owner, who releases it once");
        scene.report(finding, REFUSE);
    }
}

fn free_reservation(scene: &mut Scene, start: usize, size: usize) {
    let found = scene.tracker.reservation_at(start);
    if found.is_some_and(|it| scene.tracker.objects[it].range == (start..start.wrapping_add(size)))
    {
        return;
    }
    let mut finding = scene.misuse(Rule::InvalidFree, "the range is not a whole reservation");
    if let Some(reservation) = found {
        finding = scene.with_life(finding, reservation.id);
    }
    scene.report(finding.help("pass the address and the size that were reserved"), REFUSE);
}
