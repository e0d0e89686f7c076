//! Finding a kernel in its module, and what it says of itself.

use std::ffi::c_char;
use std::sync::Arc;

use ze_validate::tracker::{Kernel, Number, Parameter, Signature};

use super::module::zeModuleGetNativeBinary;
use super::prelude::*;
use crate::modules::{Code, Module};

/// The most work-items that a suggested group has.
const SUGGESTED_GROUP: u32 = 256;

pub(crate) fn signature(call: &mut Call, module: Id, name: &str) -> Outcome<Signature> {
    let Module { linkage, names, .. } = call.driver.modules.get(&module).ok_or(GONE)?;
    let (linkage, own) = (Arc::clone(linkage), names.len());
    let Some(kernel) =
        linkage.program.kernels().iter().take(own).find(|it| it.name() == name).cloned()
    else {
        let cause = format!("the module has no kernel `{name}`");
        return Err(call.fail(ZE_RESULT_ERROR_INVALID_KERNEL_NAME, &cause));
    };
    let is_needed = |import: &&str| kernel.unsupported().iter().any(|what| what.contains(import));
    if let Some(import) = linkage.missing().into_iter().find(is_needed) {
        let cause = format!("the kernel needs `{import}`, which no linked module defines");
        return Err(call.fail(ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED, &cause));
    }
    let parameters = kernel.parameters().iter().map(|parameter| match parameter {
        ze_spirv::Parameter::Pointer => Parameter::Pointer,
        ze_spirv::Parameter::Local => Parameter::Local,
        ze_spirv::Parameter::Image => Parameter::Image,
        ze_spirv::Parameter::Sampler => Parameter::Sampler,
        value => Parameter::Value { size: value.size() },
    });
    let numbers = kernel.numbers().iter().map(|number| match (*number)? {
        ze_spirv::Number::Integer => Some(Number::Integer),
        ze_spirv::Number::Float => Some(Number::Float),
        _ => None,
    });
    Ok(Signature {
        name: name.into(),
        numbers: numbers.collect(),
        parameters: Some(parameters.collect()),
        required_group_size: kernel.required_group_size(),
        modules: linkage.parts.iter().map(|part| part.owner).collect(),
        code: Box::new(Code { kernel, linkage }),
    })
}

fn code_of(call: &Call, kernel: ze_kernel_handle_t) -> Outcome<ze_spirv::Kernel> {
    Ok(Code::of(&tracked::<Kernel>(call, kernel)?.signature).kernel.clone())
}

/// A kernel has no code apart from its module's.
pub(crate) fn zeKernelGetBinaryExp(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    size: Out<usize>,
    out: Out<u8>,
) -> Outcome {
    let module =
        call.tracker.objects.get(id_of(kernel)?).and_then(|kernel| kernel.parent).ok_or(GONE)?;
    zeModuleGetNativeBinary(call, call.driver.handles.object(module), size, out)
}

pub(crate) fn zeKernelSuggestGroupSize(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    global_x: u32,
    global_y: u32,
    global_z: u32,
    x: Out<u32>,
    y: Out<u32>,
    z: Out<u32>,
) -> Outcome {
    let outs = [x.required(call)?, y.required(call)?, z.required(call)?];
    let mut room = SUGGESTED_GROUP;
    let dividing = [global_x, global_y, global_z].map(|global| {
        let size = (1..=room.min(global)).rfind(|&size| global.is_multiple_of(size)).unwrap_or(1);
        room /= size;
        size
    });
    let sizes = code_of(call, kernel)?.required_group_size().unwrap_or(dividing);
    outs.into_iter().zip(sizes).for_each(|(out, size)| out.set(size));
    Ok(())
}

/// Groups run one after another, so only one can wait for all.
pub(crate) fn zeKernelSuggestMaxCooperativeGroupCount(
    call: &mut Call,
    _: ze_kernel_handle_t,
    out: Out<u32>,
) -> Outcome {
    out.answer(call, 1)
}

pub(crate) fn zeKernelGetProperties(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    out: Out<ze_kernel_properties_t>,
) -> Outcome {
    let (code, most) = (code_of(call, kernel)?, call.driver.spec().max_group_size);
    let sub_group =
        code.required_sub_group_size().unwrap_or(call.driver.settings.sub_group_size).max(1);
    let bytes = |size: u64| u32::try_from(size).unwrap_or(u32::MAX);
    let [x, y, z] = code.required_group_size().unwrap_or_default();
    let properties = ze_kernel_properties_t {
        numKernelArgs: code.parameters().len() as u32,
        requiredGroupSizeX: x,
        requiredGroupSizeY: y,
        requiredGroupSizeZ: z,
        requiredSubgroupSize: code.required_sub_group_size().unwrap_or(0),
        maxSubgroupSize: sub_group,
        maxNumSubgroups: most / sub_group,
        localMemSize: bytes(code.local_memory_size()),
        privateMemSize: bytes(code.private_memory_size()),
        ..Default::default()
    };
    let chain = describe(call, out, properties)?;
    chain.update(|it: &mut ze_kernel_preferred_group_size_properties_t| {
        it.preferredMultiple = sub_group;
    });
    chain.update(|it: &mut ze_kernel_max_group_size_properties_ext_t| it.maxGroupSize = most);
    Ok(())
}

pub(crate) fn zeKernelGetName(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    size: Out<usize>,
    out: Out<c_char>,
) -> Outcome {
    out.text(call, size, code_of(call, kernel)?.name())
}

pub(crate) fn zeKernelGetSourceAttributes(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    size: Out<u32>,
    out: In<*mut c_char>,
) -> Outcome {
    let text = code_of(call, kernel)?.attributes().join(" ");
    out.buffer().text(call, size, &text)
}
