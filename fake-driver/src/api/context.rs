//! Contexts, and what concerns a whole device.

use std::ffi::c_char;

use super::prelude::*;
use crate::engine::{FOREVER, Goal};
use crate::registry;

pub(crate) struct Context {
    devices: Visibility,
}

impl Tracked for Context {
    const KIND: ObjectKind = ObjectKind::Context;
}

/// The devices that something was made for, each with its relatives. None means all.
#[derive(Default)]
pub(crate) struct Visibility(Vec<Device>);

impl Visibility {
    pub(crate) fn read(
        state: &mut State,
        count: u32,
        handles: In<ze_device_handle_t>,
    ) -> Outcome<Self> {
        let handles = handles.counted(state, count)?;
        handles.into_iter().map(|handle| state.device(handle)).collect::<Outcome<_>>().map(Self)
    }

    pub(crate) fn includes(&self, device: Device) -> bool {
        self.0.is_empty() || self.0.iter().any(|own| own.root == device.root)
    }
}

impl State {
    pub(crate) fn context(&mut self, handle: impl Handle) -> Outcome<Key<Context>> {
        self.find(handle)
    }

    /// A device that a call uses with `context`.
    pub(crate) fn device_in(
        &mut self,
        context: Key<Context>,
        handle: impl Handle,
    ) -> Outcome<Device> {
        let device = self.device(handle)?;
        if !self[context].devices.includes(device) {
            self.report_wrong_device(context.id);
        }
        Ok(device)
    }

    /// Reports that the current call uses `id` on a device that it was not made for.
    pub(crate) fn report_wrong_device(&mut self, id: Id) {
        let problem = format!("{} was made for another device", crate::findings::a(id.noun()));
        let draft = self.misuse(Rule::WrongContext, problem);
        self.report(self.with_life(draft, id).help("make one for this device"));
    }
}

pub(crate) fn zeContextCreate(
    call: &mut Call,
    driver: ze_driver_handle_t,
    desc: In<ze_context_desc_t>,
    out: Out<ze_context_handle_t>,
) -> Outcome {
    zeContextCreateEx(call, driver, desc, 0, In::nested(std::ptr::null(), "phDevices"), out)
}

pub(crate) fn zeContextCreateEx(
    call: &mut Call,
    driver: ze_driver_handle_t,
    desc: In<ze_context_desc_t>,
    count: u32,
    devices: In<ze_device_handle_t>,
    out: Out<ze_context_handle_t>,
) -> Outcome {
    call.driver(driver)?;
    let (desc, out) = (desc.descriptor(call)?, out.required(call)?);
    call.check_range("flags", desc.flags, ZE_CONTEXT_FLAG_TBD)?;
    let context = Context { devices: Visibility::read(call, count, devices)? };
    let function = call.current.function;
    out.set(call.create_counted(None, function, context)?.handle());
    Ok(())
}

pub(crate) fn zeDriverGetDefaultContext(
    call: &mut Call,
    driver: ze_driver_handle_t,
) -> Outcome<ze_context_handle_t> {
    call.driver(driver)?;
    let context = call.default_context.unwrap_or_else(|| {
        call.create_uncounted(None, Context { devices: Visibility::default() }).id
    });
    call.default_context = Some(context);
    Ok(context.handle())
}

pub(crate) fn zeContextDestroy(call: &mut Call, context: ze_context_handle_t) -> Outcome {
    if call.default_context.is_some_and(|default| context == default.handle()) {
        let problem = "the default context belongs to the driver";
        return Err(call.invalid(ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    call.destroy::<Context>(context).map(drop)
}

pub(crate) fn zeContextGetStatus(call: &mut Call, context: ze_context_handle_t) -> Outcome {
    call.context(context).map(drop)
}

/// It makes writes visible, and waits for nothing.
pub(crate) fn zeContextSystemBarrier(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
) -> Outcome {
    let context = call.context(context)?;
    call.device_in(context, device).map(drop)
}

pub(crate) fn zeDeviceSynchronize(call: &mut Call, device: ze_device_handle_t) -> Outcome {
    let device = call.device(device)?;
    let work = call.engine.all_where(|stream| stream.device.root == device.root);
    call.wait(&Goal::Work(work), FOREVER)
}

pub(crate) fn zeDriverGetLastErrorDescription(
    call: &mut Call,
    driver: ze_driver_handle_t,
    out: Out<*const c_char>,
) -> Outcome {
    call.driver(driver)?;
    let text = call.last_errors.get(&registry::thread_token()).map_or(c"", |text| text).as_ptr();
    out.answer(call, text)
}
