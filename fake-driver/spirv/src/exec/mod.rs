//! Runs [`Code`].
//!
//! Groups run one after another. Within a group, the work-items that are at the same place form a
//! strand, and each instruction is done for all of a strand's lanes before the next.

mod access;
mod collective;
mod conversion;
mod doubts;
mod faults;
mod geometry;
mod group;
mod images;
mod pixels;
mod printf;
mod progress;
mod regions;
mod registers;
mod setup;
mod strands;
mod touched;
mod window;

use std::collections::VecDeque;

use self::faults::Faults;
pub(crate) use self::geometry::has_built_in;
use self::group::{Group, Pause, Runner};
use self::progress::Progress;
use self::regions::Regions;
use self::setup::Setup;
use crate::code::Code;
use crate::module::EntryPoint;
use crate::program::Linked;
use crate::{Fault, FaultKind, Launch, Memory, Outcome, limits};

/// A work-item's index in its group.
type Lane = u16;

/// The launch cannot go on. The reason is among its faults.
struct Stopped;

/// What all the groups of a launch share.
struct Shared<'a> {
    regions: Regions<'a>,
    faults: Faults<'a>,
    output: Vec<u8>,
    progress: Progress,
    /// Bytes on their way from one place to another.
    buffer: Vec<u8>,
}

pub(crate) fn run(
    linked: &Linked,
    entry: &EntryPoint,
    code: &Code,
    launch: &Launch,
    memory: &mut dyn Memory,
) -> Outcome {
    let setup = match Setup::new(entry, code, launch) {
        Ok(setup) => setup,
        Err(kind) => return refuse(entry, kind),
    };
    let mut shared = Shared {
        regions: Regions::new(memory, linked, &launch.data, code.sites.len()),
        faults: Faults::new(linked, code, &entry.name),
        output: Vec::new(),
        progress: Progress::new(code.sites.len()),
        buffer: Vec::new(),
    };
    let completed = run_groups(&setup, &mut shared).is_ok();
    Outcome {
        faults: shared.faults.finish(),
        touched: shared.regions.finish(),
        output: shared.output,
        completed,
    }
}

/// The outcome of a launch that cannot start.
pub(crate) fn refuse(entry: &EntryPoint, kind: FaultKind) -> Outcome {
    let fault =
        Fault { kind, kernel: entry.name.clone(), work_item: [0; 3], frames: Vec::new(), count: 1 };
    Outcome { faults: vec![fault], ..Outcome::default() }
}

/// A group that only polls is set aside, since it may be waiting for a later one.
fn run_groups(setup: &Setup<'_>, shared: &mut Shared<'_>) -> Result<(), Stopped> {
    let room = (limits::WAITING_BYTES / setup.group_bytes().max(1))
        .clamp(1, limits::WAITING_GROUPS as u64) as usize;
    let mut ids = setup.geometry.group_ids();
    let mut spare: Option<Group> = None;
    let mut waiting: VecDeque<Group> = VecDeque::new();
    let mut meeting: VecDeque<Group> = VecDeque::new();
    loop {
        let mut group = if waiting.len() < room
            && let Some(id) = ids.next()
        {
            let mut group = spare.take().unwrap_or_else(|| setup.allocate());
            setup.start(&mut group, id);
            group
        } else {
            if waiting.is_empty() {
                std::mem::swap(&mut waiting, &mut meeting);
            }
            // Once all are stuck, one runs on alone, to its end or to the step limit.
            let next =
                if shared.progress.is_stuck() { waiting.pop_back() } else { waiting.pop_front() };
            let Some(group) = next else { return Ok(()) };
            group
        };
        match (Runner { setup, shared, group: &mut group }).run()? {
            Pause::Finished => spare = Some(group),
            Pause::Polling => waiting.push_back(group),
            Pause::Meeting(site)
                if (meeting.len() as u64 + 1) * setup.group_bytes().max(4096)
                    > limits::GROUP_BYTES =>
            {
                let what = format!("a barrier for more than {} groups", meeting.len());

                shared.faults.add(
                    FaultKind::Unsupported { what },
                    site,
                    &[],
                    setup.geometry.global_id(group.id, 0),
                );
                return Err(Stopped);
            }
            Pause::Meeting(_) => meeting.push_back(group),
        }
    }
}
