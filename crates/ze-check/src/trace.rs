//! The timeline, in the Trace Event format that Perfetto opens.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Value, json};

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
        tracks: 0,
    };
    write!(timeline.out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    processes.iter().try_for_each(|process| timeline.process(process))?;
    writeln!(out, "\n]}}")
}

struct Timeline<W> {
    out: W,
    origin: Duration,
    events: usize,
    tracks: usize,
}

impl<W: Write> Timeline<W> {
    fn process(&mut self, process: &Process) -> io::Result<()> {
        let pid = process.identity.pid;
        let name = process.identity.command.join(" ");
        self.event(json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}))?;

        let mut tracks = BTreeMap::<_, Vec<_>>::new();
        process.spans.iter().for_each(|span| tracks.entry(&span.track).or_default().push(span));
        for (name, spans) in tracks {
            let tid = self.track(pid, name)?;
            for span in spans {
                self.event(json!({
                    "ph": "X", "name": span.name, "pid": pid, "tid": tid,
                    "ts": micros(self.origin, span.start), "dur": micros(span.start, span.end),
                }))?;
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
    fn track(&mut self, pid: u32, name: &str) -> io::Result<usize> {
        self.tracks += 1;
        let tid = self.tracks;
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

fn micros(from: Duration, to: Duration) -> f64 {
    to.saturating_sub(from).as_nanos() as f64 / 1000.0
}
