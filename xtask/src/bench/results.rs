//! The results of one run, and their stored form.
//!
//! A name is `GROUP/KIND` or `GROUP/KIND/CASE`, where the kind is `runtime`, `driver` or `cuda`.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::hardware::Target;

const FORMAT: &str = "1";
/// The kinds that a `runtime` entry is compared with.
pub(super) const REFERENCES: [&str; 2] = ["driver", "cuda"];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Results {
    pub(super) backend: String,
    pub(super) device: String,
    pub(super) commit: String,
    pub(super) entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub(super) name: String,
    /// The median time of one operation.
    pub(super) nanoseconds: f64,
    /// How far it may be off, to either side.
    pub(super) noise: f64,
}

impl Entry {
    /// The name without its kind, such as `alloc_free/64MiB`.
    pub(super) fn title(&self) -> String {
        self.name.replacen(&format!("/{}", self.kind()), "", 1)
    }

    pub(super) fn group(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    fn kind(&self) -> &str {
        self.name.split('/').nth(1).unwrap_or_default()
    }
}

/// One element of github-action-benchmark's `customSmallerIsBetter` list.
#[derive(Serialize, Deserialize)]
struct Stored {
    name: String,
    unit: String,
    value: f64,
    #[serde(default)]
    range: String,
    /// Lines of `key: value`.
    #[serde(default)]
    extra: String,
}

impl Stored {
    fn extra(&self, key: &str) -> Result<&str> {
        let value = self.extra.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(": "));
        value.with_context(|| format!("`{}` names no {key} in its `extra`", self.name))
    }

    /// The number in `range`, which may be left out.
    fn noise(&self) -> Result<f64> {
        let Self { name, range, .. } = self;
        let noise = match range.trim().trim_start_matches('±').trim() {
            "" => Some(0.0),
            number => number.parse().ok().filter(|noise| (0.0..f64::INFINITY).contains(noise)),
        };
        noise.with_context(|| format!("`{name}` has the range `{range}`, not one like `± 1.5`"))
    }
}

impl Results {
    pub(super) fn new(target: &Target, commit: String) -> Self {
        let (backend, device) = (target.backend.to_string(), target.device.clone());
        Self { backend, device, commit, entries: Vec::new() }
    }

    pub(super) fn get(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    pub(super) fn runtime_entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.kind() == "runtime")
    }

    /// The entry of another `kind` that does the same work as the `runtime` entry.
    pub(super) fn reference(&self, runtime: &Entry, kind: &str) -> Option<&Entry> {
        self.get(&runtime.name.replacen("/runtime", &format!("/{kind}"), 1))
    }

    /// Replaces the entries that were measured again.
    pub(super) fn update(&mut self, again: Vec<Entry>) {
        for new in again {
            if let Some(old) = self.entries.iter_mut().find(|old| old.name == new.name) {
                *old = new;
            }
        }
    }

    pub(super) fn to_json(&self) -> String {
        let Self { backend, device, commit, entries } = self;
        let stored = entries.iter().map(|entry| Stored {
            name: entry.name.clone(),
            unit: "ns".to_owned(),
            value: (entry.nanoseconds * 100.0).round() / 100.0,
            range: format!("± {:.2}", entry.noise),
            extra: format!(
                "device: {device}\nbackend: {backend}\ncommit: {commit}\nformat: {FORMAT}"
            ),
        });
        serde_json::to_string_pretty(&stored.collect::<Vec<_>>()).expect("it is plain data") + "\n"
    }

    pub(super) fn from_json(text: &str) -> Result<Self> {
        let stored: Vec<Stored> = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        let Some(first) = stored.first() else { bail!("it has no entries") };
        let (device, backend) = (first.extra("device")?, first.extra("backend")?);
        let format = first.extra("format")?;
        ensure!(format == FORMAT, "it has format {format}, and only {FORMAT} is known");
        let entries = stored.iter().map(|entry| {
            let Stored { name, unit, value, .. } = entry;
            ensure!(unit == "ns" && *value > 0.0, "`{name}` is {value} {unit}, not a time in ns");
            ensure!(entry.extra("device")? == device, "it mixes results of several devices");
            Ok(Entry { name: name.clone(), nanoseconds: *value, noise: entry.noise()? })
        });
        Ok(Self {
            backend: backend.to_owned(),
            device: device.to_owned(),
            commit: first.extra("commit")?.to_owned(),
            entries: entries.collect::<Result<_>>()?,
        })
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    const VERSION_1: &str = include_str!("results-v1.json");

    pub(in crate::bench) fn sample() -> Results {
        Results::from_json(VERSION_1).unwrap()
    }

    #[test]
    fn version_1_is_read_and_written_unchanged() {
        let results = sample();
        assert_eq!((&*results.backend, &*results.device), ("cuda", "Example GPU"));
        let churn = results.get("event_churn/runtime").unwrap();
        assert_eq!((churn.nanoseconds, churn.noise), (20.0, 0.1));
        assert_eq!(results.to_json(), VERSION_1);
    }

    #[test]
    fn a_file_that_cannot_be_trusted_is_refused_with_the_cause() {
        let refusal = |text: &str| Results::from_json(text).unwrap_err().to_string();
        assert_eq!(refusal("[]"), "it has no entries");
        let changed = |from, to| refusal(&VERSION_1.replacen(from, to, 1));
        assert_eq!(changed("format: 1", "format: 2"), "it has format 2, and only 1 is known");
        assert_eq!(changed("Example", "Other"), "it mixes results of several devices");
        assert_eq!(changed("20.0", "0"), "`event_churn/runtime` is 0 ns, not a time in ns");
        assert_eq!(
            changed("0.10", "0,10"),
            "`event_churn/runtime` has the range `± 0,10`, not one like `± 1.5`"
        );
        assert_eq!(changed("device: ", ""), "`event_churn/runtime` names no device in its `extra`");
    }
}
