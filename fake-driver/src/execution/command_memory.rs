//! How a running command other than a kernel reaches memory.

use ze_report::Rule;
use ze_validate::diagnostics::FindingBuilder;
use ze_validate::order::Access;
use ze_validate::system::foreign;

use crate::memory::Block;
use crate::scheduling::Job;
use crate::simulator::Call;

/// Copies and fills move this many bytes at a time.
const PIECE: usize = 64 << 10;

/// Where a command ran into memory that it could not access. It goes no further.
pub(super) struct Inaccessible(Access, usize);

pub(super) type Transfer = Result<(), Inaccessible>;

/// Whether the program has taken its own memory back from `job`: rightly at its end, or in a way that
/// has been reported.
fn is_dry(call: &Call, job: &Job) -> bool {
    job.demand.is_winding_down
        || call.driver.host.as_ref().is_some_and(|it| it.abandoned.contains(&job.work.submitted))
}

impl Inaccessible {
    pub(super) fn report(self, call: &mut Call, job: &Job) {
        if is_dry(call, job) {
            return;
        }
        let (Self(access, address), origin) = (self, &job.work.origin);
        let verb = if access == Access::Read { "read" } else { "written" };
        let message = format!("{} ran into memory that cannot be {verb}", origin.what);
        let finding = FindingBuilder::new(Rule::OutOfBounds, message)
            .note(format!("the access began at {address:#x}"))
            .help("check the size, and keep host memory until a wait has seen the command finish");
        call.note(finding.origin(origin));
    }
}

#[derive(Clone, Copy)]
pub(super) struct CommandMemory<'c, 'a> {
    call: &'c Call<'a>,
    /// Whether to leave the program's own memory as it is.
    is_dry: bool,
}

impl<'c, 'a> CommandMemory<'c, 'a> {
    pub(super) fn new(call: &'c Call<'a>, job: &Job) -> Self {
        Self { call, is_dry: is_dry(call, job) }
    }

    pub(super) fn read(self, start: usize, bytes: &mut [u8]) -> Transfer {
        self.transfer(Access::Read, start, bytes.len(), |block, address, size| {
            let piece = &mut bytes[address - start..][..size];
            block.map(|block| block.read(address, piece)).is_some() || foreign::read(address, piece)
        })
    }

    pub(super) fn write(self, start: usize, bytes: &[u8]) -> Transfer {
        self.note_written(start, bytes.len(), None);
        self.store(start, bytes)
    }

    fn store(self, start: usize, bytes: &[u8]) -> Transfer {
        self.transfer(Access::Write, start, bytes.len(), |block, address, size| {
            let piece = &bytes[address - start..][..size];
            block.map(|block| block.write(address, piece)).is_some()
                || self.is_dry
                || foreign::write(address, piece)
        })
    }

    pub(super) fn copy(self, to: usize, from: usize, size: usize) -> Transfer {
        self.note_written(to, size, Some(from));
        let mut buffer = vec![0; size.min(PIECE)];
        (0..size).step_by(PIECE).try_for_each(|offset| {
            let piece = &mut buffer[..PIECE.min(size - offset)];
            self.read(from + offset, piece)?;
            self.store(to + offset, piece)
        })
    }

    pub(super) fn fill(self, to: usize, pattern: &[u8], size: usize) -> Transfer {
        self.note_written(to, size, None);
        let buffer = pattern.repeat(size.min(PIECE).div_ceil(pattern.len()).max(1));
        let mut offsets = (0..size).step_by(buffer.len());
        offsets.try_for_each(|offset| {
            self.store(to + offset, &buffer[..buffer.len().min(size - offset)])
        })
    }

    /// `size` bytes at `to` are written, except where they are copied `from` unwritten ones.
    fn note_written(self, to: usize, size: usize, from: Option<usize>) {
        let (memory, tracker) = (&self.call.driver.memory, &self.call.tracker);
        let locate = |start: usize| memory.unwritten(tracker, start..start.saturating_add(size));
        let (Some((target, to)), size) = (locate(to), size as u64) else { return };
        match from.and_then(locate) {
            Some((source, from)) => target.copy(to, &source, from..from + size),
            None => target.write(to..to + size),
        }
    }

    /// Calls `move_piece` with each piece's block, address and size. Memory that is not the driver's
    /// has no block, and the piece is all the rest.
    fn transfer(
        self,
        access: Access,
        start: usize,
        size: usize,
        mut move_piece: impl FnMut(Option<&Block>, usize, usize) -> bool,
    ) -> Transfer {
        let (tracker, end, mut address) = (&self.call.tracker, start + size, start);
        while address < end {
            let (block, piece_end) = match tracker.regions.at(address) {
                Some(region) => {
                    let is_allowed = address < region.range.end && region.protection.allows(access);
                    let block =
                        self.call.driver.memory.block_of(tracker, region).filter(|_| is_allowed);
                    (
                        Some(&**block.ok_or(Inaccessible(access, address))?),
                        end.min(region.range.end),
                    )
                }
                None => (None, end),
            };
            if !move_piece(block, address, piece_end - address) {
                return Err(Inaccessible(access, address));
            }
            address = piece_end;
        }
        Ok(())
    }
}
