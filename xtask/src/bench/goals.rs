//! The project's targets for speed, and whether a run meets them.

use super::results::{Entry, Results};
use super::units::time;
use crate::hardware::Backend;

/// Each target of the `runtime` entry, with its verdict.
pub(super) fn verdicts(results: &Results, backend: Backend, runtime: &Entry) -> Vec<String> {
    goals(backend, runtime).iter().filter_map(|goal| goal.judge(results, runtime)).collect()
}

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
