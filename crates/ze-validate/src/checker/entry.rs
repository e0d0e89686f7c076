//! What is known of a function as a whole, before any call of it.

use level_zero_sys::Function;

/// What the specification says of a function's parameters, by their positions.
#[derive(Debug)]
struct Specified {
    /// The handles that two threads may not be in this or a like call with at once.
    exclusive: &'static [usize],
    /// The handles and pointers that may not be null.
    required: &'static [usize],
}

include!("../generated/specification.rs");

/// One function of the API.
#[derive(Debug)]
pub struct Entry {
    pub name: &'static str,
    pub parameters: &'static [&'static str],
    pub class: Class,
    /// `None` for one outside the core API, of which the specification's table says nothing.
    pub(crate) function: Option<Function>,
    /// Whether it may order commands or signal events.
    pub(crate) affects_order: bool,
    specified: Specified,
}

/// How a function answers injected faults and a lost device.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Class {
    /// Gives something back, or explains a failure. Error paths rely on these.
    CleanUp,
    /// Describes the driver or a device, even a lost one.
    Discovery,
    /// Tells the checker what the program knows. It is no call of the driver, and is not counted.
    Annotation,
    /// Everything else.
    Work,
}

impl Entry {
    pub const fn new(
        name: &'static str,
        function: Option<Function>,
        parameters: &'static [&'static str],
    ) -> Self {
        const CLEAN_UP: &[&str] = &[
            "Destroy",
            "MemFree",
            "Unmap",
            "CloseIpc",
            "PutIpc",
            "ReleaseImported",
            "LastErrorDescription",
        ];
        const DISCOVERY: &[&str] =
            &["zeInit", "zeDriverGet", "zeDeviceGet", "zesInit", "zesDriverGet", "zesDeviceGet"];
        const ORDERING: &[&str] = &["Append", "UpdateMutable", "Begin", "CounterBasedOpen"];
        let class = if has(name, "zexCheck") {
            Class::Annotation
        } else if has_any(name, CLEAN_UP) {
            Class::CleanUp
        } else if has_any(name, DISCOVERY) && !has_any(name, &["GetStatus", "EccState"]) {
            Class::Discovery
        } else {
            Class::Work
        };
        let specified = match function {
            Some(function) => specified(function),
            None => Specified { exclusive: &[], required: &[] },
        };
        Self {
            name,
            parameters,
            class,
            function,
            affects_order: has_any(name, ORDERING),
            specified,
        }
    }

    /// The position of the handle that the call is exclusive on.
    #[inline]
    pub(crate) fn exclusive(&self) -> Option<usize> {
        self.specified.exclusive.first().copied()
    }

    pub(crate) fn requires(&self, position: usize) -> bool {
        self.specified.required.contains(&position)
    }
}

const fn has_any(name: &str, mut parts: &[&str]) -> bool {
    while let [part, rest @ ..] = parts {
        if has(name, part) {
            return true;
        }
        parts = rest;
    }
    false
}

/// [`str::contains`], which is not `const`.
const fn has(name: &str, part: &str) -> bool {
    let (name, part) = (name.as_bytes(), part.as_bytes());
    let (mut start, mut matched) = (0, 0);
    while matched < part.len() && start + part.len() <= name.len() {
        if name[start + matched] == part[matched] {
            matched += 1;
        } else {
            (start, matched) = (start + 1, 0);
        }
    }
    matched == part.len()
}
