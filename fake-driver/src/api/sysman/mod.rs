//! The system-management API, with a file for each family of sensors.
//!
//! A device has one handle for both APIs. Sensors belong to root devices, so a sub-device answers for
//! its root, and the affinity mask hides nothing.

mod device;
mod engine;
mod errors;
mod events;
mod fan;
mod frequency;
mod memory;
mod pci;
mod power;
mod processes;
mod sensor;
mod temperature;

pub(crate) use device::*;
pub(crate) use engine::*;
pub(crate) use errors::*;
pub(crate) use events::*;
pub(crate) use fan::*;
pub(crate) use frequency::*;
pub(crate) use memory::*;
pub(crate) use pci::*;
pub(crate) use power::*;
pub(crate) use processes::*;
pub(crate) use temperature::*;

/// What every family needs.
mod prelude {
    pub(super) use level_zero_sys::sysman::*;
    pub(super) use ze_sensors::catalog::{self, Family};
    pub(super) use ze_validate::layer::abi::check_range;

    pub(super) use super::sensor::{Part, invalid, list};
    pub(super) use crate::api::prelude::*;
}
