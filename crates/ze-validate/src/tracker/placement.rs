//! Where the commands of a queue or a list run.

use level_zero_sys::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;

use super::regions::Device;
use crate::names::Id;

/// A set of like engines.
#[derive(Clone, Copy, Debug)]
pub struct QueueGroup {
    /// `ze_command_queue_group_property_flags_t`.
    pub flags: u32,
    pub queues: u32,
    pub max_fill_pattern: usize,
}

/// What a queue and a list are both made for.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub context: Id,
    pub device: Device,
    pub ordinal: u32,
    pub group: QueueGroup,
}

impl Placement {
    pub fn can_compute(&self) -> bool {
        self.group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0
    }
}
