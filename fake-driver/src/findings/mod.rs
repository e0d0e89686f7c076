//! Findings: how they are drafted, merged and given their backtraces.

mod draft;
mod log;
mod sites;
pub(crate) mod symbols;

pub(crate) use draft::{Bytes, Draft, a, noun};
pub(crate) use log::Log;
pub(crate) use sites::Site;
