//! Virtual and physical memory.

use std::ops::Range;

use super::prelude::*;
use crate::layer::abi::check_output;
use crate::layer::regions::Users;
use crate::names::Bytes;
use crate::rules::Release;
use crate::system::foreign::PAGE;
use crate::tracker::{
    Device, Freed, Mapping, MemoryKind, Physical, Protection, Region, Reservation,
};

const REFUSED: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;
/// The smallest page of device memory on any of Intel's GPUs.
const DEVICE_PAGE: usize = 64 << 10;

fn page_size(device: Option<Device>) -> usize {
    if device.is_some() { DEVICE_PAGE } else { PAGE }
}

fn protection(
    call: &mut Call<impl Driver>,
    access: ze_memory_access_attribute_t,
) -> Outcome<Protection> {
    let found = Protection::ATTRIBUTES.into_iter().find(|&(known, _)| known == access);
    let unknown =
        || reject(call, ZE_RESULT_ERROR_INVALID_ENUMERATION, format!("`access` is {access:?}"));
    found.map(|(_, protection)| protection).ok_or_else(unknown)
}

fn check_size(call: &mut Call<impl Driver>, size: usize, page: usize) -> Outcome {
    if size > 0 && size.is_multiple_of(page) {
        return Ok(());
    }
    let problem = format!("the size is {size}, not one or more pages of {}", Bytes(page));
    Err(reject(call, ZE_RESULT_ERROR_UNSUPPORTED_SIZE, problem))
}

fn freed_reservation(call: &Call<impl Driver>, address: usize) -> Option<Id> {
    let region = call.tracker.regions.at(address).filter(|region| !region.is_reserved)?;
    (region.owner.kind() == ObjectKind::VirtualMemory).then_some(region.owner)
}

/// The reservation that a call's `size` bytes at `start` lie in, and those bytes.
fn reserved(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    start: Address,
    size: usize,
) -> Outcome<(Id, Range<usize>)> {
    let (context, start) = (handles::context(call, context)?, start.required(call)?);
    check_size(call, size, PAGE)?;
    let Some(reservation) = call.tracker.reservation_at(start) else {
        return Err(match freed_reservation(call, start) {
            Some(id) if !handles::check_alive(call, id)? => REFUSED,
            _ => reject(call, REFUSED, "the address is not reserved"),
        });
    };
    call.judge(Step::UseIn { id: reservation.id, context })?;
    if !start.is_multiple_of(PAGE) {
        let problem = "the address is not the start of a page";
        return Err(reject(call, ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, problem));
    }
    if size > call.tracker.objects[reservation].range.end - start {
        return Err(reject(call, REFUSED, "the range runs past the end of its reservation"));
    }
    Ok((reservation.id, start..start + size))
}

/// Pages of `reservation` that nothing is mapped at.
fn new_pages(call: &mut Call<impl Driver>, reservation: Id, range: Range<usize>) -> Region {
    let region = regions::new(call, reservation, range, (MemoryKind::Device, None));
    Region { gap_end: region.range.end, protection: Protection::None, is_reserved: true, ..region }
}

/// Runs the commands that may use reserved pages, since only that tells which of them a kernel
/// touches, and since pages cannot be kept for them as freed memory is. It may give up the lock.
fn run_users_of<D: Driver>(call: &mut Call<D>, range: Range<usize>) {
    let tracker = &call.tracker;
    let is_reachable = |region: &Region| {
        tracker.unseen_user(region).is_some()
            || (!region.resident.is_empty() && tracker.has_launches())
    };
    if tracker.reservation_at(range.start).is_some_and(|it| tracker.unseen_use(it.id).is_some())
        || tracker.regions.touching(range).any(is_reachable)
    {
        D::run_ready(call);
    }
}

/// The addresses of the mapped regions in `range` that `is_chosen`.
fn mapped(
    call: &Call<impl Driver>,
    range: Range<usize>,
    is_chosen: impl Fn(&Mapping) -> bool,
) -> Vec<usize> {
    let regions = call.tracker.regions.touching(range);
    regions.filter(|it| it.mapping.as_ref().is_some_and(&is_chosen)).map(Region::base).collect()
}

