//! A kernel with the settings that it had when it was appended.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;

use super::image::{Image, Sampler};
use super::regions::Region;
use crate::names::Id;

/// What the driver tells of a kernel.
#[derive(Debug)]
pub struct Signature {
    pub name: Arc<str>,
    /// `None` if not even their number is known.
    pub parameters: Option<Vec<Parameter>>,
    pub required_group_size: Option<[u32; 3]>,
    /// The modules whose code it may run, its own among them.
    pub modules: Vec<Id>,
    /// Whatever the driver wants back when it runs a launch.
    pub code: Box<dyn Any + Send + Sync>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Parameter {
    Pointer,
    /// A pointer to local memory, of a size that the launch chooses.
    Local,
    Value {
        size: usize,
    },
    Image,
    Sampler,
    /// The driver does not tell, so the value has to: it is a pointer if it is in an allocation.
    Unknown,
}

impl Parameter {
    /// The size of the value, pointer or handle in bytes.
    pub fn size(self) -> usize {
        if let Self::Value { size } = self { size } else { size_of::<u64>() }
    }
}

#[derive(Clone, Debug)]
pub enum Argument {
    Pointer(usize),
    /// This many bytes of local memory.
    Local(usize),
    Value(SmallVec<[u8; 16]>),
    Image(Box<Image>),
    Sampler(Sampler),
}

#[derive(Debug)]
pub struct Launch {
    pub signature: Arc<Signature>,
    pub group_size: [u32; 3],
    pub offset: [u64; 3],
    pub arguments: Vec<Argument>,
    /// The owners of the memory that its arguments and its modules name.
    pub named: SmallVec<[Id; 4]>,
    /// `ze_kernel_indirect_access_flags_t`.
    pub indirect: u32,
}

impl Launch {
    /// Whether it was known to use `region` from the moment of its submission.
    pub(crate) fn declares(&self, region: &Region, submitted: u64) -> bool {
        // The pixels of a view belong to another image.
        let views =
            |it: &Argument| matches!(it, Argument::Image(image) if image.base == region.base());
        self.named.contains(&region.owner)
            || self.arguments.iter().any(views)
            || (self.indirect & region.kind.indirect_flag() != 0 && region.born < submitted)
    }

    /// Whether the driver would have made `region` resident for it.
    pub fn may_reach(&self, region: &Region, submitted: u64) -> bool {
        self.declares(region, submitted) || region.resident.contains(&submitted)
    }
}

/// Where a launch gets its numbers of groups.
#[derive(Clone, Copy, Debug)]
pub enum GroupCounts {
    Given([u32; 3]),
    /// The device reads a `ze_group_count_t` for each kernel from here, as it starts. With a
    /// `launch_count`, it first reads from there how many of the kernels to run.
    Indirect {
        counts: usize,
        launch_count: Option<usize>,
    },
}

/// All the launches of one command.
#[derive(Debug)]
pub struct Dispatch {
    pub launches: SmallVec<[Launch; 1]>,
    pub groups: GroupCounts,
}

impl Dispatch {
    pub(super) fn indirect_flags(&self) -> u32 {
        self.launches.iter().fold(0, |flags, launch| flags | launch.indirect)
    }
}
