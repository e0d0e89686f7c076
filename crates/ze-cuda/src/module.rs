//! Modules, from PTX or a cubin.

use std::ffi::{CStr, CString, c_char, c_void};
use std::{ptr, slice};

use cudarc::driver::sys::{CUfunction, CUjit_option, CUmodule, CUresult, cuModuleGetGlobal_v2};
use level_zero_sys::*;

use crate::abi::{self, Array, Object, Out, Text};
use crate::context::{Context, Primary};
use crate::error::{self, Failure, Result};
use crate::gpu::Gpu;
use crate::memory::{address, pointer};

const LOG_SIZE: usize = 16 << 10;

pub(crate) struct Module {
    pub(crate) primary: &'static Primary,
    raw: CUmodule,
    binary: Vec<u8>,
    functions: Vec<(CString, CUfunction)>,
}

pub(crate) struct BuildLog(CString);

impl Module {
    fn load(primary: &'static Primary, desc: &ze_module_desc_t, log: &mut [u8]) -> Result<Self> {
        ensure!(
            desc.format == ZE_MODULE_FORMAT_NATIVE,
            ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION,
            "an NVIDIA GPU runs no SPIR-V: load PTX as a native module"
        );
        ensure!(desc.inputSize > 0, ZE_RESULT_ERROR_INVALID_SIZE, "the module is empty");
        if desc.pInputModule.is_null() {
            return Err(abi::null_pointer());
        }
        // SAFETY: the caller passes a module of that size.
        let binary = unsafe { slice::from_raw_parts(desc.pInputModule, desc.inputSize) }.to_vec();
        let terminated = [&binary[..], b"\0"].concat();

        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len())];
        let mut raw = ptr::null_mut();
        // SAFETY: PTX ends with a NUL, a cubin states its own size, and each option has its value.
        primary.with_room(|| unsafe {
            let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
            cuda!(cuModuleLoadDataEx(&mut raw, terminated.as_ptr().cast(), 2, options, values))
        })?;

        let mut module = Self { primary, raw, binary, functions: Vec::new() };
        match module.load_functions() {
            Ok(()) => Ok(module),
            Err(failure) => module.unload().and(Err(failure)),
        }
    }

    /// Loading a function later, on its first launch, could wait for running work.
    fn load_functions(&mut self) -> Result {
        let mut count = 0;
        // SAFETY: CUDA writes one integer.
        unsafe { cuda!(cuModuleGetFunctionCount(&mut count, self.raw)) }?;
        let mut functions = vec![ptr::null_mut(); count as usize];
        if count > 0 {
            // SAFETY: CUDA writes at most `count` handles.
            unsafe { cuda!(cuModuleEnumerateFunctions(functions.as_mut_ptr(), count, self.raw)) }?;
        }
        for function in functions {
            // SAFETY: the function is one of a loaded module.
            self.primary.with_room(|| unsafe { cuda!(cuFuncLoad(function)) })?;
            let mut name = ptr::null();
            // SAFETY: CUDA writes one pointer.
            unsafe { cuda!(cuFuncGetName(&mut name, function)) }?;
            // SAFETY: it points to a C string that lives as long as the module.
            self.functions.push((unsafe { CStr::from_ptr(name) }.to_owned(), function));
        }
        Ok(())
    }

    fn unload(self) -> Result {
        let raw = address(self.raw);
        // SAFETY: the module is consumed, so this is its only unload.
        self.primary.release(move || unsafe { cuda!(cuModuleUnload(pointer(raw))) })
    }

    pub(crate) fn function(&self, name: &CStr) -> Result<CUfunction> {
        let found = self.functions.iter().find(|(known, _)| known.as_c_str() == name);
        found.map(|&(_, function)| function).ok_or_else(|| {
            Failure::new(
                ZE_RESULT_ERROR_INVALID_KERNEL_NAME,
                format!("there is no kernel {name:?}"),
            )
        })
    }
}

pub(crate) fn create(
    context: &Context,
    _: &'static Gpu,
    desc: &ze_module_desc_t,
    module: Out<ze_module_handle_t>,
    log: Option<Out<ze_module_build_log_handle_t>>,
) -> Result {
    let mut text = vec![0; LOG_SIZE];
    let loaded = Module::load(context.primary, desc, &mut text);
    if let Some(log) = log {
        let text = match (CStr::from_bytes_until_nul(&text).unwrap_or_default(), &loaded) {
            (text, Err(failure)) if text.is_empty() => {
                CString::new(&*failure.cause).unwrap_or_default()
            }
            (text, _) => text.to_owned(),
        };
        log.write(BuildLog(text).into_handle());
    }
    module.write(loaded?.into_handle());
    Ok(())
}

#[expect(clippy::boxed_local, reason = "the box is what the handle owned")]
pub(crate) fn destroy(module: Box<Module>) -> Result {
    module.unload()
}

pub(crate) fn kernel_names(module: &Module, count: &mut u32, out: Array<*const c_char>) -> Result {
    let names: Vec<_> = module.functions.iter().map(|(name, _)| name.as_ptr()).collect();
    // SAFETY: `count` is the array's length.
    unsafe { out.answer(count, &names) }
}

pub(crate) fn global(
    module: &Module,
    Text(name): Text,
    size: Option<Out<usize>>,
    start: Option<Out<*mut c_void>>,
) -> Result {
    let (mut at, mut bytes) = (0, 0);
    module.primary.enter()?;
    // SAFETY: the module is loaded, and CUDA writes two integers.
    let found = unsafe { cuModuleGetGlobal_v2(&mut at, &mut bytes, module.raw, name.as_ptr()) };
    ensure!(
        found != CUresult::CUDA_ERROR_NOT_FOUND,
        ZE_RESULT_ERROR_INVALID_GLOBAL_NAME,
        "there is no variable {name:?}"
    );
    error::check("cuModuleGetGlobal_v2", found)?;
    if let Some(size) = size {
        size.write(bytes);
    }
    if let Some(start) = start {
        start.write(pointer(at));
    }
    Ok(())
}

pub(crate) fn native_binary(module: &Module, size: &mut usize, out: Array<u8>) -> Result {
    // SAFETY: `size` is the array's length.
    unsafe { out.answer(size, &module.binary) }
}

pub(crate) fn log_text(BuildLog(text): &BuildLog, size: &mut usize, out: Array<c_char>) -> Result {
    // SAFETY: `size` is the array's length.
    unsafe { out.answer_text(size, text) }
}
