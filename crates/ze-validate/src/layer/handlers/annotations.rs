//! The checker's own extension, by which an allocator or a runtime tells what no driver sees.
//!
//! No driver is given these calls. A handle or an address that is not known is ignored, since a
//! loader may have wrapped it.

use level_zero_sys::annotations::zex_check_argument_t;

use super::prelude::*;
use crate::layer::driver::Identity;
use crate::tracker::{Allocation, Blocks, Kernel, Moment};

fn known(call: &Call<impl Driver>, handle: impl Handle) -> Option<Id> {
    match call.driver.identify(handle.addr()) {
        Identity::Object(id) => Some(id),
        _ => None,
    }
}

/// Changes the blocks of the live allocation that holds `address`, and ends where it is told.
fn change_blocks(
    call: &mut Call<impl Driver>,
    address: usize,
    change: impl FnOnce(&mut Blocks, usize, Moment),
) {
    let Some(region) = call.tracker.regions.live_at(address) else { return };
    let (owner, end) = (region.owner, region.range.end);
    let now = Moment { site: call.here(), tick: call.tracker.next_tick() };
    if let Some(Allocation { blocks, .. }) = call.tracker.objects.body_mut(owner) {
        change(blocks, end, now);
    }
}

pub fn zexCheckTakeBlock(
    call: &mut Call<impl Driver>,
    _: ze_context_handle_t,
    start: *const c_void,
    size: usize,
    is_idle: ze_bool_t,
) -> Outcome {
    let start = start.addr();
    change_blocks(call, start, |blocks, end, now| {
        blocks.take(start..start.saturating_add(size).min(end), now, is_idle != 0);
    });
    Ok(())
}

pub fn zexCheckReturnBlock(
    call: &mut Call<impl Driver>,
    _: ze_context_handle_t,
    start: *const c_void,
) -> Outcome {
    change_blocks(call, start.addr(), |blocks, _, now| blocks.give_back(start.addr(), now));
    Ok(())
}

pub fn zexCheckTakeEvent(call: &mut Call<impl Driver>, event: ze_event_handle_t) -> Outcome {
    let (event, site) = (known(call, event), call.here());
    let event = event.filter(|id| id.kind() == ObjectKind::Event);
    if let Some(event) = event.and_then(|id| call.tracker.objects.get_mut(id)) {
        event.created = site;
    }
    Ok(())
}

pub fn zexCheckDescribeArguments(
    call: &mut Call<impl Driver>,
    kernel: ze_kernel_handle_t,
    count: u32,
    descriptions: In<zex_check_argument_t>,
) -> Outcome {
    let Some(kernel) = known(call, kernel).and_then(|id| call.tracker.objects.key::<Kernel>(id))
    else {
        return Ok(());
    };
    let count = call.tracker.objects[kernel].arguments.len().min(count as usize);
    call.tracker.objects[kernel].descriptions = descriptions.array(call, count)?;
    Ok(())
}
