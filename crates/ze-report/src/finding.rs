//! One finding, as data.

use std::hash::Hash;

use serde::{Deserialize, Serialize};

use crate::{ObjectKind, Rule, Severity};

/// One mistake, or several equal ones from one place.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The rule that was broken.
    pub rule: Rule,
    /// Whether this fails the run.
    pub severity: Severity,
    /// What happened, in one sentence.
    pub message: String,
    /// How many times it happened.
    pub count: u64,
    /// The kind of the object that it is chiefly about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<ObjectKind>,
    /// The objects involved the first time, such as `event #3`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<String>,
    /// Where it happened, then where the objects were created, used and destroyed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<Site>,
    /// Further facts, a line each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// What would fix it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// The process that made it, in a report of `ze-check`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<Process>,
    /// The test that made it, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
}

/// One process of a checked program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Process {
    /// Its id.
    pub pid: u32,
    /// Its program and arguments.
    pub command: Vec<String>,
}

/// A place in the program, and what happened there.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Site {
    /// Such as `freed at`.
    pub label: String,
    /// The backtrace, innermost call first.
    pub frames: Vec<Frame>,
}

/// One call in a backtrace. Each part is there if the binary tells it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Frame {
    /// The demangled name of the function.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The source file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line in that file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The file name of the executable or shared library.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
}

impl Finding {
    /// One occurrence, with the rule's usual severity.
    pub fn new(rule: Rule, message: impl Into<String>) -> Self {
        Self {
            rule,
            severity: rule.severity(),
            message: message.into(),
            count: 1,
            kind: None,
            objects: Vec::new(),
            sites: Vec::new(),
            notes: Vec::new(),
            help: None,
            process: None,
            test: None,
        }
    }

    /// Sets the kind of the object that it is chiefly about.
    #[must_use]
    pub fn with_kind(mut self, kind: ObjectKind) -> Self {
        self.kind = Some(kind);
        self
    }

    /// Adds a place. One without frames says nothing, and is left out.
    #[must_use]
    pub fn with_site(
        mut self,
        label: impl Into<String>,
        frames: impl IntoIterator<Item = Frame>,
    ) -> Self {
        self.sites.extend(Some(Site::new(label, frames)).filter(|site| !site.frames.is_empty()));
        self
    }

    /// Adds a further fact.
    #[must_use]
    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Says what would fix it.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Whether this fails the run.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// What is equal for the same mistake in the same place.
    pub(crate) fn identity(&self) -> impl Eq + Hash {
        (self.rule, self.severity, self.kind, &self.message, &self.test, &self.sites)
    }
}

impl Site {
    /// A backtrace, innermost call first.
    pub fn new(label: impl Into<String>, frames: impl IntoIterator<Item = Frame>) -> Self {
        Self { label: label.into(), frames: Vec::from_iter(frames) }
    }
}

impl Frame {
    /// A call of `function`.
    pub fn new(function: impl Into<String>) -> Self {
        Self { function: Some(function.into()), ..Self::default() }
    }

    /// Sets the file and the line.
    #[must_use]
    pub fn with_source(self, file: impl Into<String>, line: u32) -> Self {
        Self { file: Some(file.into()), line: Some(line), ..self }
    }

    /// Sets the file name of the executable or shared library.
    #[must_use]
    pub fn with_library(self, library: impl Into<String>) -> Self {
        Self { library: Some(library.into()), ..self }
    }
}
