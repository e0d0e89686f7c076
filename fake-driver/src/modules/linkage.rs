//! A module's code, joined with the code that it imports.

use ze_spirv::Program;
use ze_validate::names::Id;

use crate::memory::Memory;

/// Parts of the names of functions that a GPU's compiler supplies. No link can resolve one that the
/// executor lacks, so it is `unsupported` when it is reached, and not a missing import.
const COMPILER_PREFIXES: &[&str] = &["__", "llvm.", "intel_"];
const COMPILER_MANGLED: &[&str] = &["__spirv_", "__builtin_", "intel_"];

/// One SPIR-V module, loaded.
#[derive(Clone)]
pub(crate) struct Part {
    pub code: ze_spirv::Module,
    /// The Level Zero module that it belongs to.
    pub owner: Id,
    /// The address of its variables and constants, or 0 if it has none.
    pub data: usize,
    /// Whether it may have been built for buffers of over 4 GiB.
    pub allows_huge_buffers: bool,
}

pub(crate) struct Linkage {
    /// The module's own come first.
    pub parts: Vec<Part>,
    pub program: Program,
}

impl Linkage {
    pub(crate) fn new(parts: Vec<Part>) -> Self {
        let code = Vec::from_iter(parts.iter().map(|part| part.code.clone()));
        Self { parts, program: Program::link(&code) }
    }

    pub(crate) fn data(&self) -> Vec<u64> {
        self.parts.iter().map(|part| part.data as u64).collect()
    }

    /// The imports that another module has yet to define.
    pub(crate) fn missing(&self) -> Vec<&str> {
        let is_compilers = |name: &str| {
            COMPILER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                || (name.starts_with("_Z") && COMPILER_MANGLED.iter().any(|it| name.contains(it)))
        };
        self.program.unresolved().into_iter().filter(|name| !is_compilers(name)).collect()
    }

    /// Gives the variables of `owner`'s parts their first values.
    pub(crate) fn initialize(&self, owner: Id, memory: &Memory) {
        let data = self.data();
        for (index, part) in self.parts.iter().enumerate().filter(|(_, part)| part.owner == owner) {
            if let Some(block) = memory.block_at(part.data) {
                let mut values = vec![0; block.size()];
                self.program.initialize(index, &data, &mut values);
                block.write(part.data, &values);
            }
        }
    }
}
