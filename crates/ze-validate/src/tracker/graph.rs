//! Graphs: the commands that immediate lists capture in place of submitting them.
//!
//! The list that begins a capture is its primary one. Another list joins the capture by waiting for
//! an event that a captured command signals, which is a fork. Each list is one branch of the graph.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::command::{Command, Operation};
use super::placement::Placement;
use crate::names::Id;
use crate::order::Signal;

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Capture {
    #[default]
    NotBegun,
    Active,
    /// Its lists submit their commands for now.
    Paused,
    Ended,
}

#[derive(Debug)]
pub struct Node {
    /// The place of its list in [`Graph::lists`].
    pub branch: usize,
    pub command: Command,
    /// For each event that it waits for, the earlier node that signals it, if there is one.
    pub signallers: SmallVec<[Option<usize>; 1]>,
}

#[derive(Debug, Default)]
pub struct Graph {
    pub capture: Capture,
    /// That of the primary list.
    pub placement: Option<Placement>,
    /// The primary list, and then those that were forked.
    pub lists: Vec<Id>,
    /// In the order of their capture.
    pub nodes: Vec<Node>,
    /// The last node to signal each event.
    signals: FxHashMap<Id, usize>,
}

impl Graph {
    /// Whether `id` is one of its lists, or an event that one of its nodes signals.
    pub(crate) fn involves(&self, id: Id) -> bool {
        self.lists.contains(&id) || self.signals.contains_key(&id)
    }

    pub(crate) fn add(&mut self, list: Id, command: Command) {
        let branch = self.lists.iter().position(|&known| known == list).unwrap_or_else(|| {
            self.lists.push(list);
            self.lists.len() - 1
        });
        let signallers = command.links.waits.iter().map(|it| self.signals.get(&it.id).copied());
        let signallers = signallers.collect();
        self.signals.extend(command.links.signal.as_ref().map(|it| (it.id, self.nodes.len())));
        self.nodes.push(Node { branch, command, signallers });
    }

    /// A node of a fork that does work, and that the primary list does not wait for.
    pub fn unjoined(&self) -> Option<&Node> {
        // How many of the graph's first nodes are joined, as far as they are of each branch.
        let mut joined = vec![0; self.lists.len()];
        self.nodes.iter().enumerate().rev().find_map(|(index, node)| {
            if node.branch != 0 && index >= joined[node.branch] {
                return (!matches!(node.command.operation, Operation::Nothing)).then_some(node);
            }
            for &signaller in node.signallers.iter().flatten() {
                let joined = &mut joined[self.nodes[signaller].branch];
                *joined = (*joined).max(signaller + 1);
            }
            None
        })
    }
}

/// A graph's commands as they are submitted, tied together by signals of the instance's own.
#[derive(Clone, Debug)]
pub struct ExecutableGraph {
    pub placement: Placement,
    /// The stream of each branch but the first, which runs on the list that it is appended to.
    pub forks: Vec<Id>,
    /// Each with its branch.
    pub commands: Vec<(usize, Arc<Command>)>,
    /// What the forks start with.
    pub started: Signal,
    /// What the last command of each fork signals.
    pub joins: Vec<Signal>,
    /// What the next run waits for.
    pub finished: Signal,
}
