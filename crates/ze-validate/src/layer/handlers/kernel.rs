//! Kernels and their settings.

use std::sync::Arc;

use super::prelude::*;
use crate::layer::driver::Identity;
use crate::rules::wording::with_life;
use crate::tracker::{Argument, Image, Kernel, Module, Parameter, Sampler, Signature};

/// No kernel has more arguments than fit in the bytes that Intel's driver allows.
const MOST_ARGUMENTS: usize = 2048;

pub fn zeKernelCreate<D: Driver>(
    call: &mut Call<D>,
    module: ze_module_handle_t,
    desc: In<ze_kernel_desc_t>,
    out: Out<ze_kernel_handle_t>,
) -> Outcome {
    let module = handles::find::<Module, D>(call, module)?;
    let (desc, out) = (descriptor(call, desc)?, out.required(call)?);
    check_range(call, "flags", desc.flags, 0b11)?;
    let name = In::nested(desc.pKernelName, "pKernelName").text(call)?;
    let device = call.tracker.objects[module].device;
    objects::check_cap(call, ObjectKind::Kernel)?;
    call.forward()?;
    let signature =
        D::signature(call, module.id, &name, out.input().optional().unwrap_or_default())?;
    let kernel = Kernel {
        device,
        arguments: vec![None; signature.parameters.as_ref().map_or(0, Vec::len)],
        descriptions: Vec::new(),
        group_size: signature.required_group_size.unwrap_or([1; 3]),
        offset: [0; 3],
        indirect: 0,
        forces_residency: desc.flags & ZE_KERNEL_FLAG_FORCE_RESIDENCY != 0,
        signature: Arc::new(signature),
    };
    objects::adopt(call, out, Some(module.id), kernel);
    Ok(())
}

pub fn zeKernelDestroy<D: Driver>(call: &mut Call<D>, kernel: ze_kernel_handle_t) -> Outcome {
    objects::destroy::<Kernel, D>(call, kernel).map(drop)
}

/// Passes a call on, and then changes its kernel.
fn change(
    call: &mut Call<impl Driver>,
    kernel: Key<Kernel>,
    change: impl FnOnce(&mut Kernel),
) -> Outcome {
    call.forward()?;
    if let Some(kernel) = call.tracker.objects.body_mut(kernel.id) {
        change(kernel);
    }
    Ok(())
}

pub(super) fn check_group_size(
    call: &mut Call<impl Driver>,
    kernel: Key<Kernel>,
    size: [u32; 3],
) -> Outcome {
    const REFUSED: ze_result_t = ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
    let Kernel { device, ref signature, .. } = call.tracker.objects[kernel];
    let required = signature.required_group_size;
    let most = call.driver.limits(device).max_group_size.unwrap_or(u32::MAX);
    let (result, problem) = match (size.into_iter().fold(1, u32::saturating_mul), required) {
        (0, _) => (ZE_RESULT_ERROR_INVALID_ARGUMENT, "is empty".to_owned()),
        (items, _) if items > most => (REFUSED, format!("has more than {most} work-items")),
        (_, Some(required)) if required != size => {
            (REFUSED, format!("is not the kernel's {required:?}"))
        }
        _ => return Ok(()),
    };
    Err(reject(call, result, format!("a group of {size:?} {problem}")))
}

/// Reads an argument of `size` bytes, and finds the object that it names.
pub(super) fn read_argument<D: Driver>(
    call: &mut Call<D>,
    (kernel, index): (Id, usize),
    mut parameter: Parameter,
    (size, value): (usize, In<c_void>),
) -> Outcome<(Argument, Option<Id>)> {
    let wanted = parameter.size();
    // A surplus is ignored. A structure may come without its padding, but a number may not.
    let is_short = size < wanted && wanted <= size_of::<u64>();
    if is_short && !value.is_null() && !matches!(parameter, Parameter::Local | Parameter::Unknown) {
        let problem = format!("argument {index} has {wanted} bytes, and {size} were given");
        let finding = call.misuse(Rule::InvalidArgument, problem);
        call.note(with_life(finding, &call.tracker.objects, kernel));
    }
    let given = if value.is_null() || parameter == Parameter::Local { 0 } else { size.min(wanted) };
    let mut bytes = value.cast::<u8>().array(call, given)?;
    bytes.resize(wanted, 0);
    let word = bytes.first_chunk().map_or(0, |&word| usize::from_ne_bytes(word));
    if parameter == Parameter::Unknown && size == size_of::<usize>() {
        parameter = guess(call, word);
    }
    Ok(match parameter {
        Parameter::Local => (Argument::Local(size), None),
        Parameter::Pointer => {
            let owner = call.tracker.regions.at(word).map(|region| region.owner);
            (Argument::Pointer(word), owner.or_else(|| Some(*call.tracker.imports.at(word)?.1)))
        }
        Parameter::Image if word != 0 => {
            let image = handles::find::<Image, D>(call, ze_image_handle_t::from_addr(word))?;
            let body = call.tracker.objects[image];
            D::accept_image(call, &body)?;
            (Argument::Image(Box::new(body)), Some(image.id))
        }
        Parameter::Sampler if word != 0 => {
            let sampler = handles::find::<Sampler, D>(call, ze_sampler_handle_t::from_addr(word))?;
            (Argument::Sampler(call.tracker.objects[sampler]), Some(sampler.id))
        }
        _ => (Argument::Value(bytes.into()), None),
    })
}

