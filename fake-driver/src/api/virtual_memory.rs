//! Virtual and physical memory.
//!
//! Reserved pages stay accessible to the host, mapped or not, so that no mistake crashes the program.

use ze_validate::tracker::{Physical, Protection};

use super::external::{check_export, export, import_file};
use super::memory::make_room;
use super::prelude::*;
use crate::memory::{Block, Place};

pub(crate) fn zeVirtualMemQueryPageSize(
    call: &mut Call,
    _: ze_context_handle_t,
    _: DeviceIndex,
    _size: usize,
    out: Out<usize>,
) -> Outcome {
    out.answer(call, Spec::PAGE_SIZE)
}

/// The start is only a wish, and a program has to cope with another.
pub(crate) fn zeVirtualMemReserve(
    call: &mut Call,
    _: ze_context_handle_t,
    _start: Address,
    size: usize,
    out: Out<*mut c_void>,
) -> Outcome {
    let block = Block::in_pages(size, Spec::PAGE_SIZE).or_else(|| {
        // Reservations that were freed may be in the way.
        let state = &mut **call;
        state.driver.memory.empty_quarantine(&mut state.tracker.regions);
        Block::in_pages(size, Spec::PAGE_SIZE)
    });
    let Some(block) = block else {
        return Err(
            call.fail(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "the system has no such addresses")
        );
    };
    // Addresses count against no budget.
    out.set_address(call.driver.memory.add(block.into(), Place::Host));
    Ok(())
}

pub(crate) fn zeVirtualMemMap(
    call: &mut Call,
    _: ze_context_handle_t,
    start: Address,
    size: usize,
    physical: ze_physical_mem_handle_t,
    offset: usize,
    _: ze_memory_access_attribute_t,
) -> Outcome {
    let (memory, pages) = (&call.driver.memory, call.tracker.regions.at(start.value).ok_or(GONE)?);
    let (block, file) =
        memory.block_of(&call.tracker, pages).zip(memory.physical(id_of(physical)?)).ok_or(GONE)?;
    let mapped = block.share(start.value..start.value + size, file, offset);
    mapped.map_err(|error| lacks_resources(call, &error))
}

pub(crate) fn zeVirtualMemGetAccessAttribute(
    call: &mut Call,
    _: ze_context_handle_t,
    start: Address,
    size: usize,
    access: Out<ze_memory_access_attribute_t>,
    alike: Out<usize>,
) -> Outcome {
    let (regions, range) = (&call.tracker.regions, start.value..start.value + size);
    let first = regions.at(range.start).map_or(Protection::None, |region| region.protection);
    let other = regions.touching(range.clone()).find(|region| region.protection != first);
    let attribute = Protection::ATTRIBUTES.into_iter().find(|&(_, known)| known == first);
    access.set(attribute.map(|(attribute, _)| attribute).unwrap_or_default());
    alike.set(other.map_or(range.end, |region| region.base()) - range.start);
    Ok(())
}

pub(crate) fn zePhysicalMemCreate(
    call: &mut Call,
    _: ze_context_handle_t,
    device: DeviceIndex,
    desc: In<ze_physical_mem_desc_t>,
    _: Address,
) -> Outcome {
    let ze_physical_mem_desc_t { flags, size, pNext, .. } = desc.required(call)?;
    check_export(call, Chain::of(pNext))?;
    let imported = Chain::of(pNext).find().map(|it| import_file(call, it, size)).transpose()?;
    let is_on_host = flags & ZE_PHYSICAL_MEM_FLAG_ALLOCATE_ON_HOST != 0;
    let place = if is_on_host { Place::Host } else { Place::Device(device.root) };
    make_room(call, place, size)?;
    let id = call.tracker.objects.next_id(ObjectKind::PhysicalMemory);
    let added = call.driver.memory.add_physical(id, place, size, imported);
    added.map_err(|error| lacks_resources(call, &error))
}

pub(crate) fn zePhysicalMemDestroy(
    call: &mut Call,
    _: ze_context_handle_t,
    physical: ze_physical_mem_handle_t,
) -> Outcome {
    id_of(physical).map(|id| call.driver.memory.remove_physical(id))
}

pub(crate) fn zePhysicalMemGetProperties(
    call: &mut Call,
    _: ze_context_handle_t,
    physical: ze_physical_mem_handle_t,
    out: Out<ze_physical_mem_properties_t>,
) -> Outcome {
    let id = call.tracker.objects.get(id_of(physical)?).ok_or(GONE)?.born;
    let size = tracked::<Physical>(call, physical)?.size as u64;
    let chain =
        describe(call, out, ze_physical_mem_properties_t { id, size, ..Default::default() })?;
    export(call, chain, physical.addr())
}
