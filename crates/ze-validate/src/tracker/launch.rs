//! A kernel with the settings that it had when it was appended.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use level_zero_sys::annotations::*;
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
    /// The type of each parameter that is a single number, as far as the driver tells.
    pub numbers: Vec<Option<Number>>,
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

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Number {
    Integer,
    Float,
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

/// The bytes that the program has lent to a kernel through a pointer.
#[derive(Clone, Debug)]
pub struct Slice {
    /// The first argument that is this pointer.
    pub argument: usize,
    pub range: Range<usize>,
    /// The block or the allocation that it is a part of.
    pub buffer: Range<usize>,
    pub is_writable: bool,
    /// Whether a later argument is the same pointer.
    pub is_repeated: bool,
}

impl Slice {
    /// One for each address that is only ever given as a described pointer.
    #[inline]
    pub(super) fn of(
        arguments: &[Option<(Argument, Option<Id>)>],
        descriptions: &[zex_check_argument_t],
        buffer_at: impl Fn(usize) -> Option<Range<usize>>,
    ) -> Vec<Self> {
        const POINTERS: [u32; 2] = [ZEX_CHECK_ARGUMENT_READ_ONLY, ZEX_CHECK_ARGUMENT_READ_WRITE];
        let address = |index: usize| match arguments[index] {
            Some((Argument::Pointer(address), _)) => Some(address),
            _ => None,
        };
        let slice = |argument| {
            let start = address(argument)?;
            let (mut size, mut is_writable, mut is_repeated) = (0, false, false);
            for index in (0..arguments.len()).filter(|&index| address(index) == Some(start)) {
                let is_new =
                    |it: &&zex_check_argument_t| index >= argument && POINTERS.contains(&it.kind);
                let description = descriptions.get(index).filter(is_new)?;
                size = description.size.max(size);
                is_writable |= description.kind == ZEX_CHECK_ARGUMENT_READ_WRITE;
                is_repeated |= index > argument;
            }
            let (range, buffer) = (start..start.checked_add(size)?, buffer_at(start)?);
            Some(Self { argument, range, buffer, is_writable, is_repeated })
        };
        (0..descriptions.len()).filter_map(slice).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub signature: Arc<Signature>,
    pub group_size: [u32; 3],
    pub offset: [u64; 3],
    pub arguments: Vec<Argument>,
    /// No two have the same start.
    pub slices: Vec<Slice>,
    /// The tick at which it was appended.
    pub appended: u64,
    /// The owners of the memory that its arguments and its modules name.
    pub named: SmallVec<[Id; 4]>,
    /// `ze_kernel_indirect_access_flags_t`.
    pub indirect: u32,
}

impl Launch {
    /// The arguments that are pointers.
    pub(crate) fn pointers(&self) -> impl Iterator<Item = usize> {
        self.arguments.iter().filter_map(|argument| match *argument {
            Argument::Pointer(address) => Some(address),
            _ => None,
        })
    }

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
#[derive(Clone, Debug)]
pub struct Dispatch {
    pub launches: SmallVec<[Launch; 1]>,
    pub groups: GroupCounts,
}

impl Dispatch {
    pub(super) fn indirect_flags(&self) -> u32 {
        self.launches.iter().fold(0, |flags, launch| flags | launch.indirect)
    }
}
