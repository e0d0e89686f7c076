//! Checks the memory that a command names, as it is appended.

use ze_report::Rule;

use super::{Access, Region, foreign, was_freed};
use crate::engine::Command;
use crate::findings::{Bytes, Draft};
use crate::objects::Id;
use crate::state::State;

impl State {
    /// Makes `command` a user of `size` bytes at `address`, which are of `context` or the program's
    /// own. After a finding the append goes on, as on Intel's driver, but moves no bytes.
    pub(crate) fn operand(
        &mut self,
        command: &mut Command,
        context: Id,
        access: Access,
        address: usize,
        size: usize,
    ) {
        let end = address.saturating_add(size);
        let Some(region) = self.space.at(address) else {
            return self.foreign_operand(command, address, size);
        };
        let (owner, reservation) = (region.owner, self.reservation_at(address));
        let draft = match reservation {
            Some(reservation) if end <= self[reservation].range().end => {
                command.pages.push((access, address..end));
                None
            }
            None if region.freed.is_some() => Some(region.used_after_free(&command.what)),
            _ => (end > region.end()).then(|| region.overrun(command, address, size)),
        };
        let is_live = reservation.is_some() || region.freed.is_none();
        if let Some(draft) = draft {
            command.is_faulty = true;
            self.report(draft.first_site("appended at", command.site));
        }
        if is_live && self.check_usable(owner) {
            command.uses.push(owner);
            self.check_context(owner, context);
        }
    }

    fn foreign_operand(&mut self, command: &mut Command, address: usize, size: usize) {
        let what = &command.what;
        if size == 0 {
            return;
        }
        let draft = if let Some(region) =
            self.space.overlapping(address..address.saturating_add(size))
        {
            let message = format!("{what} begins outside {region} and runs into it");
            region
                .named_in(Draft::new(Rule::OutOfBounds, message))
                .help("check the pointer and the size")
        } else if foreign::is_mapped(address, size) {
            return;
        } else if was_freed(address) {
            Draft::new(Rule::UseAfterDestroy, format!("{what} uses memory that was freed long ago"))
                .help("free it only after its last use")
        } else {
            Draft::new(Rule::OutOfBounds, format!("{what} names memory that does not exist"))
                .note(format!("not all of the {} at {address:#x} are mapped", Bytes(size)))
                .help("check the pointer and the size")
        };
        command.is_faulty = true;
        self.report(draft.first_site("appended at", command.site));
    }
}

impl Region {
    /// Adds the region to a finding, with where it was freed and allocated.
    pub(crate) fn named_in(&self, draft: Draft) -> Draft {
        let freed = self.freed.map(|freed| freed.site);
        draft.object(self.owner).site("freed at", freed).site("allocated at", self.allocated)
    }

    pub(crate) fn used_after_free(&self, user: impl std::fmt::Display) -> Draft {
        let message = format!("{user} uses {self} after it was freed");
        self.named_in(Draft::new(Rule::UseAfterDestroy, message))
            .help("free it only after its last use")
    }

    fn overrun(&self, command: &Command, address: usize, size: usize) -> Draft {
        let message = format!("{} runs past the end of {self}", command.what);
        let offset = address.wrapping_sub(self.base()).cast_signed();
        self.named_in(Draft::new(Rule::OutOfBounds, message))
            .note(format!("it names {size} bytes at offset {offset}"))
            .help("check the offset and the size, which are in bytes")
    }
}
