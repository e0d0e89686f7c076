//! The table of times, ratios and targets.

use std::fmt::Write;

use super::results::{Entry, REFERENCES, Results};
use crate::hardware::Backend;

/// What the project asks of a `runtime` entry.
#[derive(Clone, Copy)]
enum Goal {
    /// This many times as fast as the entry of that kind.
    Faster(f64, &'static str),
    /// At most this multiple of the entry of that kind.
    AtMost(f64, &'static str),
    /// At most this multiple of the group's first `runtime` entry.
    Flat(f64),
    /// Fewer nanoseconds than this.
    Under(f64),
}

fn goals(backend: Backend, runtime: &Entry) -> &'static [Goal] {
    let title = runtime.title();
    let (group, case) = title.split_once('/').unwrap_or((&title, ""));
    match (backend, group, case) {
        (Backend::Cuda, "event_churn", "signalled") => &[Goal::Faster(6.0, "cuda")],
        (Backend::Cuda, "event_churn", _) if case.ends_with("_threads") => &[Goal::Flat(1.0)],
        (Backend::Cuda, "event_cycle", _) => &[Goal::AtMost(1.15, "driver")],
        (Backend::Cuda, "launch", "" | "detached") => &[Goal::AtMost(1.05, "cuda")],
        (Backend::Cuda, "launch", _) => &[Goal::Flat(1.1)],
        (Backend::Cuda, "steady_state", _) => &[Goal::Faster(1.2, "cuda")],
        (Backend::Cuda, "replay", _) => &[Goal::AtMost(1.15, "cuda")],
        (Backend::Cuda, "network", "" | "own_stream") => &[Goal::Faster(1.5, "cuda")],
        (Backend::Cuda, "alloc_free", _) => &[Goal::Faster(9.0, "cuda")],
        (Backend::Cuda, "free_in_flight", "") => &[Goal::Faster(14.0, "cuda")],
        (Backend::Cuda, "free_in_flight", "p99") => &[Goal::Under(1000.0)],
        (Backend::IntelSim, "event_churn", "") => &[Goal::Faster(2.5, "driver")],
        (Backend::IntelSim, "alloc_free", _) => &[Goal::Faster(15.0, "driver")],
        _ => &[],
    }
}

impl Goal {
    /// Nothing if the entry to compare with was not measured.
    fn judge(self, results: &Results, runtime: &Entry) -> Option<String> {
        let reference = |kind| results.reference(runtime, kind).map(|it| it.nanoseconds);
        let (goal, limit) = match self {
            Self::Faster(times, kind) => {
                (format!("{times}× faster than {kind}"), reference(kind)? / times)
            }
            Self::AtMost(times, kind) => {
                (format!("at most {times}× {kind}"), reference(kind)? * times)
            }
            Self::Flat(times) => {
                let first = results.get(&format!("{}/runtime", runtime.group()))?;
                (format!("at most {times}× {}", runtime.group()), first.nanoseconds * times)
            }
            Self::Under(limit) => (format!("under {}", time(limit)), limit),
        };
        Some(format!("{goal}: {}", if runtime.nanoseconds <= limit { "met" } else { "MISSED" }))
    }
}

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
        let verdicts =
            goals(backend, runtime).iter().filter_map(|goal| goal.judge(results, runtime));
        row.push(verdicts.collect::<Vec<_>>().join("; "));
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

pub(super) fn time(nanoseconds: f64) -> String {
    let (value, unit) = match nanoseconds {
        ..999.5 => (nanoseconds, "ns"),
        ..999_500.0 => (nanoseconds / 1e3, "µs"),
        _ => (nanoseconds / 1e6, "ms"),
    };
    format!("{} {unit}", three_digits(value))
}

fn three_digits(value: f64) -> String {
    let decimals = match value {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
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
