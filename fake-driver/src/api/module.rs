//! Modules: building, linking and asking about them, and their build logs.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::sync::Arc;

use super::prelude::*;
use crate::kernels::{Binary, Linkage, Part, Source};
use crate::memory::MemoryKind;

pub(crate) struct Module {
    pub device: Device,
    pub linkage: Arc<Linkage>,
    /// Its own kernels. The program is given pointers to these.
    pub names: Vec<CString>,
    pub binary: Binary,
}

impl Tracked for Module {
    const KIND: ObjectKind = ObjectKind::Module;
}

struct BuildLog(String);

impl Tracked for BuildLog {
    const KIND: ObjectKind = ObjectKind::BuildLog;
}

/// A result and the text of a build log.
type Failure = (ze_result_t, String);

/// One input of a build, as the program gave it.
struct Input {
    bytes: Vec<u8>,
    constants: BTreeMap<u32, *const c_void>,
}

impl Input {
    fn read(
        call: &mut Call,
        bytes: *const u8,
        size: usize,
        constants: *const ze_module_constants_t,
    ) -> Outcome<Self> {
        let bytes = In::nested(bytes, "pInputModule");
        if size == 0 && !bytes.is_null() {
            return Err(call.invalid(ZE_RESULT_ERROR_INVALID_SIZE, "`inputSize` is 0"));
        }
        let bytes = bytes.array(call, size.max(1))?;
        let constants = In::nested(constants, "pConstants").optional().unwrap_or_default();
        let count = constants.numConstants as usize;
        let ids = In::nested(constants.pConstantIds, "pConstantIds").array(call, count)?;
        let values = In::nested(constants.pConstantValues, "pConstantValues").array(call, count)?;
        Ok(Self { bytes, constants: ids.into_iter().zip(values).collect() })
    }

    /// The inputs of a descriptor: its own, or those of a `ze_module_program_exp_desc_t`.
    fn all(call: &mut Call, desc: &ze_module_desc_t) -> Outcome<Vec<Self>> {
        let Some(program) = Chain::of(desc.pNext).find::<ze_module_program_exp_desc_t>() else {
            return Ok(vec![Self::read(call, desc.pInputModule, desc.inputSize, desc.pConstants)?]);
        };
        let count = program.count as usize;
        let sizes = In::nested(program.inputSizes, "inputSizes").array(call, count)?;
        let inputs = In::nested(program.pInputModules, "pInputModules").array(call, count)?;
        let constants = In::nested(program.pConstants, "pConstants");
        let constants = if constants.is_null() {
            vec![std::ptr::null(); count]
        } else {
            constants.array(call, count)?
        };
        (0..count).map(|at| Self::read(call, inputs[at], sizes[at], constants[at])).collect()
    }

    /// Only the module knows how many bytes each constant has, so they are read as it is parsed.
    fn compile(self) -> Result<(Source, ze_spirv::Module), Failure> {
        let mut constants = BTreeMap::new();
        let code = ze_spirv::Module::parse_specialized(&self.bytes, |id, size| {
            let mut bits = [0; size_of::<u64>()];
            let address = self.constants.get(&id)?.expose_provenance();
            crate::memory::foreign::read(address, bits.get_mut(..size)?).then_some(())?;
            Some(*constants.entry(id).or_insert(u64::from_le_bytes(bits)))
        });
        let code = code.map_err(|log| (ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, log.to_string()))?;
        Ok((Source { spirv: self.bytes, constants }, code))
    }

    fn load(self) -> Result<Vec<(Source, ze_spirv::Module)>, Failure> {
        let load = |source: Source| {
            let constant = |id, _| source.constants.get(&id).copied();
            let code = ze_spirv::Module::parse_specialized(&source.spirv, constant).ok()?;
            Some((source, code))
        };
        let loaded =
            Binary::decode(&self.bytes).and_then(|it| it.0.into_iter().map(load).collect());
        let log = "error: the fake runs SPIR-V, and no native binaries but its own";
        loaded.ok_or_else(|| (ZE_RESULT_ERROR_INVALID_NATIVE_BINARY, log.to_owned()))
    }
}

impl State {
    /// Hands out a build log, if the program asked for one.
    pub(crate) fn give_log(
        &mut self,
        out: Out<ze_module_build_log_handle_t>,
        text: &str,
    ) -> Outcome {
        if !out.is_null() {
            let function = self.functions.id("zeModuleBuildLogCreate");
            let log = self.create_counted(None, function, BuildLog(text.to_owned()))?;
            out.set(log.handle());
        }
        Ok(())
    }

