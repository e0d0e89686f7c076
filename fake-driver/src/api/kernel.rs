//! Kernels and their settings.

use std::ffi::c_char;
use std::sync::Arc;

use ze_spirv::{Argument, Parameter};

use super::Module;
use super::prelude::*;
use crate::kernels::{Linkage, SUB_GROUP_SIZE};

/// The most work-items that a suggested group has.
const SUGGESTED_GROUP: u32 = 256;

pub(crate) struct Kernel {
    pub code: ze_spirv::Kernel,
    pub name: Arc<str>,
    pub linkage: Arc<Linkage>,
    pub device: Device,
    /// Each with the object that it names.
    pub arguments: Vec<Option<(Argument, Option<Id>)>>,
    pub group_size: [u32; 3],
    pub offset: [u64; 3],
    /// `ze_kernel_indirect_access_flags_t`.
    pub indirect: u32,
    /// Whether it was made with `ZE_KERNEL_FLAG_FORCE_RESIDENCY`, for all device memory.
    pub forces_residency: bool,
}

impl Tracked for Kernel {
    const KIND: ObjectKind = ObjectKind::Kernel;
}

impl State {
    pub(super) fn set_group_size(&mut self, kernel: Key<Kernel>, size: [u32; 3]) -> Outcome {
        const REFUSED: ze_result_t = ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
        let (items, most) =
            (size.into_iter().fold(1, u32::saturating_mul), self.spec().max_group_size);
        let (result, problem) = match self[kernel].code.required_group_size() {
            _ if items == 0 => (ZE_RESULT_ERROR_INVALID_ARGUMENT, "is empty".to_owned()),
            _ if items > most => (REFUSED, format!("has more than {most} work-items")),
            Some(required) if required != size => {
                (REFUSED, format!("is not the kernel's {required:?}"))
            }
            _ => {
                self[kernel].group_size = size;
                return Ok(());
            }
        };
        Err(self.invalid(result, format!("a group of {size:?} {problem}")))
    }

    /// Copies an argument of `size` bytes, whose index is one of the kernel's.
    pub(super) fn set_argument(
        &mut self,
        kernel: Key<Kernel>,
        index: usize,
        size: usize,
        value: In<c_void>,
    ) -> Outcome {
        let parameter = self[kernel].code.parameters()[index];
        let wanted = parameter.size();
        // A surplus is ignored. A structure may come without its padding, but a number may not.
        let is_short = parameter != Parameter::Local && size < wanted && wanted <= size_of::<u64>();
        if is_short && !value.is_null() {
            let problem = format!("argument {index} has {wanted} bytes, and {size} were given");
            let draft = self.misuse(Rule::InvalidArgument, problem);
            self.report(self.with_life(draft, kernel.id));
        }
        let given =
            if value.is_null() || parameter == Parameter::Local { 0 } else { size.min(wanted) };
        let mut bytes = value.cast::<u8>().array(self, given)?;
        bytes.resize(wanted, 0);
        let word = bytes.first_chunk().map_or(0, |&word| usize::from_ne_bytes(word));
        let argument = match parameter {
            Parameter::Local => (Argument::Local(size as u64), None),
            Parameter::Pointer => {
                (Argument::Pointer(word as u64), self.space.at(word).map(|it| it.owner))
            }
            Parameter::Image if word != 0 => {
                let image = self.find::<super::image::Image>(ze_image_handle_t::from_addr(word))?;
                (self[image].argument(), Some(image.id))
            }
            Parameter::Sampler if word != 0 => {
                let sampler =
                    self.find::<super::image::Sampler>(ze_sampler_handle_t::from_addr(word))?;
                (self[sampler].argument(), Some(sampler.id))
            }
            _ => (Argument::Value(bytes), None),
        };
        self[kernel].arguments[index] = Some(argument);
        Ok(())
    }
}

pub(crate) fn zeKernelCreate(
    call: &mut Call,
    module: ze_module_handle_t,
    desc: In<ze_kernel_desc_t>,
    out: Out<ze_kernel_handle_t>,
) -> Outcome {
    let module = call.find::<Module>(module)?;
    let (desc, out) = (desc.descriptor(call)?, out.required(call)?);
    call.check_range("flags", desc.flags, 0b11)?;
    let name = In::nested(desc.pKernelName, "pKernelName").text(call)?;
    let Module { device, linkage, names, .. } = &call[module];
    let (device, linkage) = (*device, Arc::clone(linkage));
    let mut own = linkage.program.kernels().iter().take(names.len());
    let Some(code) = own.find(|kernel| kernel.name() == name).cloned() else {
        return Err(call.fail(
            ZE_RESULT_ERROR_INVALID_KERNEL_NAME,
            &format!("the module has no kernel `{name}`"),
        ));
    };
    let is_needed = |import: &&str| code.unsupported().iter().any(|what| what.contains(import));
    if let Some(import) = linkage.missing().into_iter().find(is_needed) {
        let cause = format!("the kernel needs `{import}`, which no linked module defines");
        return Err(call.fail(ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED, &cause));
    }
    let kernel = Kernel {
        name: name.into(),
        linkage,
        device,
        arguments: vec![None; code.parameters().len()],
        group_size: code.required_group_size().unwrap_or([1; 3]),
        offset: [0; 3],
        indirect: 0,
        forces_residency: desc.flags & ZE_KERNEL_FLAG_FORCE_RESIDENCY != 0,
        code,
    };
    out.set(call.create(module, kernel)?.handle());
    Ok(())
}

