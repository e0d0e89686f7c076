//! Building modules.

use std::collections::HashMap;
use std::ffi::CString;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use bytemuck::Pod;
use level_zero_sys::*;

use crate::memory::{Heap, Storage};
use crate::raw::{MemoryKind, ModuleCode, Ownership, Place, RawBlock, RawKernel, RawModule};
use crate::sync::Mutex;
use crate::{
    Buffer, Context, Device, DeviceBuffer, Error, ErrorKind, IndirectAccess, Kernel, Result,
};

const SPIRV_MAGIC: u32 = 0x0723_0203;

/// What a [`Module`] is built from.
#[derive(Clone)]
#[must_use]
pub struct Code<'a> {
    format: ze_module_format_t,
    bytes: &'a [u8],
    flags: &'a str,
    constants: Vec<(u32, u64)>,
}

/// Kernels, built for one device. A kernel keeps its module alive.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) raw: Arc<RawModule>,
    pub(crate) device: Device,
    heap: Arc<Heap>,
    /// The variables that have been asked for, with their sizes. All buffers of one share its hazards.
    globals: Arc<Mutex<HashMap<String, (Storage, usize)>>>,
}

impl<'a> Code<'a> {
    /// SPIR-V, as clang or icpx write it.
    pub fn spirv(bytes: &'a [u8]) -> Self {
        Self { format: ZE_MODULE_FORMAT_IL_SPIRV, bytes, flags: "", constants: Vec::new() }
    }

    /// The device's own format, such as [`Module::native_binary`] gives.
    pub fn native(bytes: &'a [u8]) -> Self {
        Self { format: ZE_MODULE_FORMAT_NATIVE, ..Self::spirv(bytes) }
    }

    /// Sets the options of the driver's compiler, such as `-ze-opt-disable`.
    pub fn flags(self, flags: &'a str) -> Self {
        Self { flags, ..self }
    }

    /// Sets the specialisation constant `id`. `T` must be its type; for a `bool` that is `u8`.
    pub fn constant<T: Pod>(mut self, id: u32, value: T) -> Self {
        const { assert!(size_of::<T>() <= 8, "a specialisation constant has at most 8 bytes") };
        let mut bytes = [0; 8];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        self.constants.retain(|&(other, _)| other != id);
        self.constants.push((id, u64::from_ne_bytes(bytes)));
        self
    }

    /// Drivers have crashed on input that is plainly not a module.
    fn check(&self) -> Result<()> {
        let magic = self.bytes.first_chunk().copied().map(u32::from_le_bytes);
        let is_spirv = magic.is_some_and(|it| it == SPIRV_MAGIC || it.swap_bytes() == SPIRV_MAGIC);
        let problem = match self.format {
            _ if self.bytes.is_empty() => "the code of a module is empty",
            ZE_MODULE_FORMAT_IL_SPIRV if !is_spirv => "the code does not start as SPIR-V does",
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Build, problem))
    }
}

impl Context {
    /// Builds a module for the context's device.
    ///
    /// # Errors
    ///
    /// If it does not build; the error then has the compiler's log.
    ///
    /// # Safety
    ///
    /// The driver trusts the code, which must be well formed. Native code must be for this device.
    #[track_caller]
    pub unsafe fn module(&self, code: Code<'_>) -> Result<Module> {
        self.shared.check_open()?;
        code.check()?;
        let Code { format, bytes, flags, constants } = code;
        let flags = &c_string("the compiler's options", flags)?;
        let code = ModuleCode { format, bytes, flags, constants: &constants };
        let (device, origin) = (self.device(), Location::caller());
        // SAFETY: the caller's promise.
        let build = || unsafe { RawModule::build(&self.shared.raw, device.native(), code, origin) };
        Ok(Module::new(self, self.shared.heap.with_room(self.may_block, build)?))
    }
}

impl Module {
    pub(crate) fn new(context: &Context, raw: RawModule) -> Self {
        let (device, heap) = (context.device().clone(), Arc::clone(&context.shared.heap));
        Self { raw: Arc::new(raw), device, heap, globals: Arc::default() }
    }

