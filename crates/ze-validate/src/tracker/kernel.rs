//! A kernel, with the settings that its next launch will take.

use std::sync::Arc;

use level_zero_sys::annotations::zex_check_argument_t;

use super::launch::{Argument, Signature};
use super::regions::Device;
use crate::names::Id;

#[derive(Clone, Debug)]
pub struct Kernel {
    pub signature: Arc<Signature>,
    pub device: Device,
    /// Each with the object that it names.
    pub arguments: Vec<Option<(Argument, Option<Id>)>>,
    /// What the program means by them. Filled by an annotation; drained by the next launch.
    pub descriptions: Vec<zex_check_argument_t>,
    pub group_size: [u32; 3],
    pub offset: [u64; 3],
    /// `ze_kernel_indirect_access_flags_t`.
    pub indirect: u32,
    /// Whether it was made with `ZE_KERNEL_FLAG_FORCE_RESIDENCY`, for all device memory.
    pub forces_residency: bool,
}

impl Kernel {
    pub(crate) fn set_argument(&mut self, index: usize, argument: (Argument, Option<Id>)) {
        if self.arguments.len() <= index {
            // With their number unknown, none counts as missing.
            self.arguments.resize(index + 1, Some((Argument::Local(0), None)));
        }
        self.arguments[index] = Some(argument);
        self.descriptions.clear();
    }
}
