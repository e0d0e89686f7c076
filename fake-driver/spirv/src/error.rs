//! Why a module, or a part of one, cannot be used.

use std::fmt;

/// A module was refused. Its `Display` form is the build log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildError {
    log: String,
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.log)
    }
}

impl std::error::Error for BuildError {}

impl From<Problem> for BuildError {
    fn from(problem: Problem) -> Self {
        let log = match problem {
            Problem::Malformed(why) => format!("error: malformed SPIR-V: {why}"),
            Problem::Unsupported(what) => format!("error: unsupported SPIR-V: {what}"),
        };
        Self { log }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Problem {
    /// The module breaks the specification.
    Malformed(String),
    /// The module may be right, and needs something that this crate lacks.
    Unsupported(String),
}

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

macro_rules! malformed {
    ($($why:tt)*) => { $crate::error::Problem::Malformed(format!($($why)*)) };
}

macro_rules! unsupported {
    ($($what:tt)*) => { $crate::error::Problem::Unsupported(format!($($what)*)) };
}

pub(crate) use {malformed, unsupported};
