//! Backends and their drivers.

use std::ffi::OsStr;
use std::fmt;
use std::sync::Arc;

use level_zero_sys::{
    LOADER, Table, ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME, ze_device_handle_t,
    ze_driver_handle_t,
};

use crate::raw::{self, Api, Caller, DriverFacts};
use crate::{Device, DeviceKind, Error, ErrorKind, Ledger, Result};

/// An implementation of Level Zero, with the drivers and devices that it has.
///
/// A backend is always chosen explicitly: nothing falls back to another.
///
/// ```no_run
/// use ze_runtime::{Backend, Context};
///
/// let backend = Backend::system()?;
/// let context = Context::new(&backend.default_device()?)?;
/// # Ok::<(), ze_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Backend {
    name: String,
    api: Arc<Api>,
    drivers: Vec<Driver>,
}

/// One driver of a [`Backend`].
#[derive(Clone)]
pub struct Driver(pub(crate) Arc<DriverShared>);

pub(crate) struct DriverShared {
    pub(crate) api: Arc<Api>,
    pub(crate) facts: DriverFacts,
}

impl Backend {
    /// The installed Level Zero loader, with the GPUs of this machine.
    ///
    /// # Errors
    ///
    /// If there is no loader, or it finds no driver.
    pub fn system() -> Result<Self> {
        // SAFETY: a library of this name on the system's path is the Level Zero loader.
        unsafe { Self::load_as("system", LOADER.as_ref()) }
    }

    /// The loader at `path`. It is never unloaded.
    ///
    /// # Errors
    ///
    /// If the library cannot be loaded, or it finds no driver.
    ///
    /// # Safety
    ///
    /// The library must implement Level Zero.
    pub unsafe fn load(path: impl AsRef<OsStr>) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::load_as(&path.as_ref().to_string_lossy(), path.as_ref()) }
    }

    unsafe fn load_as(name: &str, path: &OsStr) -> Result<Self> {
        // SAFETY: both callers vouch for the library.
        let table = unsafe { level_zero_sys::load(path) };
        let table = table.map_err(|failure| Error::new(ErrorKind::Unavailable, failure))?;
        // SAFETY: as above, and the library stays loaded.
        unsafe { Self::from_table(name, table) }
    }

    /// A backend made of any table of functions. All discovery happens within this call.
    ///
    /// # Errors
    ///
    /// If initialisation fails, or every driver does. One that fails among others is left out, and
    /// so is a device.
    ///
    /// # Safety
    ///
    /// The functions must implement Level Zero for as long as anything made from the backend lives.
    pub unsafe fn from_table(name: impl Into<String>, table: Table) -> Result<Self> {
        let api = Arc::new(Api { table, ledger: Ledger::new() });
        let driver = |facts| Driver(Arc::new(DriverShared { api: Arc::clone(&api), facts }));
        let drivers = raw::discover(&Caller::new(Arc::clone(&api), None))?;
        let drivers = drivers.into_iter().map(driver).collect();
        Ok(Self { name: name.into(), api, drivers })
    }

    /// The name that it was given: `system`, a path, or the one passed to `from_table`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its drivers, in the loader's order.
    pub fn drivers(&self) -> &[Driver] {
        &self.drivers
    }

    /// The devices of all its drivers, without their sub-devices.
    pub fn devices(&self) -> Vec<Device> {
        self.drivers.iter().flat_map(Driver::devices).collect()
    }

    /// The first discrete GPU; or else the first integrated one; or else the first device.
    ///
    /// # Errors
    ///
    /// If there is no device.
    pub fn default_device(&self) -> Result<Device> {
        let rank = |device: &Device| (device.kind() != DeviceKind::Gpu, device.is_integrated());
        self.devices().into_iter().min_by_key(rank).ok_or_else(|| {
            Error::new(
                ErrorKind::Unavailable,
                format_args!("backend `{}` has no device", self.name),
            )
        })
    }

    /// The account of what has been created and destroyed through this backend.
    pub fn ledger(&self) -> Ledger {
        self.api.ledger.clone()
    }

    /// Its functions, for native calls. Those are not counted in the ledger.
    pub fn table(&self) -> &Table {
        &self.api.table
    }
}

impl Driver {
    /// Its devices, without their sub-devices.
    pub fn devices(&self) -> Vec<Device> {
        self.0.facts.devices.iter().map(|facts| Device::new(self, facts)).collect()
    }

    /// The device or sub-device with this handle.
    pub(crate) fn find_device(&self, handle: ze_device_handle_t) -> Option<Device> {
        let mut candidates = self.devices();
        while let Some(device) = candidates.pop() {
            if device.native() == handle {
                return Some(device);
            }
            candidates.extend(device.sub_devices());
        }
        None
    }

    /// Whether an immediate list can run a regular one.
    pub(crate) fn runs_lists_from_lists(&self) -> bool {
        self.0.facts.has_extension(ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME)
            && self.0.api.table.zeCommandListImmediateAppendCommandListsExp.is_some()
    }

    /// The major and minor version of Level Zero that it implements.
    pub fn api_version(&self) -> (u16, u16) {
        let version = self.0.facts.api_version.0;
        ((version >> 16) as u16, version as u16)
    }

    /// Its own version, which grows from release to release.
    pub fn version(&self) -> u32 {
        self.0.facts.version
    }

    /// The names of its extensions.
    pub fn extensions(&self) -> &[String] {
        &self.0.facts.extensions
    }

    /// The native handle.
    pub fn native(&self) -> ze_driver_handle_t {
        self.0.facts.handle
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor) = self.api_version();
        write!(f, "Driver({:#x}, API {major}.{minor})", self.version())
    }
}
