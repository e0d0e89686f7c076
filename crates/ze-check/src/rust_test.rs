//! Finds the Rust test that a finding comes from.
//!
//! `cargo test` runs all tests in one process and tells nobody. But `#[test] fn f` becomes a closure
//! that only calls `f`, and those two are the outermost frames that a backtrace shows.

use ze_report::Finding;

/// The test's name as `cargo test` prints it.
pub(crate) fn name(finding: &Finding) -> Option<String> {
    finding.sites.iter().find_map(|site| {
        let [.., test, closure] = &site.frames[..] else { return None };
        let path = closure.function.as_deref()?.strip_suffix("::{{closure}}")?;
        // A frame that was inlined has only the last part of its name.
        let function = test.function.as_deref()?;
        let is_test = path == function || path.rsplit("::").next() == Some(function);
        is_test.then(|| Some(path.split_once("::")?.1.to_owned()))?
    })
}
