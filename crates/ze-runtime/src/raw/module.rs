//! Modules, their build logs and their kernels.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::Arc;

use level_zero_sys::*;

use super::caller::Reply;
use super::discovery::list;
use super::object::{Object, Parent};
use super::{Caller, Ownership, RawContext, text};
use crate::Result;
use crate::ledger::Origin;

#[derive(Debug)]
pub(crate) struct RawModule(Object<ze_module_handle_t, RawContext>);

/// `&mut` gives the exclusive use that the driver asks for the setters.
#[derive(Debug)]
pub(crate) struct RawKernel(Object<ze_kernel_handle_t, RawModule>);

/// What a module is built from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ModuleCode<'a> {
    pub(crate) format: ze_module_format_t,
    pub(crate) bytes: &'a [u8],
    pub(crate) flags: &'a CStr,
    /// Each value has 8 bytes, the most that the driver may read.
    pub(crate) constants: &'a [(u32, u64)],
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum RawArgument<'a> {
    Bytes(&'a [u8]),
    /// This many bytes of local memory.
    Local(usize),
}

impl Parent for RawModule {
    #[inline]
    fn caller(&self) -> &Caller {
        self.0.caller()
    }
}

impl RawModule {
    /// # Safety
    ///
    /// The driver trusts the code: it must be a well-formed module.
    pub(crate) unsafe fn build(
        context: &Arc<RawContext>,
        device: ze_device_handle_t,
        code: ModuleCode<'_>,
        origin: Origin,
    ) -> Result<Self> {
        let (ids, mut values): (Vec<u32>, Vec<*const c_void>) = code
            .constants
            .iter()
            .map(|(id, value)| (*id, ptr::from_ref(value).cast::<c_void>()))
            .unzip();
        let constants = ze_module_constants_t {
            numConstants: ids.len() as u32,
            pConstantIds: ids.as_ptr(),
            pConstantValues: values.as_mut_ptr(),
        };
        let descriptor = ze_module_desc_t {
            format: code.format,
            inputSize: code.bytes.len(),
            pInputModule: code.bytes.as_ptr(),
            pBuildFlags: code.flags.as_ptr(),
            pConstants: if ids.is_empty() { ptr::null() } else { &constants },
            ..Default::default()
        };
        let mut log = ze_module_build_log_handle_t::NULL;
        // SAFETY: the caller vouches for the code, and the descriptor's pointers outlive the call.
        let module = Object::create(context, origin, |caller, out| unsafe {
            call!(caller, zeModuleCreate(context.handle(), device, &descriptor, out, &mut log))
        });
        // A failed build hands out a log too.
        let log = (!log.is_null())
            .then(|| Object::created(context, log, "zeModuleBuildLogCreate", origin));
        module.map(Self).map_err(|failure| match log.as_ref().and_then(read_log) {
            Some(log) => failure.with_build_log(log),
            None => failure,
        })
    }

    /// # Safety
    ///
    /// `handle` must be a module of `context` that stays alive until this is dropped.
    pub(crate) unsafe fn import(
        context: &Arc<RawContext>,
        handle: ze_module_handle_t,
        ownership: Ownership,
        origin: Origin,
    ) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Object::import(context, handle, ownership, origin) })
    }

    pub(crate) fn handle(&self) -> ze_module_handle_t {
        self.0.handle
    }

    pub(crate) fn export(&self) -> ze_module_handle_t {
        self.0.export()
    }

    pub(crate) fn context(&self) -> &Arc<RawContext> {
        &self.0.parent
    }

    pub(crate) fn kernel_names(&self) -> Result<Vec<String>> {
        // SAFETY: the module is alive, and `list` gives room for `count` items.
        let names: Vec<*const c_char> = list(|count, names| unsafe {
            call!(self.caller(), zeModuleGetKernelNames(self.handle(), count, names))
        })?;
        // SAFETY: each name is a string that lives as long as the module.
        Ok(names
            .iter()
            .map(|&name| unsafe { CStr::from_ptr(name) }.to_string_lossy().into())
            .collect())
    }

    /// The address and size of a global variable.
    pub(crate) fn global(&self, name: &CStr) -> Result<(*mut c_void, usize)> {
        let (mut pointer, mut size) = (ptr::null_mut(), 0);
        // SAFETY: the module is alive, and the name outlives the call.
        unsafe {
            call!(
                self.caller(),
                zeModuleGetGlobalPointer(self.handle(), name.as_ptr(), &mut size, &mut pointer)
            )
        }
        .check()?;
        Ok((pointer, size))
    }

    pub(crate) fn native_binary(&self) -> Result<Vec<u8>> {
        // SAFETY: the module is alive, and `sized` gives room for `size` bytes.
        sized(|size, bytes| unsafe {
            call!(self.caller(), zeModuleGetNativeBinary(self.handle(), size, bytes))
        })
    }
}

