//! The code of modules, as `ze-spirv` has built it.

mod binary;
mod linkage;

use std::ffi::CString;
use std::sync::Arc;

pub(crate) use binary::{Binary, Source};
pub(crate) use linkage::{Linkage, Part};
use ze_validate::tracker::Signature;

pub(crate) struct Module {
    pub linkage: Arc<Linkage>,
    /// Its own kernels. The program is given pointers to these.
    pub names: Vec<CString>,
    pub binary: Binary,
}

/// What the checker keeps for the simulator with each kernel and launch.
pub(crate) struct Code {
    pub kernel: ze_spirv::Kernel,
    pub linkage: Arc<Linkage>,
}

impl Code {
    pub(crate) fn of(signature: &Signature) -> &Self {
        signature.code.downcast_ref().expect("the simulator has made every signature")
    }
}
