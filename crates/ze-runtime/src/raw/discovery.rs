//! Asking a backend for its drivers and devices.

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::{Arc, Weak};

use level_zero_sys::*;
use parking_lot::Mutex;

use super::caller::Reply;
use super::{Caller, Checker};
use crate::{ErrorKind, Result};

/// What a driver says about itself.
#[derive(Debug)]
pub(crate) struct DriverFacts {
    pub(crate) handle: ze_driver_handle_t,
    pub(crate) api_version: ze_api_version_t,
    pub(crate) version: u32,
    pub(crate) extensions: Vec<String>,
    pub(crate) free_policies: ze_driver_memory_free_policy_ext_flags_t,
    pub(crate) devices: Vec<Arc<DeviceFacts>>,
    pub(super) checker: Option<Checker>,
    /// Intel's driver walks its list of deferred frees with no lock of its own: in every free, in an
    /// allocation that fails and when it destroys a context. So those calls take this one.
    pub(super) memory_lock: Arc<Mutex<()>>,
}

/// What a device says about itself. The `pNext` fields are null.
#[derive(Debug)]
pub(crate) struct DeviceFacts {
    pub(crate) handle: ze_device_handle_t,
    pub(crate) general: ze_device_properties_t,
    pub(crate) compute: ze_device_compute_properties_t,
    pub(crate) module: ze_device_module_properties_t,
    pub(crate) image: ze_device_image_properties_t,
    pub(crate) memories: Vec<ze_device_memory_properties_t>,
    pub(crate) queue_groups: Vec<ze_command_queue_group_properties_t>,
    pub(crate) sub_devices: Vec<Arc<Self>>,
}

// SAFETY: the only pointers are the `pNext` fields, which are null.
unsafe impl Send for DeviceFacts {}
// SAFETY: as for `Send`.
unsafe impl Sync for DeviceFacts {}

pub(crate) fn discover(caller: &Caller) -> Result<Vec<DriverFacts>> {
    those_that_answer(caller, driver_handles(caller)?, |handle| driver(caller, handle))
}

/// The loader honours only the flags of the first `zeInit`, which may be another library's. So that
/// is for the loaders and drivers that lack `zeInitDrivers`.
fn driver_handles(caller: &Caller) -> Result<Vec<ze_driver_handle_t>> {
    let flags = ZE_INIT_DRIVER_TYPE_FLAG_GPU | ZE_INIT_DRIVER_TYPE_FLAG_NPU;
    let mut types = ze_init_driver_type_desc_t { flags, ..Default::default() };
    // SAFETY: `list` gives room for `count` items.
    let found =
        list(|count, items| unsafe { call!(caller, zeInitDrivers(count, items, &mut types)) });
    if found.as_ref().is_ok_and(|handles| !handles.is_empty()) {
        return found;
    }
    // SAFETY: any thread may call this, any number of times.
    unsafe { call!(caller, zeInit(0)) }.check()?;
    // SAFETY: `list` gives room for `count` items.
    list(|count, items| unsafe { call!(caller, zeDriverGet(count, items)) })
}

/// Describes each driver or device, leaving out those that fail. It fails only if they all do.
fn those_that_answer<H, T>(
    caller: &Caller,
    handles: Vec<H>,
    describe: impl Fn(H) -> Result<T>,
) -> Result<Vec<T>> {
    let (mut described, mut first_failure) = (Vec::new(), None);
    for answer in handles.into_iter().map(describe) {
        match answer {
            Ok(facts) => described.push(facts),
            Err(failure) => {
                caller.warn("a driver or device is left out", &failure);
                first_failure.get_or_insert(failure);
            }
        }
    }
    first_failure.filter(|_| described.is_empty()).map_or(Ok(described), Err)
}

/// The one lock of a driver, even if several backends have loaded it.
fn memory_lock(driver: ze_driver_handle_t) -> Arc<Mutex<()>> {
    static ALL: PerDriver<Mutex<()>> = PerDriver::new();
    ALL.get_or_make(driver, Mutex::default)
}

/// State that all the backends of the process share for each driver, for as long as one uses it.
#[derive(Debug)]
pub(crate) struct PerDriver<T>(Mutex<Vec<(ze_driver_handle_t, Weak<T>)>>);

impl<T> PerDriver<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub(crate) fn get_or_make(
        &self,
        driver: ze_driver_handle_t,
        make: impl FnOnce() -> T,
    ) -> Arc<T> {
        let mut all = self.0.lock();
        all.retain(|(_, state)| state.strong_count() > 0);
        let known = all.iter().find(|(handle, _)| *handle == driver);
        known.and_then(|(_, state)| state.upgrade()).unwrap_or_else(|| {
            let state = Arc::new(make());
            all.push((driver, Arc::downgrade(&state)));
            state
        })
    }
}