    fn load_module(
        &mut self,
        context: Id,
        device: Device,
        built: Vec<(Source, ze_spirv::Module)>,
    ) -> Outcome<Key<Module>> {
        const ALIGNMENT: usize = ze_spirv::Module::DATA_ALIGNMENT as usize;
        let (sources, code): (Vec<_>, Vec<_>) = built.into_iter().unzip();
        let blocks = code.iter().map(|code| match code.data_size() as usize {
            0 => Ok(None),
            size => self.new_block(MemoryKind::Device, Some(device), size, ALIGNMENT).map(Some),
        });
        let blocks = blocks.collect::<Outcome<Vec<_>>>()?;
        let linkage = Arc::new(Linkage::new(Vec::new()));
        let key = self.create(
            context,
            Module { device, linkage, names: Vec::new(), binary: Binary(sources) },
        )?;
        let parts = code.into_iter().zip(blocks).map(|(code, block)| {
            let data =
                block.map_or(0, |it| self.map_region(key, it, MemoryKind::Device, Some(device)));
            Part { code, owner: key.id, data }
        });
        let linkage = Linkage::new(parts.collect());
        linkage.initialize(key.id, &mut self.space);
        let kernels = linkage.program.kernels().iter();
        self[key].names = kernels.filter_map(|kernel| CString::new(kernel.name()).ok()).collect();
        self[key].linkage = Arc::new(linkage);
        Ok(key)
    }
}

pub(crate) fn zeModuleCreate(
    call: &mut Call,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_module_desc_t>,
    out: Out<ze_module_handle_t>,
    log: Out<ze_module_build_log_handle_t>,
) -> Outcome {
    let key = call.context(context)?;
    let device = call.device_in(key, device)?;
    let (desc, out) = (desc.descriptor(call)?, out.required(call)?);
    let inputs = Input::all(call, &desc)?.into_iter();
    let built: Result<Vec<_>, Failure> = match desc.format {
        ZE_MODULE_FORMAT_IL_SPIRV => inputs.map(Input::compile).collect(),
        ZE_MODULE_FORMAT_NATIVE => inputs
            .map(Input::load)
            .collect::<Result<Vec<_>, _>>()
            .map(|it| it.into_iter().flatten().collect()),
        other => {
            return Err(call
                .invalid(ZE_RESULT_ERROR_INVALID_ENUMERATION, format!("the format is {other:?}")));
        }
    };
    call.give_log(log, built.as_ref().err().map_or("", |(_, text)| text))?;
    let built = built.map_err(|(result, text)| call.fail(result, &text))?;
    out.set(call.load_module(key.id, device, built)?.handle());
    Ok(())
}

pub(crate) fn zeModuleDestroy(call: &mut Call, module: ze_module_handle_t) -> Outcome {
    let key = call.find_to_destroy::<Module>(module)?;
    let linkage = Arc::clone(&call[key].linkage);
    let own = linkage.parts.iter().filter(|part| part.owner == key.id && part.data != 0);
    let data = Vec::from_iter(own.map(|part| (part.data, call.release_of(part.data))));
    call.destroy::<Module>(module)?;
    data.into_iter().for_each(|(base, release)| call.unmap_region(base, release));
    Ok(())
}

pub(crate) fn zeModuleBuildLogDestroy(
    call: &mut Call,
    log: ze_module_build_log_handle_t,
) -> Outcome {
    call.destroy::<BuildLog>(log).map(drop)
}

pub(crate) fn zeModuleBuildLogGetString(
    call: &mut Call,
    log: ze_module_build_log_handle_t,
    size: Out<usize>,
    out: Out<c_char>,
) -> Outcome {
    let log = call.find::<BuildLog>(log)?;
    let text = call[log].0.clone();
    out.text(call, size, &text)
}

pub(crate) fn zeModuleGetNativeBinary(
    call: &mut Call,
    module: ze_module_handle_t,
    size: Out<usize>,
    out: Out<u8>,
) -> Outcome {
    let module = call.find::<Module>(module)?;
    let bytes = call[module].binary.encode();
    out.enumerate(call, size, &bytes)
}

pub(crate) fn zeModuleGetGlobalPointer(
    call: &mut Call,
    module: ze_module_handle_t,
    name: In<c_char>,
    size: Out<usize>,
    out: Out<*mut c_void>,
) -> Outcome {
    let (module, name) = (call.find::<Module>(module)?, name.text(call)?);
    let found = call[module].linkage.parts.iter().find_map(|part| {
        let global = part.code.globals().iter().find(|global| global.name == name)?;
        Some((part.data + global.offset as usize, global.size as usize))
    });
    let absent = || {
        call.fail(ZE_RESULT_ERROR_INVALID_ARGUMENT, &format!("the module has no global `{name}`"))
    };
    let (address, bytes) = found.ok_or_else(absent)?;
    size.set(bytes);
    out.set_address(address);
    Ok(())
}

pub(crate) fn zeModuleGetKernelNames(
    call: &mut Call,
    module: ze_module_handle_t,
    count: Out<u32>,
    out: Out<*const c_char>,
) -> Outcome {
    let module = call.find::<Module>(module)?;
    let names = Vec::from_iter(call[module].names.iter().map(|name| name.as_ptr()));
    out.enumerate(call, count, &names)
}

pub(crate) fn zeModuleGetProperties(
    call: &mut Call,
    module: ze_module_handle_t,
    out: Out<ze_module_properties_t>,
) -> Outcome {
    let module = call.find::<Module>(module)?;
    let is_whole = call[module].linkage.missing().is_empty();
    out.properties(call, |it| it.flags = if is_whole { 0 } else { ZE_MODULE_PROPERTY_FLAG_IMPORTS })
}
