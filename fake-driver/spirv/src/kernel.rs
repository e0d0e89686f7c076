//! An entry point of a program.

use std::cell::RefCell;
use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::code::Code;
use crate::error::Result;
use crate::linked::Linked;
use crate::module::EntryPoint;
use crate::{FaultKind, Launch, Memory, Number, Outcome, Parameter, SharedMemory, exec, lower};

/// A kernel of a [`Program`](crate::Program). Clones share its lowered code.
#[derive(Clone)]
pub struct Kernel(Arc<Inner>);

struct Inner {
    linked: Arc<Linked>,
    module: usize,
    entry: usize,
    code: OnceLock<Result<Code>>,
}

impl Kernel {
    pub(crate) fn new(linked: Arc<Linked>, module: usize, entry: usize) -> Self {
        Self(Arc::new(Inner { linked, module, entry, code: OnceLock::new() }))
    }

    /// The name of the entry point.
    pub fn name(&self) -> &str {
        &self.entry().name
    }

    /// What a launch must pass.
    pub fn parameters(&self) -> &[Parameter] {
        &self.entry().parameters
    }

    /// For each parameter, its type if it is a single number.
    pub fn numbers(&self) -> &[Option<Number>] {
        &self.entry().numbers
    }

    /// The group size that the source demands.
    pub fn required_group_size(&self) -> Option<[u32; 3]> {
        self.entry().group_size
    }

    /// The sub-group size that the source demands.
    pub fn required_sub_group_size(&self) -> Option<u32> {
        self.entry().sub_group_size
    }

    /// The attributes of its source, as OpenCL C spells them.
    pub fn attributes(&self) -> Vec<String> {
        let EntryPoint { group_size, sub_group_size, hints, .. } = *self.entry();
        let attributes = [
            group_size.map(|[x, y, z]| format!("reqd_work_group_size({x},{y},{z})")),
            sub_group_size.map(|size| format!("intel_reqd_sub_group_size({size})")),
            hints.group_size.map(|[x, y, z]| format!("work_group_size_hint({x},{y},{z})")),
            hints.vector_type().map(|name| format!("vec_type_hint({name})")),
        ];
        attributes.into_iter().flatten().collect()
    }

    /// Bytes of local variables for each group, without those passed as arguments.
    pub fn local_memory_size(&self) -> u64 {
        self.code().as_ref().map_or(0, |code| code.local_bytes)
    }

    /// Bytes of private variables for each work-item.
    pub fn private_memory_size(&self) -> u64 {
        self.code().as_ref().map_or(0, |code| code.private_bytes)
    }

    /// What the kernel holds that cannot be run. A launch fails only if it gets there.
    pub fn unsupported(&self) -> Vec<String> {
        let traps = match self.code() {
            Ok(code) => code.traps(),
            Err(problem) => vec![FaultKind::from(problem.clone())],
        };
        let mut found: Vec<String> = traps
            .into_iter()
            .filter_map(|kind| match kind {
                FaultKind::Unsupported { what } => Some(what),
                _ => None,
            })
            .collect();
        found.sort();
        found.dedup();
        found
    }

    /// Runs every work-group, on the calling thread.
    pub fn run(&self, launch: &Launch, memory: &mut dyn Memory) -> Outcome {
        self.run_in(launch, exec::Global::Exclusive(&RefCell::new(memory)))
    }

    /// Runs every work-group, on as many [threads](Launch::threads) as are of use.
    ///
    /// Memory ends up as if the groups had run in order.
    #[doc(hidden)]
    pub fn run_shared(&self, launch: &Launch, memory: &dyn SharedMemory) -> Outcome {
        self.run_in(launch, exec::Global::Shared(memory))
    }

    fn run_in(&self, launch: &Launch, memory: exec::Global<'_>) -> Outcome {
        match self.code() {
            Ok(code) => exec::run(&self.0.linked, self.entry(), code, launch, memory),
            Err(problem) => exec::refuse(self.entry(), problem.clone().into()),
        }
    }

    fn entry(&self) -> &EntryPoint {
        &self.0.linked.module(self.0.module).entry_points[self.0.entry]
    }

    fn code(&self) -> &Result<Code> {
        self.0.code.get_or_init(|| lower::kernel(&self.0.linked, self.0.module, self.entry()))
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}
