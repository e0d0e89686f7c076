//! What is wrong with a script, and where.

use std::fmt;
use std::path::{Path, PathBuf};

/// A mistake in a script of [`Sensors`](crate::Sensors). It prints as `FILE:LINE: problem`.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct SensorsError {
    path: Option<PathBuf>,
    line: Option<usize>,
    problem: String,
}

impl SensorsError {
    pub(crate) fn new(problem: impl Into<String>) -> Self {
        Self { path: None, line: None, problem: problem.into() }
    }

    pub(crate) fn on_line(self, line: impl Into<Option<usize>>) -> Self {
        Self { line: line.into(), ..self }
    }

    pub(crate) fn in_file(self, path: Option<&Path>) -> Self {
        Self { path: path.map(Path::to_owned), ..self }
    }

    /// The line of the mistake, from 1, if it is in a text.
    pub fn line(&self) -> Option<usize> {
        self.line
    }
}

impl fmt::Display for SensorsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(f, "{}:{line}: ", path.display())?,
            (Some(path), None) => write!(f, "{}: ", path.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.problem)
    }
}

impl std::error::Error for SensorsError {}

/// A user's text, made safe to print.
pub(crate) fn quoted(text: &str) -> String {
    format!("`{}`", text.escape_debug())
}
