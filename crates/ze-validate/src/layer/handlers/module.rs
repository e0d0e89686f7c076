//! Modules, their links and their build logs.

use std::ffi::c_char;

use super::prelude::*;
use crate::tracker::{BuildLog, Module};

/// Passes on a call that may give a build log, which it does when it fails too.
fn with_log(call: &mut Call<impl Driver>, log: Out<ze_module_build_log_handle_t>) -> Outcome {
    if log.is_null() {
        return call.forward();
    }
    objects::check_cap(call, ObjectKind::BuildLog)?;
    log.set(Handle::NULL);
    let outcome = call.forward();
    if log.input().optional().is_some_and(|written| !written.is_null()) {
        let handle = objects::handle_for(call, log, ObjectKind::BuildLog);
        let number = call.calls.number_of("zeModuleBuildLogCreate");
        call.calls.count_in_balance(number);
        objects::record_uncounted(call, handle, None, BuildLog);
    }
    outcome
}

pub fn zeModuleCreate(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_module_desc_t>,
    out: Out<ze_module_handle_t>,
    log: Out<ze_module_build_log_handle_t>,
) -> Outcome {
    let context = handles::context(call, context)?;
    let device = handles::device_in(call, context, device)?;
    let (desc, out) = (descriptor(call, desc)?, out.required(call)?);
    if !Chain::of(desc.pNext).has::<ze_module_program_exp_desc_t>() {
        In::nested(desc.pInputModule, "pInputModule").required(call)?;
        if desc.inputSize == 0 {
            return Err(reject(call, ZE_RESULT_ERROR_INVALID_SIZE, "`inputSize` is 0"));
        }
    }
    objects::check_cap(call, ObjectKind::Module)?;
    with_log(call, log)?;
    objects::adopt(call, out, Some(context), Module { device });
    Ok(())
}

pub fn zeModuleDestroy<D: Driver>(call: &mut Call<D>, module: ze_module_handle_t) -> Outcome {
    objects::destroy::<Module, D>(call, module).map(drop)
}

pub fn zeModuleBuildLogDestroy<D: Driver>(
    call: &mut Call<D>,
    log: ze_module_build_log_handle_t,
) -> Outcome {
    objects::destroy::<BuildLog, D>(call, log).map(drop)
}

/// A real driver may have put the variable where an allocation was.
pub fn zeModuleGetGlobalPointer<D: Driver>(
    call: &mut Call<D>,
    module: ze_module_handle_t,
    name: In<c_char>,
    size: In<usize>,
    out: Out<*mut c_void>,
) -> Outcome {
    handles::find::<Module, D>(call, module)?;
    name.required(call)?;
    call.forward()?;
    let (start, size) = (out.address(), size.optional().unwrap_or(1));
    regions::forget_freed(call, start..start.saturating_add(size), |_| true);
    Ok(())
}

/// The modules of one link have to be of one context.
pub fn zeModuleDynamicLink<D: Driver>(
    call: &mut Call<D>,
    count: u32,
    modules: In<ze_module_handle_t>,
    log: Out<ze_module_build_log_handle_t>,
) -> Outcome {
    modules.required(call)?;
    let mut first_context = None;
    for handle in modules.array(call, count as usize)? {
        let module = handles::find::<Module, D>(call, handle)?;
        first_context = first_context.or(call.tracker.objects.object(module).context);
        first_context
            .map(|context| call.judge(Step::UseIn { id: module.id, context }))
            .transpose()?;
    }
    with_log(call, log)
}

pub fn zeModuleInspectLinkageExt(
    call: &mut Call<impl Driver>,
    desc: In<ze_linkage_inspection_ext_desc_t>,
    count: u32,
    modules: In<ze_module_handle_t>,
    log: Out<ze_module_build_log_handle_t>,
) -> Outcome {
    let (flags, log) = (descriptor(call, desc)?.flags, log.required(call)?);
    check_range(call, "flags", flags, 0b111)?;
    zeModuleDynamicLink(call, count, modules, log)
}