/// What a word is that a kernel takes for a parameter of unknown type. Only what is alive counts,
/// since the word may be a mere number.
fn guess(call: &Call<impl Driver>, word: usize) -> Parameter {
    let live_kind = match call.driver.identify(word) {
        Identity::Object(id) => call.tracker.objects.get(id).map(|_| id.kind()),
        _ => None,
    };
    match live_kind {
        Some(ObjectKind::Image) => Parameter::Image,
        Some(ObjectKind::Sampler) => Parameter::Sampler,
        _ if call.tracker.regions.live_at(word).is_some() => Parameter::Pointer,
        _ => Parameter::Unknown,
    }
}

pub fn zeKernelSetArgumentValue<D: Driver>(
    call: &mut Call<D>,
    kernel: ze_kernel_handle_t,
    index: u32,
    size: usize,
    value: In<c_void>,
) -> Outcome {
    let (kernel, index) = (handles::find::<Kernel, D>(call, kernel)?, index as usize);
    let signature = Arc::clone(&call.tracker.objects[kernel].signature);
    let parameter = parameter_at(call, &signature, index)?;
    let argument = read_argument(call, (kernel.id, index), parameter, (size, value))?;
    change(call, kernel, |kernel| kernel.set_argument(index, argument))
}

pub(super) fn parameter_at<D>(
    call: &mut Call<D>,
    signature: &Signature,
    index: usize,
) -> Outcome<Parameter> {
    let parameters = signature.parameters.as_deref();
    let count = parameters.map_or(MOST_ARGUMENTS, <[_]>::len);
    if index >= count {
        let problem = format!("the index is {index}, of {count} arguments");
        return Err(reject(call, ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    Ok(parameters.map_or(Parameter::Unknown, |all| all[index]))
}

pub fn zeKernelSetGroupSize(
    call: &mut Call<impl Driver>,
    kernel: ze_kernel_handle_t,
    x: u32,
    y: u32,
    z: u32,
) -> Outcome {
    let kernel = handles::find(call, kernel)?;
    check_group_size(call, kernel, [x, y, z])?;
    change(call, kernel, |kernel| kernel.group_size = [x, y, z])
}

pub fn zeKernelSetGlobalOffsetExp(
    call: &mut Call<impl Driver>,
    kernel: ze_kernel_handle_t,
    x: u32,
    y: u32,
    z: u32,
) -> Outcome {
    let kernel = handles::find(call, kernel)?;
    change(call, kernel, |kernel| kernel.offset = [x, y, z].map(u64::from))
}

/// As on Intel's driver, the flags add to those that the kernel has.
pub fn zeKernelSetIndirectAccess(
    call: &mut Call<impl Driver>,
    kernel: ze_kernel_handle_t,
    flags: u32,
) -> Outcome {
    let kernel = handles::find(call, kernel)?;
    check_range(call, "flags", flags, 0b111)?;
    change(call, kernel, |kernel| kernel.indirect |= flags & 0b111)
}

pub fn zeKernelSetCacheConfig<D: Driver>(
    call: &mut Call<D>,
    kernel: ze_kernel_handle_t,
    flags: u32,
) -> Outcome {
    handles::find::<Kernel, D>(call, kernel)?;
    check_range(call, "flags", flags, 0b11)?;
    call.forward()
}

pub fn zeKernelSchedulingHintExp<D: Driver>(
    call: &mut Call<D>,
    kernel: ze_kernel_handle_t,
    hint: In<ze_scheduling_hint_exp_desc_t>,
) -> Outcome {
    handles::find::<Kernel, D>(call, kernel)?;
    let flags = descriptor(call, hint)?.flags;
    check_range(call, "flags", flags, 0b111)?;
    call.forward()
}
