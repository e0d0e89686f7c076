//! A software Level Zero driver that tracks every handle, for tests that run with no GPU.
//!
//! It asks whether the program *could have known* that the device was done, never whether the device
//! happened to be. So a lifetime bug shows on every run, under every [`Schedule`].
//!
//! ```
//! use level_zero_sys::*;
//! use ze_fake::Fake;
//! use ze_report::Rule;
//!
//! let (fake, ze) = (Fake::default(), Fake::table());
//! let (mut driver, mut context) = Default::default();
//! fake.enter(|| unsafe {
//!     ze.zeInit(0);
//!     ze.zeDriverGet(&mut 1, &mut driver);
//!     ze.zeContextCreate(driver, &Default::default(), &mut context);
//! });
//!
//! let report = fake.finish();
//! assert_eq!(report.findings[0].rule, Rule::Leak);
//! assert_eq!(report.findings[0].message, "a context was never destroyed");
//! ```

#![deny(unsafe_code)]

mod api;
#[allow(unsafe_code, reason = "it calls the program's functions")]
mod callbacks;
mod chains;
mod compiler;
mod driver;
#[doc(hidden)]
pub mod embed;
mod execution;
mod extensions;
mod fake;
mod faults;
mod handles;
mod host;
mod host_watch;
mod ipc_pools;
mod kernels;
#[allow(unsafe_code, reason = "the backing of allocations")]
mod memory;
mod modules;
mod profile;
mod scheduling;
mod settings;
#[allow(unsafe_code, reason = "the edge to C")]
mod shims;
mod simulator;
mod sysman;
mod topology;
mod vendor_types;

pub use fake::{Checkpoint, Fake};
pub use faults::Fault;
pub use profile::{Profile, UnknownProfile};
pub use settings::{Capability, Hierarchy, IndirectAccess, KernelChecks, Schedule, Settings};
pub use ze_sensors::{Sensors, SensorsError, Value as SensorValue};
