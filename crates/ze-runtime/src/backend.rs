//! Opening an implementation of Level Zero.

use std::ffi::OsStr;
use std::sync::Arc;

use level_zero_sys::{LOADER, Table};

use crate::raw::{self, Api, Caller};
use crate::{Device, DeviceKind, Driver, Error, ErrorKind, Ledger, Result};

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
        let driver = |facts| Driver::new(&api, facts);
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
