//! The launches of a mutable list that may be changed after they were appended.

use super::kernel::Kernel;
use crate::names::Id;

/// A command's identifier is its place here, counted from 1.
#[derive(Clone, Debug, Default)]
pub struct MutableCommands(Vec<MutableCommand>);

#[derive(Clone, Debug)]
pub struct MutableCommand {
    /// The `ze_mutable_command_exp_flags_t` of what may change.
    pub flags: u32,
    /// The kernels that may take the place of its own.
    pub kernels: Vec<Id>,
    /// `None` until the list's next launch takes the identifier.
    pub launch: Option<MutableLaunch>,
}

#[derive(Clone, Debug)]
pub struct MutableLaunch {
    /// Its place among the list's commands.
    pub index: usize,
    pub kernel: Id,
    /// Those that the kernel had when it was appended, with the changes since.
    pub settings: Kernel,
    /// The length of the wait list that it was appended with.
    pub wait_slots: usize,
}

impl MutableCommands {
    /// Gives the identifier of `command`.
    pub(crate) fn add(&mut self, command: MutableCommand) -> u64 {
        self.0.push(command);
        self.0.len() as u64
    }

    pub(crate) fn get(&self, id: u64) -> Option<&MutableCommand> {
        self.0.get(usize::try_from(id.checked_sub(1)?).ok()?)
    }

    pub(crate) fn get_mut(&mut self, id: u64) -> Option<&mut MutableCommand> {
        self.0.get_mut(usize::try_from(id.checked_sub(1)?).ok()?)
    }

    /// The command whose identifier the next launch takes, if there is one.
    pub(crate) fn awaiting_launch(&mut self) -> Option<&mut MutableCommand> {
        self.0.last_mut().filter(|command| command.launch.is_none())
    }

    pub(crate) fn launches(&self) -> impl Iterator<Item = &MutableLaunch> {
        self.0.iter().filter_map(|command| command.launch.as_ref())
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }
}