pub(crate) fn zeKernelDestroy(call: &mut Call, kernel: ze_kernel_handle_t) -> Outcome {
    call.destroy::<Kernel>(kernel).map(drop)
}

pub(crate) fn zeKernelSetGroupSize(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    x: u32,
    y: u32,
    z: u32,
) -> Outcome {
    let kernel = call.find::<Kernel>(kernel)?;
    call.set_group_size(kernel, [x, y, z])
}

pub(crate) fn zeKernelSetGlobalOffsetExp(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    x: u32,
    y: u32,
    z: u32,
) -> Outcome {
    let kernel = call.find::<Kernel>(kernel)?;
    call[kernel].offset = [x, y, z].map(u64::from);
    Ok(())
}

pub(crate) fn zeKernelSetArgumentValue(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    index: u32,
    size: usize,
    value: In<c_void>,
) -> Outcome {
    let kernel = call.find::<Kernel>(kernel)?;
    let count = call[kernel].arguments.len();
    if index as usize >= count {
        let problem = format!("the index is {index}, of {count} arguments");
        return Err(call.invalid(ZE_RESULT_ERROR_INVALID_ARGUMENT, problem));
    }
    call.set_argument(kernel, index as usize, size, value)
}

pub(crate) fn zeKernelSetIndirectAccess(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    flags: u32,
) -> Outcome {
    let kernel = call.find::<Kernel>(kernel)?;
    call.check_range("flags", flags, 0b111)?;
    call[kernel].indirect = flags & 0b111;
    Ok(())
}

pub(crate) fn zeKernelGetIndirectAccess(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    out: Out<u32>,
) -> Outcome {
    let kernel = call.find::<Kernel>(kernel)?;
    let flags = call[kernel].indirect;
    out.answer(call, flags)
}

/// The fake has no caches.
pub(crate) fn zeKernelSetCacheConfig(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    flags: u32,
) -> Outcome {
    call.find::<Kernel>(kernel)?;
    call.check_range("flags", flags, 0b11)
}

/// The fake has one thread of execution, which no hint changes.
pub(crate) fn zeKernelSchedulingHintExp(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    hint: In<ze_scheduling_hint_exp_desc_t>,
) -> Outcome {
    call.find::<Kernel>(kernel)?;
    let flags = hint.descriptor(call)?.flags;
    call.check_range("flags", flags, 0b111)
}

/// A kernel has no code apart from its module's.
pub(crate) fn zeKernelGetBinaryExp(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    size: Out<usize>,
    out: Out<u8>,
) -> Outcome {
    let kernel = call.find::<Kernel>(kernel)?;
    let module = call.object(kernel).parent.map_or(Handle::NULL, Id::handle);
    super::zeModuleGetNativeBinary(call, module, size, out)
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
    let kernel = call.find::<Kernel>(kernel)?;
    let outs = [x.required(call)?, y.required(call)?, z.required(call)?];
    let mut room = SUGGESTED_GROUP;
    let dividing = [global_x, global_y, global_z].map(|global| {
        let size = (1..=room.min(global)).rfind(|&size| global.is_multiple_of(size)).unwrap_or(1);
        room /= size;
        size
    });
    let sizes = call[kernel].code.required_group_size().unwrap_or(dividing);
    outs.into_iter().zip(sizes).for_each(|(out, size)| out.set(size));
    Ok(())
}

/// Groups run one after another, so only one can wait for all.
pub(crate) fn zeKernelSuggestMaxCooperativeGroupCount(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    out: Out<u32>,
) -> Outcome {
    call.find::<Kernel>(kernel)?;
    out.answer(call, 1)
}

pub(crate) fn zeKernelGetProperties(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    out: Out<ze_kernel_properties_t>,
) -> Outcome {
    let kernel = call.find::<Kernel>(kernel)?;
    let (code, most) = (call[kernel].code.clone(), call.spec().max_group_size);
    let sub_group = code.required_sub_group_size().unwrap_or(SUB_GROUP_SIZE).max(1);
    let bytes = |size: u64| u32::try_from(size).unwrap_or(u32::MAX);
    out.properties(call, |it| {
        let [x, y, z] = code.required_group_size().unwrap_or_default();
        *it = ze_kernel_properties_t {
            stype: it.stype,
            pNext: it.pNext,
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
        let chain = Chain::of(it.pNext);
        chain.update(|it: &mut ze_kernel_preferred_group_size_properties_t| {
            it.preferredMultiple = sub_group;
        });
        chain.update(|it: &mut ze_kernel_max_group_size_properties_ext_t| it.maxGroupSize = most);
    })
}

pub(crate) fn zeKernelGetName(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    size: Out<usize>,
    out: Out<c_char>,
) -> Outcome {
    let kernel = call.find::<Kernel>(kernel)?;
    let name = Arc::clone(&call[kernel].name);
    out.text(call, size, &name)
}

pub(crate) fn zeKernelGetSourceAttributes(
    call: &mut Call,
    kernel: ze_kernel_handle_t,
    size: Out<u32>,
    out: In<*mut c_char>,
) -> Outcome {
    let kernel = call.find::<Kernel>(kernel)?;
    let code = &call[kernel].code;
    let group =
        code.required_group_size().map(|[x, y, z]| format!("reqd_work_group_size({x},{y},{z})"));
    let sub_group =
        code.required_sub_group_size().map(|it| format!("intel_reqd_sub_group_size({it})"));
    let text = Vec::from_iter(group.into_iter().chain(sub_group)).join(" ");
    out.buffer().text(call, size, &text)
}
