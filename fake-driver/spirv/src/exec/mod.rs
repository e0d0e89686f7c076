//! Runs [`Code`].
//!
//! Groups run as if one after another. Within a group, the work-items that are at the same place
//! form a strand, and each instruction is done for all of a strand's lanes before the next.

mod access;
mod atomics;
mod backing;
mod collective;
mod column;
mod compute;
mod conversion;
mod group;
mod images;
mod interpret;
mod locate;
mod marks;
mod observe;
mod parallel;
mod pixels;
mod printf;
mod progress;
mod regions;
mod registers;
mod runner;
mod setup;
mod strands;
mod transfer;
mod turns;
mod undo;
mod updates;
mod variables;
mod worker;

pub(crate) use self::backing::Global;
use self::parallel::Rounds;
use self::setup::Setup;
use self::worker::{Stopped, Worker};
use crate::code::Code;
use crate::linked::Linked;
use crate::module::EntryPoint;
use crate::{Fault, FaultKind, Launch, Outcome};

pub(crate) fn run(
    linked: &Linked,
    entry: &EntryPoint,
    code: &Code,
    launch: &Launch,
    memory: Global<'_>,
) -> Outcome {
    let setup = match Setup::new(linked, entry, code, launch) {
        Ok(setup) => setup,
        Err(kind) => return refuse(entry, kind),
    };
    let mut worker = Worker::new(&setup, memory);
    let completed = run_groups(&mut worker, memory).is_ok();
    worker.finish(completed)
}

fn run_groups<'a>(worker: &mut Worker<'a>, memory: Global<'a>) -> Result<(), Stopped> {
    let (mut groups, mut rounds) = (0..worker.setup.geometry.groups(), Rounds::new(memory));
    while !groups.is_empty() {
        worker.run_next(&mut groups)?;
        rounds.run(worker, &mut groups);
    }
    Ok(())
}

/// The outcome of a launch that cannot start.
pub(crate) fn refuse(entry: &EntryPoint, kind: FaultKind) -> Outcome {
    let fault =
        Fault { kind, kernel: entry.name.clone(), work_item: [0; 3], frames: Vec::new(), count: 1 };
    Outcome { faults: vec![fault], ..Outcome::default() }
}
