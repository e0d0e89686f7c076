//! Scripts for the sensors of `ze-fake`. Use them through that crate, or through `ze-check --sensors`.
//!
//! A device has *sensors*, such as `temperature.gpu`, and each has *readings*, such as `celsius`. A
//! script gives a reading a value for each call that returns it. This crate knows what can be
//! scripted and how it is written. What a reading is without a script is the simulator's business.

#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod catalog;
mod error;
mod file;
mod name;
mod player;
mod script;
mod series;

pub use error::SensorsError;
pub use script::Sensors;
pub use series::Value;
#[doc(hidden)]
pub use {
    player::Player,
    series::{Number, Step},
};
