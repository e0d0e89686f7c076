//! Virtual and physical memory.

use std::ops::Range;
use std::sync::Arc;

use super::prelude::*;
use crate::findings::{Bytes, Draft};
use crate::memory::foreign::PAGE;
use crate::memory::{Block, Contents, Physical, Protection, Reservation, SharedFile};
use crate::profile::Spec;

const REFUSED: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;

const ATTRIBUTES: [(ze_memory_access_attribute_t, Protection); 3] = [
    (ZE_MEMORY_ACCESS_ATTRIBUTE_NONE, Protection::None),
    (ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY, Protection::ReadOnly),
    (ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE, Protection::ReadWrite),
];

fn protection(call: &mut Call, access: ze_memory_access_attribute_t) -> Outcome<Protection> {
    let found = ATTRIBUTES.into_iter().find(|&(known, _)| known == access);
    let problem = || format!("`access` is {access:?}");
    found.map(|it| it.1).ok_or_else(|| call.invalid(ZE_RESULT_ERROR_INVALID_ENUMERATION, problem()))
}

fn check_size(call: &mut Call, size: usize, page: usize) -> Outcome {
    if size > 0 && size.is_multiple_of(page) {
        return Ok(());
    }
    let problem = format!("the size is {size}, not one or more pages of {}", Bytes(page));
    Err(call.invalid(ZE_RESULT_ERROR_UNSUPPORTED_SIZE, problem))
}

/// The reservation that a call's `size` bytes at `start` lie in, and those bytes.
fn reserved(
    call: &mut Call,
    context: ze_context_handle_t,
    start: Address,
    size: usize,
) -> Outcome<(Key<Reservation>, Range<usize>)> {
    let (context, start) = (call.context(context)?, start.required(call)?);
    check_size(call, size, PAGE)?;
    let Some(reservation) = call.reservation_at(start) else {
        return Err(match freed_reservation(call, start) {
            Some(id) if !call.check_usable(id) => REFUSED,
            _ => call.invalid(REFUSED, "the address is not reserved"),
        });
    };
    call.check_context(reservation.id, context.id);
    if !start.is_multiple_of(PAGE) {
        let problem = "the address is not the start of a page";
        return Err(call.invalid(ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, problem));
    }
    if size > call[reservation].range().end - start {
        return Err(call.invalid(REFUSED, "the range runs past the end of its reservation"));
    }
    Ok((reservation, start..start + size))
}

fn freed_reservation(state: &State, address: usize) -> Option<Id> {
    let owner = state.space.at(address)?.owner;
    (owner.kind() == Some(Reservation::KIND) && state.objects.get(owner).is_none()).then_some(owner)
}

pub(crate) fn zeVirtualMemQueryPageSize(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    _size: usize,
    out: Out<usize>,
) -> Outcome {
    call.context(context)?;
    call.device(device)?;
    out.answer(call, Spec::PAGE_SIZE)
}

/// The start is only a wish, and a program has to cope with another.
pub(crate) fn zeVirtualMemReserve(
    call: &mut Call,
    context: ze_context_handle_t,
    _start: Address,
    size: usize,
    out: Out<*mut c_void>,
) -> Outcome {
    let (context, out) = (call.context(context)?, out.required(call)?);
    check_size(call, size, PAGE)?;
    let Some(block) = Block::untouched(size, Spec::PAGE_SIZE) else {
        return Err(
            call.fail(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "the system has no such addresses")
        );
    };
    out.set_address(call.reserve(context.id, block)?);
    Ok(())
}

pub(crate) fn zeVirtualMemFree(
    call: &mut Call,
    context: ze_context_handle_t,
    start: Address,
    size: usize,
) -> Outcome {
    let (context, start) = (call.context(context)?, start.required(call)?);
    if let Some(id) = freed_reservation(call, start) {
        return Err(call.destroyed_twice(id, REFUSED));
    }
    let found = call.reservation_at(start);
    let Some(reservation) =
        found.filter(|&it| call[it].range() == (start..start.wrapping_add(size)))
    else {
        let mut draft = call.misuse(Rule::InvalidFree, "the range is not a whole reservation");
        if let Some(reservation) = found {
            draft = call.with_life(draft, reservation.id);
        }
        return Err(
            call.refuse(draft.help("pass the address and the size that were reserved"), REFUSED)
        );
    };
    call.check_context(reservation.id, context.id);
    call.end_reservation(reservation)
}

pub(crate) fn zeVirtualMemMap(
    call: &mut Call,
    context: ze_context_handle_t,
    start: Address,
    size: usize,
    physical: ze_physical_mem_handle_t,
    offset: usize,
    access: ze_memory_access_attribute_t,
) -> Outcome {
    let physical = physical_in(call, context, physical)?;
    let page = page_size(call[physical].device);
    check_size(call, size, page)?;
    let protection = protection(call, access)?;
    let (reservation, range) = reserved(call, context, start, size)?;
    if !range.start.is_multiple_of(page) || !offset.is_multiple_of(page) {
        let problem = format!("the address or the offset is not a multiple of {}", Bytes(page));
        return Err(call.invalid(ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, problem));
    }
    if offset.saturating_add(size) > call[physical].file.size {
        return Err(call.invalid(REFUSED, "the range runs past the end of the physical memory"));
    }
    if call.space.touching(range.clone()).any(|it| it.mapping.is_some() && it.freed.is_none()) {
        return Err(call.invalid(REFUSED, "part of the range is already mapped"));
    }
    let mapped = call.map_pages(reservation, range, (physical, offset), protection);
    mapped.map_err(|error| call.lacks_resources(&error))
}

