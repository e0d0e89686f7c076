//! Modules: building and asking about them, and their build logs.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::sync::Arc;

use ze_validate::checker::State;
use ze_validate::layer::handles;
use ze_validate::layer::regions::{self, Users};
use ze_validate::system::{foreign, with_large_stack};
use ze_validate::tracker::{Device, MemoryKind};

use super::memory::new_block;
use super::prelude::*;
use super::source;
use crate::memory::{Exposure, Place};
use crate::modules::{Binary, Linkage, Module, Part, Source};
use crate::settings::KernelChecks;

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
            return Err(reject(call, ZE_RESULT_ERROR_INVALID_SIZE, "`inputSize` is 0"));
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
            foreign::read(address, bits.get_mut(..size)?).then_some(())?;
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

/// Whether any build flags have the option for that, which has several prefixes. A native binary
/// does not say how it was built.
fn allows_huge_buffers(call: &mut Call, desc: &ze_module_desc_t) -> Outcome<bool> {
    let mut all = vec![desc.pBuildFlags];
    if let Some(program) = Chain::of(desc.pNext).find::<ze_module_program_exp_desc_t>()
        && !program.pBuildFlags.is_null()
    {
        all = In::nested(program.pBuildFlags, "pBuildFlags").array(call, program.count as usize)?;
    }
    for flags in all.into_iter().filter(|flags| !flags.is_null()) {
        if In::nested(flags, "pBuildFlags").text(call)?.contains("greater-than-4GB-buffer-required")
        {
            return Ok(true);
        }
    }
    Ok(desc.format == ZE_MODULE_FORMAT_NATIVE)
}

pub(super) fn built<'c>(call: &'c Call, module: ze_module_handle_t) -> Outcome<&'c Module> {
    call.driver.modules.get(&id_of(module)?).ok_or(GONE)
}

/// Makes the module that the checker records next.
fn load(
    call: &mut Call,
    device: Device,
    built: Vec<(Source, ze_spirv::Module)>,
    allows_huge_buffers: bool,
) -> Outcome {
    const ALIGNMENT: usize = ze_spirv::Module::DATA_ALIGNMENT as usize;
    let (sources, code): (Vec<_>, Vec<_>) = built.into_iter().unzip();
    let (place, mut data) = (Place::Device(DeviceIndex::of(device.handle).root), Vec::new());
    for size in code.iter().map(|code| code.data_size() as usize) {
        match if size == 0 {
            Ok(0)
        } else {
            new_block(call, place, Exposure::Hidden, size, ALIGNMENT)
        } {
            Ok(base) => data.push(base),
            Err(result) => {
                let State { driver, tracker, .. } = &mut **call;
                data.into_iter().for_each(|base| driver.memory.retire(base, &mut tracker.regions));
                return Err(result);
            }
        }
    }
    let owner = call.tracker.objects.next_id(ObjectKind::Module);
    let linkage = Linkage::new(
        code.into_iter()
            .zip(data)
            .map(|(code, data)| Part { code, owner, data, allows_huge_buffers })
            .collect(),
    );
    for Part { code, data, .. } in linkage.parts.iter().filter(|part| part.data != 0) {
        regions::add(
            call,
            owner,
            *data..data + code.data_size() as usize,
            (MemoryKind::Device, Some(device)),
        );
        // Its variables start with values, but unwritten bytes may be copied over them.
        if call.driver.settings.kernel_checks == KernelChecks::All {
            call.driver.memory.follow_writes(*data);
            let bytes = call.driver.memory.unwritten(&call.tracker, *data..data + 1);
            bytes.inspect(|(unwritten, _)| unwritten.write(0..u64::MAX));
        }
    }
    linkage.initialize(owner, &call.driver.memory);
    let names =
        linkage.program.kernels().iter().filter_map(|it| CString::new(it.name()).ok()).collect();
    call.driver
        .modules
        .insert(owner, Module { linkage: Arc::new(linkage), names, binary: Binary(sources) });
    Ok(())
}

