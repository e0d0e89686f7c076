//! Images, their views, and samplers.

use super::prelude::*;
use crate::layer::abi::check_output;
use crate::layer::driver::ImageLimits;
use crate::layer::regions::Users;
use crate::tracker::{Device, Image, MemoryKind, Sampler, Shape};

/// Checks a descriptor against the device's limits. `None` if its bytes cannot be followed.
fn read_shape(
    call: &mut Call<impl Driver>,
    device: Device,
    desc: In<ze_image_desc_t>,
) -> Outcome<Option<Shape>> {
    let desc = descriptor(call, desc)?;
    let Some(limits) = call.driver.limits(device).images else { return Ok(None) };
    check_range(call, "flags", desc.flags, 0b11)?;
    check_range(call, "format.type", desc.format.type_.0, ZE_IMAGE_FORMAT_TYPE_FLOAT.0)?;
    let ze_image_format_t { x, y, z, w, .. } = desc.format;
    check_range(call, "swizzle", x.max(y).max(z).max(w).0, ZE_IMAGE_FORMAT_SWIZZLE_D.0)?;
    if desc.miplevels > 1 && !Chain::of(desc.pNext).has::<ze_image_bindless_exp_desc_t>() {
        let problem = format!("`miplevels` is {}, and has to be 0", desc.miplevels);
        call.note(call.misuse(Rule::InvalidArgument, problem).warning());
    }
    if desc.format.layout.name().is_none() {
        let problem = format!("`format.layout` is {}", desc.format.layout.0);
        return Err(reject(call, ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT, problem));
    }
    let ImageLimits { buffer, line, plane, volume, layers } = limits;
    let [height, depth, levels] = [desc.height, desc.depth, desc.arraylevels.max(1)].map(u64::from);
    let (extent, most) = match desc.type_ {
        ZE_IMAGE_TYPE_BUFFER => ([desc.width, 1, 1], [buffer, 1, 1]),
        ZE_IMAGE_TYPE_1D => ([desc.width, 1, 1], [line, 1, 1]),
        ZE_IMAGE_TYPE_1DARRAY => ([desc.width, levels, 1], [line, layers, 1]),
        ZE_IMAGE_TYPE_2D => ([desc.width, height, 1], [plane, plane, 1]),
        ZE_IMAGE_TYPE_2DARRAY => ([desc.width, height, levels], [plane, plane, layers]),
        ZE_IMAGE_TYPE_3D => ([desc.width, height, depth], [volume; 3]),
        other => {
            return Err(reject(
                call,
                ZE_RESULT_ERROR_INVALID_ENUMERATION,
                format!("`type` is {other:?}"),
            ));
        }
    };
    if extent.iter().zip(most).any(|(size, most)| !(1..=most).contains(size)) {
        let problem = format!("the image has {extent:?} pixels, not from 1 up to {most:?}");
        return Err(reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    let (kind, format, extent) = (desc.type_, desc.format, extent.map(|size| size as usize));
    Ok(Shape::pixel_size(format.layout).map(|pixel| Shape { kind, format, pixel, extent }))
}

/// An image that a call uses in `context`. A view needs its image to be alive.
pub(super) fn image_in<D: Driver>(
    call: &mut Call<D>,
    context: Id,
    handle: ze_image_handle_t,
) -> Outcome<Key<Image>> {
    let image = handles::find_in::<Image, D>(call, handle, context)?;
    let viewed = call.tracker.objects[image].viewed;
    match viewed {
        Some(viewed) if !handles::check_alive(call, viewed)? => {
            Err(ZE_RESULT_ERROR_INVALID_NULL_HANDLE)
        }
        _ => Ok(image),
    }
}

/// The three handles of a call about one image.
fn image_on(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    image: ze_image_handle_t,
) -> Outcome<(Id, Key<Image>)> {
    let context = handles::context(call, context)?;
    let (device, image) =
        (handles::device_in(call, context, device)?, image_in(call, context, image)?);
    call.judge(Step::UseOn { id: image.id, device }).map(|_| (context, image))
}

pub fn zeImageCreate<D: Driver>(
    call: &mut Call<D>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_image_desc_t>,
    out: Out<ze_image_handle_t>,
) -> Outcome {
    let context = handles::context(call, context)?;
    let device = handles::device_in(call, context, device)?;
    let (shape, out) = (read_shape(call, device, desc)?, out.required(call)?);
    objects::check_cap(call, ObjectKind::Image)?;
    call.forward()?;
    let (size, desc) = (shape.map_or(1, Shape::size), desc.required(call)?);
    let base = D::place_image(call, &desc, device, size)?;
    let image =
        objects::adopt(call, out, Some(context), Image { shape, device, base, viewed: None });
    regions::add(call, image.id, base..base + size, (MemoryKind::Device, Some(device)));
    Ok(())
}

pub fn zeImageViewCreateExt(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_image_desc_t>,
    image: ze_image_handle_t,
    out: Out<ze_image_handle_t>,
) -> Outcome {
    let (context, image) = image_on(call, context, device, image)?;
    let Image { shape: whole, device, base, viewed } = call.tracker.objects[image];
    let (shape, out) = (whole.and(read_shape(call, device, desc)?), out.required(call)?);
    if let Some((size, most)) = shape.zip(whole).map(|(view, whole)| (view.size(), whole.size()))
        && size > most
    {
        let problem = format!("the view has {size} bytes, of {most}");
        return Err(reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    // The image may be destroyed first, which only disables the view.
    let view = Image { shape, device, base, viewed: viewed.or(Some(image.id)) };
    objects::create(call, out, Some(context), view).map(drop)
}

pub use zeImageViewCreateExt as zeImageViewCreateExp;

pub fn zeImageDestroy<D: Driver>(call: &mut Call<D>, image: ze_image_handle_t) -> Outcome {
    let image = objects::judge_destroy::<Image, D>(call, image)?;
    let Image { base, viewed, .. } = call.tracker.objects[image];
    let busy = call.tracker.unseen_use(image.id).and(call.tracker.regions.at(base));
    let users = busy.map_or(Users::Seen, |region| Users::pending(call, region));
    call.forward()?;
    objects::remove(call, image.id)?;
    if viewed.is_none() {
        regions::end(call, image.id, base, users);
    }
    Ok(())
}

pub fn zeImageGetAllocPropertiesExt<D: Driver>(
    call: &mut Call<D>,
    context: ze_context_handle_t,
    image: ze_image_handle_t,
    out: In<ze_image_allocation_ext_properties_t>,
) -> Outcome {
    let context = handles::context(call, context)?;
    handles::find_in::<Image, D>(call, image, context)?;
    check_output(call, out.cast(), ze_image_allocation_ext_properties_t::STYPE)?;
    call.forward()
}

/// A command makes the images that it names resident, and a kernel can reach no others.
pub fn zeContextMakeImageResident(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    image: ze_image_handle_t,
) -> Outcome {
    image_on(call, context, device, image)?;
    call.forward()
}

pub fn zeContextEvictImage(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    image: ze_image_handle_t,
) -> Outcome {
    let (_, image) = image_on(call, context, device, image)?;
    call.judge(Step::EvictImage(image.id))?;
    call.forward()
}

pub fn zeSamplerCreate(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_sampler_desc_t>,
    out: Out<ze_sampler_handle_t>,
) -> Outcome {
    let context = handles::context(call, context)?;
    let device = handles::device_in(call, context, device)?;
    let (desc, out) = (descriptor(call, desc)?, out.required(call)?);
    let (address_mode, filter_mode) = (desc.addressMode, desc.filterMode);
    check_range(call, "addressMode", address_mode.0, ZE_SAMPLER_ADDRESS_MODE_MIRROR.0)?;
    check_range(call, "filterMode", filter_mode.0, ZE_SAMPLER_FILTER_MODE_LINEAR.0)?;
    let sampler =
        Sampler { device, address_mode, filter_mode, is_normalized: desc.isNormalized != 0 };
    objects::create(call, out, Some(context), sampler).map(drop)
}

pub fn zeSamplerDestroy<D: Driver>(call: &mut Call<D>, sampler: ze_sampler_handle_t) -> Outcome {
    objects::destroy::<Sampler, D>(call, sampler).map(drop)
}
