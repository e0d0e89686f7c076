//! Programs for the runtime, written once and run many ways.
//!
//! `suite/` runs them on whichever backend is chosen. `fake_only/` runs them on every kind of driver
//! and under every schedule, and then with each driver call failing in turn.

pub mod native;
pub mod random;
mod rig;
pub mod scenarios;

pub use rig::{Kernels, Rig, Setup};
pub use ze_seeds::{for_seeds, scaled};
