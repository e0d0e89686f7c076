//! Images and samplers.

use std::sync::Arc;

use level_zero_sys::*;

use super::RawContext;
use super::object::Object;
use crate::Result;
use crate::ledger::Origin;

#[derive(Debug)]
pub(crate) struct RawImage(Object<ze_image_handle_t, RawContext>);

#[derive(Debug)]
pub(crate) struct RawSampler(Object<ze_sampler_handle_t, RawContext>);

impl RawImage {
    pub(crate) fn create(
        context: &Arc<RawContext>,
        device: ze_device_handle_t,
        descriptor: ze_image_desc_t,
        origin: Origin,
    ) -> Result<Self> {
        // SAFETY: the context is alive, and the device is one of its driver's.
        Object::create(context, origin, |caller, out| unsafe {
            call!(caller, zeImageCreate(context.handle(), device, &descriptor, out))
        })
        .map(Self)
    }

    pub(crate) fn handle(&self) -> ze_image_handle_t {
        self.0.handle
    }

    pub(crate) fn context(&self) -> &Arc<RawContext> {
        &self.0.parent
    }
}

impl RawSampler {
    pub(crate) fn create(
        context: &Arc<RawContext>,
        device: ze_device_handle_t,
        descriptor: ze_sampler_desc_t,
        origin: Origin,
    ) -> Result<Self> {
        // SAFETY: the context is alive, and the device is one of its driver's.
        Object::create(context, origin, |caller, out| unsafe {
            call!(caller, zeSamplerCreate(context.handle(), device, &descriptor, out))
        })
        .map(Self)
    }

    pub(crate) fn handle(&self) -> ze_sampler_handle_t {
        self.0.handle
    }

    pub(crate) fn context(&self) -> &Arc<RawContext> {
        &self.0.parent
    }
}
