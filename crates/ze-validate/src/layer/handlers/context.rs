//! Initialisation, contexts, and what concerns a whole device.

use std::ffi::c_char;

use super::prelude::*;
use crate::layer::driver::Identity;
use crate::order::Target;
use crate::system::threads;
use crate::tracker::Context;

fn initialize(call: &mut Call<impl Driver>) -> Outcome {
    call.forward()?;
    call.is_initialized = true;
    Ok(())
}

pub fn zeInit(call: &mut Call<impl Driver>, flags: u32) -> Outcome {
    check_range(call, "flags", flags, ZE_INIT_FLAG_GPU_ONLY | ZE_INIT_FLAG_VPU_ONLY)?;
    initialize(call)
}

pub fn zesInit(call: &mut Call<impl Driver>, flags: u32) -> Outcome {
    check_range(call, "flags", flags, 1)?;
    initialize(call)
}

pub fn zeInitDrivers(
    call: &mut Call<impl Driver>,
    count: Out<u32>,
    _out: Address,
    desc: In<ze_init_driver_type_desc_t>,
) -> Outcome {
    let flags = descriptor(call, desc)?.flags;
    count.required(call)?;
    ensure(
        call,
        flags != 0,
        ZE_RESULT_ERROR_INVALID_ENUMERATION,
        || "`flags` names no type of driver",
    )?;
    initialize(call)
}

pub fn zeContextCreate(
    call: &mut Call<impl Driver>,
    driver: ze_driver_handle_t,
    desc: In<ze_context_desc_t>,
    out: Out<ze_context_handle_t>,
) -> Outcome {
    zeContextCreateEx(call, driver, desc, 0, In::nested(std::ptr::null(), "phDevices"), out)
}

pub fn zeContextCreateEx(
    call: &mut Call<impl Driver>,
    driver: ze_driver_handle_t,
    desc: In<ze_context_desc_t>,
    count: u32,
    devices: In<ze_device_handle_t>,
    out: Out<ze_context_handle_t>,
) -> Outcome {
    handles::driver(call, driver)?;
    let (desc, out) = (descriptor(call, desc)?, out.required(call)?);
    check_range(call, "flags", desc.flags, ZE_CONTEXT_FLAG_TBD)?;
    let context = Context { devices: handles::visibility(call, count, devices)? };
    objects::create(call, out, None, context).map(drop)
}

pub fn zeDriverGetDefaultContext(
    call: &mut Call<impl Driver>,
    driver: ze_driver_handle_t,
) -> Outcome {
    handles::driver(call, driver)?;
    zerGetDefaultContext(call)
}

pub fn zerGetDefaultContext<D: Driver>(call: &mut Call<D>) -> Outcome {
    call.forward()?;
    let (handle, objects) = (call.returned(), &call.tracker.objects);
    if !matches!(call.driver.identify(handle), Identity::Object(id) if objects.get(id).is_some()) {
        let handle = D::adopt(call, objects.next_id(ObjectKind::Context), handle);
        let context = objects::record_uncounted(call, handle, None, Context::default());
        call.tracker.default_contexts.push(context.id);
    }
    Ok(())
}

pub fn zeContextDestroy<D: Driver>(call: &mut Call<D>, context: ze_context_handle_t) -> Outcome {
    let id = handles::identify(call, context.addr(), ObjectKind::Context)?;
    if call.tracker.default_contexts.contains(&id) {
        let problem = "the default context belongs to the driver";
        return Err(reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    objects::destroy::<Context, D>(call, context).map(drop)
}

/// It makes writes visible, and waits for nothing.
pub fn zeContextSystemBarrier(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
) -> Outcome {
    let context = handles::context(call, context)?;
    handles::device_in(call, context, device)?;
    call.forward()
}

pub fn zeDeviceSynchronize(call: &mut Call<impl Driver>, device: ze_device_handle_t) -> Outcome {
    let device = handles::device(call, device)?;
    let is_on_device = |&stream: &Id| {
        call.tracker.placement_of(stream).is_some_and(|it| it.device.is_related_to(device))
    };
    let order = &call.tracker.order;
    let streams = order.busy_streams().map(|(stream, _)| stream).filter(is_on_device);
    let work: Vec<Target> = streams.filter_map(|stream| order.all_of(stream)).collect();
    waits::wait(call, &Goal::Work(work), waits::FOREVER)
}

pub fn zeDriverGetLastErrorDescription(
    call: &mut Call<impl Driver>,
    driver: ze_driver_handle_t,
    out: Out<*const c_char>,
) -> Outcome {
    handles::driver(call, driver)?;
    zerGetLastErrorDescription(call, out)
}

/// A call that the checker has refused never reached the driver, which knows only of earlier ones.
pub fn zerGetLastErrorDescription(
    call: &mut Call<impl Driver>,
    out: Out<*const c_char>,
) -> Outcome {
    out.answer(call, c"".as_ptr())?;
    match call.last_errors.get(&threads::token()) {
        Some(text) => out.set(text.as_ptr()),
        None => call.forward()?,
    }
    Ok(())
}