pub(crate) fn zeModuleCreate(
    call: &mut Call,
    _: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: In<ze_module_desc_t>,
    _: Address,
    log: Out<ze_module_build_log_handle_t>,
) -> Outcome {
    let (device, desc) = (handles::device(call, device)?, desc.required(call)?);
    let allows_huge_buffers = allows_huge_buffers(call, &desc)?;
    let inputs = Input::all(call, &desc)?.into_iter();
    let mut warnings = String::new();
    let built: Result<Vec<_>, Failure> = match desc.format {
        source::OPENCL_C => {
            let compiled = source::compile(call, &desc, log)?;
            let input = Input { bytes: compiled.spirv, constants: BTreeMap::new() };
            warnings = compiled.log;
            with_large_stack(|| input.compile().map(|built| vec![built]))
        }
        ZE_MODULE_FORMAT_IL_SPIRV => with_large_stack(|| inputs.map(Input::compile).collect()),
        ZE_MODULE_FORMAT_NATIVE => {
            with_large_stack(|| inputs.map(Input::load).collect::<Result<Vec<_>, _>>())
                .map(|it| it.into_iter().flatten().collect())
        }
        other => {
            return Err(reject(
                call,
                ZE_RESULT_ERROR_INVALID_ENUMERATION,
                format!("the format is {other:?}"),
            ));
        }
    };
    match built {
        Ok(built) => {
            load(call, device, built, allows_huge_buffers).map(|()| give_log(call, log, &warnings))
        }
        Err((result, text)) => {
            if result == ZE_RESULT_ERROR_INVALID_NATIVE_BINARY {
                let finding =
                    call.misuse(Rule::Unsupported, "the fake cannot run a GPU's native code");
                call.note(
                    finding.help("give it SPIR-V, or check on a GPU with `ze-check --on-device`"),
                );
            }
            give_log(call, log, &text);
            Err(call.fail(result, &text))
        }
    }
}

pub(crate) fn zeModuleDestroy(call: &mut Call, module: ze_module_handle_t) -> Outcome {
    let id = id_of(module)?;
    let Module { linkage, .. } = call.driver.modules.remove(&id).ok_or(GONE)?;
    for part in linkage.parts.iter().filter(|part| part.owner == id && part.data != 0) {
        regions::end(call, id, part.data, Users::of(call, part.data));
    }
    Ok(())
}

pub(crate) fn zeModuleBuildLogDestroy(
    call: &mut Call,
    log: ze_module_build_log_handle_t,
) -> Outcome {
    call.driver.build_logs.remove(&id_of(log)?).map(drop).ok_or(GONE)
}

pub(crate) fn zeModuleBuildLogGetString(
    call: &mut Call,
    log: ze_module_build_log_handle_t,
    size: Out<usize>,
    out: Out<c_char>,
) -> Outcome {
    let text = call.driver.build_logs.get(&id_of(log)?).ok_or(GONE)?.clone();
    out.text(call, size, &text)
}

pub(crate) fn zeModuleGetNativeBinary(
    call: &mut Call,
    module: ze_module_handle_t,
    size: Out<usize>,
    out: Out<u8>,
) -> Outcome {
    let bytes = built(call, module)?.binary.encode();
    out.enumerate(call, size, &bytes)
}

pub(crate) fn zeModuleGetGlobalPointer(
    call: &mut Call,
    module: ze_module_handle_t,
    name: In<c_char>,
    size: Out<usize>,
    out: Out<*mut c_void>,
) -> Outcome {
    let name = name.text(call)?;
    let found = built(call, module)?.linkage.parts.iter().find_map(|part| {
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

pub(crate) fn zeModuleGetFunctionPointer(
    call: &mut Call,
    module: ze_module_handle_t,
    name: In<c_char>,
    out: Out<*mut c_void>,
) -> Outcome {
    let name = name.text(call)?;
    let Some(address) = built(call, module)?.linkage.program.function_pointer(&name) else {
        let cause = format!("the module has no function `{name}` that a pointer can call");
        return Err(call.fail(ZE_RESULT_ERROR_INVALID_FUNCTION_NAME, &cause));
    };
    out.set_address(address as usize);
    Ok(())
}

pub(crate) fn zeModuleGetKernelNames(
    call: &mut Call,
    module: ze_module_handle_t,
    count: Out<u32>,
    out: Out<*const c_char>,
) -> Outcome {
    let names = Vec::from_iter(built(call, module)?.names.iter().map(|name| name.as_ptr()));
    out.enumerate(call, count, &names)
}

pub(crate) fn zeModuleGetProperties(
    call: &mut Call,
    module: ze_module_handle_t,
    out: Out<ze_module_properties_t>,
) -> Outcome {
    let is_whole = built(call, module)?.linkage.missing().is_empty();
    let flags = if is_whole { 0 } else { ZE_MODULE_PROPERTY_FLAG_IMPORTS };
    describe(call, out, ze_module_properties_t { flags, ..Default::default() }).map(drop)
}
