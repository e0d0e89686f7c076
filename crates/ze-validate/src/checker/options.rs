//! How a checker judges, on any driver.

use std::collections::BTreeMap;
use std::time::Duration;

use ze_report::ObjectKind;

#[derive(Clone, Debug)]
pub struct Options {
    /// The frames in a backtrace. 0 turns backtraces off.
    pub num_callers: usize,
    /// Goes under every finding.
    pub note: Option<String>,
    /// A create fails while this many objects of its kind are alive.
    pub caps: BTreeMap<ObjectKind, u64>,
    /// How long an endless wait may see no progress, while other threads could still end it.
    pub deadlock_grace: Duration,
    /// Whether to refuse what these checkers of Intel's validation layer refuse.
    pub parameter_validation: bool,
    pub handle_lifetime: bool,
    /// Whether a kernel with indirect access keeps only the memory that it touches from being freed.
    pub counts_only_touches: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            num_callers: 24,
            note: None,
            caps: BTreeMap::new(),
            deadlock_grace: Duration::from_secs(10),
            parameter_validation: false,
            handle_lifetime: false,
            counts_only_touches: false,
        }
    }
}
