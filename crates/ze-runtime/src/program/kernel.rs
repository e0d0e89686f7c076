//! Kernels.

use std::fmt;
use std::ops::BitOr;
use std::sync::Arc;

use level_zero_sys::*;

use super::argument::Value;
use crate::queue::Object;
use crate::raw::{RawContext, RawKernel};
use crate::sync::Mutex;
use crate::{Device, Module};

/// The kinds of memory that a kernel reaches through pointers that are not its arguments. They
/// combine with `|`.
///
/// While such a kernel is in flight, the memory of every buffer that was alive at its launch stays
/// as it is, even if the buffer is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IndirectAccess(pub(super) ze_kernel_indirect_access_flags_t);

/// A function of a [`Module`], to be run by a [`Launch`](crate::Launch).
///
/// It has no arguments of its own, so its clones may be launched from any thread.
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<Shared>);

#[derive(Debug)]
pub(crate) struct Shared {
    pub(super) name: String,
    pub(super) parameters: usize,
    /// The bytes of local memory that its own variables take.
    pub(super) local_bytes: usize,
    pub(super) required_group_size: Option<[u32; 3]>,
    pub(super) indirect_access: IndirectAccess,
    pub(super) device: Device,
    pub(super) context: Arc<RawContext>,
    /// Held from the first argument of a launch until it is appended.
    pub(crate) state: Mutex<State>,
}

#[derive(Debug)]
pub(crate) struct State {
    pub(crate) raw: RawKernel,
    /// The last extent for which the driver suggested a group size, and that size.
    pub(super) suggestion: Option<([u32; 3], [u32; 3])>,
    /// What the driver was last given, and need not be given again. None once native code has the
    /// handle, and can change it.
    pub(crate) last_set: Option<Settings>,
}

#[derive(Debug)]
pub(crate) struct Settings {
    pub(super) group_size: Option<[u32; 3]>,
    pub(super) values: Vec<Option<Value>>,
}

impl Object for Arc<Shared> {
    #[inline]
    fn home(&self) -> (&Arc<RawContext>, &Device, &'static str) {
        (&self.context, &self.device, "a kernel")
    }
}

impl IndirectAccess {
    /// No memory but its arguments.
    pub const NONE: Self = Self(0);
    /// Device buffers.
    pub const DEVICE: Self = Self(ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE);
    /// Host buffers.
    pub const HOST: Self = Self(ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST);
    /// Shared buffers.
    pub const SHARED: Self = Self(ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED);
    /// All three.
    pub const ALL: Self = Self(Self::DEVICE.0 | Self::HOST.0 | Self::SHARED.0);

    pub(super) fn reaches_host(self) -> bool {
        self.0 & (Self::HOST.0 | Self::SHARED.0) != 0
    }
}

impl BitOr for IndirectAccess {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Kernel {
    pub(crate) fn new(
        module: &Module,
        raw: RawKernel,
        name: String,
        properties: &ze_kernel_properties_t,
        indirect_access: IndirectAccess,
    ) -> Self {
        let required = [
            properties.requiredGroupSizeX,
            properties.requiredGroupSizeY,
            properties.requiredGroupSizeZ,
        ];
        Self(Arc::new(Shared {
            name,
            parameters: properties.numKernelArgs as usize,
            local_bytes: properties.localMemSize as usize,
            required_group_size: (required[0] != 0).then(|| required.map(|size| size.max(1))),
            indirect_access,
            device: module.device.clone(),
            context: Arc::clone(module.raw.context()),
            state: Mutex::new(State {
                raw,
                suggestion: None,
                last_set: Some(Settings {
                    group_size: None,
                    values: vec![None; properties.numKernelArgs as usize],
                }),
            }),
        }))
    }

    /// Its name in the module.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// How many arguments a launch must give.
    pub fn parameter_count(&self) -> usize {
        self.0.parameters
    }

    /// The group size that its source demands, if any.
    pub fn required_group_size(&self) -> Option<[u32; 3]> {
        self.0.required_group_size
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({:?})", self.name())
    }
}
