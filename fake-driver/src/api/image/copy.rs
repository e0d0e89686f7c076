//! Copies between images, and between an image and memory.

use super::{Image, Shape};
use crate::api::prelude::*;
use crate::api::{Events, List, Rows};
use crate::engine::Command;
use crate::memory::Access;

type Region = In<ze_image_region_t>;

fn whole() -> Region {
    In::nested(std::ptr::null(), "pRegion")
}

/// Makes `command` a user of an image, and returns its shape and the rows of `region`.
///
/// A region that leaves the image is a finding and has no rows. Intel's driver accepts it.
fn image_operand(
    call: &mut Call,
    command: &mut Command,
    list: Key<List>,
    (image, region): (ze_image_handle_t, Region),
) -> Outcome<(Shape, Option<Rows>)> {
    let engine = call[list].engine;
    let image = call.image_for(engine.context, engine.device, image)?;
    let Image { shape, base, viewed, .. } = call[image];
    command.uses.extend(viewed.into_iter().chain([image.id]));
    let region = region.optional();
    let rows = shape.rows(base, region);
    if let (None, Some(it)) = (rows, region) {
        let (origin, size) =
            ([it.originX, it.originY, it.originZ], [it.width, it.height, it.depth]);
        let note = format!("it names {size:?} pixels at {origin:?}, of {:?}", shape.extent);
        let draft = call.misuse(Rule::OutOfBounds, "the region runs past the edge of an image");
        let draft = call.with_life(draft, image.id).note(note);
        call.report(draft.help("check the origin and the size, which are in pixels"));
    }
    Ok((shape, rows))
}

fn append_rows(
    call: &mut Call,
    list: Key<List>,
    mut command: Command,
    rows: Option<(Rows, Rows)>,
    events: Events,
) -> Outcome {
    if let Some((to, from)) = rows {
        command = command.action(move |bus| to.copy_from(from, bus));
    }
    call.append(list, command, events)
}

pub(crate) fn zeCommandListAppendImageCopy(
    call: &mut Call,
    list: ze_command_list_handle_t,
    to: ze_image_handle_t,
    from: ze_image_handle_t,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    zeCommandListAppendImageCopyRegion(call, list, to, from, whole(), whole(), signal, count, waits)
}

pub(crate) fn zeCommandListAppendImageCopyRegion(
    call: &mut Call,
    list: ze_command_list_handle_t,
    to: ze_image_handle_t,
    from: ze_image_handle_t,
    to_region: Region,
    from_region: Region,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let list = call.open_list(list)?;
    let mut command = Command::new("an image copy", call.here());
    let (_, to) = image_operand(call, &mut command, list, (to, to_region))?;
    let (_, from) = image_operand(call, &mut command, list, (from, from_region))?;
    let rows = to.zip(from).filter(|&(to, from)| call.check_regions(to, from));
    append_rows(call, list, command, rows, Events(signal, count, waits))
}

/// The side of a copy that is not an image. A pitch of 0 means that there is no padding.
struct Pitched {
    access: Access,
    address: Address,
    row_pitch: u32,
    slice_pitch: u32,
}

fn append_transfer(
    call: &mut Call,
    list: ze_command_list_handle_t,
    image: (ze_image_handle_t, Region),
    Pitched { access, address, row_pitch, slice_pitch }: Pitched,
    events: Events,
) -> Outcome {
    let (list, start) = (call.open_list(list)?, address.required(call)?);
    let mut command = Command::new("an image copy", call.here());
    let (shape, pixels) = image_operand(call, &mut command, list, image)?;
    let Some(pixels) = pixels else { return call.append(list, command, events) };
    let or = |given: u32, packed| if given == 0 { packed } else { given as usize };
    let mut pitch = or(row_pitch, pixels.width);
    if shape.kind == ZE_IMAGE_TYPE_1DARRAY {
        // Each row is a layer, and layers are a slice pitch apart.
        pitch = or(slice_pitch, pitch);
    }
    let memory =
        Rows { start, pitch, slice_pitch: or(slice_pitch, pitch * pixels.height), ..pixels };
    call.list_operand(&mut command, list, access, start, memory.span());
    let (to, from) = if access == Access::Write { (memory, pixels) } else { (pixels, memory) };
    let rows = (!command.is_faulty && call.check_regions(to, from)).then_some((to, from));
    append_rows(call, list, command, rows, events)
}

pub(crate) fn zeCommandListAppendImageCopyToMemory(
    call: &mut Call,
    list: ze_command_list_handle_t,
    to: Address,
    from: ze_image_handle_t,
    region: Region,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    zeCommandListAppendImageCopyToMemoryExt(
        call, list, to, from, region, 0, 0, signal, count, waits,
    )
}

pub(crate) fn zeCommandListAppendImageCopyToMemoryExt(
    call: &mut Call,
    list: ze_command_list_handle_t,
    address: Address,
    from: ze_image_handle_t,
    region: Region,
    row_pitch: u32,
    slice_pitch: u32,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let memory = Pitched { access: Access::Write, address, row_pitch, slice_pitch };
    append_transfer(call, list, (from, region), memory, Events(signal, count, waits))
}

pub(crate) fn zeCommandListAppendImageCopyFromMemory(
    call: &mut Call,
    list: ze_command_list_handle_t,
    to: ze_image_handle_t,
    from: Address,
    region: Region,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    zeCommandListAppendImageCopyFromMemoryExt(
        call, list, to, from, region, 0, 0, signal, count, waits,
    )
}

pub(crate) fn zeCommandListAppendImageCopyFromMemoryExt(
    call: &mut Call,
    list: ze_command_list_handle_t,
    to: ze_image_handle_t,
    address: Address,
    region: Region,
    row_pitch: u32,
    slice_pitch: u32,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let memory = Pitched { access: Access::Read, address, row_pitch, slice_pitch };
    append_transfer(call, list, (to, region), memory, Events(signal, count, waits))
}
