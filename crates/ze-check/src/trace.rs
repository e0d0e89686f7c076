//! The timeline, in the Trace Event format that Perfetto opens.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Value, json};
use ze_report::protocol::Span;

use crate::journal::{Found, Process};

pub(crate) fn write(mut out: impl Write, processes: &[Process]) -> io::Result<()> {
    let starts = processes.iter().flat_map(|process| {
        let spans = process.spans.iter().map(|span| span.start);
        spans.chain(process.findings.iter().map(|found| found.at))
    });
    let mut timeline = Timeline {
        out: &mut out,
        origin: starts.filter(|start| !start.is_zero()).min().unwrap_or_default(),
        events: 0,
        last_tid: processes.iter().map(|process| process.identity.pid).max().unwrap_or(0),
    };
    write!(timeline.out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    processes.iter().try_for_each(|process| timeline.process(process))?;
    writeln!(out, "\n]}}")
}

struct Timeline<W> {
    out: W,
    origin: Duration,
    events: usize,
    /// It starts above every pid, since Perfetto takes a thread with such an id for that process.
    last_tid: u32,
}

impl<W: Write> Timeline<W> {
    fn process(&mut self, process: &Process) -> io::Result<()> {
        let pid = process.identity.pid;
        let name = process.identity.command.join(" ");
        self.event(json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}))?;

        let mut tracks = BTreeMap::<_, Vec<_>>::new();
        process.spans.iter().for_each(|span| tracks.entry(&span.track).or_default().push(span));
        for (name, spans) in tracks {
            for row in without_overlaps(spans) {
                let tid = self.track(pid, name)?;
                for span in row {
                    self.event(json!({
                        "ph": "X", "name": span.name, "pid": pid, "tid": tid,
                        "ts": micros(self.origin, span.start), "dur": micros(span.start, span.end),
                    }))?;
                }
            }
        }

        let tid = self.track(pid, "findings")?;
        for Found { finding, at, .. } in process.findings.iter().filter(|it| !it.is_suppressed()) {
            self.event(json!({
                "ph": "i", "s": "t", "name": finding.rule, "pid": pid, "tid": tid,
                "ts": micros(self.origin, *at), "args": {"finding": finding.to_string()},
            }))?;
        }
        Ok(())
    }

    /// The format has only threads for rows, so each track poses as one.
    fn track(&mut self, pid: u32, name: &str) -> io::Result<u32> {
        self.last_tid += 1;
        let tid = self.last_tid;
        self.event(json!({
            "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": name},
        }))?;
        Ok(tid)
    }

    fn event(&mut self, event: Value) -> io::Result<()> {
        self.events += 1;
        write!(self.out, "{}\n{event}", if self.events > 1 { "," } else { "" })
    }
}

/// Spreads the spans of a track over as few rows as hold them side by side. The waits of two threads
/// can overlap, and Perfetto refuses that within one row.
fn without_overlaps(mut spans: Vec<&Span>) -> Vec<Vec<&Span>> {
    spans.sort_by_key(|span| span.start);
    let mut rows = Vec::<Vec<&Span>>::new();
    for span in spans {
        match rows.iter_mut().find(|row| row.last().is_some_and(|last| last.end <= span.start)) {
            Some(row) => row.push(span),
            None => rows.push(vec![span]),
        }
    }
    rows
}

fn micros(from: Duration, to: Duration) -> f64 {
    to.saturating_sub(from).as_nanos() as f64 / 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_spans_get_rows_of_their_own_whose_ids_are_no_pids() {
        let mut process = Process::default();
        process.identity.pid = 2;
        process.spans.extend([[2, 4], [1, 3], [3, 6], [4, 5]].map(|seconds| {
            let [start, end] = seconds.map(Duration::from_secs);
            Span { track: "host".into(), name: format!("{seconds:?}"), start, end }
        }));
        let mut text = Vec::new();
        write(&mut text, &[process]).unwrap();

        let trace: Value = serde_json::from_slice(&text).unwrap();
        let spans = trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == "X");
        let rows = Vec::from_iter(spans.map(|it| json!([it["tid"], it["name"]])));
        assert_eq!(
            json!(rows),
            json!([[3, "[1, 3]"], [3, "[3, 6]"], [4, "[2, 4]"], [4, "[4, 5]"]])
        );
    }
}
