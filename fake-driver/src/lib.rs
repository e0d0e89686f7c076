//! A software Level Zero driver that tracks every handle.

#[expect(dead_code, reason = "the entry points read the figures")]
mod profile;

pub use profile::{Profile, UnknownProfile};