/// Takes the physical memory away from the region at `base`.
fn withdraw<D: Driver>(call: &mut Call<D>, base: usize, is_unmapped: bool) {
    let (site, tick) = (call.here(), call.tracker.next_tick());
    let Some(region) = call.tracker.regions.at_mut(base) else { return };
    region.freed.get_or_insert(Freed { tick, site, is_settled: true });
    region.protection = Protection::None;
    region.mapping.take_if(|_| is_unmapped);
    D::withdraw_pages(call, base);
}

/// Passes on a call that ends every mapping in `range`.
fn unmap(call: &mut Call<impl Driver>, range: Range<usize>, how: Release) -> Outcome {
    run_users_of(call, range.clone());
    call.tracker.regions.split_around(range.clone());
    let bases = mapped(call, range, |_| true);
    for &base in &bases {
        if call.tracker.regions.live_at(base).is_some() {
            regions::judge_release(call, base, how)?;
        }
    }
    let judged = call.tracker.tick();
    call.forward()?;
    for base in bases {
        // A real driver may have given the addresses to another thread by now.
        if call.tracker.regions.at(base).is_some_and(|region| region.born <= judged) {
            withdraw(call, base, true);
        }
    }
    Ok(())
}

pub fn zeVirtualMemReserve(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    _start: Address,
    size: usize,
    out: Out<*mut c_void>,
) -> Outcome {
    let (context, out) = (handles::context(call, context)?, out.required(call)?);
    check_size(call, size, PAGE)?;
    objects::check_cap(call, ObjectKind::VirtualMemory)?;
    call.forward()?;
    let range = out.address()..out.address().saturating_add(size);
    let reservation =
        objects::record(call, range.start, Some(context), Reservation { range: range.clone() });
    let pages = new_pages(call, reservation.id, range);
    call.tracker.regions.insert(pages);
    Ok(())
}

/// Its addresses are then kept out of use like those of an allocation.
pub fn zeVirtualMemFree(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    start: Address,
    size: usize,
) -> Outcome {
    let (context, start) = (handles::context(call, context)?, start.required(call)?);
    freed_reservation(call, start).map(|id| call.judge(Step::Destroy(id))).transpose()?;
    call.judge(Step::FreeReservation { start, size })?;
    let (id, range) = (call.tracker.reservation_at(start).ok_or(REFUSED)?.id, start..start + size);
    call.judge(Step::UseIn { id, context })?;
    unmap(call, range.clone(), Release::Free)?;
    let allocated = objects::remove(call, id)?.created;
    if call.tracker.regions.at(start).is_some_and(|region| region.owner == id) {
        let whole = regions::new(call, id, range, (MemoryKind::Device, None));
        call.tracker.regions.insert(Region { allocated, ..whole });
        regions::end(call, id, start, Users::Seen);
    }
    Ok(())
}

pub fn zeVirtualMemMap<D: Driver>(
    call: &mut Call<D>,
    context: ze_context_handle_t,
    start: Address,
    size: usize,
    physical: ze_physical_mem_handle_t,
    offset: usize,
    access: ze_memory_access_attribute_t,
) -> Outcome {
    let owner = handles::context(call, context)?;
    let physical = handles::find_in::<Physical, D>(call, physical, owner)?;
    let Physical { device, size: available, .. } = call.tracker.objects[physical];
    let page = page_size(device);
    check_size(call, size, page)?;
    let protection = protection(call, access)?;
    let (reservation, range) = reserved(call, context, start, size)?;
    if !range.start.is_multiple_of(page) || !offset.is_multiple_of(page) {
        let problem = format!("the address or the offset is not a multiple of {}", Bytes(page));
        return Err(reject(call, ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, problem));
    }
    if offset.saturating_add(size) > available {
        return Err(reject(call, REFUSED, "the range runs past the end of the physical memory"));
    }
    if call
        .tracker
        .regions
        .touching(range.clone())
        .any(|it| it.mapping.is_some() && it.freed.is_none())
    {
        return Err(reject(call, REFUSED, "part of the range is already mapped"));
    }
    call.forward()?;

    let kind = if device.is_some() { MemoryKind::Device } else { MemoryKind::Host };
    let part = offset..offset + size;
    let mapping = Some(Mapping { physical: physical.id, part, uses: Default::default() });
    let pages =
        Region { kind, device, protection, mapping, ..new_pages(call, reservation, range.clone()) };
    call.tracker.regions.insert(pages);
    call.tracker.races.forget(range.clone());
    note_mapping(call, physical.id, range);
    Ok(())
}