/// Makes a call twice: for the size of its answer, and then for the answer.
fn sized<'a, T: Clone + Default>(call: impl Fn(&mut usize, *mut T) -> Reply<'a>) -> Result<Vec<T>> {
    let mut size = 0;
    call(&mut size, ptr::null_mut()).check()?;
    let mut answer = vec![T::default(); size];
    if size > 0 {
        call(&mut size, answer.as_mut_ptr()).check()?;
    }
    Ok(answer)
}

fn read_log(log: &Object<ze_module_build_log_handle_t, RawContext>) -> Option<String> {
    // SAFETY: the log is alive, and `sized` gives room for `size` bytes.
    let log = sized(|size, text| unsafe {
        call!(log.caller(), zeModuleBuildLogGetString(log.handle, size, text))
    });
    Some(text(&log.ok()?).trim_end().to_owned()).filter(|log| !log.is_empty())
}

impl RawKernel {
    pub(crate) fn create(module: &Arc<RawModule>, name: &CStr, origin: Origin) -> Result<Self> {
        let descriptor = ze_kernel_desc_t { pKernelName: name.as_ptr(), ..Default::default() };
        // SAFETY: the module is alive, and the name outlives the call.
        Object::create(module, origin, |caller, out| unsafe {
            call!(caller, zeKernelCreate(module.handle(), &descriptor, out))
        })
        .map(Self)
    }

    /// # Safety
    ///
    /// `handle` must be a kernel of `module` that stays alive until this is dropped.
    pub(crate) unsafe fn import(
        module: &Arc<RawModule>,
        handle: ze_kernel_handle_t,
        ownership: Ownership,
        origin: Origin,
    ) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Object::import(module, handle, ownership, origin) })
    }

    pub(crate) fn handle(&self) -> ze_kernel_handle_t {
        self.0.handle
    }

    pub(crate) fn export(&self) -> ze_kernel_handle_t {
        self.0.export()
    }

    pub(crate) fn name(&self) -> Result<String> {
        // SAFETY: the kernel is alive, and `sized` gives room for `size` bytes.
        sized(|size, name| unsafe {
            call!(self.0.caller(), zeKernelGetName(self.handle(), size, name))
        })
        .map(|name| text(&name))
    }

    pub(crate) fn properties(&self) -> Result<ze_kernel_properties_t> {
        let mut properties = ze_kernel_properties_t::default();
        // SAFETY: the kernel is alive.
        unsafe { call!(self.0.caller(), zeKernelGetProperties(self.handle(), &mut properties)) }
            .check()?;
        Ok(properties)
    }

    pub(crate) fn suggest_group_size(&mut self, [x, y, z]: [u32; 3]) -> Result<[u32; 3]> {
        let mut size = [1; 3];
        let ([a, b, c], kernel) = (&mut size, self.handle());
        // SAFETY: the kernel is alive.
        unsafe { call!(self.0.caller(), zeKernelSuggestGroupSize(kernel, x, y, z, a, b, c)) }
            .check()?;
        Ok(size)
    }

    pub(crate) fn set_group_size(&mut self, [x, y, z]: [u32; 3]) -> Result<()> {
        // SAFETY: the kernel is alive, and no other thread uses it.
        unsafe { call!(self.0.caller(), zeKernelSetGroupSize(self.handle(), x, y, z)) }.check()
    }

    pub(crate) fn set_indirect_access(&mut self, flags: u32) -> Result<()> {
        // SAFETY: the kernel is alive, and no other thread uses it.
        unsafe { call!(self.0.caller(), zeKernelSetIndirectAccess(self.handle(), flags)) }.check()
    }

    /// # Safety
    ///
    /// The argument must have the parameter's type: the driver follows handles and pointers.
    pub(crate) unsafe fn set_argument(
        &mut self,
        index: u32,
        argument: RawArgument<'_>,
    ) -> Result<()> {
        let (size, value) = match argument {
            RawArgument::Bytes(bytes) => (bytes.len(), bytes.as_ptr().cast()),
            RawArgument::Local(size) => (size, ptr::null()),
        };
        // SAFETY: the caller's promise, and no other thread uses the kernel.
        unsafe {
            call!(self.0.caller(), zeKernelSetArgumentValue(self.handle(), index, size, value))
        }
        .check()
    }
}
