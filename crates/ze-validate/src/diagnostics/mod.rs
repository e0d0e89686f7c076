//! Findings: how they are built, merged and given their backtraces. It knows no rule.

mod builder;
mod log;
mod sites;
pub(crate) mod symbols;

pub use builder::FindingBuilder;
pub use log::{Log, Observer};
pub use symbols::{frames_at, hide_own_library};
