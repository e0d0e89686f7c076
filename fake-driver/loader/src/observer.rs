//! Hears from the checker, which may hold its lock meanwhile. So nothing here calls the checker.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use level_zero_sys::ze_result_t;
use ze_report::protocol::{Record, Refusal, Span};
use ze_report::{Finding, Frame};
use ze_validate::Observer;

use crate::{crash, environment, findings, journal};

#[derive(Default)]
pub(crate) struct Listener {
    spans: AtomicU64,
    has_injected: AtomicBool,
}

fn most_spans() -> u64 {
    environment::request().map_or(0, |request| request.spans)
}

impl Observer for Listener {
    fn finding(&self, index: usize, finding: &Finding) {
        findings::found(index, finding);
    }

    fn repeated(&self, index: usize, count: u64) {
        findings::repeated(index, count);
    }

    fn excuses(&self, index: usize) -> bool {
        findings::is_suppressed(index)
    }

    fn refused(&self, function: &str, result: ze_result_t, cause: Option<&str>, frames: &[Frame]) {
        journal::note(&Record::Refused(Refusal {
            function: function.to_owned(),
            result: format!("{result:?}"),
            cause: cause.map(str::to_owned),
            frames: frames.to_vec(),
        }));
    }

    fn injected(&self, function: &str, frames: &[Frame]) {
        if !self.has_injected.swap(true, Relaxed) {
            let (function, frames) = (function.to_owned(), frames.to_vec());
            journal::note(&Record::Injected { function, frames });
            if environment::request().is_some_and(|request| request.watches_crashes) {
                crash::watch();
            }
        }
    }

    fn wants_stalls(&self) -> bool {
        environment::request().is_some()
    }

    fn stalled(&self, serial: u64, finding: &Finding, validity: Duration) {
        let Some(at) = journal::open().map(|journal| journal.time(Instant::now())) else { return };
        journal::note(&Record::Stalled {
            serial,
            finding: finding.clone().into(),
            valid: at..at + validity,
        });
    }

    fn resumed(&self, serial: u64) {
        journal::note(&Record::Resumed(serial));
    }

    fn wants_spans(&self) -> bool {
        most_spans() > 0 && self.spans.load(Relaxed) <= most_spans()
    }

    fn span(&self, track: &str, name: &str, time: Range<Instant>) {
        let Some(journal) = journal::open() else { return };
        let (start, end) = (journal.time(time.start), journal.time(time.end));
        journal::note(&match self.spans.fetch_add(1, Relaxed) < most_spans() {
            true => Record::Span(Span { track: track.into(), name: name.into(), start, end }),
            false => Record::SpansCut,
        });
    }
}