/// Makes a call twice: for the number of its items, and then for the items.
pub(super) fn list<'a, T: Clone + Default>(
    mut call: impl FnMut(&mut u32, *mut T) -> Reply<'a>,
) -> Result<Vec<T>> {
    let mut count = 0;
    call(&mut count, ptr::null_mut()).check()?;
    let mut items = vec![T::default(); count as usize];
    if count > 0 {
        call(&mut count, items.as_mut_ptr()).check()?;
        items.truncate(count as usize);
    }
    Ok(items)
}

/// The string in a C array, which may lack its NUL.
pub(crate) fn text(array: &[c_char]) -> String {
    let bytes = bytemuck::cast_slice::<_, u8>(array).split(|&byte| byte == 0).next();
    String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned()
}

/// Reads one structure of properties.
macro_rules! get {
    ($caller:expr, $function:ident($handle:expr), $into:expr) => {{
        let mut properties = $into;
        // SAFETY: the driver gave the handle, and the structure and its chain have their `stype`s.
        unsafe { call!($caller, $function($handle, &mut properties)) }.check().map(|()| properties)
    }};
}

/// Reads a list that belongs to a driver or a device.
macro_rules! get_all {
    ($caller:expr, $function:ident($handle:expr)) => {
        // SAFETY: the driver gave the handle, and `list` gives room for `count` items.
        list(|count, items| unsafe { call!($caller, $function($handle, count, items)) })
    };
}

fn driver(caller: &Caller, handle: ze_driver_handle_t) -> Result<DriverFacts> {
    let api_version = get!(caller, zeDriverGetApiVersion(handle), ze_api_version_t::default())?;
    let extensions = get_all!(caller, zeDriverGetExtensionProperties(handle))?;
    let mut facts = DriverFacts {
        handle,
        api_version,
        version: 0,
        extensions: extensions.iter().map(|extension| text(&extension.name)).collect(),
        free_policies: 0,
        checker: Checker::find(caller, handle),
        memory_lock: memory_lock(handle),
        devices: devices(caller, get_all!(caller, zeDeviceGet(handle))?, api_version)?,
    };

    let has_free_policies = facts.has_extension(ZE_MEMORY_FREE_POLICIES_EXT_NAME);
    let mut free = ze_driver_memory_free_ext_properties_t::default();
    let mut properties = ze_driver_properties_t::default();
    if has_free_policies {
        properties.pNext = ptr::from_mut(&mut free).cast();
    }
    facts.version = get!(caller, zeDriverGetProperties(handle), properties)?.driverVersion;
    facts.free_policies = match free.freePolicies {
        // Intel's driver lists the extension and leaves the field alone. A refused policy is
        // dropped when it is first tried.
        0 if has_free_policies => u32::MAX,
        policies => policies,
    };
    Ok(facts)
}

fn devices(
    caller: &Caller,
    handles: Vec<ze_device_handle_t>,
    api_version: ze_api_version_t,
) -> Result<Vec<Arc<DeviceFacts>>> {
    let mut general = ze_device_properties_t::default();
    if api_version >= ZE_API_VERSION_1_2 {
        // Asks for the timer's exact frequency in place of its period in whole nanoseconds.
        general.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    }
    let device = |handle| {
        let sub_devices = or_none(get_all!(caller, zeDeviceGetSubDevices(handle)))?;
        Ok(DeviceFacts {
            handle,
            general: get!(caller, zeDeviceGetProperties(handle), general)?,
            compute: or_none(get!(
                caller,
                zeDeviceGetComputeProperties(handle),
                Default::default()
            ))?,
            module: or_none(get!(caller, zeDeviceGetModuleProperties(handle), Default::default()))?,
            image: or_none(get!(caller, zeDeviceGetImageProperties(handle), Default::default()))?,
            memories: or_none(get_all!(caller, zeDeviceGetMemoryProperties(handle)))?,
            queue_groups: get_all!(caller, zeDeviceGetCommandQueueGroupProperties(handle))?,
            sub_devices: devices(caller, sub_devices, api_version)?,
        })
    };
    those_that_answer(caller, handles, |handle| device(handle).map(Arc::new))
}

/// A driver without the query has none of what it asks about.
fn or_none<T: Default>(answer: Result<T>) -> Result<T> {
    match answer {
        Err(failure) if failure.kind() == ErrorKind::Unsupported => Ok(T::default()),
        answer => answer,
    }
}

impl DriverFacts {
    pub(crate) fn has_extension(&self, name: &CStr) -> bool {
        self.extensions.iter().any(|extension| extension.as_bytes() == name.to_bytes())
    }
}
