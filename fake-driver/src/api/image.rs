//! Which images and samplers there can be, and their properties.

use ze_validate::tracker::{Image, Shape};

use super::external::{check_export, export};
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
    desc: In<ze_image_desc_t>,
    out: Out<ze_image_properties_t>,
) -> Outcome {
    require_images(call)?;
    let filters = ZE_IMAGE_SAMPLER_FILTER_FLAG_POINT | ZE_IMAGE_SAMPLER_FILTER_FLAG_LINEAR;
    let is_known = Shape::pixel_size(desc.required(call)?.format.layout).is_some();
    let properties = ze_image_properties_t { samplerFilterFlags: filters, ..Default::default() };
    describe(call, out, properties)?.update(|it: &mut ze_image_format_support_ext_properties_t| {
        it.supported = is_known.into();
    });
    Ok(())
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
    check_export(call, chain)?;
    if chain.find::<ze_srgb_ext_desc_t>().is_some_and(|desc| desc.sRGB != 0) {
        return Err(lacks(call, "sRGB images", ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT));
    }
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
    let chain =
        describe(call, out, ze_image_allocation_ext_properties_t { id, ..Default::default() })?;
    export(call, chain, tracked::<Image>(call, image)?.base)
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

/// Whether OpenCL has a name for the channels of `format`, without which a kernel cannot take it.
fn suits_kernels(format: ze_image_format_t) -> bool {
    let is_fraction =
        matches!(format.type_, ZE_IMAGE_FORMAT_TYPE_UNORM | ZE_IMAGE_FORMAT_TYPE_SNORM);
    let name = format.layout.name().unwrap_or_default();
    match name.trim_start_matches("ZE_IMAGE_FORMAT_LAYOUT_") {
        "8" | "8_8" | "8_8_8" | "8_8_8_8" => format.type_ != ZE_IMAGE_FORMAT_TYPE_FLOAT,
        "16" | "16_16" | "16_16_16" | "16_16_16_16" => true,
        "32" | "32_32" | "32_32_32" | "32_32_32_32" => !is_fraction,
        "10_10_10_2" | "5_6_5" | "5_5_5_1" => format.type_ == ZE_IMAGE_FORMAT_TYPE_UNORM,
        video => matches!(video, "NV12" | "YUYV" | "VYUY" | "YVYU" | "UYVY"),
    }
}

/// Programs try formats to learn which a kernel can take, so a refusal is no finding.
pub(crate) fn accept_as_argument(call: &mut Call, image: &Image) -> Outcome {
    match image.shape {
        Some(Shape { format, .. }) if !suits_kernels(format) => {
            let cause = format!("no kernel can take {:?} with {:?}", format.layout, format.type_);
            Err(call.fail(ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT, &cause))
        }
        _ => Ok(()),
    }
}
