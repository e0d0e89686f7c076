//! Images, their views, and samplers.

mod argument;
mod copy;
mod shape;

pub(crate) use copy::*;
use shape::Shape;

use super::prelude::*;
use crate::memory::{MemoryKind, Release};

pub(crate) struct Image {
    shape: Shape,
    device: Device,
    /// The address of its pixels, which the program is never told.
    base: usize,
    /// For a view, the image whose pixels those are.
    viewed: Option<Id>,
}

impl Tracked for Image {
    const KIND: ObjectKind = ObjectKind::Image;
}

pub(crate) struct Sampler(ze_spirv::Sampler);

impl Tracked for Sampler {
    const KIND: ObjectKind = ObjectKind::Sampler;
}

impl State {
    /// Fails, with no finding, as a device without images does.
    fn require_images(&mut self) -> Outcome {
        if self.spec().has_images {
            return Ok(());
        }
        Err(self.fail(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "this device has no images or samplers"))
    }

    /// An image that a call uses in `context` and on `device`. A view needs its image to be alive.
    fn image_for(
        &mut self,
        context: Id,
        device: Device,
        handle: ze_image_handle_t,
    ) -> Outcome<Key<Image>> {
        let image = self.find::<Image>(handle)?;
        self[image]
            .viewed
            .map(|id| self.find::<Image>(id.handle::<ze_image_handle_t>()))
            .transpose()?;
        self.check_context(image.id, context);
        if self[image].device.root != device.root {
            self.report_wrong_device(image.id);
        }
        Ok(image)
    }

    /// The three handles of a call about one image.
    fn image_in(
        &mut self,
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        image: ze_image_handle_t,
    ) -> Outcome<Key<Image>> {
        let context = self.context(context)?;
        let device = self.device_in(context, device)?;
        self.image_for(context.id, device, image)
    }
}

pub(crate) fn zeImageGetProperties(
    call: &mut Call,
    device: ze_device_handle_t,
    desc: In<ze_image_desc_t>,
    out: Out<ze_image_properties_t>,
) -> Outcome {
    call.device(device)?;
    desc.descriptor(call)?;
    call.require_images()?;
    let filters = ZE_IMAGE_SAMPLER_FILTER_FLAG_POINT | ZE_IMAGE_SAMPLER_FILTER_FLAG_LINEAR;
    let properties = ze_image_properties_t { samplerFilterFlags: filters, ..Default::default() };
    out.describe(call, properties).map(drop)
}

pub(crate) fn zeImageCreate(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_image_desc_t>,
    out: Out<ze_image_handle_t>,
) -> Outcome {
    let context = call.context(context)?;
    let device = call.device_in(context, device)?;
    let (shape, out) = (Shape::read(call, desc)?, out.required(call)?);
    let block = call.new_block(MemoryKind::Device, Some(device), shape.size(), 0)?;
    let image = call.create(context, Image { shape, device, base: block.base(), viewed: None })?;
    call.map_region(image, block, MemoryKind::Device, Some(device));
    out.set(image.handle());
    Ok(())
}

pub(crate) fn zeImageViewCreateExt(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_image_desc_t>,
    image: ze_image_handle_t,
    out: Out<ze_image_handle_t>,
) -> Outcome {
    let image = call.image_in(context, device, image)?;
    let (shape, out) = (Shape::read(call, desc)?, out.required(call)?);
    let &Image { shape: whole, device, base, viewed } = &call[image];
    if shape.size() > whole.size() {
        let problem = format!("the view has {} bytes, of {}", shape.size(), whole.size());
        return Err(call.invalid(ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    // The image may be destroyed first, which only disables the view.
    let (context, viewed) = (call.context(context)?, viewed.or(Some(image.id)));
    out.set(call.create(context, Image { shape, device, base, viewed })?.handle());
    Ok(())
}

pub(crate) use zeImageViewCreateExt as zeImageViewCreateExp;

pub(crate) fn zeImageDestroy(call: &mut Call, image: ze_image_handle_t) -> Outcome {
    let key = call.find_to_destroy::<Image>(image)?;
    if let Image { base, viewed: None, .. } = call[key] {
        let release =
            if call.unseen_use(key.id).is_some() { call.deferral(base) } else { Release::Idle };
        call.unmap_region(base, release);
    }
    call.destroy::<Image>(image).map(drop)
}

pub(crate) fn zeImageGetMemoryPropertiesExp(
    call: &mut Call,
    image: ze_image_handle_t,
    out: Out<ze_image_memory_properties_exp_t>,
) -> Outcome {
    let image = call.find::<Image>(image)?;
    let shape = call[image].shape;
    let properties = ze_image_memory_properties_exp_t {
        size: shape.size() as u64,
        rowPitch: shape.row_pitch() as u64,
        slicePitch: shape.slice_pitch() as u64,
        ..Default::default()
    };
    out.describe(call, properties).map(drop)
}

pub(crate) fn zeImageGetAllocPropertiesExt(
    call: &mut Call,
    context: ze_context_handle_t,
    image: ze_image_handle_t,
    out: Out<ze_image_allocation_ext_properties_t>,
) -> Outcome {
    let (context, image) = (call.context(context)?, call.find::<Image>(image)?);
    call.check_context(image.id, context.id);
    let id = call.object(image).born;
    out.describe(call, ze_image_allocation_ext_properties_t { id, ..Default::default() }).map(drop)
}

/// A command makes the images that it names resident, and a kernel can reach no others.
pub(crate) fn zeContextMakeImageResident(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    image: ze_image_handle_t,
) -> Outcome {
    call.image_in(context, device, image).map(drop)
}

pub(crate) fn zeContextEvictImage(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    image: ze_image_handle_t,
) -> Outcome {
    let image = call.image_in(context, device, image)?;
    if let Some(user) = call.unseen_use(image.id) {
        let problem = format!("an image was evicted while {} may still use it", user.work.what);
        let draft = call.misuse(Rule::FreeInFlight, problem);
        let draft = call.with_life(draft, image.id);
        call.report_in_flight(draft.help(format!("wait for {} first", user.work.stream)), &user);
    }
    Ok(())
}

pub(crate) fn zeSamplerCreate(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_sampler_desc_t>,
    out: Out<ze_sampler_handle_t>,
) -> Outcome {
    let context = call.context(context)?;
    call.device_in(context, device)?;
    let (desc, out) = (desc.descriptor(call)?, out.required(call)?);
    call.require_images()?;
    call.check_range("addressMode", desc.addressMode.0, ZE_SAMPLER_ADDRESS_MODE_MIRROR.0)?;
    call.check_range("filterMode", desc.filterMode.0, ZE_SAMPLER_FILTER_MODE_LINEAR.0)?;
    out.set(call.create(context, Sampler::new(&desc))?.handle());
    Ok(())
}

pub(crate) fn zeSamplerDestroy(call: &mut Call, sampler: ze_sampler_handle_t) -> Outcome {
    call.destroy::<Sampler>(sampler).map(drop)
}
