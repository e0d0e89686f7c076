//! How a running command reaches memory. What it touches is remembered for the race check.

use std::ops::Range;
use std::sync::Arc;

use crate::memory::Access;
use ze_report::Rule;

use super::Work;
use crate::findings::Draft;
use crate::memory::foreign;
use crate::state::State;

/// Copies and fills move this many bytes at a time.
const PIECE: usize = 64 << 10;

pub(crate) struct Bus<'a> {
    pub state: &'a mut State,
    pub work: &'a Arc<Work>,
    touched: Vec<(Access, Range<usize>)>,
    has_failed: bool,
}

impl<'a> Bus<'a> {
    pub(super) fn new(state: &'a mut State, work: &'a Arc<Work>) -> Self {
        Self { state, work, touched: Vec::new(), has_failed: false }
    }

    pub(super) fn into_touched(self) -> Vec<(Access, Range<usize>)> {
        self.touched
    }

    /// Records an access that was made without [`Self::read`] or [`Self::write`].
    pub(crate) fn touch(&mut self, access: Access, range: Range<usize>) {
        // A copy reads and writes by turns, so the range to extend is one of the last two.
        let mut recent = self.touched.iter_mut().rev().take(2);
        match recent.find(|(kind, last)| *kind == access && last.end == range.start) {
            Some((_, last)) => last.end = range.end,
            None => self.touched.push((access, range)),
        }
    }

    pub(crate) fn read(&mut self, address: usize, bytes: &mut [u8]) {
        self.transfer(Access::Read, address, bytes.len(), |address, offset, memory| match memory {
            Some(memory) => {
                bytes[offset..][..memory.len()].copy_from_slice(memory);
                true
            }
            None => foreign::read(address, &mut bytes[offset..]),
        });
    }

    pub(crate) fn write(&mut self, address: usize, bytes: &[u8]) {
        let is_dry = self.state.scheduler.is_winding_down;
        self.transfer(
            Access::Write,
            address,
            bytes.len(),
            |address, offset, memory| match memory {
                Some(memory) => {
                    memory.copy_from_slice(&bytes[offset..][..memory.len()]);
                    true
                }
                None => is_dry || foreign::write(address, &bytes[offset..]),
            },
        );
    }

    pub(crate) fn copy(&mut self, to: usize, from: usize, size: usize) {
        let mut buffer = vec![0; size.min(PIECE)];
        for offset in (0..size).step_by(PIECE) {
            let piece = &mut buffer[..PIECE.min(size - offset)];
            self.read(from + offset, piece);
            self.write(to + offset, piece);
        }
    }

    pub(crate) fn fill(&mut self, to: usize, pattern: &[u8], size: usize) {
        let buffer = pattern.repeat(size.min(PIECE).div_ceil(pattern.len()).max(1));
        for offset in (0..size).step_by(buffer.len()) {
            self.write(to + offset, &buffer[..buffer.len().min(size - offset)]);
        }
    }

    /// Calls `move_piece` with each piece's address, offset and memory. Memory that is not the
    /// driver's is `None`, and the piece is all the rest.
    fn transfer(
        &mut self,
        access: Access,
        start: usize,
        size: usize,
        mut move_piece: impl FnMut(usize, usize, Option<&mut [u8]>) -> bool,
    ) {
        let mut done = 0;
        while done < size && !self.has_failed {
            let address = start + done;
            let (length, memory) = match self.state.space.at_mut(address) {
                Some(region) => match region.bytes_for(access, address, size - done) {
                    Some(memory) => (memory.len(), Some(memory)),
                    None => return self.fail(access, address),
                },
                None => (size - done, None),
            };
            if !move_piece(address, done, memory) {
                return self.fail(access, address);
            }
            self.touch(access, address..address + length);
            done += length;
        }
    }

    fn fail(&mut self, access: Access, address: usize) {
        self.has_failed = true;
        if self.state.scheduler.is_winding_down {
            return;
        }
        let verb = if access == Access::Read { "read" } else { "written" };
        let message = format!("{} ran into memory that cannot be {verb}", self.work.what);
        let draft = Draft::new(Rule::OutOfBounds, message)
            .note(format!("the access began at {address:#x}"))
            .help("check the size, and keep host memory until a wait has seen the command finish");
        self.state.report(self.work.with_origin(draft));
    }
}
