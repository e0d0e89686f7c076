//! Judges a run against an earlier one.
//!
//! Only ratios are compared: the runtime's time over that of a reference in the same run. A machine
//! that is slower today is slower for both.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::results::{Entry, REFERENCES, Results};

/// Two runs of one program differ by more than their own intervals show.
const LEAST_TOLERANCE: f64 = 0.25;

pub(super) struct Baseline(Results);

impl Baseline {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let read = || Results::from_json(&fs::read_to_string(path)?);
        read().map(Self).with_context(|| format!("cannot use {} as a baseline", path.display()))
    }

    pub(super) fn check_device(&self, now: &Results) -> Result<()> {
        let Self(then) = self;
        ensure!(
            (&then.backend, &then.device) == (&now.backend, &now.device),
            "the baseline is from another device: {} ({}), and this run is on {} ({})",
            then.backend,
            then.device,
            now.backend,
            now.device
        );
        Ok(())
    }

    pub(super) fn compare<'a>(&self, now: &'a Results) -> Comparison<'a> {
        let Self(then) = self;
        let change = |runtime: &'a Entry, kind| {
            let reference = now.reference(runtime, kind)?;
            let (old_runtime, old_reference) =
                (then.get(&runtime.name)?, then.get(&reference.name)?);
            let noise = [runtime, reference, old_runtime, old_reference]
                .map(|it| it.noise / it.nanoseconds);
            Some(Change {
                runtime,
                reference,
                then: old_runtime.nanoseconds / old_reference.nanoseconds,
                tolerance: LEAST_TOLERANCE.max(noise.iter().sum()),
            })
        };
        let changes =
            now.runtime_entries().flat_map(|entry| REFERENCES.map(|kind| change(entry, kind)));
        Comparison(changes.flatten().collect())
    }
}

struct Change<'a> {
    runtime: &'a Entry,
    reference: &'a Entry,
    then: f64,
    tolerance: f64,
}

impl Change<'_> {
    /// By what fraction the ratio has grown.
    fn growth(&self) -> f64 {
        self.runtime.nanoseconds / self.reference.nanoseconds / self.then - 1.0
    }
}

pub(super) struct Comparison<'a>(Vec<Change<'a>>);

impl Comparison<'_> {
    fn regressions(&self) -> impl Iterator<Item = &Change<'_>> {
        // An entry that is worse against only one of its references shows a change in that one.
        let by_entry = self.0.chunk_by(|a, b| a.runtime == b.runtime);
        by_entry.filter(|changes| changes.iter().all(|it| it.growth() > it.tolerance)).flatten()
    }

    /// A regular expression for the entries behind the regressions, if there are any.
    pub(super) fn suspects(&self) -> Option<String> {
        let names: Vec<_> =
            self.regressions().flat_map(|it| [&*it.runtime.name, &it.reference.name]).collect();
        (!names.is_empty()).then(|| format!("^({})$", names.join("|")))
    }

    pub(super) fn verdict(&self) -> Result<()> {
        ensure!(!self.0.is_empty(), "this run and the baseline have no ratio in common");
        let describe = |change: &Change| {
            format!(
                "\n  {} over {} is {:.0}% worse; the noise allows {:.0}%",
                change.runtime.name,
                change.reference.name,
                change.growth() * 100.0,
                change.tolerance * 100.0
            )
        };
        let regressions: String = self.regressions().map(describe).collect();
        if !regressions.is_empty() {
            bail!("a regression against the baseline:{regressions}");
        }
        println!("\nNo regression in {} ratios", self.0.len());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::results::tests::sample;

    /// The verdict on a run in which the entries whose names contain `part` took `factor` as long.
    fn verdict(part: &str, factor: f64) -> Result<(), String> {
        let mut now = sample();
        for entry in now.entries.iter_mut().filter(|entry| entry.name.contains(part)) {
            entry.nanoseconds *= factor;
        }
        Baseline(sample()).compare(&now).verdict().map_err(|error| error.to_string())
    }

    #[test]
    fn a_slower_machine_or_a_faster_runtime_is_no_regression() {
        assert_eq!(verdict("", 3.0), Ok(()));
        assert_eq!(verdict("runtime", 0.1), Ok(()));
    }

    #[test]
    fn a_change_in_one_of_two_references_is_no_regression() {
        assert_eq!(verdict("event_churn/driver", 0.5), Ok(()));
    }

    #[test]
    fn a_worse_ratio_is_a_regression_only_beyond_its_noise() {
        assert_eq!(verdict("event_churn/runtime", 1.2), Ok(()));
        let error = verdict("event_churn/runtime", 1.3).unwrap_err();
        assert!(
            error.contains("event_churn/runtime over event_churn/cuda is 30% worse"),
            "{error}"
        );
        assert_eq!(verdict("alloc_free/runtime", 1.3), Ok(()));
        assert!(verdict("alloc_free/runtime", 1.5).unwrap_err().contains("50% worse"));
    }

    #[test]
    fn a_baseline_of_another_device_or_other_benchmarks_is_refused() {
        let baseline = Baseline(sample());
        assert!(baseline.check_device(&sample()).is_ok());
        assert!(
            baseline.check_device(&Results { device: "Other".to_owned(), ..sample() }).is_err()
        );
        assert!(baseline.compare(&Results { entries: Vec::new(), ..sample() }).verdict().is_err());
    }
}
