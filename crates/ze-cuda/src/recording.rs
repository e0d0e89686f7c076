//! The commands of a regular list, and their replay.
//!
//! The first execution submits them one by one, since most lists run once and a graph takes longer
//! to build than that. From the second on, each run of commands with no event between them is one
//! CUDA graph. Events stay outside the graphs, where [`HostEvents`](crate::host_events::HostEvents) sees them.

use std::ops::Range;

use level_zero_sys::*;

use crate::context::Primary;
use crate::error::Result;
use crate::event::Event;
use crate::graph::Graph;
use crate::stream::Submission;
use crate::work::Work;

pub(crate) struct Command {
    pub(crate) waits: Vec<Event>,
    pub(crate) work: Work,
    pub(crate) signal: Option<Event>,
    /// Whether it can be a node of a graph.
    pub(crate) is_node: bool,
}

#[derive(Default)]
pub(crate) struct Recording {
    commands: Vec<Command>,
    stage: Stage,
}

#[derive(Default)]
enum Stage {
    #[default]
    Open,
    Closed,
    RanOnce,
    /// The runs that tile the commands. Those of several commands have a graph.
    Built(Vec<(Range<usize>, Option<Graph>)>),
}

impl Recording {
    pub(crate) fn push(&mut self, command: Command) -> Result {
        let is_open = matches!(self.stage, Stage::Open);
        ensure!(is_open, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is closed");
        command.signal.iter().for_each(Event::await_execution);
        self.commands.push(command);
        Ok(())
    }

    pub(crate) fn close(&mut self) {
        if let Stage::Open = self.stage {
            self.stage = Stage::Closed;
        }
    }

    /// Does all of an execution that can fail before anything is submitted.
    pub(crate) fn prepare(&mut self, primary: &'static Primary) -> Result {
        let is_open = matches!(self.stage, Stage::Open);
        ensure!(!is_open, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is open");
        if let Stage::RanOnce = self.stage {
            let build = |run: Range<usize>| {
                let works = self.commands[run.clone()].iter().map(|command| &command.work);
                let graph = (run.len() > 1).then(|| Graph::new(primary, works)).transpose()?;
                Ok((run, graph))
            };
            self.stage =
                Stage::Built(runs(&self.commands, joins).map(build).collect::<Result<_>>()?);
        }
        Ok(())
    }

    pub(crate) fn replay(&mut self, submission: &mut Submission) -> Result {
        let Stage::Built(runs) = &self.stage else {
            self.stage = Stage::RanOnce;
            return self.commands.iter().try_for_each(|command| command.submit(submission));
        };
        runs.iter().try_for_each(|(run, graph)| {
            let (first, last) = (&self.commands[run.start], &self.commands[run.end - 1]);
            let Some(graph) = graph else { return first.submit(submission) };
            submission.wait(&first.waits)?;
            submission.signal_after(last.signal.as_ref(), |it| it.run(|raw| graph.enqueue(raw)))
        })
    }
}

impl Command {
    fn submit(&self, submission: &mut Submission) -> Result {
        submission.command(&self.waits, &self.work, self.signal.as_ref())
    }
}

/// Whether two neighbours can share a graph. A timestamp must cover its own command alone.
fn joins(earlier: &Command, later: &Command) -> bool {
    earlier.is_node
        && later.is_node
        && earlier.signal.is_none()
        && later.waits.is_empty()
        && !later.signal.is_some_and(|event| event.is_timed())
}

fn runs<T>(items: &[T], joins: fn(&T, &T) -> bool) -> impl Iterator<Item = Range<usize>> {
    items.chunk_by(joins).scan(0, |start, run| {
        let range = *start..*start + run.len();
        *start = range.end;
        Some(range)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_cannot_be_a_node_runs_alone() {
        let command =
            |is_node| Command { waits: vec![], work: Work::Nothing, signal: None, is_node };
        let commands = [true, true, false, false, true, true, true].map(command);
        assert_eq!(Vec::from_iter(runs(&commands, joins)), [0..2, 2..3, 3..4, 4..7]);
    }
}
