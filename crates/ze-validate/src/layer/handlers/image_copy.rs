//! Copies between images, and between an image and memory.

use super::copy::copy_rows;
use super::image::image_in;
use super::prelude::*;
use crate::tracker::{Image, Rows, Shape};

type Region = In<ze_image_region_t>;

fn whole() -> Region {
    In::nested(std::ptr::null(), "pRegion")
}

/// Makes `command` a user of an image, and returns its shape and the rows of `region`.
///
/// An image whose bytes are not followed has none, and neither has a region that leaves the image.
fn image_operand(
    call: &mut Call<impl Driver>,
    command: &mut Command,
    list: Key<List>,
    (image, region): (ze_image_handle_t, Region),
) -> Outcome<Option<(Shape, Rows)>> {
    let placement = call.tracker.objects[list].placement;
    let image = image_in(call, placement.context, image)?;
    let Image { shape, base, viewed, .. } = call.tracker.objects[image];
    regions::check_peer_access(call, placement.device, base)?;
    command.uses.extend(viewed.into_iter().chain([image.id]));
    let region = region.optional();
    region.map(|region| call.judge(Step::ImageRegion { image, region })).transpose()?;
    Ok(shape.and_then(|shape| Some((shape, shape.rows(base, region)?))))
}

pub fn zeCommandListAppendImageCopy(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    to: ze_image_handle_t,
    from: ze_image_handle_t,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    zeCommandListAppendImageCopyRegion(call, list, to, from, whole(), whole(), signal, count, waits)
}

pub fn zeCommandListAppendImageCopyRegion(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    to: ze_image_handle_t,
    from: ze_image_handle_t,
    to_region: Region,
    from_region: Region,
    signal: ze_event_handle_t,
    count: u32,
    waits: In<ze_event_handle_t>,
) -> Outcome {
    let list = submit::open_list(call, list)?;
    let mut command = Command::new("an image copy", call.here(), Operation::Nothing);
    let to = image_operand(call, &mut command, list, (to, to_region))?;
    let from = image_operand(call, &mut command, list, (from, from_region))?;
    if let Some(((to_shape, to), (from_shape, from))) = to.zip(from) {
        command.is_faulty = call.judge(Step::CopyImage { to: to_shape, from: from_shape })?;
        copy_rows(call, &mut command, to, from)?;
    }
    submit::append(call, list, command, Events(signal, count, waits))
}

/// The side of a copy that is not an image. A pitch of 0 means that there is no padding.
struct Pitched {
    access: Access,
    address: Address,
    row_pitch: u32,
    slice_pitch: u32,
}

/// Intel's driver takes any pitches.
fn check_pitches(call: &mut Call<impl Driver>, shape: Shape, memory: Rows, given: [u32; 2]) {
    let Rows { width, height, depth, pitch, slice_pitch, .. } = memory;
    let (problem, is_harmless) = match (shape.kind, given) {
        _ if height > 1 && pitch < width => {
            (format!("rows of {width} bytes are only {pitch} apart"), false)
        }
        _ if depth > 1 && slice_pitch < pitch * height => {
            (format!("slices of {} bytes are only {slice_pitch} apart", pitch * height), false)
        }
        (ZE_IMAGE_TYPE_1D, [1..=u32::MAX, _]) => {
            ("the row pitch of a 1D image is not 0".to_owned(), true)
        }
        (ZE_IMAGE_TYPE_1D | ZE_IMAGE_TYPE_2D, [_, 1..=u32::MAX]) => {
            ("the slice pitch of a 1D or 2D image is not 0".to_owned(), true)
        }
        _ => return,
    };
    let finding = call.misuse(Rule::InvalidArgument, problem);
    if is_harmless {
        call.note(finding.warning());
    } else {
        call.note(finding.help("give the pitches in bytes, or 0 where there is no padding"));
        call.contain();
    }
}

fn append_transfer(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    image: (ze_image_handle_t, Region),
    Pitched { access, address, row_pitch, slice_pitch }: Pitched,
    events: Events,
) -> Outcome {
    let (list, start) = (submit::open_list(call, list)?, address.required(call)?);
    let mut command = Command::new("an image copy", call.here(), Operation::Nothing);
    let Some((shape, pixels)) = image_operand(call, &mut command, list, image)? else {
        return submit::append(call, list, command, events);
    };
    let or = |given: u32, packed| if given == 0 { packed } else { given as usize };
    let mut pitch = or(row_pitch, pixels.width);
    if shape.kind == ZE_IMAGE_TYPE_1DARRAY {
        // Each row is a layer, and layers are a slice pitch apart.
        pitch = or(slice_pitch, pitch);
    }
    let memory =
        Rows { start, pitch, slice_pitch: or(slice_pitch, pitch * pixels.height), ..pixels };
    check_pitches(call, shape, memory, [row_pitch, slice_pitch]);
    command.is_faulty = call.is_contained();
    let placement = call.tracker.objects[list].placement;
    regions::operand(call, &mut command, placement, (access, start, memory.span()))?;
    let (to, from) = if access == Access::Write { (memory, pixels) } else { (pixels, memory) };
    copy_rows(call, &mut command, to, from)?;
    submit::append(call, list, command, events)
}

pub fn zeCommandListAppendImageCopyToMemory(
    call: &mut Call<impl Driver>,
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

pub fn zeCommandListAppendImageCopyToMemoryExt(
    call: &mut Call<impl Driver>,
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

pub fn zeCommandListAppendImageCopyFromMemory(
    call: &mut Call<impl Driver>,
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

pub fn zeCommandListAppendImageCopyFromMemoryExt(
    call: &mut Call<impl Driver>,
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
