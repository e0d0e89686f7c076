//! Which images and samplers there can be, and their properties.

use ze_validate::tracker::{Image, Shape};

use super::prelude::*;

/// Fails, with no finding, as a device without images does.
fn require_images(call: &mut Call) -> Outcome {
    if call.driver.spec().has_images {
        return Ok(());
    }
    Err(call.fail(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "this device has no images or samplers"))
}

pub(crate) fn zeImageGetProperties(
    call: &mut Call,
    _: DeviceIndex,
    _: Address,
    out: Out<ze_image_properties_t>,
) -> Outcome {
    require_images(call)?;
    let filters = ZE_IMAGE_SAMPLER_FILTER_FLAG_POINT | ZE_IMAGE_SAMPLER_FILTER_FLAG_LINEAR;
    describe(call, out, ze_image_properties_t { samplerFilterFlags: filters, ..Default::default() })
        .map(drop)
}

/// The checker asks for its pixels afterwards.
pub(crate) fn zeImageCreate(
    call: &mut Call,
    _: ze_context_handle_t,
    _: DeviceIndex,
    desc: In<ze_image_desc_t>,
    _: Address,
) -> Outcome {
    require_images(call)?;
    let ze_image_desc_t { pNext, format, .. } = desc.required(call)?;
    let chain = Chain::of(pNext);
    refuse_chain::<ze_external_memory_import_fd_t>(call, chain, "imported memory")?;
    refuse_chain::<ze_image_pitched_exp_desc_t>(
        call,
        chain,
        "images in the program's allocations",
    )?;
    let planar = || {
        lacks(
            call,
            format.layout.name().unwrap_or_default(),
            ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT,
        )
    };
    Shape::pixel_size(format.layout).map(drop).ok_or_else(planar)
}

pub(crate) fn zeImageViewCreateExt(
    call: &mut Call,
    context: ze_context_handle_t,
    device: DeviceIndex,
    desc: In<ze_image_desc_t>,
    _: ze_image_handle_t,
    out: Address,
) -> Outcome {
    zeImageCreate(call, context, device, desc, out)
}

pub(crate) use zeImageViewCreateExt as zeImageViewCreateExp;

pub(crate) fn zeImageGetMemoryPropertiesExp(
    call: &mut Call,
    image: ze_image_handle_t,
    out: Out<ze_image_memory_properties_exp_t>,
) -> Outcome {
    let shape = tracked::<Image>(call, image)?.shape.ok_or(GONE)?;
    let properties = ze_image_memory_properties_exp_t {
        size: shape.size() as u64,
        rowPitch: shape.row_pitch() as u64,
        slicePitch: shape.slice_pitch() as u64,
        ..Default::default()
    };
    describe(call, out, properties).map(drop)
}

pub(crate) fn zeImageGetAllocPropertiesExt(
    call: &mut Call,
    _: ze_context_handle_t,
    image: ze_image_handle_t,
    out: Out<ze_image_allocation_ext_properties_t>,
) -> Outcome {
    let id = call.tracker.objects.get(id_of(image)?).ok_or(GONE)?.born;
    describe(call, out, ze_image_allocation_ext_properties_t { id, ..Default::default() }).map(drop)
}

pub(crate) fn zeSamplerCreate(
    call: &mut Call,
    _: ze_context_handle_t,
    _: DeviceIndex,
    _: Address,
    _: Address,
) -> Outcome {
    require_images(call)
}