fn note_mapping(call: &mut Call<impl Driver>, id: Id, range: Range<usize>) {
    let Some(physical) = call.tracker.objects.body_mut::<Physical>(id) else { return };
    let mut ranges = std::mem::take(&mut physical.ranges);
    if ranges.len().is_power_of_two() {
        ranges.retain(|range| !mapped(call, range.clone(), |it| it.physical == id).is_empty());
    }
    ranges.push(range);
    if let Some(physical) = call.tracker.objects.body_mut::<Physical>(id) {
        physical.ranges = ranges;
    }
}

/// As on Intel's driver, pages that are not mapped are passed over.
pub fn zeVirtualMemUnmap(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    start: Address,
    size: usize,
) -> Outcome {
    let (_, range) = reserved(call, context, start, size)?;
    unmap(call, range, Release::Unmap)
}

pub fn zeVirtualMemSetAccessAttribute(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    start: Address,
    size: usize,
    access: ze_memory_access_attribute_t,
) -> Outcome {
    let protection = protection(call, access)?;
    let (_, range) = reserved(call, context, start, size)?;
    // Commands that were submitted under the old attribute keep it.
    run_users_of(call, range.clone());
    call.forward()?;
    call.tracker.regions.split_around(range.clone());
    call.tracker.regions.touching_mut(range).for_each(|region| region.protection = protection);
    Ok(())
}

pub fn zeVirtualMemGetAccessAttribute(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    start: Address,
    size: usize,
    access: Out<ze_memory_access_attribute_t>,
    alike: Out<usize>,
) -> Outcome {
    reserved(call, context, start, size)?;
    access.required(call)?;
    alike.required(call)?;
    call.forward()
}

pub fn zePhysicalMemCreate(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_physical_mem_desc_t>,
    out: Out<ze_physical_mem_handle_t>,
) -> Outcome {
    let context = handles::context(call, context)?;
    let (ze_physical_mem_desc_t { flags, size, .. }, out) =
        (descriptor(call, desc)?, out.required(call)?);
    check_range(call, "flags", flags, 0b11)?;
    let is_on_device = flags & ZE_PHYSICAL_MEM_FLAG_ALLOCATE_ON_HOST == 0;
    let device = is_on_device.then(|| handles::device_in(call, context, device)).transpose()?;
    check_size(call, size, page_size(device))?;
    objects::create(call, out, Some(context), Physical { size, device, ranges: Vec::new() })
        .map(drop)
}

/// Intel's driver frees the memory at once, so pages that it is still mapped at become unusable.
pub fn zePhysicalMemDestroy<D: Driver>(
    call: &mut Call<D>,
    context: ze_context_handle_t,
    physical: ze_physical_mem_handle_t,
) -> Outcome {
    let context = handles::context(call, context)?;
    let physical = objects::judge_destroy::<Physical, D>(call, physical)?;
    let (id, ranges) = (physical.id, call.tracker.objects[physical].ranges.clone());
    call.judge(Step::UseIn { id, context })?;
    let bases = Vec::from_iter(
        ranges.into_iter().flat_map(|range| mapped(call, range, |it| it.physical == id)),
    );
    for &base in &bases {
        run_users_of(call, base..base + 1);
        call.judge(Step::DestroyMapped { physical: id, base })?;
    }
    call.forward()?;
    bases.into_iter().for_each(|base| withdraw(call, base, false));
    objects::remove(call, id).map(drop)
}

pub fn zePhysicalMemGetProperties<D: Driver>(
    call: &mut Call<D>,
    context: ze_context_handle_t,
    physical: ze_physical_mem_handle_t,
    out: In<ze_physical_mem_properties_t>,
) -> Outcome {
    let context = handles::context(call, context)?;
    handles::find_in::<Physical, D>(call, physical, context)?;
    check_output(call, out.cast(), ze_physical_mem_properties_t::STYPE)?;
    call.forward()
}
