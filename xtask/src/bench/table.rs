//! The table of times, ratios and targets.

use std::fmt::Write;

use super::goals;
use super::results::{Entry, REFERENCES, Results};
use super::units::{three_digits, time};
use crate::hardware::Backend;

/// A Markdown table that also reads well on a terminal.
pub(super) fn render(results: &Results, backend: Backend) -> String {
    let mut rows = vec![
        ["benchmark", "runtime", "driver", "runtime is", "cuda", "runtime is", "target"]
            .map(String::from)
            .to_vec(),
    ];
    let mut shown = Vec::new();
    for runtime in results.runtime_entries() {
        let mut row = vec![runtime.title(), time(runtime.nanoseconds)];
        for reference in REFERENCES.map(|kind| results.reference(runtime, kind)) {
            row.extend(
                reference
                    .map_or_else(Default::default, |it| [time(it.nanoseconds), ratio(runtime, it)]),
            );
            shown.extend(reference);
        }
        row.push(goals::verdicts(results, backend, runtime).join("; "));
        rows.push(row);
        shown.push(runtime);
    }

    let mut text = if rows.len() > 1 { layout(&rows) } else { String::new() };
    // A filter can leave a reference without its `runtime` entry.
    for entry in results.entries.iter().filter(|entry| !shown.contains(entry)) {
        let _ = writeln!(text, "{}: {}", entry.name, time(entry.nanoseconds));
    }
    text
}

/// Leaves out the columns that hold nothing for this backend.
fn layout(rows: &[Vec<String>]) -> String {
    let columns = (0..rows[0].len()).filter(|&at| rows[1..].iter().any(|row| !row[at].is_empty()));
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0);
    let columns: Vec<_> = columns.map(|at| (at, width(at))).collect();
    let line = |cell: &dyn Fn(usize, usize) -> String| {
        let cells: Vec<_> = columns.iter().map(|&(at, width)| cell(at, width)).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let row = |row: &Vec<String>| line(&|at, width| format!("{:width$}", row[at]));
    row(&rows[0])
        + &line(&|_, width| "-".repeat(width))
        + &rows[1..].iter().map(row).collect::<String>()
}

fn ratio(runtime: &Entry, reference: &Entry) -> String {
    match runtime.nanoseconds / reference.nanoseconds {
        ratio if ratio >= 1.0 => format!("{}× slower", three_digits(ratio)),
        ratio => format!("{}× faster", three_digits(1.0 / ratio)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::results::tests::sample;

    #[test]
    fn a_row_has_the_ratios_and_the_verdict() {
        let expected = "\
| benchmark             | runtime | driver  | runtime is   | cuda   | runtime is   | target                   |
| --------------------- | ------- | ------- | ------------ | ------ | ------------ | ------------------------ |
| event_churn/signalled | 20.0 ns | 40.0 ns | 2.00× faster | 200 ns | 10.0× faster | 6× faster than cuda: met |
| alloc_free/64MiB      | 50.0 ns | 100 µs  | 2000× faster |        |              |                          |
";
        let mut results = sample();
        for entry in results.entries.iter_mut().filter(|it| it.group() == "event_churn") {
            entry.name += "/signalled";
        }
        assert_eq!(render(&results, Backend::Cuda), expected);
    }

    #[test]
    fn a_missed_target_is_said() {
        assert!(render(&sample(), Backend::IntelSim).contains("2.5× faster than driver: MISSED"));
    }
}