/// As on Intel's driver, pages that are not mapped are passed over.
pub(crate) fn zeVirtualMemUnmap(
    call: &mut Call,
    context: ze_context_handle_t,
    start: Address,
    size: usize,
) -> Outcome {
    let (reservation, range) = reserved(call, context, start, size)?;
    call.unmap_pages(reservation, range, "unmapped at");
    Ok(())
}

pub(crate) fn zeVirtualMemSetAccessAttribute(
    call: &mut Call,
    context: ze_context_handle_t,
    start: Address,
    size: usize,
    access: ze_memory_access_attribute_t,
) -> Outcome {
    let protection = protection(call, access)?;
    let (reservation, range) = reserved(call, context, start, size)?;
    // Commands that were submitted under the old attribute keep it.
    call.run_users_of(reservation.id);
    call.space.split_around(range.clone());
    call.space.within_mut(range).for_each(|region| region.protection = protection);
    Ok(())
}

pub(crate) fn zeVirtualMemGetAccessAttribute(
    call: &mut Call,
    context: ze_context_handle_t,
    start: Address,
    size: usize,
    access: Out<ze_memory_access_attribute_t>,
    alike: Out<usize>,
) -> Outcome {
    let (_, range) = reserved(call, context, start, size)?;
    let first = call.space.at(range.start).map_or(Protection::None, |region| region.protection);
    let other = call.space.touching(range.clone()).find(|region| region.protection != first);
    let end = other.map_or(range.end, |region| region.base());
    let attribute = ATTRIBUTES.into_iter().find(|&(_, known)| known == first);
    access.answer(call, attribute.map(|it| it.0).unwrap_or_default())?;
    alike.answer(call, end - range.start)
}

fn page_size(device: Option<Device>) -> usize {
    if device.is_some() { Spec::PAGE_SIZE } else { PAGE }
}

fn physical_in(
    call: &mut Call,
    context: ze_context_handle_t,
    handle: ze_physical_mem_handle_t,
) -> Outcome<Key<Physical>> {
    let (context, physical) = (call.context(context)?, call.find::<Physical>(handle)?);
    call.check_context(physical.id, context.id);
    Ok(physical)
}

pub(crate) fn zePhysicalMemCreate(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_physical_mem_desc_t>,
    out: Out<ze_physical_mem_handle_t>,
) -> Outcome {
    let context = call.context(context)?;
    let (ze_physical_mem_desc_t { flags, size, .. }, out) =
        (desc.descriptor(call)?, out.required(call)?);
    call.check_range("flags", flags, 0b11)?;
    let is_on_device = flags & ZE_PHYSICAL_MEM_FLAG_ALLOCATE_ON_HOST == 0;
    let device = is_on_device.then(|| call.device_in(context, device)).transpose()?;
    check_size(call, size, page_size(device))?;
    device.map(|device| call.make_room(device.root, size)).transpose()?;
    let contents = if is_on_device { Contents::DeviceMemory } else { Contents::HostMemory };
    let file = SharedFile::new(contents, size).map_err(|error| call.lacks_resources(&error))?;
    let physical =
        call.create(context, Physical { file: Arc::new(file), device, ranges: Vec::new() })?;
    device.into_iter().for_each(|device| call.space.charge(device.root, size as i64));
    out.set(physical.handle());
    Ok(())
}

/// Intel's driver frees the memory at once, so pages that it is still mapped at become unusable.
pub(crate) fn zePhysicalMemDestroy(
    call: &mut Call,
    context: ze_context_handle_t,
    physical: ze_physical_mem_handle_t,
) -> Outcome {
    let context = call.context(context)?;
    let physical = call.find_to_destroy::<Physical>(physical)?;
    call.check_context(physical.id, context.id);
    let ranges = std::mem::take(&mut call[physical].ranges);
    for base in Vec::from_iter(ranges.iter().flat_map(|range| call.pages_of(physical.id, range))) {
        call.reservation_at(base).into_iter().for_each(|it| call.run_users_of(it.id));
        if let Some((user, _)) = call.unseen_user(base) {
            let message =
                format!("physical memory was destroyed while {} may still use it", user.work.what);
            let draft =
                Draft::new(Rule::DestroyInFlight, message).site("destroyed at", call.here());
            let draft = call.with_life(draft, physical.id);
            call.report_in_flight(
                draft.help(format!("wait for {} first", user.work.stream)),
                &user,
            );
        }
        call.withdraw_pages(base);
    }
    let (device, size) = (call[physical].device, call[physical].file.size);
    device.into_iter().for_each(|device| call.space.charge(device.root, -(size as i64)));
    call.remove(physical.id).map(drop)
}

pub(crate) fn zePhysicalMemGetProperties(
    call: &mut Call,
    context: ze_context_handle_t,
    physical: ze_physical_mem_handle_t,
    out: Out<ze_physical_mem_properties_t>,
) -> Outcome {
    let physical = physical_in(call, context, physical)?;
    let (id, size) = (call.object(physical).born, call[physical].file.size as u64);
    out.describe(call, ze_physical_mem_properties_t { id, size, ..Default::default() }).map(drop)
}
