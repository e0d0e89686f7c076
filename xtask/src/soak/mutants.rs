//! Shows that the tests notice small changes to the code that decides on order and on reuse.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::workspace::{cargo, root};

/// Files of one package to mutate.
struct Mutated {
    package: &'static str,
    /// Within its `src`.
    files: &'static [&'static str],
    /// The package whose tests run besides its own.
    tests: &'static str,
}

const MUTATED: [Mutated; 2] = [
    Mutated {
        package: "ze-runtime",
        files: &[
            "memory/cache.rs",
            "memory/epochs.rs",
            "memory/free_ranges.rs",
            "memory/heap.rs",
            "memory/heap/pressure.rs",
            "memory/reclaimer.rs",
            "memory/slabs.rs",
            "memory/storage.rs",
            "memory/supplier.rs",
            "progress/event_pool.rs",
            "progress/pool_allocator.rs",
        ],
        tests: "ze-suite",
    },
    Mutated {
        package: "ze-validate",
        files: &[
            "intervals.rs",
            "order/blockage.rs",
            "order/clock.rs",
            "order/footprint.rs",
            "order/history.rs",
            "order/signal.rs",
            "order/timelines.rs",
            "order/uses.rs",
            "order/work.rs",
        ],
        tests: "ze-fake",
    },
];

impl Mutated {
    fn paths(&self) -> impl Iterator<Item = String> {
        self.files.iter().map(|file| format!("crates/{}/src/{file}", self.package))
    }

    /// The mutants that no test notices, one to a line.
    fn survivors(&self, only: Option<&str>) -> Result<String> {
        let output = root().join("target/soak/mutants").join(self.package);
        fs::create_dir_all(&output)?;
        let mut command = cargo();
        command.args(["mutants", "--timeout-multiplier=3", "--package", self.package]);
        // `--test-package` would leave it out of the baseline, and its own failures would catch all.
        command.arg(format!("--cargo-arg=--package={}", self.tests)).arg("--output").arg(&output);
        command.args(self.paths().map(|path| format!("--file={path}")));
        command.args(only.map(|pattern| format!("--re={pattern}")));
        let status = command.args(["--", "--lib", "--tests"]).status()?;
        // 2 is for survivors and 3 for hangs, which count as caught. 3 hides 2, so the list decides.
        ensure!(matches!(status.code(), Some(0 | 2 | 3)), "{command:?} failed with {status}");
        let list = output.join("mutants.out/missed.txt");
        fs::read_to_string(&list).with_context(|| format!("cannot read {}", list.display()))
    }
}

/// Runs every mutant, or `only` those whose names match a regular expression.
pub(super) fn run(only: Option<&str>) -> Result<()> {
    let survivors: String = MUTATED.iter().map(|it| it.survivors(only)).collect::<Result<_>>()?;
    ensure!(survivors.is_empty(), "no test noticed these mutants:\n{survivors}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `cargo mutants` passes over a file that has moved, in silence.
    #[test]
    fn the_mutated_files_exist() {
        for path in MUTATED.iter().flat_map(Mutated::paths) {
            assert!(root().join(&path).is_file(), "{path}");
        }
    }
}
