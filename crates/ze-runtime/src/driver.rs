//! Drivers and their properties.

use std::fmt;
use std::sync::Arc;

use level_zero_sys::{ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME, ze_driver_handle_t};

use crate::raw::{Api, DriverFacts};

/// One driver of a [`Backend`](crate::Backend).
#[derive(Clone)]
pub struct Driver(pub(crate) Arc<DriverShared>);

pub(crate) struct DriverShared {
    pub(crate) api: Arc<Api>,
    pub(crate) facts: DriverFacts,
}

impl Driver {
    pub(crate) fn new(api: &Arc<Api>, facts: DriverFacts) -> Self {
        Self(Arc::new(DriverShared { api: Arc::clone(api), facts }))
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
