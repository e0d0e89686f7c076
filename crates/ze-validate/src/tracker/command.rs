//! A command as a list records it: plain data, which says what bytes it names.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use level_zero_sys::{ze_group_count_t, ze_kernel_timestamp_result_t};
use smallvec::SmallVec;

use super::launch::{Dispatch, GroupCounts};
use super::rows::Rows;
use crate::names::{Id, Site, What};
use crate::order::{Access, Footprint, Links, Sequence, Signal, SignalState};

/// What a command does, besides waiting and signalling.
#[derive(Clone, Debug, Default)]
pub enum Operation {
    #[default]
    Nothing,
    Copy {
        to: usize,
        from: usize,
        size: usize,
    },
    CopyRows(Box<CopiedRows>),
    Fill {
        to: usize,
        size: usize,
        pattern: SmallVec<[u8; 16]>,
    },
    WriteTimestamp {
        to: usize,
    },
    /// Writes the timestamps of each event to its address.
    QueryTimestamps(Vec<(Arc<SignalState>, usize)>),
    Launch(Box<Dispatch>),
    HostFunction(HostFunction),
}

#[derive(Clone, Debug)]
pub struct CopiedRows {
    pub to: Rows,
    pub from: Rows,
}

/// A function of the program's, which a thread of the driver calls.
///
/// It is submitted as two commands. The driver calls it when the first has finished, and then
/// signals `returned`, which the second waits for.
#[derive(Clone, Debug)]
pub struct HostFunction {
    pub function: unsafe extern "C" fn(*mut c_void),
    pub data: usize,
    /// `None` in the command that a list has recorded.
    pub returned: Option<Signal>,
}

impl Operation {
    /// The bytes that it is known to access before it runs. A kernel may access any others.
    pub fn accesses(&self) -> SmallVec<[(Access, Footprint); 2]> {
        let read = |start: usize, size| (Access::Read, Footprint::from(start..start + size));
        let write = |start: usize, size| (Access::Write, Footprint::from(start..start + size));
        match self {
            Self::Nothing | Self::HostFunction(_) => SmallVec::new(),
            &Self::Copy { to, from, size } => [read(from, size), write(to, size)].into(),
            Self::CopyRows(rows) => {
                let reads = rows.from.footprints().map(|it| (Access::Read, it));
                reads.chain(rows.to.footprints().map(|it| (Access::Write, it))).collect()
            }
            &Self::Fill { to, size, .. } => [write(to, size)].into_iter().collect(),
            &Self::WriteTimestamp { to } => [write(to, size_of::<u64>())].into_iter().collect(),
            Self::QueryTimestamps(queries) => {
                let size = size_of::<ze_kernel_timestamp_result_t>();
                queries.iter().map(|&(_, to)| write(to, size)).collect()
            }
            Self::Launch(dispatch) => match dispatch.groups {
                GroupCounts::Given(_) => SmallVec::new(),
                GroupCounts::Indirect { counts, launch_count: None } => {
                    [read(counts, size_of::<ze_group_count_t>())].into_iter().collect()
                }
                // How many of the counts it reads depends on that word.
                GroupCounts::Indirect { launch_count: Some(address), .. } => {
                    [read(address, size_of::<u32>())].into_iter().collect()
                }
            },
        }
    }
}

#[derive(Clone, Debug)]
pub struct Command {
    pub what: What,
    pub site: Site,
    pub links: Links,
    /// The objects, other than its events, that have to live until it has finished.
    pub(crate) uses: SmallVec<[Id; 2]>,
    /// The reserved addresses that it names. What is mapped there counts only at its submission.
    pub(crate) pages: Vec<(Access, Range<usize>)>,
    /// Whether it names memory that it may not touch, so that its operation is left out.
    pub(crate) is_faulty: bool,
    /// Whether the event that it signals makes earlier writes visible to the host.
    pub has_host_scope: bool,
    /// Whether that event has any scope for its signal, and not only for its waits.
    pub has_signal_scope: bool,
    pub operation: Operation,
}

impl Command {
    /// A command that takes time. `what` has its article, as in "a copy".
    pub(crate) fn new(what: &'static str, site: Site, operation: Operation) -> Self {
        let (what, (links, uses, pages)) = (What::Plain(what), Default::default());
        Self {
            what,
            site,
            links,
            uses,
            pages,
            is_faulty: false,
            has_host_scope: false,
            has_signal_scope: false,
            operation,
        }
    }

    /// A command that only orders others.
    pub(crate) fn instant(what: &'static str, site: Site, sequence: Sequence) -> Self {
        let links = Links { sequence, is_instant: true, ..Links::default() };
        Self { links, ..Self::new(what, site, Operation::Nothing) }
    }

    /// Every object that it names.
    pub(crate) fn objects(&self) -> impl Iterator<Item = Id> {
        let Links { waits, signal, reset, .. } = &self.links;
        waits.iter().chain(signal).chain(reset).map(|it| it.id).chain(self.uses.iter().copied())
    }
}

/// One submission of a command.
#[derive(Clone, Debug)]
pub struct Submission {
    pub command: Arc<Command>,
    /// Whether it only waits and signals this time, since a finding has shown it to be faulty.
    pub is_skipped: bool,
}

impl Submission {
    pub(crate) fn of(command: Command) -> Self {
        Self { is_skipped: command.is_faulty, command: Arc::new(command) }
    }

    /// What it does this time.
    #[inline]
    pub fn operation(&self) -> &Operation {
        const NOTHING: &Operation = &Operation::Nothing;
        if self.is_skipped { NOTHING } else { &self.command.operation }
    }
}

impl AsRef<Links> for Submission {
    #[inline]
    fn as_ref(&self) -> &Links {
        &self.command.links
    }
}
