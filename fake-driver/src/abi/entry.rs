//! What the specification says of a function as a whole, worked out from its name.

/// One function of the API.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub name: &'static str,
    pub class: Class,
    /// Whether two threads may not be in such calls with the same first handle.
    pub is_exclusive: bool,
}

/// How a function answers injected faults and a lost device.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Class {
    /// Gives something back, or explains a failure. Error paths rely on these.
    CleanUp,
    /// Describes the driver or a device, even a lost one.
    Discovery,
    /// Everything else.
    Work,
}

impl Entry {
    pub(crate) const fn new(name: &'static str) -> Self {
        const CLEAN_UP: &[&str] =
            &["Destroy", "MemFree", "Unmap", "CloseIpc", "PutIpc", "LastErrorDescription"];
        const DISCOVERY: &[&str] = &["zeInit", "zeDriverGet", "zeDeviceGet", "zes"];
        const EXCLUSIVE: &[&str] = &[
            "zeCommandListAppend",
            "zeCommandListClose",
            "zeCommandListReset",
            "zeEventCreate",
            "zeKernelSet",
            "Destroy",
        ];
        let class = if has_any(name, CLEAN_UP) {
            Class::CleanUp
        } else if has_any(name, DISCOVERY) && !has(name, "GetStatus") {
            Class::Discovery
        } else {
            Class::Work
        };
        // The first handle of this one is the context, and not what it destroys.
        let is_exclusive = has_any(name, EXCLUSIVE) && !has(name, "zePhysicalMemDestroy");
        Self { name, class, is_exclusive }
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