    /// The kernel called `name`, which reaches memory only through its arguments.
    ///
    /// # Errors
    ///
    /// If there is none of that name, or the driver fails.
    #[track_caller]
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.indirect_kernel(name, IndirectAccess::NONE)
    }

    /// The kernel called `name`, which also follows pointers into the given kinds of memory.
    ///
    /// # Errors
    ///
    /// If there is none of that name, or the driver fails.
    #[track_caller]
    pub fn indirect_kernel(&self, name: &str, access: IndirectAccess) -> Result<Kernel> {
        self.raw.context().caller().check_health()?;
        let created =
            RawKernel::create(&self.raw, &c_string("a kernel's name", name)?, Location::caller());
        let mut raw = created.map_err(|failure| self.explain(name, failure))?;
        if access != IndirectAccess::NONE {
            raw.set_indirect_access(access.0)?;
        }
        let properties = raw.properties()?;
        Ok(Kernel::new(self, raw, name.to_owned(), &properties, access))
    }

    /// The global variable called `name`, as a buffer that keeps the module alive. Name it in
    /// [`Launch::reads`](crate::Launch::reads) or [`writes`](crate::Launch::writes) to order a kernel
    /// with its other uses.
    ///
    /// # Errors
    ///
    /// If there is none of that name, it is not a whole number of aligned `T`s, or the driver fails.
    #[track_caller]
    pub fn global<T: Pod>(&self, name: &str) -> Result<DeviceBuffer<T>> {
        self.raw.context().caller().check_health()?;
        let mut globals = self.globals.lock();
        if !globals.contains_key(name) {
            let found = self.raw.global(&c_string("a variable's name", name)?);
            let (pointer, bytes) = found.map_err(|failure| {
                failure.with_detail(format!("cannot find the variable `{name}`"))
            })?;
            let (place, origin) = (
                Place { kind: MemoryKind::Device, device: self.device.native() },
                Location::caller(),
            );
            // SAFETY: the variable lives as long as the module, which the storage keeps.
            let raw = unsafe {
                RawBlock::import(self.raw.context(), pointer, place, Ownership::Borrowed, origin)
            };
            globals.insert(name.to_owned(), (Storage::global(&self.heap, raw, &self.raw), bytes));
        }
        let (storage, bytes) = &globals[name];
        let size = DeviceBuffer::<T>::bytes_for(1)?;
        if !bytes.is_multiple_of(size) || !storage.pointer().cast::<T>().is_aligned() {
            let element = std::any::type_name::<T>();
            return Err(Error::misuse(format_args!(
                "the {bytes} bytes of `{name}` are not whole, aligned elements of `{element}`"
            )));
        }
        Ok(Buffer::new(storage.alias(), bytes / size))
    }

    /// The names of its kernels.
    ///
    /// # Errors
    ///
    /// If the driver fails.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        self.raw.kernel_names()
    }

    /// The built code, which [`Code::native`] loads faster on the same device and driver.
    ///
    /// # Errors
    ///
    /// If the driver fails.
    pub fn native_binary(&self) -> Result<Vec<u8>> {
        self.raw.native_binary()
    }

    fn explain(&self, name: &str, failure: Error) -> Error {
        let is_unknown = failure.code() == Some(ZE_RESULT_ERROR_INVALID_KERNEL_NAME);
        match is_unknown.then(|| self.kernel_names()) {
            Some(Ok(names)) => {
                failure.with_detail(format!("the module has no kernel `{name}`; it has {names:?}"))
            }
            _ => failure,
        }
    }
}

fn c_string(what: &str, text: &str) -> Result<CString> {
    CString::new(text)
        .map_err(|_| Error::misuse(format_args!("{what} cannot hold a NUL: {text:?}")))
}

impl fmt::Debug for Code<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Code({} bytes of {:?})", self.bytes.len(), self.format)
    }
}
